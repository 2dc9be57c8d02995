"""Mastodon, and the servers that share its API but not its ids."""

import string
from collections import Counter

from aiohttp import web

from headwater import clock
from headwater.protocols.mastodon import Mastodon
from tests.support.services.base import AGES, NOON, Fake, iso


def _digits(number, alphabet, length):
    return "".join(alphabet[number // len(alphabet) ** n % len(alphabet)] for n in reversed(range(length)))


IDS = {
    "mastodon": lambda millis, n: str(millis << 16 | n),
    "gotosocial": lambda millis, n: _digits(millis << 80 | n, "0123456789ABCDEFGHJKMNPQRSTVWXYZ", 26),
    "pleroma": lambda millis, n: _digits(
        millis << 64 | n, string.digits + string.ascii_uppercase + string.ascii_lowercase, 18
    ),
    # From three digits down to two.
    "friendica": lambda millis, n: str(n),
}


def status(status_id, written=NOON, **fields):
    return {
        "id": status_id,
        "created_at": iso(written),
        "uri": f"https://social.example/statuses/{status_id}",
        "url": None,
        "content": f"<p>Post {status_id}</p>",
        "spoiler_text": "",
        "sensitive": False,
        "account": {"acct": "ada", "url": "https://social.example/@ada"},
        "reblog": None,
        **fields,
    }


class FakeMastodon(Fake):
    protocol, selector = Mastodon, "hashtag:tides"

    def __init__(self, server="mastodon"):
        super().__init__()
        self.server, self.invisible, self.live_feeds = server, set(), "public"
        self.rebuilding, self.limited, self.spent, self.refused = False, False, Counter(), 0
        for n, age in enumerate(AGES):
            status_id = IDS[server]((NOON - age) * 1000, 110 - n)
            # Bridged posts arrive long after they were written.
            self.rows[status_id] = status(status_id, NOON - age - (36 * 3600 if n % 8 == 5 else 0))
            if n in (0, 7, 8):
                self.rows[status_id]["uri"] = ["wrong type"]
                self.hidden.add(status_id)
        if server == "gotosocial":
            self.invisible = set(list(self.rows)[10:13])
            self.hidden |= self.invisible

    async def handle(self, request):
        """With `limited`, it counts as Mastodon does: in fixed windows, and paged requests apart."""
        if not self.limited:
            return await self.answer(request)
        now = clock.now() // clock.SECOND
        periods = [300, 900] if {"min_id", "max_id"} & set(request.query) else [300]
        self.spent.update((period, now // period) for period in periods)
        left, period = min((300 - self.spent[period, now // period], period) for period in periods)
        self.refused += left < 0
        response = await self.answer(request) if left >= 0 else web.Response(status=429)
        reset = iso(now + period - now % period, "microseconds")
        for name, value in {"Limit": 300, "Remaining": max(left, 0), "Reset": reset}.items():
            response.headers[f"X-RateLimit-{name}"] = str(value)
        return response

    async def answer(self, request):
        path, query = request.path.removeprefix("/api/v1/"), request.query
        signed_in = request.headers.get("Authorization") == "Bearer user-token"
        if request.path == "/api/v2/instance":
            access = {"live_feeds": {"local": self.live_feeds, "remote": self.live_feeds}}
            return web.json_response({"configuration": {"timelines_access": access}})
        if path.startswith(("timelines/home", "timelines/list", "lists")) and not signed_in:
            return web.json_response({"error": "This method requires an authenticated user"}, status=422)
        if path == "timelines/home" and self.rebuilding:
            return web.json_response([], status=206)
        if path == "lists":
            return web.json_response([{"id": "12", "title": "Friends"}])
        if path == "accounts/lookup" and query["acct"] == "ada@social.example":
            return web.json_response({"id": "42"})
        if path.startswith("statuses/") and path[9:] in self.rows:
            return web.json_response(self.rows[path[9:]])
        if path == "timelines/public" and self.live_feeds == "disabled":
            return web.json_response([])
        timelines = ("public", "home", "list/12", "tag/tides")
        if path != "accounts/42/statuses" and path.removeprefix("timelines/") not in timelines:
            return web.json_response({"error": "Record not found"}, status=404)
        value, limit = str if self.server in ("gotosocial", "pleroma") else int, min(int(query["limit"]), 40)
        if "min_id" in query:
            page = [each for each in self.rows if value(each) > value(query["min_id"])][-limit:]
        else:
            page = [e for e in self.rows if "max_id" not in query or value(e) < value(query["max_id"])][
                :limit
            ]
        url = f"http://{request.host}{request.path}"
        link = page and f'<{url}?max_id={page[-1]}>; rel="next", <{url}?min_id={page[0]}>; rel="prev"'
        rows = [self.rows[each] for each in page if each not in self.invisible]
        ascending = self.server == "friendica" and "min_id" in query
        return web.json_response(rows[::-1] if ascending else rows, headers={"Link": link} if link else None)
