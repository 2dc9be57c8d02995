"""A project for tests of tools: an address that holds a secret, a live source, and feeds on both."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from xml.sax.saxutils import escape

from aiohttp import web

from headwater.config.feed import Definition
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Stream
from tests.support.ode_source import OdeSource

SECRET = "s3cr3t-t0ken"
STORIES = [
    ("Ferry cancelled", "Ice stops the island crossing."),
    ("Lottery numbers", "Seven and eleven."),
    ("Harbour dredged", "The channel is deeper now."),
]


def rss(title, stories, host="paper.example"):
    now = datetime.now(UTC)
    items = "".join(
        f"<item><title>{escape(heading)}</title><link>https://{host}/{n}</link>"
        f"<description>{escape(text)}</description>"
        f"<pubDate>{format_datetime(now - timedelta(hours=n + 1))}</pubDate></item>"
        for n, (heading, text) in enumerate(stories)
    )
    return f'<rss version="2.0"><channel><title>{title}</title>{items}</channel></rss>'


@dataclass
class World:
    app: object
    grant: object
    stories: list
    live: OdeSource = None
    base: str = ""

    @property
    def address(self):
        return f"{self.base}/paper.xml?token={SECRET}"

    @property
    def streams(self):
        return (Stream("rss", self.address), Stream("wire", "harbour"))

    async def handle(self, request):
        if request.path != "/paper.xml":
            return web.Response(status=404)
        return web.Response(text=rss("The Paper", self.stories), content_type="application/rss+xml")

    async def call(self, name, arguments=None, grant=None):
        result = await self.app.tools.call(grant or self.grant, name, {} if arguments is None else arguments)
        body = json.loads(result.text)
        assert result.is_error == ("error" in body)
        assert SECRET not in result.text
        return body

    async def id_of(self, title):
        return next(
            e["id"]
            for e in (await self.call("feed_read", {"feed": "news"}))["entries"]
            if e["title"] == title
        )

    async def items(self, **filters):
        return (await self.app.search.find(self.grant, Wanted(**filters))).items

    async def audit(self):
        return (await self.app.access.audit.list(self.grant, limit=500))[::-1]


async def make_world(app, grant, serve, stories=STORIES):
    """`news` is a plain feed, and `watch` an agent's on the same two streams."""
    world = World(app, grant, list(stories))
    world.base = await serve(world.handle)
    world.live = await OdeSource(pushdownTextSearch=True, pushdownSince=True).start(serve)
    world.live.install(app.settings, "wire")
    world.live.fill("harbour", 3, newest=datetime.now(UTC) - timedelta(hours=30))
    await app.feeds.put(grant, "news", Definition(streams=world.streams))
    await app.feeds.put(grant, "watch", Definition(streams=world.streams, prompt="Ferry news", mode="agent"))
    return world


def results(body):
    """The tool results in a request to the model, oldest first."""
    decode = json.JSONDecoder().raw_decode
    return [decode(message["content"])[0] for message in body["messages"] if message["role"] == "tool"]


def found(body, title):
    """The entry of that title among those results."""
    listed = (row for result in results(body) for row in result.get("entries", result.get("items", ())))
    return next(row for row in listed if row["title"] == title)
