"""The entries that a caller was shown. Only these can be added by a run, or become links in what it mints."""

from collections.abc import Iterable

from cachetools import LRUCache

from headwater.errors import Invalid
from headwater.timeline.entry import Entry

_OVERHEAD = 1000


class Memory:
    def __init__(self, size: int) -> None:
        """`size` is in characters. What was shown longest ago is forgotten first."""
        self._entries: LRUCache[tuple[str, str], Entry] = LRUCache(size, lambda e: min(size, _size(e)))

    def note(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._entries[key_of(entry)] = entry

    def live(self, source: str | None, id: str) -> Entry | None:
        """Without a source, the one live entry that the id can mean."""
        if source:
            return self._entries.get((source, id))
        keys = [key for key in self._entries if key[1] == id]
        if len(keys) > 1:
            raise Invalid.at("source", "several entries have this id, so give its source too.")
        return self._entries[keys[0]] if keys and keys[0][0] else None

    def item(self, id: str) -> Entry | None:
        return self._entries.get(("", id))

    def urls(self) -> set[str]:
        """Each entry's own URL. One found in text, or on a minted item, may have been written by a model."""
        return {entry.url for entry in list(self._entries.values()) if entry.origin != "minted"}

    def linked_in(self, text: str) -> list[Entry]:
        return [entry for entry in list(self._entries.values()) if entry.url and entry.url in text]


def key_of(entry: Entry) -> tuple[str, str]:
    """An item's id is unique in the catalog; a live entry's only within its source."""
    return ("" if entry.origin else entry.source, entry.id)


def _size(entry: Entry) -> int:
    return _OVERHEAD + len(entry.body or "")
