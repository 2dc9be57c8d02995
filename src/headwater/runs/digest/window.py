"""What no earlier digest of the feed has covered, cut down to what can be read in two minutes."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain, islice, zip_longest
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from headwater import clock
from headwater.catalog.chunks import load_listed
from headwater.catalog.enrich.leads import text_of
from headwater.catalog.listing import Listing
from headwater.catalog.numbers import FAR
from headwater.feeds.arrivals import ArrivalCursor, Unloaded
from headwater.feeds.catch_up.arrangement import Group, ItemFacts, Kind, SectionOutline, leading
from headwater.feeds.catch_up.survey import items_of, survey
from headwater.markup import teaser
from headwater.store.tables.catalog import items
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry
from headwater.timeline.links import link_number

T = TypeVar("T")

# With their sources, this many headlines come to about 300 words.
MAX_HEADLINES = 20
_TITLE_LENGTH = 120
_TEASER_LENGTH = 300
# A story keeps this many of its entries, for its sentence and its links.
_REPORTS = 3


class DigestStory(Struct, frozen=True):
    # These have no bodies. The first stands for the others.
    reports: list[Entry]
    # How many entries it has here, and how many twins they hide.
    count: int
    twins: int


class DigestSection(Struct, frozen=True):
    kind: Kind
    title: str
    count: int
    stories: list[DigestStory]


class Handover(Struct, frozen=True):
    until: datetime


class DigestWindow(Struct, frozen=True):
    since: datetime
    until: datetime
    parts: list[DigestSection]
    # One for each stream that may have had more.
    unavailable: list[Note]
    cursor: ArrivalCursor

    @property
    def total(self) -> int:
        return sum(part.count for part in self.parts)

    @property
    def stories(self) -> list[DigestStory]:
        """The first of each part, then the second of each, and so on."""
        return list(_in_turns([part.stories for part in self.parts]))


def read_window(connection: Connection, new: Unloaded, feed_id: int, last: Handover | None) -> DigestWindow:
    reader, batch = new.reader, new.batch
    since = last.until if last else clock.from_micros(new.first_look)
    listing = Listing(connection, new.selection, reader.viewer, floor=new.floor, ceiling=batch.cursor.number)
    found = items_of(listing) if new.floor < batch.cursor.number else []
    if found:
        # A subscription's first sync brings its history, which is no news.
        backlog = {id for id, is_backlog in listing.rows(items.c.id, items.c.backlog) if is_backlog}
        start = clock.to_micros(since)
        found = [one for one in found if one.id not in backlog or one.published_at >= start]
    # A live entry has no number, so it borrows one that no item has.
    live = dict(enumerate(batch.entries, FAR))
    found += (_as_item(reader.project.id, id, entry) for id, entry in live.items())
    outlines = survey(connection, reader.project, listing, found, feed_id)
    chosen = _chosen(outlines)
    ids = [id for group in chain(*chosen.values()) for id in group.ids[:_REPORTS] if id not in live]
    entries = live | (load_listed(connection, reader, new.selection, listing, ids) if ids else {})

    def stories(groups: Sequence[Group]) -> Iterator[DigestStory]:
        for group in groups:
            if reports := [entries[id] for id in group.ids[:_REPORTS] if id in entries]:
                yield DigestStory(
                    list(map(_lean, reports)), len(group.ids), sum(len(e.also_in) for e in reports)
                )

    parts = [
        DigestSection(one.kind, one.title, one.count, list(stories(chosen[one.key]))) for one in outlines
    ]
    return DigestWindow(since, clock.from_micros(clock.now()), parts, batch.notes, batch.cursor)


def _chosen(outlines: Sequence[SectionOutline]) -> dict[str, list[Group]]:
    """The sections take turns at the headlines. The subscriptions' lines get only what is left."""

    def turns(are_lines: bool) -> Iterator[tuple[str, Group]]:
        some = [one for one in outlines if (one.kind == "subscription") == are_lines]
        yield from _in_turns([[(o.key, g) for g in leading(o.groups, MAX_HEADLINES, FAR)[0]] for o in some])

    chosen: dict[str, list[Group]] = {one.key: [] for one in outlines}
    for key, group in islice(chain(turns(False), turns(True)), MAX_HEADLINES):
        chosen[key].append(group)
    return chosen


def _in_turns(lists: Sequence[Sequence[T]]) -> Iterator[T]:
    return (one for row in zip_longest(*lists) for one in row if one is not None)


def _as_item(project_id: int, id: int, entry: Entry) -> ItemFacts:
    """Live entries are one story only by their link."""
    link = link_number(project_id, entry.shared_url or entry.url)
    return ItemFacts(id, int(entry.subscription or 0), clock.to_micros(entry.published_at), link, False)


def _lean(entry: Entry) -> Entry:
    text = text_of(entry, _TEASER_LENGTH)
    title = teaser(" ".join(entry.title.split()) or text, _TITLE_LENGTH) or "Untitled"
    sensitive = {"sensitive": True} if entry.extras.get("sensitive") else {}
    return replace(entry, title=title, summary=text, body=None, enclosures=(), extras=sensitive)
