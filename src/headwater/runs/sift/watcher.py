"""Starting a sift when something has arrived or the feed was edited, whichever door that came through."""

from dataclasses import dataclass

from sqlalchemy import select

from headwater import clock
from headwater.catalog.service import Catalog
from headwater.config.feed import Feed
from headwater.errors import HeadwaterError
from headwater.feeds.arrivals import Arrivals
from headwater.feeds.contents import inputs_of
from headwater.jobs.kinds import Routine
from headwater.runs.context import RunServices
from headwater.runs.queueing import ON_ARRIVAL
from headwater.runs.record import ACTIVE
from headwater.runs.service import Runs
from headwater.runs.sift import records
from headwater.runs.sift.sift import Sift
from headwater.store.tables.runs import runs

LOOK_SECONDS = 2.0
# A feed gets a run for each of this many arrivals at once. When they keep coming, it gets one in each
# interval, since most of a run's cost does not depend on how much is new. Live streams are read that often.
BURST = 20
INTERVAL = 15 * 60 * clock.SECOND


@dataclass
class _Seen:
    version: int
    # When it last had a run, or was last found not to need one.
    checked_at: int
    arrival: int = -1
    # Each run moves this ahead by an interval. It may lie up to a burst ahead of the clock.
    spent_until: int = 0


class Watcher:
    def __init__(
        self, services: RunServices, sift: Sift, service: Runs, catalog: Catalog, arrivals: Arrivals
    ) -> None:
        self.routine = Routine(self.look, LOOK_SECONDS, first_after_seconds=LOOK_SECONDS)
        self._sift, self._runs, self._catalog, self._arrivals = sift, service, catalog, arrivals
        self._db, self._feeds, self._grants = services.db, services.feeds, services.grants
        self._seen: dict[int, _Seen] = {}

    async def look(self) -> None:
        feeds = [feed for feed in await self._feeds.all() if await self._sift.applies_to(feed)]
        latest = await self._catalog.latest() if feeds else 0
        for feed in feeds:
            seen = self._seen.setdefault(feed.id, _Seen(0, 0))
            if await self._was_edited(feed, seen) or await self._has_work(feed, seen, latest):
                seen.checked_at = clock.now()
                seen.spent_until = max(seen.spent_until, clock.now()) + INTERVAL
                await self._runs.start_unasked(feed, ON_ARRIVAL)

    async def _was_edited(self, feed: Feed, seen: _Seen) -> bool:
        if seen.version == feed.updated_at:
            return False
        state = await self._db.read(records.read_state, feed.id)
        seen.version = feed.updated_at
        return (state.basis, state.inputs) != (records.basis_of(feed), records.inputs_hash(feed))

    async def _has_work(self, feed: Feed, seen: _Seen, latest: int) -> bool:
        now = clock.now()
        is_due = not seen.checked_at <= now < seen.checked_at + INTERVAL
        has_room = seen.spent_until - now < BURST * INTERVAL
        if not (is_due or (has_room and seen.arrival != latest)):
            return False
        active = select(runs.c.id).where(
            runs.c.status.in_(ACTIVE), runs.c.feed_id == feed.id, runs.c.kind == feed.mode
        )
        if await self._db.read(lambda connection: connection.scalar(active.limit(1))):
            return False
        seen.arrival = latest
        if is_due:
            seen.checked_at = now
        try:
            grant = await self._grants.for_owner(feed.project_id, feed.owner)
            project = (await self._catalog.readers.of(grant)).project
            waiting = await self._db.read(records.count_waiting, feed.id)
            if is_due and (waiting or inputs_of(project, feed).live):
                return True
            return bool((await self._arrivals.read(grant, feed, "sift", live=False)).entries)
        except (HeadwaterError, KeyError):
            # The run says what is wrong, where the feed's readers see it.
            return is_due
