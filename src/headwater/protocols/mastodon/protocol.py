"""Timelines, paged by status id."""

import re
from urllib.parse import quote

from headwater.net.client import Reply
from headwater.protocols.base import SourceConfig
from headwater.protocols.foreign import Json, valid_time
from headwater.protocols.mastodon import ids
from headwater.protocols.mastodon.allowance import Allowance
from headwater.protocols.mastodon.status import to_entry
from headwater.protocols.service import Service, foreign_cursor, parse
from headwater.timeline.contract import Capabilities, Chunk, ExtraField, Fetch, Selector, SourceError
from headwater.timeline.entry import Entry

PAGE_SIZE = 40
# A check for new posts looks at this many from the top before it spends a paged request.
_GLANCE = 10

_ARGUMENTS = {
    "hashtag": re.compile(r"#?([^\s#/.,:;?!@&%+=]+)"),
    "public": re.compile(r"(all|local|remote)"),
    "account": re.compile(r"@?([\w.-]+(?:@[\w.-]+(?::\d+)?)?)"),
    "list": re.compile(r"([0-9A-Za-z]+)"),
    "home": re.compile(r"()"),
}


class Mastodon(Service):
    title = "Mastodon"
    selector_help = "hashtag:<tag>, account:<user@host>, public:all|local|remote, home or list:<id>."
    access_cure = (
        "This stream needs a valid user token with read access as apiKey "
        "(Preferences, Development on the server; an app token will not do)."
    )
    template = """\
protocol: mastodon
baseUrl: https://mastodon.social
# A user token with read access, from Preferences, Development. Needed for home and lists,
# and on many servers for more.
# apiKey: "{{secret:mastodon-token}}"
# hideSensitive: true
# blockedHosts: spam.example
# blockedAuthors: "@someone@spam.example"
"""

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        self._accounts: dict[str, str] = {}
        self._allowance = Allowance()

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="FREEFORM",
            selector_kinds=("HASHTAG", "ACCOUNT", "PUBLIC"),
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=PAGE_SIZE,
            extra_fields=(
                ExtraField("boostedBy", "Boosted by"),
                ExtraField("authoredAt", "Written"),
                ExtraField("linkTitle", "Link"),
                ExtraField("replies", "Replies"),
                ExtraField("boosts", "Boosts"),
                ExtraField("favourites", "Favourites"),
            ),
        )

    async def selectors(self) -> list[Selector]:
        public = [Selector("public:local", "This server", "PUBLIC"), Selector("public:all", "All", "PUBLIC")]
        if not await self.api_key():
            return public
        # The lists are only suggestions, so a token without read:lists is no failure.
        lists = [
            Selector(f"list:{row['id'].text}", row["title"].text or "List")
            for row in parse(await self.send("/api/v1/lists"))
            if ids.is_id(row["id"].text)
        ]
        return [Selector("home", "Home"), *lists, *public]

    def check_selector(self, selector: str) -> str | None:
        return None if _split(selector) else f"Use {self.selector_help}"

    async def fetch(self, request: Fetch) -> Chunk:
        kind, argument = _split(self.valid_selector(request.selector))
        older = request.direction == "OLDER"
        mark, _ = _parse_cursor(request.cursor)
        path, query = await self._endpoint(kind, argument)
        if mark and not older and (news := await self._glance(path, query, mark, request)):
            return news
        query["limit"] = str(min(request.limit, PAGE_SIZE))
        bound = "max_id" if older else "min_id"
        reply = await self._ask(path, query | {bound: mark} if mark else query, paged=bool(mark))
        if reply.status == 404 and parse(reply).is_object:
            # GoToSocial's answer for a hashtag that nobody has used yet.
            if kind == "hashtag":
                return Chunk([], request.cursor)
            if kind in ("account", "list"):
                self._accounts.pop(argument, None)
                cure = f"It has no such {kind}. Check the selector."
                raise await self.failure(reply, kind="INVALID_SELECTOR", cure=cure)
        rows = self.rows(await self.read(reply))
        if not rows and not mark and kind in ("public", "hashtag"):
            await self._refuse_if_disabled(kind, argument)
        entries, cursor = self._passed(rows, request, _linked_id(reply, bound))
        if rows and not cursor:
            raise self.stuck()
        return Chunk(entries, cursor or request.cursor, has_more=bool(cursor))

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        if not ids.is_id(entry_id):
            return None
        reply = await self._ask(f"/api/v1/statuses/{entry_id}", {})
        if reply.status in (404, 410):
            return None
        row = await self.read(reply)
        time = ids.time_of(entry_id) or row["created_at"].time
        return None if time is None else to_entry(row, time, self.host, None)

    async def _ask(self, path: str, query: dict[str, str], *, paged: bool = False) -> Reply:
        self._allowance.check(self.host, paged=paged)
        reply = await self.send(path, query)
        self._allowance.note(reply, paged=paged)
        if reply.status == 206:
            raise SourceError(f"{self.host} is rebuilding this timeline. It will be back shortly.", "DELAYED")
        return reply

    async def _glance(self, path: str, query: dict[str, str], mark: str, request: Fetch) -> Chunk | None:
        """All that is newer than `mark`, if the top of the timeline reaches down to it."""
        reply = await self._ask(path, query | {"limit": str(_GLANCE)})
        if reply.status == 404:
            return None
        rows = self.rows(await self.read(reply))
        listed = [text for row in rows if (text := row["id"].text) and ids.is_id(text)]
        fresh = sum(ids.order(each) > ids.order(mark) for each in listed)
        if fresh == len(listed) or fresh > request.limit:
            return None
        entries, cursor = self._passed(rows, request, None)
        return Chunk(entries, cursor or request.cursor)

    def _passed(self, rows: list[Json], request: Fetch, linked: str | None) -> tuple[list[Entry], str | None]:
        """The entries beyond the request's cursor, and the cursor after them unless nothing was passed."""
        older = request.direction == "OLDER"
        mark, time = _parse_cursor(request.cursor)

        def is_beyond(status_id: str, other: str | None) -> bool:
            return not other or (status_id != other and (ids.order(status_id) < ids.order(other)) == older)

        by_id = {text: row for row in rows if (text := row["id"].text) and ids.is_id(text)}
        entries, last = [], mark
        for status_id in sorted(by_id, key=ids.order, reverse=older):
            if not is_beyond(status_id, mark):
                continue
            row, last = by_id[status_id], status_id
            own = ids.time_of(status_id) or _clamp(row["created_at"].time, time, older)
            if own is not None:
                time = own
                entries.append(to_entry(row, time, self.host, _cursor(status_id, time)))
        # Some servers drop invisible posts after reading a page, so its link can point further.
        if linked and is_beyond(linked, last):
            last = linked
        return list(filter(None, entries)), _cursor(last, time) if last and last != mark else None

    async def _endpoint(self, kind: str, argument: str) -> tuple[str, dict[str, str]]:
        match kind:
            case "hashtag":
                return f"/api/v1/timelines/tag/{quote(argument, safe='')}", {}
            case "public":
                return "/api/v1/timelines/public", {} if argument == "all" else {argument: "true"}
            case "account":
                return f"/api/v1/accounts/{await self._account_id(argument)}/statuses", {}
            case "list":
                return f"/api/v1/timelines/list/{argument}", {}
        return "/api/v1/timelines/home", {}

    async def _account_id(self, name: str) -> str:
        if name not in self._accounts:
            reply = await self._ask("/api/v1/accounts/lookup", {"acct": name})
            if reply.status == 404:
                cure = "Check the name. If it is right, add the account's own server as a source."
                raise await self.failure(reply, kind="INVALID_SELECTOR", cure=cure)
            account_id = (await self.read(reply))["id"].text
            if not account_id or not ids.is_id(account_id):
                raise self.unexpected("an account without an id")
            self._accounts[name] = account_id
        return self._accounts[name]

    async def _refuse_if_disabled(self, kind: str, argument: str) -> None:
        """A timeline that is switched off looks like one without posts."""
        access = parse(await self.send("/api/v2/instance"))["configuration"]["timelines_access"]
        feeds = access["live_feeds" if kind == "public" else "hashtag_feeds"]
        sides = [argument] if kind == "public" and argument != "all" else ["local", "remote"]
        if all(feeds[side].text == "disabled" for side in sides):
            raise SourceError(
                f"{self.host} has disabled its {kind} timelines, even with a token. "
                "Follow other streams there, or use another server.",
                "REFUSED",
            )


def _split(selector: str) -> tuple[str, ...]:
    kind, _, argument = (part.strip() for part in selector.partition(":"))
    kind = kind.lower()
    if kind == "public":
        argument = argument or "all"
    found = _ARGUMENTS[kind].fullmatch(argument) if kind in _ARGUMENTS else None
    return (kind, found[1]) if found else ()


def _clamp(written: int | None, previous: int | None, older: bool) -> int | None:
    """Where ids hold no time, the author's time is bent just enough to keep the order."""
    if written is None or previous is None:
        return written
    return min(written, previous) if older else max(written, previous)


def _cursor(status_id: str, time: int | None) -> str:
    # The cursor carries the adjusted time, or an entry's time would depend on where its page began.
    return status_id if time is None or ids.time_of(status_id) else f"{status_id}:{time}"


def _parse_cursor(cursor: str | None) -> tuple[str | None, int | None]:
    if not cursor:
        return None, None
    status_id, _, time = cursor.partition(":")
    if not ids.is_id(status_id):
        raise foreign_cursor()
    return status_id, valid_time(Json(time).integer) or ids.time_of(status_id)


def _linked_id(reply: Reply, bound: str) -> str | None:
    """Just the id of the Link header, whose URL can lack the request's filters."""
    relation = "next" if bound == "max_id" else "prev"
    pattern = rf'[?&]{bound}=([0-9A-Za-z]{{1,40}})(?:&[^<>]*)?>;\s*rel="?{relation}'
    return found[1] if (found := re.search(pattern, reply.headers.get("Link", ""))) else None
