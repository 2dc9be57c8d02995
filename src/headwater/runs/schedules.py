"""Starting runs by cron line. A feed's next firing is a delayed job, which one process gets when it is due.

DBOS's own cron would replay every firing that a jump of the clock passes over, and then sleep until that
date came again. It also fires twice when the clocks go back.
"""

from datetime import datetime
from zoneinfo import ZoneInfo

from croniter import croniter
from sqlalchemy import func, select

from headwater import clock
from headwater.config.feed import Feed
from headwater.feeds.service import Feeds
from headwater.jobs.kinds import JobKind, Routine
from headwater.jobs.service import Jobs
from headwater.runs.service import Runs
from headwater.store.database import Database
from headwater.store.tables.runs import runs

PLAN_SECONDS = 2.0
_KIND = "schedule"


class Schedules:
    def __init__(self, db: Database, feeds: Feeds, service: Runs, jobs: Jobs) -> None:
        self.kind = JobKind(_KIND, self.fire, retry_waits=(5, 30, 120, 600, 3600))
        self.routine = Routine(self.plan, PLAN_SECONDS)
        self._db, self._feeds, self._runs, self._jobs = db, feeds, service, jobs
        # For each feed: its rule, when its next firing was worked out, and that firing.
        self._planned: dict[int, tuple[str, int, int]] = {}

    async def plan(self) -> None:
        """Enqueues each feed's next firing, and cancels those of schedules that have changed."""
        feeds = {feed.id: feed for feed in await self._feeds.all() if _rule(feed)}
        for feed_id, (rule, _, due) in list(self._planned.items()):
            if feed_id not in feeds or _rule(feeds[feed_id]) != rule:
                self._jobs.cancel(_KIND, f"{feed_id} {due} {rule}")
                del self._planned[feed_id]
        for feed in feeds.values():
            now = clock.now()
            if feed.id not in self._planned:
                # However many firings were missed, only the first is made up for.
                self._enqueue(feed, min(await self._settled_until(feed), now))
            _, after, due = self._planned[feed.id]
            if not after <= now < due:
                self._enqueue(feed, now)

    async def fire(self, argument: str) -> None:
        feed_id, due, rule = argument.split(" ", 2)
        feed = await self._feeds.by_id(int(feed_id))
        if feed is None or _rule(feed) != rule:
            return
        # A server that starts later, or whose clock lags, can ask for a firing that has been made.
        made = select(runs.c.id).where(
            runs.c.feed_id == feed.id,
            runs.c.started_by == _KIND,
            runs.c.created_at.between(int(due), clock.now()),
        )
        if not await self._db.scalar(made.limit(1)):
            await self._runs.start_unasked(feed, _KIND)

    def _enqueue(self, feed: Feed, after: int) -> None:
        due = next_firing(str(feed.definition.schedule), feed.definition.timezone, after)
        self._planned[feed.id] = (_rule(feed), after, due)
        delay = max(due - clock.now(), 0) / clock.SECOND
        self._jobs.enqueue(_KIND, f"{feed.id} {due} {_rule(feed)}", partition=str(feed.id), delay=delay)

    async def _settled_until(self, feed: Feed) -> int:
        """No firing is owed from before the feed was saved, or before its last run ended."""
        query = select(func.coalesce(runs.c.finished_at, runs.c.created_at)).where(
            runs.c.feed_id == feed.id, runs.c.kind == feed.mode
        )
        query = query.order_by(runs.c.created_at.desc()).limit(1)
        return max(feed.updated_at, await self._db.scalar(query) or 0)


def next_firing(cron: str, timezone: str | None, after: int) -> int:
    """A time of day that the clocks skip fires when they have jumped; one that they repeat fires once."""
    times = croniter(cron, clock.from_micros(after).astimezone(ZoneInfo(timezone or "UTC")))
    moment = times.get_next(datetime)
    every_hour = times.expanded[1] == ["*"] or len(times.expanded[1]) == 24
    while not every_hour and _is_repeat(moment):
        moment = times.get_next(datetime)
    return clock.to_micros(moment)


def _rule(feed: Feed) -> str:
    """Empty for a feed without a schedule."""
    given = feed.definition
    return f"{given.schedule} {given.timezone or 'UTC'}" if feed.mode and given.schedule else ""


def _is_repeat(moment: datetime) -> bool:
    return moment.utcoffset() != moment.replace(fold=0).utcoffset()
