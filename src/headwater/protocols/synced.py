"""What a protocol that cannot page implements."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, ClassVar

from msgspec import Struct

from headwater.errors import Invalid, NotFound
from headwater.protocols.base import Protocol
from headwater.timeline.contract import Selector, SourceError
from headwater.timeline.entry import Entry

# The `published_at` of an entry that gives no date. It is stored at the time it was first seen.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)

Headers = Mapping[str, str]
NO_HEADERS: Headers = MappingProxyType({})


def stand_in_fragment(name: str) -> str:
    """What follows the site's address in the URL of an entry that has no link."""
    return f"#{zlib.crc32(name.encode()):08x}"


def has_own_link(entry: Entry) -> bool:
    url = entry.url
    if url[-9:-8] != "#":
        return bool(url)
    # Without a guid, the fragment was made from a date's own spelling, which the entry no longer has.
    return bool(entry.id) and not url.endswith(stand_in_fragment(entry.id))


class NotAsked(SourceError):
    """A failure that cost no other host a request, so the next reader may try again at once."""


class Snapshot(Struct, frozen=True, kw_only=True):
    """What a synced stream holds now."""

    # None if nothing changed since `state` was last handed in. Ids may be empty or repeated, and
    # bodies are not sanitised yet.
    entries: list[Entry] | None
    # These three are None if the stream does not say, or if nothing changed.
    title: str | None = None
    # The home page of the site that publishes the stream.
    site_url: str | None = None
    icon_url: str | None = None
    # The seconds for which the publisher asks not to be polled again.
    fresh_for: int = 0
    # The microseconds by which the publisher's clock is ahead of this machine's, if it says.
    clock_error: int | None = None
    # Handed back at the next poll, after a trip through JSON.
    state: Mapping[str, Any] = {}
    # The selector to poll from now on.
    moved_to: str | None = None
    # From a mirror: the ids of all that exists. `entries` then holds only what is new or changed.
    present: frozenset[str] | None = None
    # From a mirror: the seconds it took to look for changes, which decide how often that is done.
    cost: float = 0.0
    # From a stream that gives each entry once, with an exact id: the seconds until it is polled again.
    next_in: int = 0
    # From the stream that finds the others: those to follow, and the selectors of those that have news.
    found: tuple[Selector, ...] = ()
    active: tuple[str, ...] = ()
    # True if this is only a part, and the next poll should follow at once.
    partial: bool = False
    # What was left out, and why.
    warning: str | None = None


class SyncedProtocol(Protocol):
    """A protocol that cannot page, so its entries are copied into the catalog and read from there."""

    # A mirror has one stream, with the empty selector, which is synced whether or not a feed uses it.
    # Its ids are exact, and what leaves it leaves the catalog.
    mirror: ClassVar[bool] = False
    # If so, its stream with the empty selector is always synced. It holds no entries, and finds the others.
    finds_streams: ClassVar[bool] = False

    @abstractmethod
    async def poll(
        self, selector: str, state: Mapping[str, Any], *, forced: bool = False, headers: Headers = NO_HEADERS
    ) -> Snapshot:
        """`forced` asks it to distrust its shortcuts. A `SourceError` with `retry_after` holds the host.

        `headers` are the subscription's own, and secret: only the selector's origin may get them.
        Callers pass them only if there are some, so a protocol with no use for them can leave them out.
        """

    def host(self, selector: str) -> str:
        """Streams with one host share its limits."""
        return self.config.base_url

    async def discover(self, address: str, *, headers: Headers = NO_HEADERS) -> list[tuple[str, str]]:
        """The selectors, with their titles, that something a person pasted leads to."""
        raise Invalid(f"The source {self.config.id} cannot look for feeds.")

    async def leads_to(self, selector: str, *, headers: Headers = NO_HEADERS) -> str:
        """Where its redirects end, temporary ones too."""
        return selector

    async def full_text(self, entry: Entry, *, headers: Headers = NO_HEADERS) -> str:
        """The whole article that `entry` is a teaser for, as HTML that is not sanitised yet.

        `headers` are as for `poll`. They go only to the origin of `entry.selector`, which must therefore
        be the subscription's real address.
        """
        raise Invalid("This item has no fuller text to fetch.")

    async def read_page(self, link: Entry) -> Entry:
        """An entry that is only a link, with its page's title and text."""
        return link

    async def file(self, entry_id: str) -> tuple[bytes, str]:
        """The file behind an entry, and its media type."""
        raise NotFound("This item is not a file.")
