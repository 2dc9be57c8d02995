"""A Miniflux account, through Miniflux's own API. Nothing is marked as read."""

import re
from collections.abc import Mapping

from headwater import clock
from headwater.markup import plain_text, teaser
from headwater.protocols.foreign import Json, present
from headwater.protocols.posts import first_image, made_title
from headwater.protocols.timebound import Listing, Span, TimeBound
from headwater.timeline.contract import Capabilities, ExtraField, Fetch, Selector
from headwater.timeline.entry import Enclosure, Entry

_LISTS = {"all": {}, "unread": {"status": "unread"}, "starred": {"starred": "true"}}
_PART = re.compile(r"(feed|category):\s*([0-9]{1,18})")


class Miniflux(TimeBound):
    title = "Miniflux"
    selector_help = "all, unread, starred, category:<id> or feed:<id>."
    access_cure = "Create a key under Settings, API Keys in Miniflux, and set it as apiKey."
    # When many entries share one second, a single reply can hold 1,000 whole articles.
    max_reply_bytes = 64 * 1024 * 1024
    template = """\
protocol: miniflux
baseUrl: https://miniflux.example
# From Settings, API Keys in Miniflux.
apiKey: "{{secret:miniflux-key}}"
"""

    @property
    def base_url(self) -> str:
        return self.config.base_url.removesuffix("/v1")

    async def credentials(self) -> Mapping[str, str]:
        return present(**{"X-Auth-Token": await self.api_key()})

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="ENUMERABLE",
            selector_kinds=("CATEGORY",),
            pushdown_since=True,
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=100,
            extra_fields=(ExtraField("feed", "Feed"),),
        )

    async def selectors(self) -> list[Selector]:
        found = [Selector(name, name.capitalize()) for name in _LISTS]
        for kind, path in (("category", "/v1/categories"), ("feed", "/v1/feeds")):
            found += [
                Selector(f"{kind}:{number}", row["title"].text or f"{kind} {number}")
                for row in self.rows(await self.get(path))
                if (number := row["id"].integer)
            ]
        return found

    def check_selector(self, selector: str) -> str | None:
        selector = selector.strip() or "all"
        return None if selector in _LISTS or _PART.fullmatch(selector) else f"Use {self.selector_help}"

    async def listing(self, request: Fetch, span: Span, size: int) -> Listing:
        direction = "desc" if request.direction == "OLDER" else "asc"
        rows = await self._entries(request, span, order="published_at", direction=direction, limit=size)
        return Listing(rows, cut=len(rows) >= size)

    async def whole_second(self, request: Fetch, second: int) -> list[Json]:
        rows: dict[int, Json] = {}
        while True:
            below = min(rows, default=None)
            page = await self._entries(
                request,
                Span(second, second),
                order="id",
                direction="desc",
                limit=self.max_rows,
                before_entry_id=below,
            )
            rows |= {number: row for row in page if (number := row["id"].integer)}
            if len(page) < self.max_rows:
                break
            if min(rows, default=None) == below:
                raise self.stuck()
        # The window also holds the fractions of the second before.
        return [row for row in rows.values() if (row["published_at"].time or 0) // clock.SECOND == second]

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        if not re.fullmatch("[0-9]{1,18}", entry_id):
            return None
        reply = await self.send(f"/v1/entries/{entry_id}")
        return None if reply.status == 404 else self.entry(await self.read(reply))

    def identify(self, row: Json) -> tuple[int | None, str | None]:
        return row["published_at"].time, row["id"].text

    def entry(self, row: Json) -> Entry | None:
        time, number = self.identify(row)
        url = row["url"].url or row["feed"]["site_url"].url
        if time is None or not number or not url or row["status"].text == "removed":
            return None
        words = plain_text(row["content"].text or "")
        enclosures = tuple(
            Enclosure(address, each["mime_type"].text, each["size"].integer or None)
            for each in row["enclosures"]
            if (address := each["url"].url)
        )
        return Entry(
            id=number,
            published_at=clock.from_micros(time),
            title=row["title"].text or made_title(words) or url,
            url=url,
            summary=teaser(words) or None,
            body=row["content"].text,
            author=row["author"].text,
            language=row["language"].text,
            image_url=first_image(enclosures),
            tags=row["tags"].texts,
            enclosures=enclosures,
            extras=present(feed=row["feed"]["title"].text),
        )

    async def _entries(self, request: Fetch, span: Span, **query: str | int | None) -> list[Json]:
        selector = request.selector.strip() or "all"
        part = _PART.fullmatch(selector)
        # Both bounds are exclusive, and one that is not positive would be ignored.
        after = span.first - 1 if span.first is not None and span.first > 1 else None
        before = None if span.last is None else max(span.last + 1, 1)
        chosen = {f"{part[1]}_id": part[2]} if part else _LISTS[selector]
        wanted = present(**chosen, **query, published_after=after, published_before=before)
        reply = await self.send("/v1/entries", wanted)
        if reply.status == 400 and part:
            cure = f"Miniflux has no such {part[1]} any more. Choose another stream."
            raise await self.failure(reply, kind="INVALID_SELECTOR", cure=cure)
        return self.rows((await self.read(reply))["entries"])
