"""A feed's catch-up for one person, and the cursor that marks exactly what it counted."""

import asyncio
from collections.abc import Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.chunks import load_listed
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import NO_MUTES, Selection
from headwater.catalog.service import Catalog
from headwater.config.subscription import Subscription
from headwater.errors import Invalid
from headwater.feeds.catch_up.arrangement import TOP_STORIES, Kind, Rank, SectionOutline, alone, leading
from headwater.feeds.catch_up.survey import items_of, survey
from headwater.feeds.paging.pager import PATIENT_SECONDS, Pager
from headwater.feeds.paging.plan import STORED_LANE
from headwater.feeds.paging.request import Page, PageRequest
from headwater.feeds.views import Resolved, Views
from headwater.settings import Settings
from headwater.store.database import Database
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry
from headwater.timeline.position import LanePosition, Pin, Scroll

# How many groups each kind of section shows until it is opened.
_SHOWN: dict[Kind, int] = {"picks": 6, "stories": TOP_STORIES, "seldom": 40, "subscription": 5, "muted": 5}
# The subscriptions' lines share this many entries, though each has at least one.
_IN_ALL_LINES = 100
# A section gives no further story once it has this many entries.
_AT_ONCE = 100
# A live subscription is counted up to here.
_MOST_LIVE = 50
_SHOWN_LIVE = 5


class Section(Struct, frozen=True, kw_only=True, rename="camel"):
    kind: Kind
    title: str
    count: int
    # A live subscription has more than were counted.
    at_least: bool = False
    # The first of its entries. Those of one story follow each other.
    items: list[Entry]
    # Ask with these as `section` and `start` for the entries that follow. Without `next`, none do.
    key: str
    next: str | None = None
    # The slug of the prompt feed that picked them, or the id of their subscription.
    feed: str | None = None
    subscription: str | None = None


class CatchUp(Struct, frozen=True, kw_only=True, rename="camel"):
    total: int
    cursor: str
    sections: list[Section]
    # The next two are not part of the unread count, and so not of `total`.
    live: list[Section]
    muted: Section | None
    # The streams that were down or left out.
    notes: list[Note]


class CatchUpRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    feed: str
    # An earlier answer's. What has arrived since then is left out, and no source is asked.
    cursor: str | None = None
    # A section's `key`. Only that section then has entries, and more of them.
    section: str | None = None
    start: str | None = None


class CatchUps:
    def __init__(
        self, settings: Settings, db: Database, catalog: Catalog, views: Views, pager: Pager
    ) -> None:
        self._db, self._catalog, self._views, self._pager = db, catalog, views, pager
        self._deadline = settings.page_deadline

    async def of(
        self, grant: Grant, request: CatchUpRequest, *, inputs: bool = False, patient: bool = False
    ) -> CatchUp:
        """`inputs` and `patient` mean what they do for a page."""
        asked, start = PageRequest(feed=request.feed, unread=True, page_size=_MOST_LIVE), _rank(request)
        view = await self._views.resolve(grant, asked, inputs=inputs)
        live: list[Section] = []
        notes: list[Note] = []
        if request.cursor:
            scroll = self._views.scroll(view, request.cursor, None)
        else:
            streams = [one for one, _ in view.contents.live.values()]
            seconds = PATIENT_SECONDS if patient else self._deadline
            page_of = partial(self._pager.page, grant, asked, inputs=inputs, patient=patient)
            notes, pages = await asyncio.gather(
                self._pager.await_polls(grant, asked, inputs=inputs, seconds=seconds),
                asyncio.gather(*(page_of(only=one.id) for one in streams)),
            )
            live = [_live_section(one, page) for one, page in zip(streams, pages, strict=True) if page.items]
            notes += (note for page in pages for note in page.notes)
            scroll = await self._scroll(view, streams, pages)
        # The number is read before the configuration, so that the configuration knows the subscription of
        # every item up to it.
        view = await self._views.resolve(grant, asked, inputs=inputs)
        if view.reader.reads_words(view.selection):
            await self._catalog.await_index(grant.project_id)
        sections = await self._db.read_one_moment(_sections, view, scroll, request, start)
        muted = sections.pop() if sections and sections[-1].kind == "muted" else None
        return CatchUp(
            total=sum(section.count for section in sections),
            cursor=request.cursor or self._views.cursor(view, scroll),
            sections=sections,
            live=live,
            muted=muted,
            notes=notes,
        )

    async def _scroll(self, view: Resolved, streams: list[Subscription], pages: list[Page]) -> Scroll:
        """What a first page's `newerCursor` would hold."""
        ceiling = await self._catalog.latest()
        positions = {STORED_LANE: LanePosition(Pin(cursor=str(ceiling), forward=True))}
        for one, page in zip(streams, pages, strict=True):
            seen = self._views.scroll(view, page.newer_cursor, None).positions
            positions[one.id] = seen.get(one.id, LanePosition())
        return Scroll("NEWER", clock.now(), positions=positions, ceiling=ceiling)


def stories_in(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The entries with those of each story put together. The first stands for the others."""
    stories: dict[object, list[Entry]] = {}
    for entry in entries:
        stories.setdefault(entry.story or (entry.source, entry.id), []).append(entry)
    return list(stories.values())


def _sections(
    connection: Connection, view: Resolved, scroll: Scroll, request: CatchUpRequest, start: Rank | None
) -> list[Section]:
    reader, unread = view.reader, replace(view.selection, unread=True)

    def listing(selection: Selection) -> Listing:
        return Listing(connection, selection, reader.viewer, ceiling=scroll.ceiling, start=scroll.start)

    everything, own = listing(unread), reader.project.feed(request.feed).id
    outlines = survey(connection, reader.project, everything, items_of(everything), own)
    is_muting = reader.viewer.mutes != NO_MUTES and unread.muted == "hide"
    if is_muting and (hidden := items_of(listing(replace(unread, muted="only", pending=False)))):
        outlines.append(SectionOutline("muted", "muted", "Muted", list(map(alone, hidden))))
    per_line = max(1, _IN_ALL_LINES // max(1, sum(one.kind == "subscription" for one in outlines)))

    def most(outline: SectionOutline) -> int:
        if request.section:
            return _AT_ONCE if outline.key == request.section else 0
        return min(_SHOWN[outline.kind], per_line if outline.kind == "subscription" else _AT_ONCE)

    chosen = [leading(one.groups, most(one), _AT_ONCE, start if most(one) else None) for one in outlines]
    ids = [[id for group in groups for id in group.ids] for groups, _ in chosen]
    sentences = {one.of for one in outlines if one.kind == "picks" and one.of}
    wanted = [id for some in ids for id in some]
    found = load_listed(connection, reader, unread, everything, wanted, sentences)
    return [
        _section(reader, outline, [found[id] for id in some if id in found], following)
        for outline, some, (_, following) in zip(outlines, ids, chosen, strict=True)
    ]


def _section(
    reader: Reader, outline: SectionOutline, entries: list[Entry], following: Rank | None
) -> Section:
    project, of = reader.project, outline.of
    return Section(
        kind=outline.kind,
        title=outline.title,
        count=outline.count,
        items=entries,
        key=outline.key,
        next=following and "_".join(map(str, following)),
        feed=project.feeds_by_id[of].slug if of and outline.kind == "picks" else None,
        subscription=str(of) if outline.kind == "subscription" and of != project.loose.id else None,
    )


def _live_section(subscription: Subscription, page: Page) -> Section:
    return Section(
        kind="live",
        title=subscription.title,
        count=len(page.items),
        at_least=page.has_more,
        items=page.items[:_SHOWN_LIVE],
        key=f"live-{subscription.id}",
        subscription=str(subscription.id),
    )


def _rank(request: CatchUpRequest) -> Rank | None:
    if request.start is None:
        return None
    if not request.section:
        raise Invalid.at("start", "it needs a section.")
    try:
        weight, time, id = map(int, request.start.split("_"))
    except ValueError:
        raise Invalid.at("start", "expected a section's next.") from None
    return weight, time, id
