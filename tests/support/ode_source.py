"""An Ode source in memory, to fill, break and count requests on.

    source = await OdeSource().start(serve)
    source.install(settings, "news")          # writes sources/news.yaml
    source.fill("harbour", 100, step=60)      # harbour-0 is the newest
    source.fail("harbour", status=500)        # or source.hang(...), until source.heal()

It shares no code with `headwater.ode`, so that each checks the other.
"""

import asyncio
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import yaml
from aiohttp import web

START = datetime(2026, 3, 1, 12, tzinfo=UTC)


class OdeSource:
    def __init__(self, *, key=None, delay=0.0, **capabilities):
        """`capabilities` are wire fields, such as `maxPageSize=5` or `supportsNewerDirection=False`."""
        self.key, self.delay = key, delay
        self.capabilities = {
            "selectorMode": "FREEFORM",
            "selectorKinds": ["CATEGORY"],
            "supportsNewerDirection": True,
            "maxPageSize": 40,
            **capabilities,
        }
        self.streams = {}
        # The query of each call to /items, every request of any kind, and the signals received.
        self.requests, self.log, self.signals = [], [], []
        self.facet_values = []
        self.signal_status = 202
        self._faults = {}
        self._added = 0

    async def start(self, serve):
        self.url = await serve(self.handle)
        return self

    def install(self, settings, source_id="ode", **fields):
        document = {"protocol": "ode", "baseUrl": self.url, **fields}
        if self.key:
            document.setdefault("apiKey", "{noop}" + self.key)
        (settings.home / "sources" / f"{source_id}.yaml").write_text(yaml.safe_dump(document))
        return self

    def add(self, selector, entry_id, published_at=START, **fields):
        """`fields` are wire fields. Within a tie, the entry added last comes first."""
        self._added += 1
        item = {
            "id": entry_id,
            "cursor": f"{published_at.isoformat()}|{self._added}",
            "publishedAt": published_at.isoformat().replace("+00:00", "Z"),
            "title": f"Entry {entry_id}",
            "url": f"https://news.example/{quote(entry_id)}",
            **fields,
        }
        self.streams.setdefault(selector, {})[published_at, self._added] = item
        return item

    def fill(self, selector, count, *, newest=START, step=60, **fields):
        """Adds `<selector>-0` (the newest) to `<selector>-<count-1>`, `step` seconds apart."""
        for n in reversed(range(count)):
            self.add(selector, f"{selector}-{n}", newest - timedelta(seconds=n * step), **fields)

    def remove(self, entry_id):
        for selector, items in self.streams.items():
            self.streams[selector] = {key: item for key, item in items.items() if item["id"] != entry_id}

    def items(self, selector):
        """A stream in the source's order, newest first."""
        return [item for _, item in sorted(self.streams.get(selector, {}).items(), reverse=True)]

    def fail(
        self, selector=None, *, status=500, body='{"error":"source_failed","message":"down"}', headers=None
    ):
        """Breaks one stream, or without a selector every endpoint."""
        self._faults[selector] = {"status": status, "text": body, "headers": headers}

    def hang(self, selector=None):
        """Holds requests back until `heal`."""
        self._faults[selector] = asyncio.Event()

    def heal(self):
        while self._faults:
            if isinstance(fault := self._faults.popitem()[1], asyncio.Event):
                fault.set()

    async def handle(self, request):
        self.log.append(request)
        endpoint, _, entry_id = request.path.removeprefix("/ode/feed/").partition("/")
        fault = self._faults.get(None)
        if endpoint == "items":
            self.requests.append(request.query)
            fault = fault or self._faults.get(request.query.get("selector", ""))
            await asyncio.sleep(self.delay)
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        elif fault:
            return web.Response(**fault)
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        match endpoint:
            case "capabilities":
                return web.json_response(self.capabilities)
            case "selectors":
                listed = self.streams if self.capabilities["selectorMode"] == "ENUMERABLE" else ()
                return web.json_response([{"value": value} for value in listed])
            case "facets":
                parent = request.query.get("parent") or None
                return web.json_response([v for v in self.facet_values if v.get("parentId") == parent])
            case "items":
                return web.json_response(self.page(request.query))
            case "item":
                for items in self.streams.values():
                    for item in items.values():
                        if item["id"] == entry_id:
                            return web.json_response({"body": f"<p>All of {entry_id}.</p>", **item})
            case "signal":
                self.signals.append(await request.json())
                return web.json_response({"outcome": "", "detail": ""}, status=self.signal_status)
        return web.Response(status=404)

    def page(self, query):
        older = query.get("direction", "OLDER") == "OLDER"
        rows = sorted(self.streams.get(query.get("selector", ""), {}).items(), reverse=older)
        if cursor := query.get("cursor"):
            time, _, number = cursor.partition("|")
            mark = datetime.fromisoformat(time), int(number)
            rows = [(key, item) for key, item in rows if (key < mark if older else key > mark)]
        if self.capabilities.get("pushdownSince") and "since" in query:
            rows = [row for row in rows if row[0][0] >= datetime.fromisoformat(query["since"])]
        if self.capabilities.get("pushdownTextSearch") and "text" in query:
            rows = [row for row in rows if query["text"].lower() in row[1]["title"].lower()]
        limit = min(int(query.get("limit", 20)), self.capabilities["maxPageSize"])
        items, more = [item for _, item in rows[:limit]], len(rows) > limit
        return {"items": items, "nextCursor": items[-1]["cursor"] if more else None, "hasMore": more}
