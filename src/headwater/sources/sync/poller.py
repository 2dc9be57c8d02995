"""This process's polls: claimed, fetched within each host's limits, and written in batches."""

import asyncio
import json
import logging
import secrets
import traceback
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

from headwater import clock
from headwater.access.logins import Login, Logins
from headwater.catalog.hiding import without_password
from headwater.catalog.service import Catalog
from headwater.config.addresses import is_same_server, with_password
from headwater.errors import HeadwaterError, Unavailable
from headwater.protocols.synced import Headers, NotAsked, Snapshot, SyncedProtocol
from headwater.sources import metrics
from headwater.sources.service import Sources
from headwater.sources.sync import leases
from headwater.sources.sync.fingerprints import listed_once
from headwater.sources.sync.keeping import poll_live
from headwater.sources.sync.leases import Claim
from headwater.sources.sync.outcomes import Outcome, record
from headwater.sources.sync.pacing import Host
from headwater.store.database import Database
from headwater.timeline.contract import SourceError

# Streams between their request and their commit. It bounds the memory of a large import.
AT_ONCE = 48
_RENEW_SECONDS = 5
# How long an outcome waits for others to share its transaction.
_GATHER_SECONDS = 0.05
_BATCH = 16

log = logging.getLogger(__name__)


class Poller:
    def __init__(
        self, db: Database, sources: Sources, catalog: Catalog, logins: Logins, on_change: Callable[[], None]
    ) -> None:
        self._db, self._sources, self._catalog, self._on_change = db, sources, catalog, on_change
        self._logins = logins
        self._name = secrets.token_hex(8)
        self.running: dict[int, asyncio.Task[None]] = {}
        self._hosts: WeakValueDictionary[str, Host] = WeakValueDictionary()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._claiming = asyncio.Lock()
        self._has_claimed = False
        self._unwritten: list[tuple[Outcome, asyncio.Future[bool]]] = []
        self._wake = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None

    async def begin(self, ids: Collection[int] | None, *, forced: bool = False) -> list[int]:
        """Starts on those of `ids`, or of all polled streams, that it can claim, and names them."""
        async with self._claiming:
            if ids is not None and not (ids := [id for id in ids if id not in self.running]):
                return []
            self._has_claimed = True
            revision = await self._db.revision("feeds")
            claims = await self._db.write(leases.claim, self._name, ids, set(self.running), forced)
            if claims:
                self._on_change()
            for claim in claims:
                host = self._hosts.get(claim.host) or self._hosts.setdefault(claim.host, Host())
                self.running[claim.id] = asyncio.create_task(self._run(claim, host, forced, revision))
            if claims and not (self._writer and not self._writer.done()):
                self._writer = asyncio.create_task(self._keep_writing())
        return [claim.id for claim in claims]

    async def wait(self, ids: Collection[int], seconds: float) -> None:
        if tasks := [self.running[id] for id in ids if id in self.running]:
            await asyncio.wait(tasks, timeout=max(seconds, 0))

    async def close(self) -> None:
        tasks = {*self.running.values(), *filter(None, [self._writer])}
        # A library may swallow a cancellation, and that poll would then wait for the writer for ever.
        while tasks:
            for task in tasks:
                task.cancel()
            _, tasks = await asyncio.wait(tasks, timeout=1)
        if self._has_claimed:
            with suppress(Unavailable):
                await self._db.write(leases.release, self._name)

    async def _run(self, claim: Claim, host: Host, forced: bool, revision: int) -> None:
        try:
            while True:
                async with AsyncExitStack() as slot:
                    async with host.turn(may_hang=claim.note_kind == "TIMEOUT"):
                        await slot.enter_async_context(self._slots)
                        outcome = await self._poll(claim, host, forced, revision)
                    _count(outcome)
                    if outcome.listed:
                        # Each call also makes indexing give way a little longer, to the rest of an import.
                        self._catalog.index_soon()
                    else:
                        await slot.aclose()
                    stored = await self._store(outcome)
                if not (stored and isinstance(outcome.result, Snapshot) and outcome.result.partial):
                    return
                claim = claim._replace(state=json.dumps(outcome.result.state))
        finally:
            del self.running[claim.id]
            if not self.running:
                self._wake.set()

    async def _poll(self, claim: Claim, host: Host, forced: bool, revision: int) -> Outcome:
        if clock.now() < host.held_until:
            return Outcome(claim, None)
        try:
            # The stream may have been unfollowed while it waited for its host's turn.
            if revision != await self._db.revision("feeds") and await self._db.read(
                leases.is_withdrawn, claim
            ):
                return Outcome(claim, None)
            source = await self._sources.get(claim.project_id, claim.source)
            login = await self._logins.get(claim.id) if claim.has_login else Login()
        except HeadwaterError as error:
            return Outcome(claim, NotAsked(error.message, getattr(error, "kind", "FAILED")))
        if source.kind == "catalog":
            return Outcome(claim, NotAsked(f"The source {claim.source} is no longer synced.", "DISABLED"))
        try:
            if not isinstance(source.protocol, SyncedProtocol):
                kept = await poll_live(source, claim.selector, json.loads(claim.state))
                return Outcome(claim, kept, listed_once(kept.entries or (), live=True), source.keep_days)
            address, extra = signed_in(claim.selector, claim.moved_to or claim.selector, login)
            snapshot = await source.protocol.poll(address, json.loads(claim.state), forced=forced, **extra)
            if snapshot.moved_to:
                claim = claim._replace(host=source.protocol.host(snapshot.moved_to))
            entries = snapshot.entries or []
            if login.password:
                entries = [without_password(entry, login.password) for entry in entries]
            return Outcome(claim, snapshot, listed_once(entries), source.keep_days)
        except SourceError as error:
            if error.retry_after:
                host.held_until = clock.now() + int(error.retry_after * clock.SECOND)
            if not claim.failures:
                log.info("Stream %s of source %s: %s", claim.id, claim.source, error.message)
            return Outcome(claim, error)
        except Exception as error:
            return _crashed(claim, error)

    async def _store(self, outcome: Outcome) -> bool:
        written: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._unwritten.append((outcome, written))
        if len(self._unwritten) == 1 or self._is_full():
            self._wake.set()
        return await written

    async def _keep_writing(self) -> None:
        loop = asyncio.get_running_loop()
        renewed = loop.time()
        while self.running:
            if not self._unwritten:
                await self._pause(_RENEW_SECONDS)
            if self._unwritten and not self._is_full():
                await self._pause(_GATHER_SECONDS)
            batch, self._unwritten = self._unwritten, []
            if batch:
                done = await self._write([outcome for outcome, _ in batch])
                self._on_change()
                for (_, written), stored in zip(batch, done, strict=True):
                    if not written.done():
                        written.set_result(stored)
                if any(outcome.listed for outcome, _ in batch):
                    self._catalog.index_soon()
                del batch
            if loop.time() > renewed + _RENEW_SECONDS:
                renewed = loop.time()
                with suppress(Unavailable):
                    await self._db.write(leases.renew, self._name)

    def _is_full(self) -> bool:
        waiting = self._unwritten
        return len(waiting) >= len(self.running) or sum(bool(one.listed) for one, _ in waiting) >= _BATCH

    async def _pause(self, seconds: float) -> None:
        self._wake.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    async def _write(self, outcomes: list[Outcome]) -> list[bool]:
        try:
            await self._db.write(record, outcomes)
        except Unavailable as error:
            log.warning("Polls were not stored. %s", error.message)
            failures = [Outcome(one.claim, SourceError(error.message)) for one in outcomes]
        except Exception as error:
            if len(outcomes) > 1:
                return [(await self._write([outcome]))[0] for outcome in outcomes]
            failures = [_crashed(outcomes[0].claim, error)]
        else:
            return [True] * len(outcomes)
        # The failure is recorded so that these streams back off. On a nearly full disk, a note may fit where
        # entries did not.
        if any(isinstance(one.result, Snapshot) for one in outcomes):
            await self._write(failures)
        return [False] * len(outcomes)


def signed_in(selector: str, address: str, login: Login) -> tuple[str, dict[str, Headers]]:
    """The address to ask, and the keyword with the headers if there are any: not every protocol takes it."""
    if not is_same_server(selector, address):
        return address, {}
    if login.username or login.password:
        address = with_password(address, login.username, login.password)
    return address, {"headers": headers} if (headers := login.headers) else {}


def _crashed(claim: Claim, error: Exception) -> Outcome:
    # The exception's text is left out, since it may quote the address.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("Stream %s of source %s raised %s:\n%s", claim.id, claim.source, type(error).__name__, where)
    message = f"Headwater could not handle this stream ({type(error).__name__}). The log has the details."
    return Outcome(claim, SourceError(message))


def _count(outcome: Outcome) -> None:
    if isinstance(outcome.result, SourceError):
        metrics.FETCHES.labels(
            outcome.claim.source, "timeout" if outcome.result.kind == "TIMEOUT" else "failed"
        ).inc()
    elif outcome.result:
        metrics.FETCHES.labels(outcome.claim.source, "success").inc()
