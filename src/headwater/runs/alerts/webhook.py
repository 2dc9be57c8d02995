"""A webhook document: where a feed's alerts and digests go, and in which format."""

import base64
import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace
from yarl import URL

from headwater.access.granting import DEFAULT_PROJECT
from headwater.access.secrets import REFERENCE, Secrets
from headwater.config.documents import Document, convert
from headwater.errors import Forbidden, Invalid

Format = Literal["json", "ntfy", "slack", "discord", "telegram", "email"]

SECRET_PREFIX = "whsec_"
_MAILBOX = re.compile(r"[\w.!#$%&'*+/=^`{|}~-]+@[\w.-]+", re.ASCII)


class Webhook(Struct, frozen=True, kw_only=True, omit_defaults=True):
    url: Annotated[str, Meta(min_length=1)]
    format: Format = "json"
    headers: dict[str, str] = {}
    # This lets every project use a webhook of the installation.
    shared: bool = False
    # This key signs the format `json`.
    secret: str = ""
    # Telegram's id of the chat.
    chat: str = ""
    # These are for email.
    to: str = ""
    sender: str = field(default="", name="from")
    username: str = ""
    password: str = ""
    tls: bool = True

    @property
    def signing_key(self) -> bytes:
        return base64.b64decode(self.secret.removeprefix(SECRET_PREFIX), validate=True)


class Destination(Struct, frozen=True):
    """A webhook that is ready to use: checked, and with its secrets filled in."""

    webhook: Webhook
    url: URL
    may_be_private: bool

    def __repr__(self) -> str:
        return f"Destination({self.url.host})"


async def resolve(secrets: Secrets, document: Document, project: str) -> Destination:
    given, level = convert(document, Webhook), document.level
    if level is None and not given.shared and project != DEFAULT_PROJECT:
        raise Forbidden(f"{document.label} serves only the project default, unless it says `shared: true`.")
    texts = ("url", "secret", "chat", "username", "password")
    filled = replace(
        given,
        headers={name: await secrets.resolve(text, level) for name, text in given.headers.items()},
        **{name: await secrets.resolve(getattr(given, name).strip(), level) for name in texts},
    )
    # A project's admin can change its secrets, so a host that comes from one is not the operator's choice.
    host_is_fixed = level is None or not REFERENCE.search("/".join(given.url.split("/")[:3]))
    try:
        return checked(filled, may_be_private=document.by_operator and host_is_fixed)
    except Invalid as error:
        raise Invalid(f"{document.label}: {error.message}") from None


def checked(webhook: Webhook, *, may_be_private: bool) -> Destination:
    """Errors name the field but never quote it, since it may be a secret."""
    schemes = ("smtp", "smtps") if webhook.format == "email" else ("http", "https")
    try:
        url = URL(webhook.url)
    except ValueError:
        url = URL()
    if url.scheme not in schemes or not url.host:
        raise Invalid.at("url", f"this is not an {' or '.join(schemes)} URL.")
    if webhook.format == "ntfy" and not url.path.strip("/"):
        raise Invalid.at("url", "it needs a topic at the end, as in https://ntfy.sh/my-topic.")
    if webhook.format == "telegram" and not webhook.chat:
        raise Invalid.at("chat", "Telegram needs the id of the chat to write to.")
    if webhook.format == "email":
        for name, address in (("to", webhook.to), ("from", webhook.sender)):
            if not _MAILBOX.fullmatch(address):
                raise Invalid.at(name, "give one email address, such as ada@example.org.")
    try:
        usable = not webhook.secret or bool(webhook.signing_key)
    except ValueError:
        usable = False
    if not usable:
        raise Invalid.at("secret", f"write {SECRET_PREFIX} and then a key in base64.")
    return Destination(webhook, url, may_be_private)
