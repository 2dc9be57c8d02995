"""The commented document that each protocol offers, and filling it in."""

import re
from collections.abc import Mapping
from contextlib import suppress

import yaml
from msgspec import Struct

from headwater.access.secrets import LITERAL, REFERENCE, secret_names
from headwater.config.documents import Document, parse_document
from headwater.errors import Invalid
from headwater.net.logins import split_login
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


def without_secrets(document: Document, name: str, api_key: str | None = None) -> tuple[str, dict[str, str]]:
    """The document's text with references in place of its key and its login, and the secrets to store.

    The key is `api_key`, or else one that was typed into the document.
    """
    key_name, login_name = secret_names(name)
    references, secrets = {}, {}
    typed = document.spellings.get("apiKey") or document.fields.get("apiKey")
    if not api_key and isinstance(typed, str) and (typed.startswith(LITERAL) or not REFERENCE.search(typed)):
        api_key = typed.removeprefix(LITERAL).strip()
    if api_key:
        references["apiKey"], secrets[key_name] = _reference(key_name), api_key
    address, login = split_login(str(document.fields.get("baseUrl")).strip())
    if login and not REFERENCE.search(login):
        references["baseUrl"] = address.replace("//", f"//{_reference(login_name)}@", 1)
        secrets[login_name] = login
    if not references or document.error:
        return document.text, {}
    text = with_fields(document.text, references)
    if (
        parse_document(document.id, text, level=None, by_operator=False).fields
        != document.fields | references
    ):
        # A document that is written as JSON has no line for each field.
        text = as_text(document.fields | references)
    return text, secrets


def _reference(name: str) -> str:
    return f"{{{{secret:{name}}}}}"


def as_text(fields: Mapping[str, object]) -> str:
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
