"""Taking the secret parts of an address out of an entry that repeats them."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from headwater.timeline.entry import Entry

_FOREIGN_FIELDS = (
    "title",
    "summary",
    "body",
    "author",
    "tags",
    "enclosures",
    "extras",
    "pick",
    "streamTitle",
)


def hide_secrets(entry: Entry, secrets: Collection[str]) -> Entry:
    """Without these parts of an address. A link that holds one is dropped, since it would not work."""
    encoded = msgspec.json.encode(entry).decode()
    if not any(secret in encoded for secret in secrets):
        return entry

    def link(url: str | None) -> str | None:
        return url if url and not any(secret in url for secret in secrets) else None

    linked = replace(
        entry,
        url=link(entry.url) or "",
        image_url=link(entry.image_url),
        shared_url=link(entry.shared_url),
        enclosures=tuple(enclosure for enclosure in entry.enclosures if link(enclosure.url)),
    )
    fields = msgspec.to_builtins(linked)
    fields |= {name: hidden_in(fields[name], secrets) for name in _FOREIGN_FIELDS}
    return msgspec.convert(fields, Entry)


def hidden_in(value: Any, secrets: Collection[str]) -> Any:
    """A JSON value without the secrets in any of its texts."""
    if isinstance(value, dict):
        return {key: hidden_in(member, secrets) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [hidden_in(member, secrets) for member in value]
    return without_secrets(value, secrets) if isinstance(value, str) else value


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "hidden")
    return text
