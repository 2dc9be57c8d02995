"""Bluesky, with the cursors of its production service or of its open-source server."""

from aiohttp import web

from headwater.protocols.bluesky import Bluesky
from tests.support.services.base import AGES, NOON, Fake, iso, seconds_of

REPOSTER = {"did": "did:plc:bob", "handle": "bob.example"}


def post(key, written=NOON, indexed=None, **fields):
    return {
        "uri": f"at://did:plc:ada/app.bsky.feed.post/{key}",
        "author": {"did": "did:plc:ada", "handle": "ada.example"},
        "record": {"text": f"Post {key}", "createdAt": iso(written)},
        "indexedAt": iso(indexed or written + 2),
        **fields,
    }


def _error(name, status=400):
    return web.json_response({"error": name, "message": name}, status=status)


class FakeBluesky(Fake):
    protocol = Bluesky

    def __init__(self, style="production", selector="author:ada.example", ages=AGES, page=16):
        """`page` cuts pages short, as the service may."""
        super().__init__()
        self.style, self.selector, self.page = style, selector, page
        self.sort_keys, self.issued, self.logins, self.can_refresh = {}, 0, 0, True
        searching = selector.startswith("search")
        if searching or selector == "home":
            self.options, self.key = {"identifier": "@ada.example"}, "app-password"
        for n, age in enumerate(ages):
            at = NOON - age
            # A post dated in the future sorts by when it was indexed.
            row = {"post": post(f"p{n}", at + 9000, at) if n == 3 else post(f"p{n}", at)}
            if n in (2, 18, 19) and not searching:
                # The first post again, as reposts whose visible time is later than their place.
                by = {**REPOSTER, "did": f"did:plc:bob{n}"}
                reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": by, "indexedAt": iso(at + 5)}
                row = {"post": post("p0"), "reason": reason}
            self.add(row, at)
        self.add({"post": {"uri": "at://nonsense", "indexedAt": iso(NOON - 5)}}, NOON - 5)
        self.hidden.add("at://nonsense")

    def add(self, row, at):
        entry_id = row["post"]["uri"] + (f"|{row['reason']['by']['did']}" if "reason" in row else "")
        self.sort_keys[entry_id] = round(at * 1000), f"bafy{9999 - len(self.sort_keys)}"
        rows = {**self.rows, entry_id: row}
        self.rows = {each: rows[each] for each in sorted(rows, key=self.sort_keys.get, reverse=True)}

    def expire(self):
        self.issued += 1

    async def handle(self, request):
        method, query = request.path.rpartition(".")[2], request.query
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if method == "createSession":
            self.logins += 1
            if await request.json() != {"identifier": "ada.example", "password": "app-password"}:
                return _error("AuthenticationRequired", 401)
        if method == "refreshSession" and not (self.can_refresh and token == "refresh-jwt"):
            return _error("ExpiredToken")
        if method.endswith("Session"):
            return web.json_response({"accessJwt": f"access-jwt-{self.issued}", "refreshJwt": "refresh-jwt"})
        if token and token != f"access-jwt-{self.issued}":
            return _error("ExpiredToken")
        if method == "resolveHandle":
            return web.json_response({"did": "did:plc:ada"})
        if method == "getPosts":
            return web.json_response(
                {"posts": [self.rows[u]["post"] for u in [query["uris"]] if u in self.rows]}
            )
        if method in ("searchPosts", "getTimeline") and not token:
            return web.Response(status=403, text="<html>Forbidden</html>", content_type="text/html")
        if query.get("actor", "ada.example") != "ada.example" or int(query["limit"]) > 100:
            return _error("InvalidRequest")
        if not query.get("list", "at://did:").startswith("at://did:"):
            return _error("UnknownList")
        return self.search(query) if method == "searchPosts" else self.feed(query)

    def search(self, query):
        until, offset = (
            seconds_of(query.get("until", "2100-01-01T00:00:00Z")) * 1000,
            int(query.get("cursor", 0)),
        )
        rows = self.by_time(lambda row: self.sort_keys[row["post"]["uri"]][0])
        posts = [row["post"] for row in rows if self.sort_keys[row["post"]["uri"]][0] < until]
        page = posts[offset : offset + int(query["limit"])]
        return web.json_response({"posts": page, **({"cursor": str(offset + len(page))} if page else {})})

    def feed(self, query):
        below = (float("inf"), "")
        if "cursor" in query and self.style == "production":
            below = round(seconds_of(query["cursor"]) * 1000), ""
        elif "cursor" in query:
            millis, _, cid = query["cursor"].partition("__")
            if not cid:
                return _error("InvalidRequest")
            below = int(millis), cid
        page = [each for each in self.rows if self.sort_keys[each] < below][
            : min(self.page, int(query["limit"]))
        ]
        body = {"feed": [self.rows[each] for each in page]}
        if page:
            millis, cid = self.sort_keys[page[-1]]
            body["cursor"] = iso(millis / 1000) if self.style == "production" else f"{millis}__{cid}"
        return web.json_response(body)
