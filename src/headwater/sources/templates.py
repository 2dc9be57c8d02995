"""The commented document that each protocol offers, and filling it in."""

import re
from collections.abc import Mapping
from contextlib import suppress

import yaml
from msgspec import Struct

from headwater.errors import Invalid
from headwater.protocols.registry import load_protocol, protocol_names


class Template(Struct, frozen=True):
    protocol: str
    title: str
    text: str


def template(protocol: str) -> Template:
    loaded = load_protocol(protocol)
    return Template(protocol, loaded.title, loaded.template)


def templates() -> list[Template]:
    """One for each protocol that loads."""
    found = []
    for name in protocol_names():
        with suppress(Invalid):
            found.append(template(name))
    return found


def with_fields(text: str, values: Mapping[str, str]) -> str:
    """The document with these fields set, each where it stood or was suggested, and its comments kept."""
    for name, value in values.items():
        plain = value in ("true", "false") or re.fullmatch(r"[1-9][0-9]{0,8}", value)
        line = yaml.safe_dump(
            {name: yaml.safe_load(value) if plain else value}, allow_unicode=True, width=2**20
        )
        field = re.escape(name)
        given = re.search(rf"^{field}:.*\n?(?:[ -].*\n?)*", text, re.M)
        if place := given or re.search(rf"^# ?{field}:.*\n?", text, re.M):
            text = text[: place.start()] + line + text[place.end() :]
        else:
            text = f"{text.rstrip()}\n{line}"
    return text
