"""The recent changes of a MediaWiki, through its Action API."""

import asyncio
import html
import re
from typing import Annotated, Any
from urllib.parse import quote, urljoin
from weakref import WeakKeyDictionary

import msgspec
from yarl import URL

from headwater import clock
from headwater.net.client import Http
from headwater.protocols.base import NoOptions, SourceConfig
from headwater.protocols.foreign import Json, present
from headwater.protocols.service import Service, foreign_cursor, parse
from headwater.timeline.contract import Capabilities, Chunk, ExtraField, Fetch, Selector
from headwater.timeline.entry import Entry

MAX_PARALLEL_REQUESTS = 3

_NAMESPACES = {
    "all": (None, "All changes"),
    "article": (0, "Articles"),
    "talk": (1, "Talk pages"),
    "category": (14, "Categories"),
    "template": (10, "Templates"),
}
# A change cannot be looked up by its number alone, so its id and cursor hold its time too.
_CHANGE = re.compile(r"([0-9]{14})-([0-9]{1,18})")
_WIKIMEDIA = re.compile(
    r"(^|\.)(wik(ipedia|imedia|idata|tionary|ibooks|inews|iquote|isource|iversity|ivoyage|ifunctions)"
    r"|mediawiki)\.org$"
)
_DIFF_CELL = re.compile(r'<td class="diff-(added|deleted)line[^<>]*>((?:(?!</?td).)*)', re.S)
_turns: WeakKeyDictionary[Http, dict[str, asyncio.Semaphore]] = WeakKeyDictionary()


class WikipediaOptions(NoOptions, frozen=True):
    # YAML reads Norwegian's `no` as false.
    language: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")] | bool | None = None
    api_path: str = "/w/api.php"


class Wikipedia(Service):
    title = "Wikipedia or another MediaWiki"
    Options = WikipediaOptions
    needs_base_url = False
    selector_help = "all, article, talk, category or template."
    access_cure = "The wiki must be open to visitors. Wikimedia also wants HEADWATER_CONTACT to be set."
    address_cure = "Check baseUrl and apiPath (often /w/api.php or /api.php) in the source's document."
    template = """\
protocol: wikipedia
# Chooses the Wikipedia, unless baseUrl names another wiki.
language: en
# baseUrl: https://wiki.example
# apiPath: /w/api.php
"""

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        language = config.options.language
        self._language: str | None = "no" if isinstance(language, bool) else language
        self._api_path = "/" + config.options.api_path.lstrip("/")
        self._site = Json(None)

    @property
    def base_url(self) -> str:
        return self.config.base_url or f"https://{self._language or 'en'}.wikipedia.org"

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="ENUMERABLE",
            selector_kinds=("CATEGORY",),
            pushdown_since=True,
            supports_newer_direction=True,
            max_page_size=500,
            carries_control_url=True,
            extra_fields=(ExtraField("change", "Change"), ExtraField("bytes", "Bytes added")),
        )

    async def selectors(self) -> list[Selector]:
        return [Selector(value, label, language=self._language) for value, (_, label) in _NAMESPACES.items()]

    def check_selector(self, selector: str) -> str | None:
        return None if (selector.strip() or "all") in _NAMESPACES else f"Use {self.selector_help}"

    async def fetch(self, request: Fetch) -> Chunk:
        namespace, _ = _NAMESPACES[self.valid_selector(request.selector) or "all"]
        older = request.direction == "OLDER"
        query = present(rcnamespace=namespace, rclimit=request.limit, rcdir=request.direction.lower())
        if request.cursor:
            if not (change := _CHANGE.fullmatch(request.cursor)):
                raise foreign_cursor()
            # The token is inclusive, and the row it names need not exist.
            query["rccontinue"] = f"{change[1]}|{int(change[2]) + (-1 if older else 1)}"
        if since := request.pushdown.since:
            query["rcend" if older else "rcstart"] = _stamp(max(clock.to_micros(since), 0))
        body = await self._changes(rctype="edit|new", **query)
        rows = self.rows(body["query"]["recentchanges"])
        last = next(filter(None, map(_change_id, reversed(rows))), request.cursor)
        has_more = bool(body["continue"])
        if has_more and last == request.cursor:
            # With no row to resume from, the wiki's own token names the first row that is still to come.
            token = _CHANGE.fullmatch((body["continue"]["rccontinue"].text or "").replace("|", "-"))
            last = f"{token[1]}-{int(token[2]) + (1 if older else -1)}" if token else last
            if last == request.cursor:
                raise self.stuck()
        return Chunk([entry for row in rows if (entry := self._entry(row))], last, has_more)

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        change = _CHANGE.fullmatch(entry_id)
        if not change or Json(f"{change[1][:8]}T{change[1][8:]}").time is None:
            return None
        row = (await self._changes(rccontinue=f"{change[1]}|{change[2]}", rclimit=1))["query"]
        row = row["recentchanges"][0]
        # For a change that is gone, the wiki gives its neighbour.
        if _change_id(row) != entry_id or not (entry := self._entry(row)):
            return None
        revision = row["revid"].integer
        if not revision:
            return entry
        diff = await self._call(
            ("nosuchrevid", "missingcontent"), action="compare", fromrev=revision, torelative="prev"
        )
        return msgspec.structs.replace(entry, body=_readable(diff["compare"]["body"].text or "") or None)

    async def _changes(self, **query: Any) -> Json:
        if not self._site:
            query["meta"] = "siteinfo"
        properties = "title|timestamp|ids|user|comment|sizes|flags|tags"
        body = await self._call(action="query", list="recentchanges", rcprop=properties, **query)
        self._site = self._site or body["query"]["general"]
        return body

    async def _call(self, harmless: tuple[str, ...] = (), /, **query: Any) -> Json:
        # Wikimedia counts requests over all its wikis together.
        operator = "wikimedia" if _WIKIMEDIA.search(self.host) else self.base_url
        turns = _turns.setdefault(self.config.http, {})
        async with turns.setdefault(operator, asyncio.Semaphore(MAX_PARALLEL_REQUESTS)):
            reply = await self.send(self._api_path, {**query, "format": "json", "formatversion": 2})
        code = reply.headers.get("MediaWiki-API-Error")
        if code in harmless:
            return parse(reply)
        if code in ("readapidenied", "permissiondenied"):
            raise await self.failure(reply, kind="REFUSED", cure=self.access_cure)
        if reply.status == 429 and operator == "wikimedia":
            cure = "That is its rate limit, which is higher if HEADWATER_CONTACT names your e-mail."
            raise await self.failure(reply, cure=cure)
        return await self.read(reply)

    def _entry(self, row: Json) -> Entry | None:
        change, time, title = _change_id(row), row["timestamp"].time, row["title"].text
        if not change or time is None or not title:
            return None
        here = str(URL(self.base_url).with_user(None))
        server = urljoin(here, self._site["server"].text or "/").rstrip("/")
        script = server + (
            self._site["script"].text or urljoin(URL(here).path.rstrip("/") + self._api_path, "index.php")
        )
        path = self._site["articlepath"].text
        page = quote(title.replace(" ", "_"), safe=";@$!*(),/~:")
        revision, before = row["revid"].integer, row["old_revid"].integer
        control = f"diff={revision}&oldid={before}" if before else f"oldid={revision}"
        new_size, old_size = row["newlen"].integer, row["oldlen"].integer
        return Entry(
            id=change,
            published_at=clock.from_micros(time),
            title=title,
            url=(server + path if path else script + "?title=$1").replace("$1", page),
            summary=row["comment"].text,
            author=row["user"].text,
            language=self._language or self._site["lang"].text,
            control_url=f"{script}?{control}" if revision else None,
            tags=row["tags"].texts,
            extras=present(
                change=", ".join(
                    [row["type"].text or "edit", *(flag for flag in ("minor", "bot") if row[flag].flag)]
                ),
                bytes=None if new_size is None else new_size - (old_size or 0),
            ),
            cursor=change,
        )


def _stamp(micros: int) -> str:
    return clock.from_micros(micros).strftime("%Y%m%d%H%M%S")


def _change_id(row: Json) -> str | None:
    time, number = row["timestamp"].time, row["rcid"].integer
    change = f"{_stamp(time)}-{number}" if time else ""
    return change if _CHANGE.fullmatch(change) else None


def _readable(diff: str) -> str:
    """The changed lines of a diff table, which means nothing without the wiki's style sheet."""
    lines = (
        ("ins" if side == "added" else "del", html.unescape(re.sub(r"<[^<>]*>", "", cell)).strip())
        for side, cell in _DIFF_CELL.findall(diff)
    )
    return "".join(f"<p><{tag}>{html.escape(text)}</{tag}></p>" for tag, text in lines if text)
