from email.utils import format_datetime
from xml.sax.saxutils import escape

from aiohttp import web

from headwater.timeline.entry import Stream


class Site:
    """RSS feeds on loopback, by name."""

    def __init__(self):
        self.posts = {}

    async def start(self, serve):
        self.url = await serve(self.handle)
        return self

    def post(self, name, title, published_at, link=None):
        self.posts.setdefault(name, []).insert(
            0, (title, published_at, link or f"https://{name}.example/{title}")
        )

    def stream(self, name):
        return Stream("rss", f"{self.url}/{name}?key=hush")

    async def handle(self, request):
        name = request.path.strip("/")
        if name not in self.posts:
            return web.Response(status=404)
        items = "".join(
            f"<item><title>{title}</title><link>{escape(link)}</link><guid>{title}</guid>"
            f"<pubDate>{format_datetime(published_at)}</pubDate></item>"
            for title, published_at, link in self.posts[name]
        )
        feed = f'<rss version="2.0"><channel><title>The {name}</title>{items}</channel></rss>'
        return web.Response(text=feed, content_type="application/rss+xml")
