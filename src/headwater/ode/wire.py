"""Ode's requests and replies, to and from Headwater's values."""

import re
from datetime import UTC, datetime
from typing import Any, get_args

import msgspec
from starlette.datastructures import QueryParams

from headwater.errors import Invalid
from headwater.timeline.contract import (
    MAX_INLINE_FACET_VALUES,
    Capabilities,
    Direction,
    Fetch,
    Pushdown,
    Signal,
)
from headwater.timeline.entry import Entry
from headwater.timeline.filter import split_terms

DEFAULT_LIMIT = 20
MAX_NOTE_UNITS = 2000


def checked(capabilities: Capabilities) -> Capabilities:
    """Refuses a declaration that a client could not use."""
    if capabilities.selector_mode == "FREEFORM" and not capabilities.selector_kinds:
        raise ValueError("A FREEFORM source must declare at least one selector kind.")
    for facet in capabilities.facets:
        if not re.fullmatch(r"[^.:]+", facet.key):
            raise ValueError(f"The facet key {facet.key!r} must not be empty or hold a dot or a colon.")
        if len(facet.values) > MAX_INLINE_FACET_VALUES and not facet.lazy_children:
            raise ValueError(f"{facet.key} has over {MAX_INLINE_FACET_VALUES} values: set lazy_children.")
    if capabilities.max_page_size <= 0:
        return msgspec.structs.replace(capabilities, max_page_size=Capabilities().max_page_size)
    return capabilities


def write_capabilities(capabilities: Capabilities) -> dict[str, Any]:
    minutes, seconds = divmod(int(capabilities.capabilities_ttl.total_seconds()), 60)
    ttl = f"PT{minutes}M" + (f"{seconds}S" if seconds else "")
    return {**msgspec.to_builtins(capabilities), "capabilitiesTtl": ttl if minutes >= 0 else "PT0M"}


def read_fetch(query: QueryParams, capabilities: Capabilities, ceiling: int, reader: str | None) -> Fetch:
    """Whatever the source did not declare is left out, without an error."""

    def given(name: str) -> str | None:
        return query.get(name, "").strip() or None

    direction: Any = given("direction") or "OLDER"
    if direction not in get_args(Direction):
        raise Invalid("direction must be OLDER or NEWER")
    if direction == "NEWER" and not capabilities.supports_newer_direction:
        raise Invalid("this source does not support direction NEWER")
    limit = given("limit") or str(DEFAULT_LIMIT)
    if not re.fullmatch(r"\+?[0-9]{1,18}", limit) or not int(limit):
        raise Invalid("limit must be a positive integer")
    since = given("since") if capabilities.pushdown_since else None
    declared = {facet.key for facet in capabilities.facets}
    chosen = (text.partition(":") for text in query.getlist("facet"))
    facets = ((key.strip(), value.strip()) for key, _, value in chosen)
    return Fetch(
        selector=given("selector") or "",
        cursor=given("cursor"),
        direction=direction,
        limit=min(int(limit), capabilities.max_page_size, ceiling),
        pushdown=Pushdown(
            text=given("text") if capabilities.pushdown_text_search else None,
            languages=split_terms(
                ",".join(query.getlist("languages")) if capabilities.pushdown_language else ()
            ),
            since=_instant(since) if since else None,
            facets=tuple(dict.fromkeys((key, value) for key, value in facets if key in declared and value)),
        ),
        reader=reader,
    )


def read_signal(body: bytes) -> Signal:
    try:
        signal = msgspec.json.decode(body, type=Signal)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f"the body is not a signal: {error}") from None
    note = (signal.note or "").strip()
    if not signal.item_id.strip():
        raise Invalid("itemId must not be blank")
    if signal.signal == "REPORT" and not signal.reason:
        raise Invalid("a REPORT needs a reason")
    if signal.signal == "REQUEST" and not signal.request_kind:
        raise Invalid("a REQUEST needs a requestKind")
    if len(note.encode("utf-16-le")) > 2 * MAX_NOTE_UNITS:
        raise Invalid(f"note must be at most {MAX_NOTE_UNITS} characters")
    return msgspec.structs.replace(signal, note=note or None)


def write_entry(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "cursor": entry.cursor,
        "publishedAt": entry.published_at.astimezone(UTC),
        "title": entry.title.strip() or entry.url,
        "url": entry.url,
        "summary": entry.summary,
        "body": entry.body,
        "author": entry.author,
        "language": entry.language,
        "imageUrl": entry.image_url,
        "controlUrl": entry.control_url,
        "tags": entry.tags,
        "extras": entry.extras,
    }


def _instant(text: str) -> datetime:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid("since must be an instant such as 2026-03-01T10:00:00Z")
