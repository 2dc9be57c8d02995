"""Which call serves which selector. Feeds page by the server's tokens, and search by time."""

import re

from headwater import clock
from headwater.protocols.bluesky.feed import Place, read_page
from headwater.protocols.bluesky.post import POST_URI, sort_time, to_entry, wants_login
from headwater.protocols.bluesky.session import Xrpc
from headwater.protocols.foreign import Json, present
from headwater.protocols.service import parse
from headwater.protocols.timebound import Listing, Span, TimeBound
from headwater.timeline.contract import Capabilities, Chunk, ExtraField, Fetch, Selector, SourceError
from headwater.timeline.entry import Entry

PAGE_SIZE = 50

_MAX_SEARCH_PAGES = 12
_ACTOR = r"(did:[\w.:%-]+|[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)"
_ARGUMENTS = {
    "author": re.compile(rf"(?:@|https://bsky\.app/profile/)?{_ACTOR}/?"),
    "list": re.compile(
        rf"(?:at://|https://bsky\.app/profile/){_ACTOR}/(?:app\.bsky\.graph\.list|lists)/([\w.:~-]+)/?"
    ),
    "search": re.compile(r"(.+)"),
    "home": re.compile(""),
}


class Bluesky(Xrpc, TimeBound):
    title = "Bluesky"
    selector_help = "author:<handle>, list:<the list's address>, search:<words> or home."
    template = """\
protocol: bluesky
# Authors and lists need no login. For home and search, give your handle and an app password.
# identifier: ada.bsky.social
# apiKey: "{{secret:bluesky-password}}"
# Only if your account is not at bsky.social:
# baseUrl: https://pds.example
# hideSensitive: true
# blockedAuthors: "@someone.bsky.social"
"""

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="FREEFORM",
            selector_kinds=("ACCOUNT", "CATEGORY"),
            carries_full_body=True,
            max_page_size=PAGE_SIZE,
            extra_fields=(
                ExtraField("repostedBy", "Reposted by"),
                ExtraField("authoredAt", "Written"),
                ExtraField("replies", "Replies"),
                ExtraField("reposts", "Reposts"),
                ExtraField("likes", "Likes"),
            ),
        )

    async def selectors(self) -> list[Selector]:
        return [Selector("home", "Following")] if self.signed_in else []

    def check_selector(self, selector: str) -> str | None:
        return None if _split(selector) else f"Use {self.selector_help}"

    async def fetch(self, request: Fetch) -> Chunk:
        kind, *arguments = _split(self.valid_selector(request.selector))
        if kind == "search":
            return await super().fetch(request)
        if kind == "home" and not self.signed_in:
            raise SourceError(self.access_cure, "REFUSED")
        place = Place.parse(request.cursor)
        # A whole page is always fetched, since the place may lie anywhere in it.
        query = present(limit=PAGE_SIZE, cursor=place.token or None)
        if kind == "author":
            body = await self._query("app.bsky.feed.getAuthorFeed", actor=arguments[0], **query)
        elif kind == "list":
            uri = f"at://{await self._did(arguments[0])}/app.bsky.graph.list/{arguments[1]}"
            body = await self._query("app.bsky.feed.getListFeed", list=uri, **query)
        else:
            body = await self._query("app.bsky.feed.getTimeline", **query)
        rows, token = self.rows(body["feed"]), body["cursor"].text
        own = [row["post"] for row in rows if not row["reason"]]
        if kind == "author" and not self.signed_in and own and all(map(wants_login, own)):
            raise SourceError(
                f"This author is shown only to people who are signed in. {self.access_cure}", "REFUSED"
            )
        if token == place.token:
            raise self.stuck()
        return read_page(rows, token, place, request.limit, signed_in=self.signed_in)

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        uri, _, reposter = entry_id.partition("|")
        if not POST_URI.fullmatch(uri):
            return None
        post = (await self._query("app.bsky.feed.getPosts", uris=uri))["posts"][0]
        time = sort_time(post)
        return (
            None if time is None else to_entry(post, Json({"did": reposter}), time, signed_in=self.signed_in)
        )

    async def listing(self, request: Fetch, span: Span, size: int) -> Listing:
        until = None if span.last is None else clock.from_micros((span.last + 1) * clock.SECOND)
        query = present(
            q=_split(request.selector)[1],
            sort="latest",
            until=until and until.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        )
        rows: list[Json] = []
        token = None
        # The search's token is an offset, which is safe only for as long as this one listing takes.
        for _ in range(_MAX_SEARCH_PAGES):
            page = present(limit=min(size - len(rows), 100), cursor=token)
            body = await self._query("app.bsky.feed.searchPosts", **query, **page)
            rows += self.rows(body["posts"])
            token = body["cursor"].text
            if not token or len(rows) >= size:
                break
        return Listing(rows, cut=bool(token))

    def identify(self, row: Json) -> tuple[int | None, str | None]:
        found = POST_URI.fullmatch(row["uri"].text or "")
        return sort_time(row), found and f"{found[2]}{found[1][-8:]}"

    def entry(self, row: Json) -> Entry | None:
        time = sort_time(row)
        return None if time is None else to_entry(row, Json(None), time, signed_in=self.signed_in)

    async def _did(self, actor: str) -> str | None:
        if actor.startswith("did:"):
            return actor
        return (await self._query("com.atproto.identity.resolveHandle", handle=actor))["did"].text

    async def _query(self, method: str, /, **params: str | int) -> Json:
        reply = await self.call(method, params)
        error = parse(reply)["error"].text if reply.status == 400 else None
        if error in ("InvalidRequest", "UnknownList", "BadQueryString"):
            raise await self.failure(reply, kind="INVALID_SELECTOR", cure="Check the stream's selector.")
        if error in ("BlockedActor", "BlockedByActor"):
            raise await self.failure(
                reply, cure="A block stands between the two accounts. Remove the stream."
            )
        return await self.read(reply)


def _split(selector: str) -> tuple[str, ...]:
    kind, _, argument = (part.strip() for part in selector.partition(":"))
    kind = kind.lower()
    found = _ARGUMENTS[kind].fullmatch(argument) if kind in _ARGUMENTS else None
    return (kind, *found.groups()) if found else ()
