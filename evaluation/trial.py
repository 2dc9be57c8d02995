"""One case put through the product: its stories come as a feed over HTTP, and a real run sifts them."""

from dataclasses import dataclass

from aiohttp import web
from aiohttp.test_utils import TestServer
from sqlalchemy import select

from evaluation.cases import Case
from headwater import clock
from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Definition, Feed
from headwater.errors import Unavailable
from headwater.runs.execution import execute
from headwater.runs.sift import records
from headwater.store.tables.verdicts import verdicts
from headwater.subscriptions.service import Changes
from headwater.timeline.entry import Entry, Stream
from headwater.timeline.filter import Filter

_SLUG = "trial"


@dataclass(frozen=True)
class Found:
    """By the places of the case's stories."""

    picked: set[int]
    read: set[int]


class Trial:
    def __init__(self, app: App, grant: Grant, case: Case) -> None:
        self.outcome = ""
        self._app, self._grant, self._case = app, grant, case
        # From the id of each verdict to the place of its story.
        self.places: dict[int, int] = {}

    async def sift(self) -> Found:
        feed = Definition(
            includes=(await self.publish(),), prompt=self._case.sentence, filter=Filter(since="2000-01-01")
        )
        if _SLUG in (await self._app.config.of(self._grant.project_id)).feeds:
            await self._app.feeds.delete(self._grant, _SLUG)
        self.feed: Feed = await self._app.feeds.put(self._grant, _SLUG, feed)
        while True:
            run = await self._app.runs.start(self._grant, _SLUG)
            await execute(self._app.run_services, {"sift": self._app.sift.run}, run.id, "evaluation")
            run = await self._app.runs.get(self._grant, run.id, turns=False)
            if run.status != "done":
                raise Unavailable(run.outcome)
            self.outcome = run.outcome
            if "left for a later run" not in run.coverage:
                return await self.found()

    async def teach(self, answers: int) -> set[int]:
        """Answers what the page would ask, one at a time. Returns the places of those stories."""
        asked = set()
        for _ in range(answers):
            offered = await self._app.verdicts.least_sure(self._grant, self.feed, 40)
            # A story whose label does not say is passed over.
            known = (one for one in offered if self._case.matches[self.places[one.id]] is not None)
            if verdict := next(known, None):
                asked.add(place := self.places[verdict.id])
                await self._app.verdicts.correct(
                    self._grant, self.feed, verdict.id, self._case.matches[place]
                )
        return asked

    async def found(self) -> Found:
        query = select(verdicts.c.id, verdicts.c.picked, verdicts.c.reading).filter_by(feed_id=self.feed.id)
        rows = await self._app.db.read(lambda connection: connection.execute(query).all())
        if not self.places:
            reader = await self._app.catalog.readers.of(self._grant)
            entries = await self._app.db.read(records.load_entries, reader, [row.id for row in rows])
            self.places = {id: place_of(entry) for id, entry in entries.items()}
        return Found(
            {self.places[row.id] for row in rows if row.picked},
            {self.places[row.id] for row in rows if row.reading},
        )

    async def publish(self) -> str:
        """Returns the slug of a feed with the case's stories. They stay in the home for the next time."""
        slug = f"stories-{self._case.batch}"
        project = await self._app.config.of(self._grant.project_id)
        # Pausing the subscription is the last step, so an interrupted try is made again.
        if slug in project.feeds and project.subscriptions[project.feeds[slug].subscription_ids[0]].paused:
            return slug
        now = clock.from_micros(clock.now()).isoformat()
        items = [
            {
                "id": str(n),
                "url": f"https://{slug}.example/{n}",
                "title": title,
                "content_text": text,
                "date_published": now,
            }
            for n, (title, text) in enumerate(self._case.stories)
        ]

        async def stories(request: web.Request) -> web.Response:
            return web.json_response(
                {"version": "https://jsonfeed.org/version/1.1", "title": slug, "items": items}
            )

        site = web.Application()
        site.router.add_get(f"/{slug}", stories)
        async with TestServer(site) as server:
            stream = Stream("rss", str(server.make_url(f"/{slug}")))
            feed = await self._app.feeds.put(self._grant, slug, Definition(streams=(stream,)), fetch=False)
            await self._app.sync.refresh(self._grant, set(feed.subscription_ids))
        await self._app.subscriptions.update(self._grant, feed.subscription_ids[0], Changes(paused=True))
        return slug


def place_of(entry: Entry) -> int:
    return int(entry.url.rpartition("/")[2])
