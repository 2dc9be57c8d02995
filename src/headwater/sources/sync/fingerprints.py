"""What a poll found, with the marks by which each entry is known when it is listed again."""

import re
import zlib
from collections.abc import Hashable, Sequence

import msgspec

from headwater import clock
from headwater.catalog.rows import NewItem
from headwater.markup import storable
from headwater.protocols.synced import has_own_link
from headwater.timeline.entry import Entry

# Publishers change these parameters from one request to the next.
_TRACKING = re.compile(rb"(?:[?&]|&amp;)(?:utm_\w+|fbclid|gclid)=[^&#\"'\\\s<>]*")
_encode = msgspec.json.Encoder().encode


def listed_once(entries: Sequence[Entry], *, live: bool = False) -> list[NewItem]:
    """In the same order, without the entries that a feed lists twice."""
    found: dict[Hashable, NewItem] = {}
    for entry in entries:
        stated_at = clock.to_micros(entry.published_at)
        one = NewItem(entry, storable(entry.id), stated_at, _fingerprint(entry, live))
        found.setdefault(one[1:], one)
    return list(found.values())


def text_mark(fingerprint: str) -> str | None:
    """Empty for an entry without text. None for a fingerprint of format 0001, which has no such part."""
    text, colon, _ = fingerprint.partition(":")
    return text if colon else None


def _fingerprint(entry: Entry, live: bool) -> str:
    """A hash of the text, and one of the rest. The guid, the date and tracking parameters are in neither."""
    # An episode's file says more than its description, but the query of its address is often a signature.
    files = [one.url.partition("?")[0] for one in entry.enclosures]
    text = entry.body or entry.summary
    # A live entry's extras hold counts of likes and replies, which are no edit.
    extras = [entry.extras.get(name) for name in ("sensitive", "contentWarning")] if live else entry.extras
    link = entry.url if has_own_link(entry) else ""
    shown = (entry.title, entry.summary, entry.author, entry.language, entry.tags, extras)
    rest = _hash((link, entry.shared_url, entry.image_url, entry.enclosures, shown))
    return f"{_hash((text, files)) if text or files else ''}:{rest}"


def _hash(value: object) -> str:
    content = _encode(value)
    if b"utm_" in content or b"clid=" in content:
        content = _TRACKING.sub(b"", content)
    return f"{len(content):x}.{zlib.crc32(content):x}"
