"""Keeps synced streams in the catalog: when they are first read, on request, and in the background."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import Connection, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.enrich.sanitise import safe_entry
from headwater.timeline.entry import FULL_TEXT
from headwater.catalog.service import Catalog
from headwater.errors import Forbidden, Invalid, NotFound, Unavailable
from headwater.markup import plain_text
from headwater.net.client import TIMEOUT
from headwater.protocols.synced import SyncedProtocol
from headwater.sources import synced_streams
from headwater.sources.service import Sources
from headwater.sources.sync.statuses import Standings
from headwater.sources.sync import leases as polls
from headwater.sources.sync import retention
from headwater.sources.sync.health import StreamHealth, read_health
from headwater.sources.sync.leases import PollStatus
from headwater.sources.sync.matching import guid_of
from headwater.sources.sync.poller import AT_ONCE, Poller
from headwater.sources.synced_streams import SyncedStream, safe_title, sees_addresses
from headwater.store.database import Database
from headwater.store.tables.access import projects
from headwater.store.tables.catalog import items
from headwater.timeline.contract import NoteKind
from headwater.timeline.entry import Entry, Stream

__all__ = ["StreamHealth", "Sync", "SyncedStream", "Troubles"]

Troubles = dict[int, tuple[NoteKind, str]]

REFRESH_SECONDS = 60
MAX_TEASER_LENGTH = 1000
ARTICLE_SECONDS = 8
# The poller looks this often for streams that other processes added, and waits this long for a batch.
_TICK_SECONDS = 10
_ASK_AGAIN_SECONDS = 0.1
# A page waits only this long for an address whose last poll timed out.
_RETRY_WAIT_SECONDS = 0.5

log = logging.getLogger(__name__)


class Sync:
    def __init__(self, db: Database, sources: Sources, catalog: Catalog) -> None:
        self._db, self._sources, self._catalog = db, sources, catalog
        self._standings = Standings(db)
        self._last_known: dict[int, Mapping[Stream, SyncedStream]] = {}
        self._poller = Poller(db, sources, catalog, self._standings.outdate)
        self._starting: set[asyncio.Task[None]] = set()
        self._polling_until = 0

    async def known(self, project_id: int) -> Mapping[Stream, SyncedStream]:
        """By selector and by alias. The same object while nothing changed."""
        known = await self._db.memo(synced_streams.of_project, project_id)
        if known is not self._last_known.get(project_id):
            self._last_known[project_id] = known
            self._standings.forget(project_id)
        return known

    async def register(
        self, project_id: int, streams: Sequence[Stream], titles: Mapping[Stream, str] | None = None
    ) -> dict[Stream, SyncedStream]:
        """A title given here is the user's, and wins over the stream's own."""
        known, sources = await self.known(project_id), await self._sources.of(project_id)
        hosts, named = {}, {}
        for stream in streams:
            if not (old := known.get(stream)):
                protocol = sources[stream.source].protocol if stream.source in sources else None
                if not isinstance(protocol, SyncedProtocol):
                    raise Invalid(
                        f"{stream.source!r} is not a synced source of this project.", field="source"
                    )
                if problem := protocol.check_selector(stream.selector):
                    raise Invalid(problem, field="selector")
                hosts[stream] = protocol.host(stream.selector)
            addresses = (old.selector, old.address) if old else (stream.selector,)
            if (title := titles and safe_title(titles.get(stream), *addresses)) and not (
                old and old.title == title
            ):
                named[stream] = title
        if hosts or named:
            await self._db.write(synced_streams.add, project_id, hosts, named)
            known = await self.known(project_id)
        return {stream: known[stream] for stream in streams}

    def start(self, project_id: int, stream_ids: Collection[int]) -> None:
        """Begins, in the background, on those that are new or due."""

        async def begin() -> None:
            try:
                await self._poller.begin(stream_ids)
            except Unavailable as error:
                log.warning("Polls of project %s did not start. %s", project_id, error.message)

        task = asyncio.create_task(begin())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def ready(self, project_id: int, stream_ids: tuple[int, ...], timeout: float) -> Troubles:
        """Waits up to `timeout` for first syncs and overdue polls, and says which streams are troubled."""
        if len(self._poller.running) > AT_ONCE and self._standings.spare(project_id, stream_ids):
            return {}
        standings = await self._standings.read(project_id)
        if not standings:
            return {}
        now, late = clock.now(), []
        mine = [standings[id] for id in stream_ids if id in standings]
        if timeout > 0:
            waits: defaultdict[float, list[int]] = defaultdict(list)
            for one in mine:
                if self._is_wanted(one, now):
                    may_hang = one.note_kind == "TIMEOUT" and timeout < TIMEOUT
                    waits[min(timeout, _RETRY_WAIT_SECONDS) if may_hang else timeout].append(one.stream_id)
            if waits:
                groups = await asyncio.gather(
                    *(self._catch_up(project_id, ids, s) for s, ids in waits.items())
                )
                late = [id for group in groups for id in group]
                standings = await self._standings.read(project_id)
        elif idle := [
            one.stream_id
            for one in mine
            if one.is_new
            and max(one.claimed_until, one.held_until) <= now
            and one.stream_id not in self._poller.running
        ]:
            self.start(project_id, idle)
        waiting: Troubles = dict.fromkeys(late, ("DELAYED", "Newer entries are still being fetched."))
        return waiting | _troubles(standings, stream_ids)

    async def refresh(self, project_id: int, stream_ids: Collection[int]) -> Troubles:
        """Polls now, without validators. A host that asked for a pause still gets it."""
        own = {stream.id for stream in (await self.known(project_id)).values()}
        ids = [id for id in stream_ids if id in own]
        loop = asyncio.get_running_loop()
        deadline, waiting = loop.time() + REFRESH_SECONDS, set(ids)
        while waiting and loop.time() < deadline:
            await self._poller.wait(waiting, deadline - loop.time())
            waiting -= set(await self._poller.begin(waiting, forced=True))
            if waiting and (waiting := waiting - await self._db.read(polls.held)):
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
        await self._poller.wait(ids, deadline - loop.time())
        self._standings.forget(project_id)
        return _troubles(await self._standings.read(project_id), ids)

    async def poll_due(self) -> float:
        """Polls what is due, and returns the seconds until it should be called again."""
        self._polling_until = clock.now() + 6 * _TICK_SECONDS * clock.SECOND
        await self._register_mirrors()
        due = await self._db.read(polls.next_due)
        if due is not None and due <= clock.now():
            await self._poller.wait(await self._poller.begin(None), _TICK_SECONDS)
            due = await self._db.read(polls.next_due)
        return (
            _TICK_SECONDS if due is None else min(max((due - clock.now()) / clock.SECOND, 1), _TICK_SECONDS)
        )

    async def health(
        self, grant: Grant, stream_ids: Collection[int] | None = None, *, activity: bool = True
    ) -> list[StreamHealth]:
        grant.require("feeds:read")
        by_id = {stream.id: stream for stream in (await self.known(grant.project_id)).values()}
        wanted = (
            list(by_id.values()) if stream_ids is None else [by_id[id] for id in stream_ids if id in by_id]
        )
        return await self._db.read(read_health, grant.project_id, wanted, sees_addresses(grant), activity)

    async def discover(self, grant: Grant, address: str, source: str = "rss") -> list[tuple[str, str]]:
        """The feeds at a pasted address, as (address, title), the likeliest first. Never empty."""
        grant.require("feeds:write")
        return await (await self._protocol(grant.project_id, source)).discover(address)

    async def full_text(self, grant: Grant, item_id: str) -> Entry:
        """The item with its page's article as its body. That is fetched once, and kept."""
        policies = await self._sources.policies(grant.project_id)
        entry = await self._catalog.get(grant, policies, item_id)
        if entry.extras.get(FULL_TEXT):
            return entry
        if grant.run_id:
            raise Forbidden("A run cannot fetch a page.")
        if entry.origin == "minted":
            raise Invalid("This item has no fuller text to fetch.")
        protocol = await self._protocol(grant.project_id, entry.source if entry.origin == "synced" else "rss")
        await self._catalog.set_full_text(grant.project_id, entry.id, await protocol.full_text(entry))
        return await self._catalog.get(grant, policies, item_id)

    async def in_full(self, grant: Grant, entry: Entry) -> Entry:
        """A synced teaser with its page's article as its body, if that can be had. Nothing is stored."""
        length = len(plain_text(entry.body or ""))
        is_teaser = length <= MAX_TEASER_LENGTH and not (entry.enclosures or entry.extras.get(FULL_TEXT))
        # A fragment names a part of a page, so the page's article is not this entry's.
        has_page = (entry.origin, entry.kind) == ("synced", "entry") and "#" not in entry.url
        if is_teaser and has_page and not grant.run_id:
            with suppress(Invalid, Unavailable, TimeoutError):
                async with asyncio.timeout(ARTICLE_SECONDS):
                    article = await (await self._protocol(grant.project_id, entry.source)).full_text(entry)
                if len(plain_text(article)) > length:
                    return safe_entry(replace(entry, body=article, extras=entry.extras | {FULL_TEXT: True}))
        return entry

    async def file(self, grant: Grant, item_id: str) -> tuple[bytes, str]:
        """The file behind a folder's item, and its media type."""
        entry = await self._catalog.get(grant, await self._sources.policies(grant.project_id), item_id)
        if entry.origin != "synced":
            raise NotFound("This item is not a file.")
        protocol = await self._protocol(grant.project_id, entry.source)
        return await protocol.file(guid_of(await self._db.read(_key_of, int(entry.id))))

    async def tidy(self) -> None:
        await self._db.write(retention.forget_unsaved)
        for project_id in await self._db.memo(_project_ids):
            sources = await self._sources.of(project_id)
            for stream in set((await self.known(project_id)).values()):
                # A mirror holds what its folder holds, however old.
                if stream.selector and (source := sources.get(stream.source)) and source.keep_days:
                    before = max(clock.now() - int(source.keep_days * clock.DAY), 0)
                    await self._db.write(retention.expire, stream.id, before)

    async def close(self) -> None:
        await asyncio.gather(*self._starting, return_exceptions=True)
        await self._poller.close()

    def _is_wanted(self, standing: PollStatus, now: int) -> bool:
        if now < standing.held_until:
            return False
        if standing.is_new or (standing.recheck_at is not None and standing.recheck_at <= now):
            return True
        return standing.due_at <= now and not (standing.polled and now < self._polling_until)

    async def _catch_up(self, project_id: int, ids: list[int], timeout: float) -> list[int]:
        """Returns the streams that are still not done, here or in another process, at the deadline."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            # In the background, so that a reader who leaves does not abandon a claim.
            self.start(project_id, ids)
            here = {id for id in ids if id in self._poller.running}
            await asyncio.wait(self._starting, timeout=max(deadline - loop.time(), 0))
            here |= self._poller.running.keys()
            await self._poller.wait(ids, deadline - loop.time())
            if not (elsewhere := [id for id in ids if id not in here]):
                return [id for id in ids if id in self._poller.running]
            self._standings.forget(project_id)
            standings, now = await self._standings.read(project_id), clock.now()
            ids = [id for id in ids if id in self._poller.running] + [
                id
                for id in elsewhere
                if (one := standings.get(id)) and max(one.due_at, one.held_until) <= now
            ]
            if not ids or loop.time() >= deadline:
                return ids
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _register_mirrors(self) -> None:
        for project_id in await self._db.memo(_project_ids):
            sources = (await self._sources.of(project_id)).values()
            if mirrors := [Stream(one.id) for one in sources if getattr(one.protocol, "mirror", False)]:
                await self.register(project_id, mirrors)

    async def _protocol(self, project_id: int, source: str) -> SyncedProtocol:
        protocol = (await self._sources.get(project_id, source)).protocol
        if not isinstance(protocol, SyncedProtocol):
            raise Invalid(f"{source!r} is not a synced source.", field="source")
        return protocol


def _troubles(standings: Mapping[int, PollStatus], ids: Collection[int]) -> Troubles:
    now = clock.now()
    return {id: trouble for id in ids if id in standings and (trouble := standings[id].trouble(now))}


def _project_ids(connection: Connection) -> Sequence[int]:
    return connection.scalars(select(projects.c.id)).all()


def _key_of(connection: Connection, item_id: int) -> str:
    return connection.scalar(select(items.c.key).where(items.c.id == item_id)) or ""
