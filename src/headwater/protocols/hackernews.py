"""Hacker News, through Algolia's search API."""

import re

from headwater import clock
from headwater.markup import plain_text, teaser
from headwater.protocols.foreign import Json, present
from headwater.protocols.timebound import Listing, Span, TimeBound
from headwater.timeline.contract import Capabilities, ExtraField, Fetch, Selector
from headwater.timeline.entry import Entry

_SITE = "https://hn.algolia.com"
_API = "/api/v1"
_LISTS = {
    "story": "New stories",
    "front_page": "Front page",
    "show_hn": "Show HN",
    "ask_hn": "Ask HN",
    "job": "Jobs",
    "poll": "Polls",
    "comment": "Comments",
}


class HackerNews(TimeBound):
    title = "Hacker News"
    needs_base_url = False
    selector_help = f"{', '.join(_LISTS)}, author:<name> or search:<words>."
    template = f"protocol: hackernews\nbaseUrl: {_SITE}\n"

    @property
    def base_url(self) -> str:
        return self.config.base_url.removesuffix(_API) or _SITE

    async def capabilities(self) -> Capabilities:
        # Text is not pushed down: the search forgives typos, so it would let in what a filter does not name.
        return Capabilities(
            selector_mode="FREEFORM",
            selector_kinds=("CATEGORY", "ACCOUNT"),
            pushdown_since=True,
            carries_full_body=True,
            max_page_size=200,
            extra_fields=(
                ExtraField("points", "Points"),
                ExtraField("comments", "Comments"),
                ExtraField("discussion", "Discussion"),
            ),
        )

    async def selectors(self) -> list[Selector]:
        return [Selector(value, label) for value, label in _LISTS.items()]

    def check_selector(self, selector: str) -> str | None:
        return None if _query(selector) else f"Use {self.selector_help}"

    async def listing(self, request: Fetch, span: Span, size: int) -> Listing:
        limits = ((">=", span.first), ("<=", span.last))
        bounds = ",".join(f"created_at_i{sign}{second}" for sign, second in limits if second is not None)
        query = present(**_query(request.selector), hitsPerPage=size, numericFilters=bounds or None)
        rows = self.rows((await self.get(f"{_API}/search_by_date", query))["hits"])
        return Listing(rows, cut=len(rows) >= size)

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        if not re.fullmatch("[0-9]{1,18}", entry_id):
            return None
        # The search gives a story without its tree of comments, which can run to megabytes.
        for hit in (await self.get(f"{_API}/search_by_date", {"tags": f"story,story_{entry_id}"}))["hits"]:
            if hit["objectID"].text == entry_id:
                return self.entry(hit)
        reply = await self.send(f"{_API}/items/{entry_id}")
        return None if reply.status == 404 else self.entry(await self.read(reply))

    def identify(self, row: Json) -> tuple[int | None, str | None]:
        return row["created_at_i"].unix_time(clock.SECOND), row["objectID"].text or row["id"].text

    def entry(self, row: Json) -> Entry | None:
        time, number = self.identify(row)
        body = row["story_text"].text or row["comment_text"].text or row["text"].text
        if time is None or not number or not (row["title"].text or body):
            return None
        discussion = f"https://news.ycombinator.com/item?id={number}"
        story = row["story_title"].text
        return Entry(
            id=number,
            published_at=clock.from_micros(time),
            title=row["title"].text or (f"Comment on “{story}”" if story else "Comment"),
            url=row["url"].url or discussion,
            summary=teaser(plain_text(body)) if body else None,
            body=body,
            author=row["author"].text,
            extras=present(
                points=row["points"].integer, comments=row["num_comments"].integer, discussion=discussion
            ),
        )


def _query(selector: str) -> dict[str, str]:
    kind, _, argument = (part.strip() for part in selector.partition(":"))
    if not argument and (kind or "story") in _LISTS:
        return {"tags": kind or "story"}
    if kind == "author" and re.fullmatch(r"[\w-]+", argument):
        return {"tags": f"story,author_{argument}"}
    if kind == "search" and argument:
        return {"tags": "story", "query": argument}
    return {}
