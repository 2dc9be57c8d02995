"""Keeps synced streams in the catalog: when they are first read, on request, and in the background."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.logins import Logins
from headwater.catalog.service import Catalog
from headwater.config.service import Config
from headwater.errors import Unavailable
from headwater.net.client import TIMEOUT
from headwater.sources.service import Sources
from headwater.sources.sync import leases, outages, retention
from headwater.sources.sync.health import StreamHealth, read_health
from headwater.sources.sync.leases import PollStatus
from headwater.sources.sync.poller import Poller
from headwater.sources.sync.statuses import PollStatuses
from headwater.store.database import Database
from headwater.timeline.contract import NoteKind

# By subscription: why it is behind.
Problems = dict[int, tuple[NoteKind, str]]

REFRESH_SECONDS = 60
# The poller looks this often for streams that other processes added, and waits this long for a batch.
_TICK_SECONDS = 10
_ASK_AGAIN_SECONDS = 0.1
# A page waits only this long for an address whose last poll timed out.
_RETRY_WAIT_SECONDS = 0.5

log = logging.getLogger(__name__)


class Sync:
    def __init__(
        self, db: Database, config: Config, sources: Sources, catalog: Catalog, logins: Logins
    ) -> None:
        self._db, self._config, self._sources = db, config, sources
        self._statuses = PollStatuses(db)
        self._poller = Poller(db, sources, catalog, logins, self._statuses.forget)
        self._starting: set[asyncio.Task[None]] = set()
        self._polling_until = 0

    def start(self, project_id: int, ids: Collection[int]) -> None:
        """Begins, in the background, on those that are new or due."""

        async def begin() -> None:
            try:
                await self._poller.begin(ids)
            except Unavailable as error:
                log.warning("Polls of project %s did not start. %s", project_id, error.message)

        task = asyncio.create_task(begin())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)

    async def ready(self, project_id: int, ids: Collection[int], timeout: float) -> Problems:
        """Waits up to `timeout` for first syncs and overdue polls, and says which streams are failing."""
        statuses = await self._statuses.read(project_id)
        if not statuses:
            return {}
        now, late = clock.now(), []
        mine = [status for id, status in statuses.items() if id in ids]
        if cause := self._db.outage.cause:
            # No poll can start or leave a note, so the page says why and does not wait.
            stalled = (one.subscription_id for one in mine if one.due_at <= now)
            note: tuple[NoteKind, str] = ("FAILED", f"New entries cannot be stored, because {cause}.")
            return _problems(statuses, ids) | dict.fromkeys(stalled, note)
        if timeout > 0:
            waits: defaultdict[float, list[int]] = defaultdict(list)
            for one in mine:
                if self._is_wanted(one, now):
                    may_hang = one.note_kind == "TIMEOUT" and timeout < TIMEOUT
                    waits[min(timeout, _RETRY_WAIT_SECONDS) if may_hang else timeout].append(
                        one.subscription_id
                    )
            if waits:
                groups = await asyncio.gather(
                    *(self._await_polls(project_id, group, s) for s, group in waits.items())
                )
                late = [id for group in groups for id in group]
                statuses = await self._statuses.read(project_id)
        elif idle := [
            one.subscription_id
            for one in mine
            if one.is_new
            and max(one.claimed_until, one.held_until) <= now
            and one.subscription_id not in self._poller.running
        ]:
            self.start(project_id, idle)
        waiting: Problems = dict.fromkeys(late, leases.BEING_FETCHED)
        return waiting | _problems(statuses, ids)

    async def overdue(self, project_id: int, ids: Collection[int]) -> int:
        """How many of these are being polled, or are about to be."""
        statuses, now = await self._statuses.read(project_id), clock.now()
        return sum(id in ids and max(one.due_at, one.held_until) <= now for id, one in statuses.items())

    async def refresh(self, grant: Grant, ids: Collection[int]) -> Problems:
        """Polls now, without validators. A host that asked for a pause still gets it."""
        grant.require("runs:write")
        project_id, known = grant.project_id, (await self._config.of(grant.project_id)).subscriptions
        ids = {id for id in ids if id in known and known[id].stored and not known[id].erased}
        loop = asyncio.get_running_loop()
        deadline, waiting = loop.time() + REFRESH_SECONDS, set(ids)
        while waiting and loop.time() < deadline:
            await self._poller.wait(waiting, deadline - loop.time())
            waiting -= set(await self._poller.begin(waiting, forced=True))
            if waiting and (waiting := waiting - await self._db.read(leases.held)):
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
        await self._poller.wait(ids, deadline - loop.time())
        self._statuses.forget()
        return _problems(await self._statuses.read(project_id), ids)

    async def poll_due(self) -> float:
        """Polls what is due, and returns the seconds until it should be called again."""
        self._polling_until = clock.now() + 6 * _TICK_SECONDS * clock.SECOND
        if probes := await self._db.read(outages.probes):
            await self._db.write(outages.make_due, probes)
        # A poll that `start` is about to claim is due too.
        await asyncio.gather(*map(asyncio.shield, self._starting))
        due = await self._db.read(leases.next_due)
        if due is not None and due <= clock.now():
            await self._poller.begin(None)
        if self._poller.running:
            await self._poller.wait(list(self._poller.running), _TICK_SECONDS)
            due = await self._db.read(leases.next_due)
        return (
            _TICK_SECONDS if due is None else min(max((due - clock.now()) / clock.SECOND, 1), _TICK_SECONDS)
        )

    async def health(
        self, grant: Grant, ids: Collection[int] | None = None, *, activity: bool = True
    ) -> list[StreamHealth]:
        grant.require("feeds:read")
        known = (await self._config.of(grant.project_id)).subscriptions
        wanted = list(known.values()) if ids is None else [known[id] for id in ids if id in known]
        return await self._db.read(read_health, grant, [one for one in wanted if one.stored], activity)

    async def tidy(self) -> None:
        now = clock.now()
        await self._db.write(retention.release_hosts)
        for project in await self._config.every():
            for id in project.subscriptions.keys() & await self._db.read(retention.to_erase, project.id):
                while await self._db.write(retention.erase, project.id, project.subscriptions[id]):
                    pass
            sources = await self._sources.of(project.id)
            for one in project.subscriptions.values():
                # A mirror holds what its folder holds, however old.
                if (
                    (one.has_address or one.kind == "live")
                    and (source := sources.get(one.source))
                    and source.keep_days
                ):
                    before = max(now - int(source.keep_days * clock.DAY), 0)
                    while await self._db.write(retention.expire, one.id, before):
                        pass

    async def close(self) -> None:
        await asyncio.gather(*self._starting, return_exceptions=True)
        await self._poller.close()

    def _is_wanted(self, status: PollStatus, now: int) -> bool:
        if now < status.held_until:
            return False
        if status.is_new or (status.recheck_at is not None and status.recheck_at <= now):
            return True
        # The background poller takes what is due within a tick, unless the machine has just woken up.
        is_in_hand = now < status.claimed_until or now - status.due_at < 3 * _TICK_SECONDS * clock.SECOND
        return status.due_at <= now and not (status.polled and now < self._polling_until and is_in_hand)

    async def _await_polls(self, project_id: int, ids: list[int], timeout: float) -> list[int]:
        """Returns the streams that are still not done, here or in another process, at the deadline."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while True:
            # The polls run in the background, so that a reader who leaves does not abandon a claim.
            self.start(project_id, ids)
            here = {id for id in ids if id in self._poller.running}
            await asyncio.wait(self._starting, timeout=max(deadline - loop.time(), 0))
            here |= self._poller.running.keys()
            await self._poller.wait(ids, deadline - loop.time())
            if not (elsewhere := [id for id in ids if id not in here]):
                return [id for id in ids if id in self._poller.running]
            self._statuses.forget()
            statuses, now = await self._statuses.read(project_id), clock.now()
            ids = [id for id in ids if id in self._poller.running] + [
                id for id in elsewhere if (one := statuses.get(id)) and max(one.due_at, one.held_until) <= now
            ]
            if not ids or loop.time() >= deadline:
                return ids
            await asyncio.sleep(_ASK_AGAIN_SECONDS)


def _problems(statuses: Mapping[int, PollStatus], ids: Collection[int]) -> Problems:
    now = clock.now()
    return {id: problem for id, status in statuses.items() if id in ids and (problem := status.problem(now))}
