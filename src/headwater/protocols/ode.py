"""The Ode feed contract, as a client."""

import hashlib
import re
from datetime import timedelta
from typing import Any, get_args
from urllib.parse import quote

import msgspec

from headwater import clock
from headwater.markup import plain_text
from headwater.protocols.base import NoOptions
from headwater.protocols.foreign import Json, present
from headwater.protocols.service import Service
from headwater.timeline import contract
from headwater.timeline.contract import (
    Capabilities,
    Chunk,
    ExtraField,
    Facet,
    FacetValue,
    Fetch,
    Selector,
    Signal,
    SignalOutcome,
)
from headwater.timeline.entry import Entry

_DEFAULTS = Capabilities()
_ELEMENT = re.compile(r"<(?:br|p|img)\b[^<>]*>|<(\w+)\b[^<>]*>[^<]*</\1>", re.I)
_OUTCOMES: dict[int, SignalOutcome] = {200: "ACCEPTED", 202: "ACCEPTED", 409: "REJECTED", 501: "UNSUPPORTED"}


class OdeOptions(NoOptions, frozen=True):
    feed_path: str = "/ode/feed"


class Ode(Service):
    title = "Ode"
    Options = OdeOptions
    selector_help = "As the source declares. Another Headwater offers its feeds, by slug."
    address_cure = "Check baseUrl and feedPath in the source's document."
    template = """\
protocol: ode
baseUrl: https://news.example
# feedPath: /ode/feed
# Only if the source is secured. For another Headwater: a token with feeds:read.
# apiKey: "{{secret:ode-token}}"
# Lets the source recognise a reader, without learning who it is.
# readerIdentity: pseudonym
"""

    @property
    def base_url(self) -> str:
        return f"{self.config.base_url}/{self.config.options.feed_path.strip('/')}".rstrip("/")

    async def capabilities(self) -> Capabilities:
        body = await self.get("/capabilities")
        if not body.is_object:
            raise self.unexpected("capabilities that are not a JSON object")
        return Capabilities(
            selector_mode=_name(body["selectorMode"], contract.SelectorMode) or "NONE",
            selector_kinds=_names(body["selectorKinds"], contract.SelectorKind),
            pushdown_text_search=body["pushdownTextSearch"].flag,
            pushdown_language=body["pushdownLanguage"].flag,
            pushdown_since=body["pushdownSince"].flag,
            supports_newer_direction=body["supportsNewerDirection"].flag,
            carries_full_body=body["carriesFullBody"].flag,
            max_page_size=max(body["maxPageSize"].integer or 0, 0) or _DEFAULTS.max_page_size,
            signals_accepted=_names(body["signalsAccepted"], contract.SignalKind),
            carries_control_url=body["carriesControlUrl"].flag,
            capabilities_ttl=_ttl(body["capabilitiesTtl"]),
            facets=tuple(facet for row in body["facets"] if (facet := _facet(row))),
            extra_fields=tuple(
                ExtraField(key, row["label"].text or key)
                for row in body["extraFields"]
                if (key := row["key"].text)
            ),
        )

    async def selectors(self) -> list[Selector]:
        return [
            Selector(
                value,
                row["label"].text or value,
                _name(row["kind"], contract.SelectorKind) or "CATEGORY",
                row["language"].text,
            )
            for row in self.rows(await self.get("/selectors"))
            if (value := row["value"].text)
        ]

    async def facet_values(self, key: str, parent: str | None) -> list[FacetValue]:
        return _facet_values(self.rows(await self.get("/facets", present(key=key, parent=parent or None))))

    async def fetch(self, request: Fetch) -> Chunk:
        # Our cursor is the source's, behind a mark of the entry that headed the scroll. Meeting that
        # entry again shows that the source did not understand its cursor and began anew.
        head, _, cursor = (request.cursor or "").partition("|")
        reply = await self.send("/items", _query(request, cursor), headers=_reader(request.reader))
        body = await self.read(reply)
        rows = self.rows(body["items"])
        cursors = [row["cursor"].text or row["id"].text for row in rows]
        if not cursor:
            head = next((_mark(row) for row in rows if row["id"].text), "")
        elif cursor in cursors:
            start = cursors.index(cursor) + 1
            rows, cursors = rows[start:], cursors[start:]
        elif request.direction == "OLDER" and rows and head in map(_mark, rows):
            raise self.stuck()
        following = body["nextCursor"].text or next(filter(None, reversed(cursors)), cursor)
        has_more = body["hasMore"].flag
        if has_more and following == cursor:
            following = next(filter(None, reversed(cursors)), None) or ""
            if not following:
                raise self.stuck()
        if request.direction == "NEWER":
            head = ""
        entries = [_entry(row, f"{head}|{own}") for row, own in zip(rows, cursors, strict=True)]
        return Chunk(list(filter(None, entries)), f"{head}|{following}" if following else None, has_more)

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        if not entry_id.strip(". "):
            return None
        reply = await self.send(f"/item/{quote(entry_id, safe='')}", headers=_reader(reader))
        return None if reply.status == 404 else _entry(await self.read(reply), None)

    async def send_signal(self, signal: Signal, reader: str | None) -> SignalOutcome:
        body = present(**msgspec.to_builtins(signal))
        reply = await self.send("/signal", method="POST", json=body, headers=_reader(reader))
        if reply.status not in _OUTCOMES:
            raise await self.failure(reply)
        return _OUTCOMES[reply.status]


def _query(request: Fetch, cursor: str) -> list[tuple[str, str | int]]:
    pushdown = request.pushdown
    query = present(
        selector=request.selector or None,
        cursor=cursor or None,
        direction=request.direction,
        limit=request.limit,
        text=pushdown.text,
        languages=",".join(pushdown.languages) or None,
        since=pushdown.since and msgspec.to_builtins(clock.from_micros(clock.to_micros(pushdown.since))),
    )
    facets = [("facet", f"{key}:{value}") for key, value in pushdown.facets]
    # Java servers split a lone parameter at its commas.
    if len(facets) == 1 and "," in facets[0][1]:
        facets *= 2
    return [*query.items(), *facets]


def _reader(reader: str | None) -> dict[str, str]:
    return {"X-Vance-Reader": reader} if reader else {}


def _mark(row: Json) -> str:
    return hashlib.blake2s(f"{row['id'].text} {row['publishedAt'].text}".encode(), digest_size=5).hexdigest()


def _entry(row: Json, cursor: str | None) -> Entry | None:
    entry_id, time, url = row["id"].text, row["publishedAt"].time, row["url"].url
    if not entry_id or time is None or not url:
        return None
    return Entry(
        id=entry_id,
        published_at=clock.from_micros(time),
        title=_words(row["title"].text) or url,
        url=url,
        summary=_words(row["summary"].text),
        body=row["body"].text,
        author=row["author"].text,
        language=row["language"].text,
        image_url=row["imageUrl"].url,
        control_url=row["controlUrl"].url,
        tags=row["tags"].texts,
        extras=row["extras"].plain() if row["extras"].is_object else {},
        cursor=cursor,
    )


def _words(text: str | None) -> str | None:
    """Ode leaves open whether text is HTML. Without a whole element in it, `Vec<T>` is taken at its word."""
    return plain_text(text) if text and _ELEMENT.search(text) else text


def _name(value: Json, names: Any) -> Any:
    name = (value.text or "").upper()
    return name if name in get_args(names) else None


def _names(values: Json, names: Any) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(name for value in values if (name := _name(value, names))))


def _ttl(value: Json) -> timedelta:
    try:
        ttl = msgspec.convert(value.text, timedelta)
    except msgspec.ValidationError:
        return _DEFAULTS.capabilities_ttl
    return ttl if ttl > timedelta(0) else _DEFAULTS.capabilities_ttl


def _facet(row: Json) -> Facet | None:
    key = row["key"].text
    if not key or "." in key or ":" in key:
        return None
    values = _facet_values(list(row["values"]))
    too_many = len(values) > contract.MAX_INLINE_FACET_VALUES
    return Facet(
        key,
        row["label"].text or key,
        row["hierarchical"].flag,
        tuple(values[: contract.MAX_INLINE_FACET_VALUES]),
        # /facets serves inline facets too, so what was cut off stays within reach.
        row["lazyChildren"].flag or too_many,
    )


def _facet_values(rows: list[Json]) -> list[FacetValue]:
    return [
        FacetValue(value, row["label"].text or value, row["parentId"].text)
        for row in rows
        if (value := row["id"].text)
    ]
