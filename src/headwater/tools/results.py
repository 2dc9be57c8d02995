"""Results that fit a number of tokens, stay valid JSON, and say what was left out."""

import string
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from headwater.access.grant import Grant
from headwater.config.feed import CATALOG
from headwater.config.subscription import Subscription
from headwater.markup import plain_text, teaser
from headwater.timeline.entry import MODEL_SUMMARY, Entry
from headwater.tools.tool import Fields, Invocation

MAX_ENTRIES = 50
TOKENS_PER_ENTRY = 100
MAX_CURSOR = 100_000

Limit = Annotated[int, Meta(ge=1, le=10**8, description=f"20 by default; at most {MAX_ENTRIES} are given.")]
Offset = Annotated[int, Meta(ge=0, le=10**8, description="The nextOffset of the last result, to go on.")]
Cursor = Annotated[
    Annotated[str, Meta(max_length=MAX_CURSOR)] | None,
    Meta(description="The nextCursor of the last result, to go on. Repeat the other arguments."),
]

_TEASER_LENGTHS = (240, 120, 60, 0)
_MAX_URL = 500
# These tokens are kept free for the fields that say what was left out.
_REMARK_TOKENS = 45
# What each byte costs, in eighths of a token. Ids, URLs and other scripts cost several times what prose does.
_EIGHTHS = {
    " ": 1,
    string.ascii_lowercase: 2,
    string.punctuation: 4,
    string.ascii_uppercase + string.digits: 10,
}
_BYTE_COSTS = bytes(next((n for chars, n in _EIGHTHS.items() if chr(b) in chars), 6) for b in range(256))


def cost(value: object) -> int:
    """The tokens of `value` as JSON. Set by a small model's tokenizer; larger ones need fewer."""
    return sum(msgspec.json.encode(value).translate(_BYTE_COSTS)) // 8 + 1


def present(fields: Fields) -> Fields:
    """Without the fields that say nothing."""
    return {name: value for name, value in fields.items() if value or (value == 0 and value is not False)}


def short(text: str | None, length: int = 160) -> str:
    return teaser(text or "", length)


def fitting(rows: Sequence[object], room: int) -> int:
    """How many of the leading rows fit."""
    for count, row in enumerate(rows):
        if (room := room - cost(row)) < 0:
            return count
    return len(rows)


def listing(head: Fields, name: str, rows: Sequence[object], room: int, offset: int = 0) -> Fields:
    """`head` with the rows from `offset` on that fit. One always does, so that a caller can go on."""
    rest = rows[offset:]
    count = min(max(fitting(rest, room - cost(head) - _REMARK_TOKENS), 1), len(rest))
    remark = {"leftOut": len(rest) - count, "nextOffset": offset + count} if count < len(rest) else {}
    return {**head, name: rest[:count], **remark}


def passage(head: Fields, text: str, room: int, offset: int = 0) -> Fields:
    """`head` with as much of the text from `offset` on as fits."""
    room = max(room - cost(head) - _REMARK_TOKENS, _REMARK_TOKENS)
    part = text[offset : offset + 4 * room]
    while (tokens := cost(part)) > room:
        part = part[: len(part) * room // tokens]
    end = offset + len(part)
    remark = {"leftOut": f"{len(text) - end} characters", "nextOffset": end} if end < len(text) else {}
    return {**head, "text": part, **remark}


def stream_fields(viewer: Grant, one: Subscription) -> Fields:
    """Titles may be alike, as those of two addresses on one host that never answered."""
    return {"stream": short(f"{one.source}:{one.selector_for(viewer)}", 300), "title": short(one.title, 80)}


def entry_fields(entry: Entry) -> Fields:
    return present(
        {
            "id": entry.id,
            # A clipped item is no longer known to its source by this id.
            "source": CATALOG if entry.origin in ("clipped", "minted") else entry.source,
            "origin": entry.origin,
            "kind": entry.kind != "entry" and entry.kind,
            "feed": entry.feed,
            "run": entry.run,
            "title": short(entry.title),
            "url": len(entry.url) <= _MAX_URL and entry.url,
            "time": entry.published_at.isoformat(timespec="minutes").replace("+00:00", "Z"),
            "stream": short(entry.stream_title, 40),
            "read": entry.read,
            "score": entry.pick and entry.pick.score and round(entry.pick.score, 2),
            "reason": entry.pick and short(entry.pick.reason, 240),
        }
    )


def entry_listing(call: Invocation, head: Fields, name: str, entries: Sequence[Entry], limit: int) -> Fields:
    """Teasers shrink before any entry is left out. Only those that are listed count as read."""
    room = call.room(limit * TOKENS_PER_ENTRY)
    bare = [entry_fields(entry) for entry in entries]
    texts = [entry.summary or plain_text((entry.body or "")[:4000]) for entry in entries]
    for length in _TEASER_LENGTHS:
        rows = [
            {**fields, "teaser": teaser(text, length)} if length and text else fields
            for fields, text in zip(bare, texts, strict=True)
        ]
        if cost(head) + cost(rows) + len(rows) + _REMARK_TOKENS <= room:
            result = {**head, name: rows}
            break
    else:
        result = listing(head, name, bare, room)
    call.saw(entries[: len(result[name])])
    return result


def whole_entry(call: Invocation, entry: Entry, offset: int) -> Fields:
    call.saw([entry])
    more = {
        "author": short(entry.author, 80),
        "tags": [short(tag, 40) for tag in entry.tags[:8]],
        "contentWarning": short(str(entry.extras.get("contentWarning") or "")),
        "modelSummary": short(model_summary(entry), 600),
    }
    return passage({**entry_fields(entry), **present(more)}, text_of(entry), call.room(), offset)


def text_of(entry: Entry) -> str:
    return plain_text(entry.body or "") or entry.summary or ""


def model_summary(entry: Entry) -> str | None:
    return entry.extras.get(MODEL_SUMMARY) if entry.origin else None
