"""Looking at each feed that has a channel, and making one message of what has newly appeared in it."""

import asyncio
import secrets
import time
from collections.abc import Collection

from sqlalchemy import Connection, select

from headwater.catalog.enrich.stories import Stories
from headwater.config.feed import Feed
from headwater.config.service import Config
from headwater.feeds.arrivals import Arrivals, Batch
from headwater.feeds.contents import contents_of
from headwater.jobs.kinds import JobKind, Routine, chore
from headwater.jobs.service import Jobs
from headwater.runs.alerts import news
from headwater.runs.alerts.message import Headline
from headwater.runs.alerts.outbox import DELIVERY, RETRY_WAITS, Outbox, add, is_waiting
from headwater.store.database import Database
from headwater.store.tables.alerts import alert_baselines
from headwater.timeline.entry import Entry

# Arrivals become one message until there has been none for this long, or the first has waited long enough.
QUIET_SECONDS = 2.0
LONGEST_WAIT_SECONDS = 15.0
LIVE_SECONDS = 60.0
# Every feed is looked at this often, in case an outage lost its job.
ANYWAY_SECONDS = 600.0
# An alert waits this long for its entries to get their stories. A large import can make that take minutes.
STORY_SECONDS = 5.0
MAX_HEADLINES = 500
_KIND = "alerts"


class Alerts:
    def __init__(
        self, db: Database, config: Config, arrivals: Arrivals, stories: Stories, outbox: Outbox, jobs: Jobs
    ) -> None:
        self.kinds = [
            JobKind(_KIND, self._look, retry_waits=(5, 30)),
            JobKind(DELIVERY, self._deliver, at_once=32, retry_waits=RETRY_WAITS),
        ]
        self.routines = [
            Routine(self._follow_feeds, 1),
            Routine(outbox.enqueue_due, 10),
            chore(self._tidy),
        ]
        self._db = db
        self._config = config
        self._arrivals = arrivals
        self._stories = stories
        self._outbox = outbox
        self._jobs = jobs
        # For each feed with alerts: the version that was last looked at, and when to look again.
        self._looked: dict[int, tuple[int, float]] | None = None

    async def after_arrivals(self) -> None:
        for feed in (await self._alerting()).values():
            self._look_soon(feed)

    async def collect(self, feed: Feed, *, live: bool = True) -> None:
        """While a message of the feed waits, its arrivals wait too, and then become one more."""
        grant = await self._outbox.grant_for(feed)
        while not await self._db.read(is_waiting, feed):
            batch = await self._arrivals.read(grant, feed, "alerts", limit=MAX_HEADLINES, live=live)
            has_stories = await self._await_stories(batch)
            # The rules are read after the batch, so none of its entries comes from a newer one.
            project = await self._config.of(feed.project_id)
            feed = project.feeds_by_id.get(feed.id, feed)
            baselines = await self._db.write(news.baselines, project, feed, flush=False)
            entries = await self._db.read(news.worth_telling, project, feed, batch, baselines)
            if entries and not has_stories:
                entries = await self._without_retold(feed, entries)
            if entries:
                self._outbox.enqueue(feed, await self._db.write(self._store, feed, entries))
            # After a crash here the entries come again, and are then known to have been told.
            await self._arrivals.advance(feed, "alerts", batch.cursor)
            if not batch.more:
                return

    async def _await_stories(self, batch: Batch) -> bool:
        if any(entry.origin == "synced" and entry.id not in batch.backlog for entry in batch.entries):
            try:
                async with asyncio.timeout(STORY_SECONDS):
                    await self._stories.fold_new()
            except TimeoutError:
                return False
        return True

    async def _without_retold(self, feed: Feed, entries: list[Entry]) -> list[Entry]:
        """Compares them with what the feed told of lately, which is quick however much else is waiting."""
        new = [int(entry.id) for entry in entries if entry.origin == "synced"]
        retold = set(map(str, await self._stories.retold(await self._db.read(news.told_lately, feed), new)))
        return [entry for entry in entries if not (entry.origin and entry.id in retold)]

    def _store(self, connection: Connection, feed: Feed, entries: list[Entry]) -> str:
        message = self._outbox.message(feed, secrets.token_hex(12), headlines=list(map(Headline.of, entries)))
        news.note_told(connection, feed, entries)
        add(connection, feed, message)
        return message.id

    async def _look(self, argument: str) -> None:
        feed_id, _, occasion = argument.partition(" ")
        if feed := (await self._alerting()).get(int(feed_id)):
            await self.collect(feed, live=occasion == "live")
        elif feed := (await self._feeds()).get(int(feed_id)):
            # What arrives while a feed's alerts are off is not sent when they are switched on again.
            await self._arrivals.forget(feed, "alerts")
            await self._db.write(news.forget, feed)

    async def _deliver(self, id: str) -> None:
        # The arrivals that waited behind this message become the next one.
        if feed := await self._outbox.deliver(id):
            self._look_soon(feed)

    def _look_soon(self, feed: Feed) -> None:
        id = str(feed.id)
        self._jobs.debounce(_KIND, id, partition=id, quiet=QUIET_SECONDS, at_most=LONGEST_WAIT_SECONDS)

    async def _follow_feeds(self) -> None:
        """Looks at a feed when it is saved, which marks where its alerts begin, and at its live streams."""
        feeds, now = await self._alerting(), time.monotonic()
        if self._looked is None or self._looked.keys() - feeds.keys():
            await self._look_at_switched_off(feeds)
        self._looked = looked = {id: last for id, last in (self._looked or {}).items() if id in feeds}
        for feed in feeds.values():
            version, again_at = looked.get(feed.id, (0, 0.0))
            if version != feed.updated_at or now > again_at:
                project = await self._config.of(feed.project_id)
                pause = LIVE_SECONDS if contents_of(project, feed).live else ANYWAY_SECONDS
                looked[feed.id] = (feed.updated_at, now + pause)
                self._jobs.enqueue(_KIND, f"{feed.id} live", partition=str(feed.id))

    async def _look_at_switched_off(self, alerting: Collection[int]) -> None:
        """A job does the forgetting, since a look that is under way would store the feed's cursor again."""
        stored = select(alert_baselines.c.feed_id)
        known = {*(self._looked or ()), *await self._db.read(lambda c: c.scalars(stored).all())}
        for feed in (await self._feeds()).values():
            if feed.id in known and feed.id not in alerting:
                self._jobs.enqueue(_KIND, f"{feed.id} off", partition=str(feed.id))

    async def _feeds(self) -> dict[int, Feed]:
        return {feed.id: feed for project in await self._config.every() for feed in project.feeds.values()}

    async def _alerting(self) -> dict[int, Feed]:
        feeds = (await self._feeds()).values()
        return {feed.id: feed for feed in feeds if feed.definition.webhook and feed.mode != "digest"}

    async def _tidy(self) -> None:
        await self._db.write(news.tidy)
