"""A home that holds something of everything, and RSS to fill one from."""

from collections import Counter
from email.utils import format_datetime

from aiohttp import web

from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Stream


class Blogs:
    """Serves `count` recent entries at any path, and counts the requests for each."""

    def __init__(self, count=3, text="Boats came in."):
        self.count, self.text, self.requests = count, text, Counter()
        # Awaited with the path before each answer.
        self.before = None
        self._now = clock.now()

    async def start(self, serve):
        self.url = await serve(self._handle)
        return self

    def streams(self, count):
        return tuple(Stream("rss", f"{self.url}/{number}") for number in range(count))

    async def _handle(self, request):
        self.requests[request.path] += 1
        if self.before:
            await self.before(request.path)
        items = "".join(
            f"<item><title>Harbour {request.path}/{n}</title><link>https://blog.example{request.path}/{n}</link>"
            f"<description>{self.text}</description>"
            f"<pubDate>{format_datetime(clock.from_micros(self._now - n * clock.MINUTE))}</pubDate></item>"
            for n in range(self.count)
        )
        return web.Response(text=f"<rss version='2.0'><channel><title>Blog</title>{items}</channel></rss>")


async def furnish(app, grant, serve):
    """Returns what `assert_furnished` needs to recognise this home."""
    blogs = await Blogs().start(serve)
    await app.access.secrets.set(grant, "mail", "hunter2", None)
    feed = await app.feeds.put(grant, "news", Definition(title="Nyheter ☃", streams=blogs.streams(2)))
    page = await app.pager.page(grant, PageRequest(feed="news", page_size=2), patient=True)
    await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))
    run = await app.runs.start(grant, "buy")
    deleted = await app.feeds.put(grant, "deleted", feed.definition)
    await app.feeds.delete(grant, "deleted")
    return await app.access.tokens.create(grant, "laptop"), page.next_cursor, run.id, deleted.id


async def assert_furnished(app, token, cursor, run_id, deleted_id):
    grant = await app.access.grants.for_token(token)
    assert await app.access.secrets.resolve("{{secret:mail}}", None) == "hunter2"
    feed = await app.feeds.get(grant, "news")
    assert feed.title == "Nyheter ☃"
    assert len((await app.pager.page(grant, PageRequest(feed="news", cursor=cursor))).items) == 4
    assert len((await app.search.find(grant, Wanted(q="boat"))).items) == 6
    assert (await app.runs.get(grant, run_id)).status == "queued"
    assert (await app.feeds.put(grant, "new", feed.definition)).id > deleted_id
    await app.catalog.mint(grant, title="A zeppelin", markdown="New.", allowed_urls=())
    assert len((await app.search.find(grant, Wanted(q="zeppelin"))).items) == 1
