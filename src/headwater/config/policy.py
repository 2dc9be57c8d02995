"""The content policy that a source's document states."""

import re
from difflib import get_close_matches

from msgspec import Struct

from headwater.config.documents import Document, convert
from headwater.errors import Invalid
from headwater.timeline.filter import split_terms
from headwater.timeline.policy import NO_POLICY, Policy

Names = tuple[str, ...] | str


class PolicyFields(Struct, frozen=True, kw_only=True, rename="camel"):
    hide_sensitive: bool = False
    blocked_hosts: Names = ()
    blocked_authors: Names = ()


_NAMES = PolicyFields.__struct_encode_fields__


def policy_of(document: Document) -> Policy:
    """A typo must not lift a policy, so one that cannot be read lets nothing through."""
    try:
        fields = convert(document, PolicyFields)
    except Invalid:
        may_have_one = re.search(r"^[^#\n]*(block|sensitive)", document.text.replace("\0", ""), re.I | re.M)
        return Policy(closed=True) if may_have_one or not document.text else NO_POLICY
    if any(name not in _NAMES and meant_field(name, _NAMES) for name in document.fields):
        return Policy(closed=True)
    return Policy.of(
        fields.hide_sensitive, host_list(fields.blocked_hosts), _author_list(fields.blocked_authors)
    )


def _author_list(names: Names) -> tuple[str, ...]:
    """A text such as `Doe, Jane` may be one name or two, and either may be meant to be blocked."""
    listed = split_terms(names)
    return (
        (*listed, names.strip())
        if isinstance(names, str) and len(listed) > 1 and '"' not in names
        else listed
    )


def meant_field(name: str, known: tuple[str, ...]) -> str | None:
    """The field that `name` is likely a misspelling of."""
    spelt = {field.lower(): field for field in known}
    close = get_close_matches(re.sub(r"[\W_]", "", name.lower()), spelt, 1, 0.8)
    return spelt[close[0]] if close else None


def host_list(names: Names) -> list[str]:
    """A host holds no comma, semicolon or space, so each of them separates."""
    return [host for name in split_terms(names) for host in re.split(r"[\s,;]+", name) if host]
