"""Taking the secret parts of an address out of an entry that repeats them."""

import re
from collections.abc import Callable, Collection, Iterable
from html import escape
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from headwater.config.addresses import SHORTEST_SECRET
from headwater.json_text import to_json
from headwater.timeline.entry import MODEL_SUMMARY, PRIVATE_FOLDER, Entry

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
_HIDDEN = "hidden"
# A public feed at /blog rightly links to /blog/first-post and to /blogroll.
_ADDRESS_ENDS = r"(?![\w%~-]|[./][\w%~-])"
# A secret that ends in this mark stands for every address in its folder.
_ANY_REST = "/*"
_REST_OF_LINK = r"(?![\w%~-])[^\s\"'<>]*"


def spells_secret(entry: Entry, secrets: Collection[str]) -> bool:
    """A quick test of whether `hide_secrets` changes a field that is searched."""
    fields = (entry.title, entry.summary, entry.body, entry.author, entry.extras.get(MODEL_SUMMARY))
    text = "\n".join(filter(None, (*fields, *entry.tags)))
    return without_secrets(text, _with_folder(entry, secrets)) != text


def hide_secrets(entry: Entry, secrets: Collection[str]) -> Entry:
    """Without these parts of an address. A link that holds one is dropped, since it would not work."""
    secrets = _with_folder(entry, secrets)
    if PRIVATE_FOLDER in entry.extras:
        entry = replace(entry, extras={name: v for name, v in entry.extras.items() if name != PRIVATE_FOLDER})
    encoded = to_json(entry)
    if not (secrets := [secret for secret in secrets if secret.removesuffix(_ANY_REST) in encoded]):
        return entry

    def link(url: str | None) -> str | None:
        return url if url and without_secrets(url, secrets) == url else None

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
    return _each_text(value, lambda text: without_secrets(text, secrets))


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        start = secret.removesuffix(_ANY_REST)
        if "/" not in secret:
            text = text.replace(secret, _HIDDEN)
        elif start in text:
            end = _ADDRESS_ENDS if start == secret else _REST_OF_LINK
            host = start.partition("/")[0].replace("\\", "")
            text = re.sub(re.escape(start) + end, f"{host}/{_HIDDEN}", text)
    return text


def without_password(entry: Entry, password: str) -> Entry:
    """Some publishers repeat the login in their links, which work without it or not at all."""
    spellings = "|".join(re.escape(one) for one in {password, quote(password, safe=""), escape(password)})
    # A short password could be any parameter's value.
    as_value = rf"|(?<==)(?:{spellings})(?![\w%-])" if len(password) >= SHORTEST_SECRET else ""
    login = re.compile(rf"(?<=//)[^/\s:@]*:(?:{spellings})@{as_value}")
    fields = msgspec.to_builtins(entry)
    names = ("id", "url", "imageUrl", *_FOREIGN_FIELDS)
    hidden = {name: _each_text(fields[name], lambda text: login.sub("", text)) for name in names}
    return msgspec.convert(fields | hidden, Entry)


def _with_folder(entry: Entry, secrets: Collection[str]) -> Collection[str]:
    folder = entry.extras.get(PRIVATE_FOLDER)
    return [*secrets, f"{folder}{_ANY_REST}"] if folder else secrets


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(member, change) for member in value]
    return change(value) if isinstance(value, str) else value
