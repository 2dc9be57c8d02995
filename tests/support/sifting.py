"""A prompt feed over a live source and an RSS site, judged by a scripted model."""

from datetime import timedelta

from msgspec.structs import replace

from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.runs.sift.samples import BACKGROUND, QUIZ
from headwater.timeline.entry import Stream
from tests.support.items import synced
from tests.support.model import judges, question, scripted_model
from tests.support.ode_source import OdeSource
from tests.support.publisher import Publisher, item, rss
from tests.support.runs import run_to_end

LIVE = Stream("ode", "wire")
_FIXED = {*BACKGROUND, *(story for story, _, _ in QUIZ)}


def ago(**span):
    return clock.from_micros(clock.now()) - timedelta(**span)


def knows_volcanoes(story, topic):
    return ("lava" if "olcano" in topic else topic.lower()) in story.lower()


class Sifting:
    async def start(self, app, grant, serve):
        self.app, self.grant, self.posts = app, grant, {}
        self.ode = (await OdeSource().start(serve)).install(app.settings)
        self.site = await Publisher().start(serve)
        self.model = await scripted_model(serve, app.settings, judges(knows_volcanoes))
        self.feed = None
        return self

    def add(self, title, when=None, selector="wire", **fields):
        self.ode.add(selector, fields.pop("id", title), when or ago(minutes=5), title=title, **fields)

    async def publish(self, name, title, when=None, guid=None, link=None):
        """Puts a post on the site, and returns its stream."""
        guid, posts = guid or title.replace(" ", "-"), self.posts.setdefault(name, {})
        date = (when or ago(minutes=5)).isoformat()
        posts[guid] = item(title, link or f"https://{name}.example/{guid}", guid, date)
        self.site.routes[f"/{name}"] = rss(*posts.values(), title=f"The {name}")
        known = await synced(self.app, self.grant)
        await self.app.sync.refresh(self.grant, {stream.id for stream in known.values()})
        return Stream("rss", f"{self.site.base}/{name}")

    async def save(self, **changes):
        definition = self.feed.definition if self.feed else Definition(streams=(LIVE,), prompt="Volcanoes")
        self.feed = await self.app.feeds.put(self.grant, "found", replace(definition, **changes))

    async def run(self):
        if not self.feed:
            await self.save()
        self.model.requests.clear()
        return await run_to_end(self.app, self.grant, "found", self.app.sift.run)

    async def preview(self, sentence):
        self.model.requests.clear()
        return await run_to_end(
            self.app, self.grant, "found", self.app.sift.preview, "preview", {"prompt": sentence}
        )

    def asked(self):
        """The titles that the model was asked about in the last run, in order."""
        stories = (asked[0] for asked in map(question, self.model.requests) if asked)
        return [story.partition("\n")[0] for story in stories if story not in _FIXED]

    async def picks(self):
        page = await self.app.pager.page(self.grant, PageRequest(feed="found", page_size=200))
        return {entry.title for entry in page.items}

    async def verdicts(self, picked=None):
        listing = await self.app.verdicts.list(self.grant, self.feed, picked, 200)
        return {verdict.title: verdict for verdict in listing.verdicts}
