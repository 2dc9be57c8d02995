"""What is sent, before any format, and how sending it can fail."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from headwater.errors import HeadwaterError
from headwater.timeline.entry import Entry, Origin


class Headline(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    title: str
    url: str
    published_at: datetime
    summary: str | None = None
    author: str | None = None
    source: str = ""
    stream_title: str | None = None
    origin: Origin | None = None
    by_model: bool = False
    # Why a prompt feed picked it.
    reason: str | None = None

    @classmethod
    def of(cls, entry: Entry) -> "Headline":
        shared = {name: getattr(entry, name) for name in cls.__struct_fields__ if name != "reason"}
        return cls(**shared, reason=entry.pick.reason if entry.pick else None)


class Message(Struct, frozen=True, kw_only=True):
    # It stays the same on every try, so that a receiver can tell a repeat.
    id: str
    # The feed's slug. A test has none.
    feed: str | None
    title: str
    # The feed's page, if the server knows its own address.
    link: str | None = None
    headlines: list[Headline] = []
    # A digest or a test has a text instead of headlines.
    text: str = ""
    # A digest as the format `json` posts it.
    digest: dict[str, Any] | None = None


class Refused(HeadwaterError):
    """The same message would be refused again. A failure that may pass is `Unavailable` instead."""

    status = 409


class Gone(Refused):
    """The service has deleted this webhook, and asks not to be called at it again."""
