"""A site that publishes feeds, and the documents it serves."""

import json
from pathlib import Path

from aiohttp import web

from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.timeline.entry import Stream
from tests.support.items import synced

CASES = Path(__file__).parents[1] / "protocols" / "rss" / "cases"


def cases(kind):
    return [case for case in json.loads((CASES / "cases.json").read_bytes()) if case["kind"] == kind]


def item(title=None, link=None, guid=None, date=None, description=None):
    fields = {"title": title, "link": link, "guid": guid, "pubDate": date, "description": description}
    return "<item>" + "".join(f"<{name}>{text}</{name}>" for name, text in fields.items() if text) + "</item>"


def post(number, **changes):
    """The post of that day in March 2024."""
    link = f"https://news.example.org/{number}"
    fields = {"title": f"Post {number}", "link": link, "guid": f"id-{number}", "date": f"2024-03-{number:02}"}
    return item(**fields | changes)


def rss(*items, title="Harbour Notes", site="https://news.example.org/"):
    about = f"<title>{title}</title><link>{site}</link>"
    return f"<rss version='2.0'><channel>{about}{''.join(items)}</channel></rss>"


class Publisher:
    """`routes[path]` is a body, a response as a dict, or a list of those whose last one repeats."""

    def __init__(self):
        self.routes, self.requests, self.host_limit, self.base = {}, [], None, ""

    async def start(self, serve):
        self.base = await serve(self.answer)
        return self

    def paths(self):
        return [request["path"] for request in self.requests]

    async def answer(self, request):
        reply = self._limited() or self._next(request.path)
        conditional = "If-None-Match" in request.headers or "If-Modified-Since" in request.headers
        if "if_conditional" in reply:
            reply = reply["if_conditional" if conditional else "otherwise"]
        status = reply.get("status", 200)
        self.requests.append(
            {"path": request.path, "at": clock.now(), "status": status, "headers": request.headers}
        )
        headers = {
            name: value.replace("{base}", self.base) for name, value in reply.get("headers", {}).items()
        }
        body = reply.get("body", "")
        return web.Response(
            status=status, headers=headers, body=body.encode() if isinstance(body, str) else body
        )

    def _next(self, path):
        reply = self.routes.get(path, {"status": 404})
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        return reply if isinstance(reply, dict) else {"body": reply}

    def _limited(self):
        if limit := self.host_limit:
            since = clock.now() - limit["per_seconds"] * clock.SECOND
            if sum(one["at"] > since and one["status"] == 200 for one in self.requests) >= limit["requests"]:
                return limit["otherwise"]
        return None


class Follower:
    """Follows addresses and reads their pages, as the API would."""

    def __init__(self, app, grant):
        self.app, self.grant = app, grant

    async def follow(self, *addresses):
        """Saves the feed `news`, and waits for the first syncs that this begins."""
        await self.app.feeds.put(self.grant, "news", Definition(streams=streams(*addresses)))
        return await self.page()

    async def page(self, *addresses, source="rss"):
        """Of these addresses, or else of the feed `news`."""
        named = {"streams": streams(*addresses, source=source)} if addresses else {"feed": "news"}
        return await self.app.pager.page(self.grant, PageRequest(**named, page_size=200))

    async def titles(self, *addresses, source="rss"):
        return [entry.title for entry in (await self.page(*addresses, source=source)).items]

    async def refresh(self):
        known = await synced(self.app, self.grant)
        return await self.app.sync.refresh(self.grant, {stream.id for stream in known.values()})


def streams(*addresses, source="rss"):
    return tuple(Stream(source, address) for address in addresses)
