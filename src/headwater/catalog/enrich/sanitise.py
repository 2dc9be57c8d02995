"""A foreign entry, made safe to store and to show."""

from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.clock import in_utc
from headwater.markup import sanitize, storable, web_url
from headwater.timeline.entry import ENTRY_ID, FULL_TEXT, INDEXED_TERMS, MODEL_SUMMARY, SUMMARY_MODEL, Entry

MAX_BODY_LENGTH = 1_000_000

_RESERVED = frozenset({MODEL_SUMMARY, SUMMARY_MODEL, FULL_TEXT, ENTRY_ID, INDEXED_TERMS})

_decode = msgspec.json.Decoder(Entry).decode


def without_claims(entry: Entry) -> Entry:
    """Without any claim that only the catalog or the timeline may make, and fit to be stored."""
    at, extras = entry.published_at, entry.extras
    if not _RESERVED.isdisjoint(extras):
        extras = {key: value for key, value in extras.items() if key not in _RESERVED}
    entry = replace(
        entry,
        published_at=in_utc(at),
        body=entry.body and entry.body[:MAX_BODY_LENGTH],
        extras=extras,
        origin=None,
        feed=None,
        run=None,
        subscription=None,
        read=None,
        clipped=False,
        story=None,
        pick=None,
        late=False,
        also_in=(),
    )
    try:
        if b"\\u0000" not in (encoded := msgspec.json.encode(entry)):
            # A Struct checks no types, and a stored row that does not decode would fail every page.
            return _decode(encoded)
    except UnicodeEncodeError:
        pass
    return msgspec.convert(_storable_value(msgspec.to_builtins(entry)), Entry)


def safe_entry(entry: Entry) -> Entry:
    """With a sanitised body, and with only http(s) URLs."""
    if entry.origin == "minted":
        # It was made safe when it was written, and may link to a page of this server.
        return entry
    extras, url = entry.extras, web_url(entry.url)
    base = url
    if "base" in extras:
        extras = dict(extras)
        base = web_url(str(extras.pop("base"))) or url
    return replace(
        entry,
        url=url or "",
        body=sanitize(entry.body, base) if entry.body else None,
        image_url=web_url(entry.image_url, base),
        control_url=web_url(entry.control_url),
        shared_url=web_url(entry.shared_url),
        enclosures=tuple(
            replace(enclosure, url=link)
            for enclosure in entry.enclosures
            if (link := web_url(enclosure.url, base))
        ),
        extras=extras,
    )


def _storable_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable_value(key): _storable_value(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_storable_value(member) for member in value]
    return storable(value) if isinstance(value, str) else value
