"""USGS, Hacker News and Miniflux: bounds in whole seconds, and ties in no order."""

import operator
import re
from datetime import datetime, timedelta, timezone

from aiohttp import web

from headwater.protocols.hackernews import HackerNews
from headwater.protocols.miniflux import Miniflux
from headwater.protocols.usgs import Usgs
from tests.support.services.base import AGES, NOON, Fake, seconds_of


class FakeUsgs(Fake):
    protocol, selector = Usgs, "all"
    PARAMETERS = frozenset({"format", "starttime", "endtime", "orderby", "limit", "minmagnitude", "eventid"})

    def __init__(self):
        super().__init__()
        times = [(NOON - age) * 1000 + (987, 0, 0, 0, 300)[n % 5] for n, age in enumerate(AGES)]
        for n, time in enumerate([*sorted(times, reverse=True), -1500, -7_000_000_000_000]):
            properties = {
                "mag": n / 4 if n else None,
                "time": time,
                "title": f"Quake {n}",
                "type": "earthquake",
            }
            self.rows[f"ev{n}"] = {"type": "Feature", "id": f"ev{n}", "properties": properties}
        self.rows["ev2"]["properties"]["status"] = "deleted"
        self.hidden.add("ev2")

    async def handle(self, request):
        query = request.query
        if request.path != "/fdsnws/event/1/query" or set(query) - self.PARAMETERS:
            return web.Response(status=400, text="Error 400: Bad Request\n\nUnknown parameter")
        if "eventid" in query:
            row = self.rows.get(query["eventid"])
            if row and row["id"] not in self.hidden:
                return web.json_response(row)
            return web.Response(status=409 if row else 404, text="Error")
        start = int(seconds_of(query["starttime"])) if "starttime" in query else NOON - 30 * 86400
        end = int(seconds_of(query["endtime"])) if "endtime" in query else NOON + 60
        rows = [
            row
            for row in self.by_time(
                lambda r: r["properties"]["time"], newest_first=query["orderby"] == "time"
            )
            if start * 1000 <= row["properties"]["time"] <= end * 1000
            and (row["properties"]["mag"] or 0) >= float(query.get("minmagnitude", 0))
        ]
        return web.json_response({"type": "FeatureCollection", "features": rows[: int(query["limit"])]})


class FakeHackerNews(Fake):
    protocol, selector = HackerNews, "story"
    SIGNS = (("<=", operator.le), (">=", operator.ge), ("<", operator.lt), (">", operator.gt))

    def __init__(self):
        super().__init__()
        for n, age in enumerate(AGES):
            # The numbers cross from four digits to three inside a tie.
            number = str(1010 - n)
            self.rows[number] = {
                "objectID": number,
                "created_at_i": NOON - age,
                "title": f"Story {n}",
                "url": f"https://blog.example/{n}",
                "author": "ada" if n % 2 else "bob",
                "_tags": ["story", f"story_{number}", "author_ada" if n % 2 else "author_bob"],
            }
        for number in ("1010", "1004", "1003"):
            self.rows[number]["title"] = {"wrong": "type"}
            self.hidden.add(number)

    async def handle(self, request):
        if request.path != "/api/v1/search_by_date":
            return web.json_response({"error": "Not Found", "status": 404}, status=404)
        rows = self.by_time(lambda row: row["created_at_i"])
        rows = [row for row in rows if set(request.query["tags"].split(",")) <= set(row["_tags"])]
        for sign, bound in re.findall(
            r"created_at_i([<>]=?)(-?\d+)", request.query.get("numericFilters", "")
        ):
            rows = [row for row in rows if dict(self.SIGNS)[sign](row["created_at_i"], int(bound))]
        return web.json_response({"hits": rows[: min(int(request.query.get("hitsPerPage", 20)), 1000)]})


class FakeMiniflux(Fake):
    protocol, selector, key = Miniflux, "all", "miniflux-key"

    def __init__(self, ages=AGES):
        super().__init__()
        # Ids follow arrival, which has nothing to do with the date.
        numbers = self.random.sample(range(1, 3 * len(ages)), len(ages))
        for n, (number, age) in enumerate(zip(numbers, ages, strict=True)):
            moment = datetime.fromtimestamp(NOON - age + (n == 18) * 0.25, timezone(timedelta(hours=1)))
            self.rows[str(number)] = {
                "id": number,
                "feed_id": 7 + n % 2,
                "status": "unread",
                "title": f"Article {n}",
                "url": "" if n in (3, 6) else f"https://news.example/{n}",
                "content": "<p>Back on Monday.</p>",
                "published_at": moment.isoformat(),
                "enclosures": [{"url": "https://news.example/a.mp3", "mime_type": "audio/mpeg", "size": 9}],
                "feed": {"title": "Harbour news"},
            }
        self.hidden = {number for number, row in self.rows.items() if not row["url"]}
        self.times = {row["id"]: seconds_of(row["published_at"]) for row in self.rows.values()}

    async def handle(self, request):
        query = request.query
        if request.headers.get("X-Auth-Token") != "miniflux-key":
            return web.json_response({"error_message": "access unauthorized"}, status=401)
        if request.path in ("/v1/feeds", "/v1/categories"):
            return web.json_response([{"id": 7, "title": "Harbour", "feed_url": "https://x.example/secret"}])
        if request.path != "/v1/entries":
            row = self.rows.get(request.path.removeprefix("/v1/entries/"))
            return web.json_response(row or {"error_message": "not found"}, status=200 if row else 404)
        if int(query["limit"]) > 1000 or query.get("feed_id", "7") not in ("7", "8"):
            return web.json_response({"error_message": "invalid feed ID"}, status=400)
        before, after, below = (
            max(int(query.get(name, 0)), 0)
            for name in ("published_before", "published_after", "before_entry_id")
        )
        order = (lambda row: row["id"]) if query.get("order") == "id" else lambda row: self.times[row["id"]]
        rows = [
            row
            for row in self.by_time(order, newest_first=query.get("direction") == "desc")
            if (not before or self.times[row["id"]] < before)
            and (not after or self.times[row["id"]] > after)
            and (not below or row["id"] < below)
            and query.get("feed_id") in (None, str(row["feed_id"]))
        ]
        return web.json_response({"total": len(rows), "entries": rows[: int(query["limit"])]})
