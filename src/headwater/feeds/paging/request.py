"""What a page is asked with, and what it answers."""

from typing import Literal

from msgspec import Struct

from headwater.timeline.contract import Direction, Note
from headwater.timeline.entry import Entry, Stream
from headwater.timeline.filter import Filter


class View(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """Which entries are meant: a saved feed's, one subscription's, or those of some streams and feeds."""

    feed: str | None = None
    subscription: str | int | None = None
    streams: tuple[Stream, ...] | None = None
    includes: tuple[str, ...] | None = None
    # With `feed` it narrows the feed's own filter, and its `since` replaces the feed's.
    filter: Filter | None = None


class PageRequest(View, frozen=True, kw_only=True):
    page_size: int | None = None
    cursor: str | None = None
    direction: Direction = "OLDER"
    unread: bool = False
    order: Literal["newest", "oldest"] = "newest"


class Page(Struct, frozen=True, kw_only=True, rename="camel"):
    items: list[Entry]
    next_cursor: str | None
    newer_cursor: str
    has_more: bool
    # Seconds, when only silent streams remain.
    retry_after: int | None
    notes: list[Note]


class Collected(Struct, frozen=True, kw_only=True, rename="camel"):
    entries: list[Entry]
    notes: list[Note]
    # The scroll reached its end.
    complete: bool
    next_cursor: str | None
    newer_cursor: str
