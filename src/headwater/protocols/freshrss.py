"""A FreshRSS account, through its Google Reader API. Nothing is marked as read.

An entry's id is the microsecond at which FreshRSS found it. That, not the feed's date, is its order.
"""

import asyncio
import re
from collections.abc import Collection
from typing import Any

from headwater import clock
from headwater.markup import plain_text, teaser
from headwater.protocols.base import NoOptions, SourceConfig
from headwater.protocols.foreign import Json, present, valid_time
from headwater.protocols.posts import authored_at, first_image, made_title
from headwater.protocols.service import Service, foreign_cursor
from headwater.timeline.contract import Capabilities, Chunk, ExtraField, Fetch, Selector, SourceError
from headwater.timeline.entry import Enclosure, Entry

_API = "/api/greader.php"
_STATE = "user/-/state/com.google/"
_LABEL = "user/-/label/"
_ITEM = "tag:google.com,2005:reader/item/"
_LISTS = {
    "all": {"s": _STATE + "reading-list"},
    "unread": {"s": _STATE + "reading-list", "xt": _STATE + "read"},
    "starred": {"s": _STATE + "starred"},
}
# FreshRSS writes these in titles and names in place of the real characters.
_LOOK_ALIKES = str.maketrans("＆＜＞", "&<>")
# Ids that are too small to be times are those of another server.
_LEAST_ID = 10**12


class FreshRssOptions(NoOptions, frozen=True):
    username: str = ""


class FreshRss(Service):
    title = "FreshRSS"
    Options = FreshRssOptions
    selector_help = "all, unread, starred, category:<name> or feed:<id>."
    access_cure = "Set username, and as apiKey the API password from the profile page of FreshRSS."
    template = """\
protocol: freshrss
baseUrl: https://freshrss.example
username: ada
# The API password from your profile page. API access must be allowed under Authentication.
apiKey: "{{secret:freshrss-password}}"
"""

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        self._signing_in = asyncio.Lock()
        self._password: str | None = None
        self._token: str | None = None

    @property
    def base_url(self) -> str:
        return self.config.base_url.removesuffix(_API) + _API

    async def secrets(self) -> Collection[str | None]:
        return [await self.api_key(), self._token]

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="ENUMERABLE",
            selector_kinds=("CATEGORY",),
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=100,
            extra_fields=(ExtraField("feed", "Feed"), ExtraField("authoredAt", "Published")),
        )

    async def selectors(self) -> list[Selector]:
        feeds = self.rows((await self._call("subscription/list"))["subscriptions"])
        folders = {
            f"category:{name.removeprefix(_LABEL)}": _name(folder["label"]) or name
            for feed in feeds
            for folder in feed["categories"]
            if (name := folder["id"].text)
        }
        titles = {(feed["id"].text or "").replace("/", ":", 1): _name(feed["title"]) for feed in feeds}
        labels = {name: name.capitalize() for name in _LISTS} | folders | titles
        return [
            Selector(value, label or value) for value, label in labels.items() if value and _stream(value)
        ]

    def check_selector(self, selector: str) -> str | None:
        return None if _stream(selector) else f"Use {self.selector_help}"

    async def fetch(self, request: Fetch) -> Chunk:
        stream = _stream(self.valid_selector(request.selector))
        older = request.direction == "OLDER"
        mark = Json(request.cursor).integer
        if request.cursor and mark is None:
            raise foreign_cursor()
        # The server drops the first row at or past a continuation, unseen. If the cursor's entry is gone,
        # that is one we want. So continue from a living entry on the side that was already delivered.
        behind = (await self._ids(stream, not older, mark, 1))[0] if mark else []
        listed, more = await self._ids(stream, older, behind[0] if behind else None, request.limit + 3)
        if stream["s"].startswith(_LABEL):
            await self._check_label(stream["s"])
        fresh = [number for number in listed if not mark or (number < mark if older else number > mark)]
        if more and not fresh:
            raise self.unexpected("a page that does not continue the one before")
        wanted = fresh[: request.limit]
        entries = await self._entries(wanted) if wanted else {}
        return Chunk(
            [entries[number] for number in wanted if number in entries],
            str(wanted[-1]) if wanted else request.cursor,
            has_more=more or len(fresh) > len(wanted),
        )

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        number = Json(entry_id).integer
        return (await self._entries([number])).get(number) if number and number > 0 else None

    async def _check_label(self, label: str) -> None:
        """FreshRSS answers a label that it does not know with the whole account."""
        if not any(tag["id"].text == label for tag in self.rows((await self._call("tag/list"))["tags"])):
            raise SourceError(
                f"{self.host} has no such category any more. If it was renamed, choose it by its new name.",
                "INVALID_SELECTOR",
            )

    async def _ids(
        self, stream: dict[str, str], older: bool, after: int | None, count: int
    ) -> tuple[list[int], bool]:
        body = await self._call("stream/items/ids", **stream, n=count, c=after, r=None if older else "o")
        numbers = [number for row in self.rows(body["itemRefs"]) if (number := row["id"].integer)]
        if numbers and max(numbers) < _LEAST_ID:
            raise SourceError(f"{self.host} is not FreshRSS. If it is Miniflux, use the protocol miniflux.")
        return sorted(numbers, reverse=older), bool(body["continuation"])

    async def _entries(self, numbers: list[int]) -> dict[int, Entry]:
        body = await self._call("stream/items/contents", [("i", f"{_ITEM}{n:016x}") for n in numbers])
        return {int(entry.id): entry for row in self.rows(body["items"]) if (entry := _entry(row))}

    async def _call(self, path: str, form: list[tuple[str, str]] | None = None, /, **query: Any) -> Json:
        refused = None
        for _ in range(2):
            token = await self._sign_in(refused)
            reply = await self.send(
                f"/reader/api/0/{path}",
                present(**query, output="json"),
                method="POST" if form else "GET",
                credentials={"Authorization": f"GoogleLogin auth={token}"},
                form=form,
            )
            if reply.status != 401:
                break
            refused = token
        return await self.read(reply)

    async def _sign_in(self, refused: str | None) -> str:
        username, password = self.config.options.username, await self.api_key()
        if not username or not password:
            raise SourceError(f"FreshRSS needs a login. {self.access_cure}", "REFUSED")
        async with self._signing_in:
            if self._token and self._token != refused and password == self._password:
                return self._token
            form = {"Email": username, "Passwd": password}
            reply = await self.send("/accounts/ClientLogin", method="POST", credentials={}, form=form)
            if reply.status == 503:
                raise await self.failure(reply, cure="Allow API access in FreshRSS, under Authentication.")
            if reply.status != 200:
                cure = self.access_cure if reply.status == 400 else None
                raise await self.failure(reply, kind="FAILED", cure=cure)
            if not (token := re.search(rb"^Auth=([!-~]+)", reply.body, re.M)):
                raise self.unexpected("a page that is not the answer to a login")
            self._password, self._token = password, token[1].decode()
            return token[1].decode()


def _stream(selector: str) -> dict[str, str]:
    kind, _, argument = (part.strip() for part in selector.partition(":"))
    if kind == "feed" and re.fullmatch("[0-9]+", argument):
        return {"s": f"feed/{argument}"}
    if kind == "category" and argument:
        return {"s": _LABEL + argument}
    return _LISTS.get(selector.strip() or "all", {})


def _name(value: Json) -> str | None:
    return text.translate(_LOOK_ALIKES) if (text := value.text) else None


def _entry(row: Json) -> Entry | None:
    digits = (row["id"].text or "").removeprefix(_ITEM)
    number = valid_time(int(digits, 16)) if re.fullmatch("[0-9a-fA-F]{1,16}", digits) else None
    url = row["canonical"][0]["href"].url or row["alternate"][0]["href"].url or row["origin"]["htmlUrl"].url
    if not number or not url:
        return None
    body = row["summary"]["content"].text
    words = plain_text(body or "")
    published = row["published"].unix_time(clock.SECOND)
    enclosures = tuple(
        Enclosure(address, each["type"].text, each["length"].integer or None)
        for each in row["enclosure"]
        if (address := each["href"].url)
    )
    return Entry(
        id=str(number),
        published_at=clock.from_micros(number),
        title=_name(row["title"]) or made_title(words) or url,
        url=url,
        summary=teaser(words) or None,
        body=body,
        author=_name(row["author"]),
        image_url=first_image(enclosures),
        tags=tuple(tag for tag in row["categories"].texts if not tag.startswith("user/")),
        enclosures=enclosures,
        extras=present(feed=_name(row["origin"]["title"]), authoredAt=authored_at(published, number)),
        cursor=str(number),
    )
