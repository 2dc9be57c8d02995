"""Pages of the timeline: from a request and a grant to entries, cursors and notes."""

import asyncio
import dataclasses
import math
from hashlib import blake2b

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from headwater import clock
from headwater.access.access import Access
from headwater.access.grant import Grant
from headwater.catalog.service import Catalog
from headwater.config.feed import (
    DEFAULT_PAGE_SIZE,
    MAX_PAGE_SIZE,
    checked_page_size,
    checked_streams,
    picks_of,
)
from headwater.errors import Forbidden, Invalid
from headwater.feeds.paging.builder import PageBuilder
from headwater.feeds.paging.plan import SYNCED_LANE, Plan, make_plan
from headwater.feeds.service import Feeds, feed_named
from headwater.feeds.streams import Setting
from headwater.protocols.catalog import CatalogProtocol
from headwater.settings import Settings
from headwater.sources.live.chunk_cache import Chunks
from headwater.sources.service import Sources
from headwater.sources.sync.service import Sync
from headwater.sources.synced_streams import sees_addresses
from headwater.timeline.contract import Direction, Note, NoteKind, SourceError
from headwater.timeline.cursor import read_cursor, write_cursor
from headwater.timeline.entry import Entry, Sighting, Stream
from headwater.timeline.filter import NO_FILTER, Filter, resolve_since
from headwater.timeline.merge import Delivered
from headwater.timeline.position import Scroll

READ_SECONDS = 60.0
PATIENT_SECONDS = 60.0


class PageRequest(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    feed: str | None = None
    streams: tuple[Stream, ...] | None = None
    # With `feed` it narrows the feed's own filter, and its `since` replaces the feed's.
    filter: Filter | None = None
    page_size: int | None = None
    cursor: str | None = None
    direction: Direction = "OLDER"


class Page(Struct, frozen=True, kw_only=True, rename="camel"):
    items: list[Entry]
    next_cursor: str | None
    newer_cursor: str
    has_more: bool
    # Seconds, when only silent streams remain.
    retry_after: int | None
    notes: list[Note]


class Reading(Struct, frozen=True, kw_only=True, rename="camel"):
    entries: list[Entry]
    notes: list[Note]
    # The scroll reached its end.
    complete: bool
    next_cursor: str | None
    newer_cursor: str


class Pager:
    def __init__(
        self, settings: Settings, access: Access, sources: Sources, sync: Sync, catalog: Catalog, feeds: Feeds
    ) -> None:
        self._sources, self._sync, self._catalog, self._feeds = sources, sync, catalog, feeds
        self._deadline = settings.page_deadline
        self._key = access.keyring.derive("cursor")
        self._chunks = Chunks()
        self._plans: LRUCache[object, Plan] = LRUCache(20_000, getsizeof=lambda plan: len(plan.streams) + 20)
        self._ahead: set[asyncio.Task[None]] = set()

    async def page(
        self, grant: Grant, request: PageRequest, *, entry_cursors: bool = False, patient: bool = False
    ) -> Page:
        """With `entry_cursors`, each entry's `cursor` continues the scroll right after it.

        `patient` is for commands and runs: it outwaits each stream's own time limit, and a large first sync.
        """
        deadline = PATIENT_SECONDS if patient else self._deadline
        grant.require("feeds:read")
        plan, filters, size = await self._resolve(grant, request)
        binding = blake2b(
            plan.digest + msgspec.json.encode((grant.project_id, filters)), digest_size=8
        ).digest()
        now = clock.now()
        scroll = self._scroll(request, filters[0], binding, now)
        cursors: list[str] = []

        def keep_cursor() -> None:
            cursors.append(write_cursor(scroll, self._key, binding))

        builder = PageBuilder(
            grant, plan, filters, scroll, size, now, self._chunks, keep_cursor if entry_cursors else None
        )
        merge, notes = builder.merge, list(plan.notes)
        await builder.ask_new()
        if plan.synced_ids:
            wait = deadline if builder.is_new(SYNCED_LANE) else 0
            troubled = await self._sync.ready(grant.project_id, plan.synced_ids, wait)
            if wait and (synced := await self._sync.known(grant.project_id)) is not plan.setting.synced:
                # A first sync brings its stream's title.
                setting = dataclasses.replace(plan.setting, synced=synced)
                plan = dataclasses.replace(
                    plan, streams=[setting.name(grant, one.stream) for one in plan.streams]
                )
            notes += (plan.note(plan.synced_numbers[str(id)], *why) for id, why in troubled.items())
        await builder.fill(self._catalog, int(deadline * clock.SECOND))

        newer = write_cursor(scroll.newer(), self._key, binding)
        following = None
        if merge.has_more:
            # Waiting for a silent stream must not keep `NEWER` from the others.
            waiting = merge.only_silent and scroll.direction == "NEWER"
            following = newer if waiting else write_cursor(scroll, self._key, binding)
            if plan.live and not merge.only_silent:
                self._read_ahead(builder)
        return Page(
            items=[_shown(plan, one, cursors[n] if cursors else None) for n, one in enumerate(merge.page)],
            next_cursor=following,
            newer_cursor=newer,
            has_more=merge.has_more,
            retry_after=math.ceil(min(builder.retry_after)) if merge.only_silent else None,
            notes=notes + builder.notes,
        )

    async def read(
        self,
        grant: Grant,
        request: PageRequest,
        limit: int,
        *,
        seconds: float = READ_SECONDS,
        patient: bool = False,
    ) -> Reading:
        """Up to `limit` entries. It stops early when only silent streams remain, or after `seconds`."""
        entries: list[Entry] = []
        stuck: list[Note] = []
        until = clock.now() + seconds * clock.SECOND
        while True:
            page = await self.page(
                grant, replace(request, page_size=min(limit - len(entries), MAX_PAGE_SIZE)), patient=patient
            )
            entries += page.items
            if not page.has_more or page.retry_after or len(entries) >= limit or clock.now() > until:
                break
            # Any other trouble is either over or noted again on the last page.
            stuck += (note for note in page.notes if note.kind == "STUCK")
            request = replace(request, cursor=page.next_cursor)
        return Reading(
            entries=entries,
            notes=stuck + page.notes,
            complete=not page.has_more,
            next_cursor=page.next_cursor,
            newer_cursor=page.newer_cursor,
        )

    async def close(self) -> None:
        await asyncio.gather(*self._ahead, return_exceptions=True)
        await self._chunks.close()

    async def _resolve(self, grant: Grant, request: PageRequest) -> tuple[Plan, tuple[Filter, ...], int]:
        setting = await self._feeds.setting(grant.project_id)
        asked = request.filter.checked() if request.filter else NO_FILTER
        name: object
        if request.feed is not None and not request.streams:
            feed = feed_named(setting.feeds, request.feed)
            name, size = feed.id, feed.definition.page_size
            # A prompt feed's streams and filter are what its runs read. Its page is what they found.
            streams = (picks_of(feed.slug),) if feed.mode else feed.definition.streams
            filters = (asked,) if feed.mode else feed.definition.filter.narrowed_by(asked)
        elif request.streams and request.feed is None:
            name = streams = checked_streams(request.streams)
            size, filters = DEFAULT_PAGE_SIZE, (asked,)
            _check_may_name(grant, setting, streams)
        else:
            raise Invalid("Give either feed, the slug of a saved feed, or a list of streams.", field="feed")
        key = (grant.project_id, name, sees_addresses(grant))
        plan = self._plans.get(key)
        if not plan or not plan.setting.is_still(setting):
            plan = self._plans[key] = await self._plan(grant, setting, streams)
        return plan, filters, size if request.page_size is None else checked_page_size(request.page_size)

    async def _plan(self, grant: Grant, setting: Setting, streams: tuple[Stream, ...]) -> Plan:
        if new := [stream for stream in streams if setting.is_new_synced(stream)]:
            await self._sync.register(grant.project_id, new)
            setting = await self._feeds.setting(grant.project_id)
        trouble: dict[str, tuple[NoteKind, str]] = {}
        for source in {stream.source for stream in streams}:
            try:
                await self._sources.get(grant.project_id, source)
            except SourceError as error:
                trouble[source] = (error.kind, error.message)
        named = [setting.name(grant, stream) for stream in streams]
        return make_plan(setting, named, trouble, await self._sources.policies(grant.project_id))

    def _scroll(self, request: PageRequest, filter: Filter, binding: bytes, now: int) -> Scroll:
        if request.cursor is not None:
            return read_cursor(request.cursor, self._key, binding, request.direction)
        if request.direction == "NEWER":
            raise Invalid("cursor: direction NEWER needs the newerCursor of an earlier page.", field="cursor")
        since = resolve_since(filter.since, clock.from_micros(now)) if filter.since else None
        return Scroll("OLDER", now, clock.to_micros(since) if since else None)

    def _read_ahead(self, builder: PageBuilder) -> None:
        task = asyncio.create_task(builder.read_ahead())
        self._ahead.add(task)
        task.add_done_callback(self._ahead.discard)


def _check_may_name(grant: Grant, setting: Setting, streams: tuple[Stream, ...]) -> None:
    if grant.run_id:
        used = {stream for feed in setting.feeds.values() for stream in feed.definition.streams}
        if not used.issuperset(map(setting.real, streams)):
            raise Forbidden("A run can read only streams that this project's feeds use.", field="streams")
        return
    for stream in streams:
        source = setting.sources.get(stream.source)
        if source and isinstance(source.protocol, CatalogProtocol) and not setting.picked_feed(stream):
            grant.require("catalog:read")
        elif stream.selector and setting.is_new_synced(stream) and not grant.allows("feeds:write"):
            raise Forbidden("Naming a new address needs the scope feeds:write.", field="streams")


def _shown(plan: Plan, delivered: Delivered, cursor: str | None) -> Entry:
    named = plan.streams[delivered.stream]
    return replace(
        delivered.entry,
        cursor=cursor,
        source=named.stream.source,
        selector=named.shown,
        # A pick is best known by the stream it was picked from.
        stream_title=named.title if named.synced else delivered.entry.stream_title or named.title,
        late=delivered.late,
        also_in=tuple(
            Sighting(other.stream.source, other.shown, other.title, entry.url)
            for number, entry in delivered.hidden
            for other in (plan.streams[number],)
        ),
    )
