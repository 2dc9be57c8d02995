"""One source document, checked against its protocol and against who wrote it."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct
from yarl import URL

from headwater.access.secrets import REFERENCE
from headwater.config.documents import Document, convert
from headwater.config.policy import Names, PolicyFields, host_list, meant_field
from headwater.errors import Forbidden, HeadwaterError, Invalid
from headwater.net.guard import host_and_port, is_public
from headwater.net.logins import split_login
from headwater.protocols.base import Protocol
from headwater.protocols.registry import load_protocol

OPERATOR_FIELDS = ("path", "allowPrivateHosts")

_ID = re.compile(r"[^\s:/]{1,100}")


class SourceFields(PolicyFields, frozen=True, kw_only=True, rename="camel"):
    """What every source document can say. The rest belongs to its protocol."""

    protocol: str
    title: str | None = None
    base_url: str = ""
    api_key: str | None = None
    enabled: bool = True
    shared: bool = False
    reader_identity: Literal["none", "pseudonym", "identity"] = "none"
    allow_private_hosts: Names = ()
    keep_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] | None = None


class Checked(Struct, frozen=True, kw_only=True):
    document: Document
    fields: SourceFields
    protocol: type[Protocol]
    options: Any
    base_url: str
    # The login of `baseUrl`, if it names a secret. It is then not in `base_url`.
    login: str
    private_hosts: frozenset[str]
    # Fields that nothing reads.
    unknown: tuple[str, ...]

    @property
    def warnings(self) -> list[str]:
        problems = [f"{name}: {self.fields.protocol} has no such field" for name in self.unknown]
        if self.fields.reader_identity == "identity":
            problems.append(
                "readerIdentity: a source never learns who reads, so nothing is sent; use pseudonym"
            )
        return [f"{self.document.label}: {problem}" for problem in problems]


def check_document(document: Document) -> Checked:
    """Raises an error that names the file and the field."""
    fields = convert(document, SourceFields)
    try:
        if not _ID.fullmatch(document.id):
            raise Invalid("the name is the source's id, which cannot hold a space or a colon; rename it")
        protocol = load_protocol(fields.protocol.strip().lower())
        unknown = _unknown_fields(document, protocol)
        base_url, login = _base_url(fields, protocol)
        private_hosts = _private_hosts(document, fields, base_url)
    except HeadwaterError as error:
        raise type(error)(f"{document.label}: {error.message}", field=error.field) from None
    own = {
        name: value
        for name, value in document.fields.items()
        if name in protocol.Options.__struct_encode_fields__
    }
    return Checked(
        document=document,
        fields=fields,
        protocol=protocol,
        options=convert(msgspec.structs.replace(document, fields=own), protocol.Options),
        base_url=base_url,
        login=login,
        private_hosts=private_hosts,
        unknown=unknown,
    )


def field_names(protocol: type[Protocol]) -> tuple[str, ...]:
    return (*SourceFields.__struct_encode_fields__, *protocol.Options.__struct_encode_fields__)


def _unknown_fields(document: Document, protocol: type[Protocol]) -> tuple[str, ...]:
    names = field_names(protocol)
    unknown = tuple(name[:60] for name in document.fields if name not in names)
    for name in unknown:
        # Running on without a misspelt `blockedHosts` or `enabled` would do what the author meant to stop.
        if meant := meant_field(name, names):
            raise Invalid.at(name, f"there is no such field; did you mean {meant}?")
    return unknown


def _base_url(fields: SourceFields, protocol: type[Protocol]) -> tuple[str, str]:
    text = fields.base_url.strip().rstrip("/")
    if not text:
        if protocol.needs_base_url:
            raise Invalid.at("baseUrl", f"this field is required for {fields.protocol}")
        return "", ""
    text, login = split_login(text) if REFERENCE.search(text) else (text, "")
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port and not re.search(r"[\s?#{}]", text):
            return text, login
    raise Invalid.at("baseUrl", "expected an address like https://host/path, without a query")


def _private_hosts(document: Document, fields: SourceFields, base_url: str) -> frozenset[str]:
    if document.by_operator:
        own = [host_and_port(base_url)] if base_url else []
        return frozenset([*own, *map(_private_host, host_list(fields.allow_private_hosts))])
    for name in OPERATOR_FIELDS:
        if document.fields.get(name) is not None:
            raise Forbidden(f"{name}: only the operator can set this", field=name)
    # A name that only resolves to a private address is stopped when it is connected to.
    host = URL(base_url).host or ""
    with suppress(ValueError):
        if host == "localhost" or not is_public(host):
            raise Forbidden("baseUrl: only the operator can name a private address", field="baseUrl")
    return frozenset()


def _private_host(name: str) -> str:
    """`host` or `host:port`, however it was pasted."""
    with suppress(ValueError):
        bare_ipv6 = name.count(":") > 1 and "[" not in name and "//" not in name
        url = URL(name if "//" in name else f"//[{name}]" if bare_ipv6 else f"//{name}")
        if url.host and "*" not in name and not re.search(r"/\d+$", name):
            return f"{url.host}:{url.explicit_port}" if url.explicit_port else url.host
    raise Invalid.at("allowPrivateHosts", f"{name[:60]!r} is not a host or host:port; name each host in full")
