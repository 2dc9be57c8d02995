"""Pages of the timeline: from a request and a grant to entries, cursors and notes."""

import asyncio
import dataclasses
import math

from msgspec.structs import force_setattr, replace

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.chunks import from_the_oldest
from headwater.catalog.selection import CLIPS
from headwater.catalog.service import Catalog
from headwater.config.feed import MAX_PAGE_SIZE, checked_page_size, picks_of
from headwater.errors import Invalid
from headwater.feeds.contents import Contents
from headwater.feeds.paging.builder import PageBuilder
from headwater.feeds.paging.copies import follow_copies, keep_as_it_was, pass_copies
from headwater.feeds.paging.plan import STORED_LANE, Plan, make_plan
from headwater.feeds.paging.request import Collected, Page, PageRequest
from headwater.feeds.read_state.service import ReadState
from headwater.feeds.views import Resolved, Views
from headwater.settings import Settings
from headwater.sources.live.chunk_cache import ChunkCache
from headwater.sources.service import Sources
from headwater.sources.sync.service import Sync
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry, Sighting
from headwater.timeline.filter import Moment
from headwater.timeline.merge import Delivered
from headwater.timeline.position import LanePosition, Pin, Scroll

READ_SECONDS = 60.0
PATIENT_SECONDS = 60.0


class Pager:
    def __init__(
        self,
        settings: Settings,
        views: Views,
        sources: Sources,
        sync: Sync,
        catalog: Catalog,
        read_state: ReadState,
    ) -> None:
        self._views, self._sources, self._sync, self._catalog = views, sources, sync, catalog
        self._read_state = read_state
        self._deadline = settings.page_deadline
        self._chunks = ChunkCache()
        self._ahead: set[asyncio.Task[None]] = set()

    async def page(
        self,
        grant: Grant,
        request: PageRequest,
        *,
        entry_cursors: bool = False,
        patient: bool = False,
        inputs: bool = False,
        only: int | None = None,
    ) -> Page:
        """With `entry_cursors`, each entry's `cursor` continues the scroll right after it.

        `patient` is for commands and runs: it outwaits each stream's own time limit, and a large first sync.
        With `inputs`, a prompt feed stands for what its runs read. `only` names one live subscription of it.
        """
        deadline = PATIENT_SECONDS if patient else self._deadline
        view = await self._views.resolve(grant, request, inputs=inputs)
        now = clock.now()
        scroll = self._scroll(view, request, now)
        if keep := keep_as_it_was(scroll, view.contents, saved=view.saved):
            view = await self._views.resolve(grant, request, inputs=inputs, keep=keep)
        if only:
            live = {stream: one for stream, one in view.contents.live.items() if one[0].id == only}
            view = view._replace(contents=Contents(view.contents.filter, live=live))
        size = view.page_size if request.page_size is None else checked_page_size(request.page_size)
        selection = replace(view.selection, unread=True) if request.unread else view.selection
        plan = await make_plan(
            self._sources, view.reader, view.contents, selection, view.asked, saved=view.saved
        )
        follow_copies(scroll, plan)
        positions = await self._read_state.live_positions(grant) if plan.live else {}
        read_up_to = {
            key: positions[id] for key, lane in plan.live.items() if (id := lane.subscription.id) in positions
        }
        floors = {key: time + 1 for key, time in read_up_to.items()} if request.unread else {}
        if scroll.oldest:
            self._start_from_below(plan, scroll, floors)
        cursors: list[str] = []

        def keep_cursor() -> None:
            cursors.append(self._views.cursor(view, scroll))

        builder = PageBuilder(
            plan, scroll, floors, size, now, self._chunks, keep_cursor if entry_cursors else None
        )
        await builder.ask_new()
        await self._await_polls(plan, request, deadline if builder.is_new(STORED_LANE) else 0)
        if scroll.oldest and not request.cursor:
            scroll.ceiling = await self._catalog.latest()
            scroll.positions[STORED_LANE].pin = Pin(cursor=from_the_oldest(scroll.ceiling), forward=True)
        await builder.fill(self._catalog, int(deadline * clock.SECOND))

        merge, following = builder.merge, None
        pass_copies(scroll, merge.page)
        newer = self._views.cursor(view, _newer(scroll))
        if merge.has_more:
            # Waiting for a silent stream must not keep `NEWER` from the others.
            waiting = merge.only_silent and request.direction == "NEWER"
            following = newer if waiting else self._views.cursor(view, scroll)
            if plan.live and not merge.only_silent:
                self._read_ahead(builder)
        return Page(
            items=[
                _shown(plan, one, read_up_to, cursors[n] if cursors else None)
                for n, one in enumerate(merge.page)
            ],
            next_cursor=following,
            newer_cursor=newer,
            has_more=merge.has_more,
            retry_after=math.ceil(min(builder.retry_after)) if merge.only_silent else None,
            notes=plan.notes + builder.notes,
        )

    async def read(
        self,
        grant: Grant,
        request: PageRequest,
        limit: int,
        *,
        seconds: float = READ_SECONDS,
        entry_cursors: bool = False,
        patient: bool = False,
        inputs: bool = False,
        only: int | None = None,
    ) -> Collected:
        """Up to `limit` entries. It stops early when only silent streams remain, or after `seconds`."""
        entries: list[Entry] = []
        stuck: list[Note] = []
        until = clock.now() + seconds * clock.SECOND
        while True:
            sized = replace(request, page_size=min(limit - len(entries), MAX_PAGE_SIZE))
            page = await self.page(
                grant, sized, entry_cursors=entry_cursors, patient=patient, inputs=inputs, only=only
            )
            entries += page.items
            if not page.has_more or page.retry_after or len(entries) >= limit or clock.now() > until:
                break
            # Any other problem is either over or noted again on the last page.
            stuck += (note for note in page.notes if note.kind == "STUCK")
            request = replace(request, cursor=page.next_cursor)
        return Collected(
            entries=entries,
            notes=stuck + page.notes,
            complete=not page.has_more,
            next_cursor=page.next_cursor,
            newer_cursor=page.newer_cursor,
        )

    async def await_polls(
        self, grant: Grant, request: PageRequest, *, inputs: bool = False, seconds: float = PATIENT_SECONDS
    ) -> list[Note]:
        """Waits as a first page does, and notes the streams that are left out or behind."""
        view = await self._views.resolve(grant, request, inputs=inputs)
        stored = dataclasses.replace(view.contents, live={})
        plan = await make_plan(self._sources, view.reader, stored, view.selection, view.asked, saved=True)
        await self._await_polls(plan, request, seconds)
        return plan.notes

    async def close(self) -> None:
        await asyncio.gather(*self._ahead, return_exceptions=True)
        await self._chunks.close()

    def _scroll(self, view: Resolved, request: PageRequest, now: int) -> Scroll:
        oldest = request.order == "oldest" and request.direction == "OLDER"
        if request.cursor is not None:
            scroll = self._views.scroll(view, request.cursor, "NEWER" if oldest else request.direction)
            if scroll.oldest != oldest:
                raise Invalid(
                    "cursor: it is for another order or direction than the request's.", field="cursor"
                )
            return scroll
        if request.direction == "NEWER":
            raise Invalid("cursor: direction NEWER needs the newerCursor of an earlier page.", field="cursor")
        times = (Moment.parse(one.since, "filter.since") for one in view.contents.filters(view.asked))
        since = max((moment.at(now) for moment in times if moment), default=None)
        return Scroll("NEWER" if oldest else "OLDER", now, since, oldest=oldest)

    def _start_from_below(self, plan: Plan, scroll: Scroll, floors: dict[int, int]) -> None:
        """A live stream has no end to start from, so it needs a `since` or the reader's position."""
        scroll.positions.setdefault(STORED_LANE, LanePosition(Pin(forward=True)))
        for key in plan.live.keys() - scroll.positions.keys():
            if floor := max(scroll.since or 0, floors.get(key, 0)):
                scroll.positions[key] = LanePosition(Pin(floor, inclusive=True))
            else:
                message = "Left out, because a live stream can be read oldest first only from a date."
                plan.notes.append(plan.note(plan.live.pop(key).subscription, "NO_OLDEST", message))

    async def _await_polls(self, plan: Plan, request: PageRequest, wait: float) -> None:
        """Waits for first syncs and overdue polls, and notes the subscriptions that are behind."""
        stored, reader = plan.contents.stored, plan.reader
        # Looking at an unfollowed subscription must not poll it again.
        if not plan.contents.polled or (request.subscription and next(iter(stored.values())).unfollowed_at):
            return
        problems = await self._sync.ready(reader.project.id, plan.contents.polled, wait)
        if wait:
            # A first sync brings its stream's title.
            plan.reader = await self._catalog.readers.of(reader.grant)
        known = plan.reader.project.subscriptions
        plan.notes += (plan.note(known.get(id, stored[id]), *problem) for id, problem in problems.items())

    def _read_ahead(self, builder: PageBuilder) -> None:
        task = asyncio.create_task(builder.read_ahead())
        self._ahead.add(task)
        task.add_done_callback(self._ahead.discard)


def _newer(scroll: Scroll) -> Scroll:
    if not scroll.oldest:
        return scroll.newer()
    stored = {STORED_LANE: LanePosition(Pin(cursor=str(scroll.ceiling), forward=True))}
    return Scroll("NEWER", scroll.start, scroll.since, stored, ceiling=scroll.ceiling, copies=scroll.copies)


def _shown(plan: Plan, delivered: Delivered, read_up_to: dict[int, int], cursor: str | None) -> Entry:
    entry = _named(plan, delivered.stream, delivered.entry)
    if delivered.stream != STORED_LANE:
        force_setattr(
            entry, "read", clock.to_micros(entry.published_at) <= read_up_to.get(delivered.stream, 0)
        )
    if delivered.hidden:
        others = (_named(plan, *hidden) for hidden in delivered.hidden)
        also_in = tuple(
            Sighting(other.source, other.selector, other.stream_title, other.url) for other in others
        )
        force_setattr(entry, "also_in", entry.also_in + also_in)
    force_setattr(entry, "cursor", cursor)
    # Clips are in the order of their clipping, which is no fault of any stream.
    force_setattr(entry, "late", delivered.late and plan.selection.parts != CLIPS)
    return entry


def _named(plan: Plan, key: int, entry: Entry) -> Entry:
    """An entry of its own, under the stream by which it came into this feed."""
    if key != STORED_LANE:
        one = plan.live[key].subscription
        title = entry.stream_title or one.title
        return replace(
            entry, selector=one.selector, stream_title=title, subscription=str(one.id) if one.id else None
        )
    catalog = plan.contents.catalog
    if not catalog or int(entry.subscription or 0) in plan.contents.stored:
        return entry
    picked = entry.pick and catalog.get(picks_of(entry.pick.feed))
    stream = picked or next(
        (one for one in catalog.values() if ":" not in one.selector), next(iter(catalog.values()))
    )
    # A pick is best known by the stream that it was picked from.
    title = entry.stream_title or stream.title
    return replace(entry, source=stream.source, selector=stream.selector, stream_title=title)
