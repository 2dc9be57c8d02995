"""One mail: the list that sent it, and what it says."""

import email
import email.policy
import re
from datetime import datetime
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from typing import NamedTuple, TypedDict

from headwater.errors import Invalid
from headwater.markup import storable, web_url
from headwater.protocols.decoding import decode
from headwater.protocols.mail.body import readable
from headwater.protocols.rss.dates import parse_date
from headwater.protocols.rss.text import clean, paragraphs

MAX_TEXT = 900_000
_MAX_HEADER = 500

# The parsers of these headers raise on much that real senders write, so they are read as text.
_HEADERS = HeaderRegistry()
for _name in ("from", "date", "message-id"):
    _HEADERS.map_to_type(_name, UnstructuredHeader)  # type: ignore[arg-type]
_POLICY = email.policy.default.clone(header_factory=_HEADERS)
_NAMED = re.compile(r"(.*)<([^<>]+)>[^<>]*")
# Bulk mailers put an account's number where the list's name belongs.
_NUMBER = re.compile(r"[0-9a-f]{12}|^[\d\W]*$|^[\w+/=-]{24,}$", re.I)
_WEB_COPY = re.compile(
    r"\s*View this (?:post|email|issue) (?:on the web|in your browser)\W+(?:at )?(https?://[^\s>)]+)"
)
_ADDRESS = re.compile(r"https?://(?:(?!&[lg]t;)[^\s<\"])*[\w/=]")


class MailingList(NamedTuple):
    # `list:` and the List-Id, or else `from:` and the sender's address.
    selector: str
    title: str


class MailFields(TypedDict):
    title: str
    author: str
    date: datetime | None
    url: str | None
    body: str


def parse(data: bytes) -> EmailMessage:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_POLICY)
    if not message.keys():
        raise Invalid("it has no mail headers")
    return message


def header(message: EmailMessage, name: str) -> str:
    return clean(storable(str(message[name] or "")))[:_MAX_HEADER]


def list_of(message: EmailMessage) -> MailingList:
    sender, address = _name_and_id(header(message, "From"))
    name, id = _name_and_id(header(message, "List-Id"))
    if id:
        return MailingList(f"list:{id}", (sender or id) if _NUMBER.search(name) else name)
    return MailingList(f"from:{address or 'unknown'}", sender or address or "Unknown sender")


def sender_name(sender: str) -> str:
    name, address = _name_and_id(sender)
    return name or address


def fields_of(message: EmailMessage) -> MailFields:
    plain, rich = (_text(message, kind) for kind in ("plain", "html"))
    markup = rich or _ADDRESS.sub(r'<a href="\g<0>">\g<0></a>', paragraphs(plain))
    parts = (part for part in message.walk() if part.get_content_maintype() in ("image", "application"))
    body, web_copy = readable(markup, list(parts))
    stated = _WEB_COPY.match(plain)
    return {
        "title": header(message, "Subject"),
        "author": header(message, "From"),
        "date": parse_date(header(message, "Date")),
        "url": web_url(stated[1] if stated else web_copy),
        "body": body,
    }


def _name_and_id(value: str) -> tuple[str, str]:
    name, id = found.groups() if (found := _NAMED.fullmatch(value)) else ("", value.partition(" (")[0])
    return name.strip(' "').replace('\\"', '"'), "".join(id.lower().split())[:255]


def _text(message: EmailMessage, kind: str) -> str:
    part = message.get_body((kind,))
    if part is None or not isinstance(content := part.get_payload(decode=True), bytes):
        return ""
    return storable(decode(content, str(part.get("Content-Type", "")))).strip()[:MAX_TEXT]
