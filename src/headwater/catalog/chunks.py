"""Reading a selection as a stream, a chunk at a time.

A bookmark is a range of arrival numbers, `floor < n <= ceiling`, and a place within it. Going older keeps
the ceiling, so a scroll never meets an arrival. Going newer finishes the range and then opens the next one,
from the old ceiling to the present, so a backdated arrival is never missed. A pin is a ceiling alone.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import force_setattr
from sqlalchemy import Connection

from headwater.catalog.listing import Listing, Place
from headwater.catalog.numbers import FAR, latest
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Selection
from headwater.timeline.contract import Chunk, Fetch
from headwater.timeline.entry import Entry, Sighting


class Bookmark(NamedTuple):
    floor: int
    ceiling: int
    place: Place | None = None

    @classmethod
    def parse(cls, cursor: str) -> "Bookmark":
        """Cursors are signed before they leave, so this one is well formed."""
        match [int(part) for part in cursor.split("_")]:
            case [floor, ceiling, at, number]:
                return cls(floor, ceiling, (at, number))
            case numbers:
                return cls(0, numbers[0])

    def __str__(self) -> str:
        return (
            "_".join(map(str, (self.floor, self.ceiling, *self.place))) if self.place else str(self.ceiling)
        )


class StoredChunk(NamedTuple):
    chunk: Chunk
    ceiling: int
    # Items that have to be indexed before anyone can tell whether they belong. If there are any, the chunk
    # must be read again.
    undecided: list[int]


def from_the_oldest(ceiling: int) -> str:
    """The cursor from which `NEWER` gives all that had arrived by `ceiling`."""
    return str(Bookmark(0, ceiling, (-FAR, 0)))


def read_chunk(
    connection: Connection, reader: Reader, selection: Selection, fetch: Fetch, start: int
) -> StoredChunk:
    newer = fetch.direction == "NEWER"

    def within(floor: int, ceiling: int, place: Place | None) -> tuple[Listing, list[Place]]:
        listing = Listing(connection, selection, reader.viewer, floor=floor, ceiling=ceiling, start=start)
        return listing, listing.next(fetch.limit + 1, place, oldest=newer) if floor < ceiling else []

    floor, ceiling, place = Bookmark.parse(fetch.cursor) if fetch.cursor else Bookmark(0, latest(connection))
    if newer and not place:
        floor, ceiling = ceiling, max(ceiling, latest(connection))
    listing, places = within(floor, ceiling, place)
    if newer and place and floor and not places:
        floor, ceiling = ceiling, max(ceiling, latest(connection))
        listing, places = within(floor, ceiling, None)
    more = len(places) > fetch.limit
    del places[fetch.limit :]
    ids = [id for _, id in places]
    if undecided := listing.undecided(ids):
        return StoredChunk(Chunk([]), ceiling, undecided)
    found = load_listed(connection, reader, selection, listing, ids)
    for at, id in places:
        if id in found:
            force_setattr(found[id], "cursor", f"{floor}_{ceiling}_{at}_{id}")
    entries, pin = [found[id] for id in ids if id in found], str(ceiling)
    if newer and not more:
        return StoredChunk(Chunk(entries, pin), ceiling, [])
    last = str(Bookmark(floor, ceiling, places[-1])) if places else fetch.cursor or pin
    return StoredChunk(Chunk(entries, last, more, None if fetch.cursor else pin), ceiling, [])


def load_listed(
    connection: Connection,
    reader: Reader,
    selection: Selection,
    listing: Listing,
    ids: list[int],
    picks_of: Collection[int] = (),
) -> dict[int, Entry]:
    """The items, each with its pick by the selection's feeds or by `picks_of`, and the twins it hides."""
    found = reader.load(connection, ids, picks_of=selection.picks.union(picks_of))
    if selection.once and (in_stories := [id for id, entry in found.items() if entry.story]):
        pairs = listing.twins(in_stories)
        twins, sightings = reader.load(connection, [id for _, id in pairs]), defaultdict(list)
        for id, twin in ((id, twins[twin_id]) for id, twin_id in pairs if twin_id in twins):
            sightings[id].append(Sighting(twin.source, twin.selector, twin.stream_title, twin.url))
        for id, others in sightings.items():
            force_setattr(found[id], "also_in", tuple(others))
    return found
