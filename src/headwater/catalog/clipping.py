"""The entry that a client sends to be clipped."""

from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.catalog.enrich.sanitise import MAX_BODY_LENGTH
from headwater.catalog.pointers import as_clipped
from headwater.errors import Invalid, TooLarge
from headwater.markup import web_url
from headwater.timeline.entry import Entry

# All of the entry but its body, as JSON.
MAX_FIELD_BYTES = 100_000
MAX_EXTRAS_DEPTH = 20


def checked_clip(entry: Entry) -> Entry:
    """The item to store for it."""
    if not web_url(entry.url):
        raise Invalid("url: a clip needs an http or https address.", field="url")
    if not entry.id:
        raise Invalid("id: a clip needs the id of its entry.", field="id")
    if not 1 < entry.published_at.year < 9999:
        raise Invalid("publishedAt: the year must be from 2 to 9998.", field="publishedAt")
    if len(entry.body or "") > MAX_BODY_LENGTH:
        raise TooLarge(f"body: at most {MAX_BODY_LENGTH:,} characters.", field="body")
    if _nests_deeper(entry.extras, MAX_EXTRAS_DEPTH):
        raise Invalid(f"extras: at most {MAX_EXTRAS_DEPTH} levels deep.", field="extras")
    # A client cannot show that the link is the source's own.
    item = as_clipped(replace(entry, control_url=None))
    if len(msgspec.json.encode(replace(item, body=None))) > MAX_FIELD_BYTES:
        raise TooLarge(f"Apart from its body, a clip can have at most {MAX_FIELD_BYTES // 1000} KB.")
    return item


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    members = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_deeper(member, levels - 1) for member in members)
