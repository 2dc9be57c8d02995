"""Streams as a caller may see them. An address can hold a secret, so most callers get its alias."""

from collections.abc import Mapping
from dataclasses import dataclass

from headwater.access.grant import Grant
from headwater.config.feed import PICKS_PREFIX, Feed
from headwater.protocols.catalog import CatalogProtocol
from headwater.protocols.synced import SyncedProtocol
from headwater.sources.source import Source
from headwater.sources.synced_streams import SyncedStream, sees_addresses
from headwater.timeline.entry import Stream

_UNKNOWN_ADDRESS = "address:unknown"


@dataclass(frozen=True, slots=True)
class Named:
    # With its real selector, which only `shown` may stand for in any output.
    stream: Stream
    shown: str
    title: str
    synced: SyncedStream | None


@dataclass(frozen=True, eq=False)
class Setting:
    """A project's sources, synced streams and feeds, as they stand."""

    sources: Mapping[str, Source]
    synced: Mapping[Stream, SyncedStream]
    feeds: Mapping[str, Feed]

    def is_still(self, other: "Setting") -> bool:
        return self.sources is other.sources and self.synced is other.synced and self.feeds is other.feeds

    def real(self, stream: Stream) -> Stream:
        """The stream that an alias stands for."""
        synced = self.synced.get(stream)
        return Stream(stream.source, synced.selector) if synced else stream

    def is_new_synced(self, stream: Stream) -> bool:
        """Whether the stream is valid, and has yet to be registered for syncing."""
        source = self.sources.get(stream.source)
        return (
            source is not None
            and isinstance(source.protocol, SyncedProtocol)
            and stream not in self.synced
            and not source.protocol.check_selector(stream.selector)
        )

    def picked_feed(self, stream: Stream) -> str | None:
        """The slug, if the stream is a prompt feed's picks."""
        source = self.sources.get(stream.source)
        if (
            source
            and isinstance(source.protocol, CatalogProtocol)
            and stream.selector.startswith(PICKS_PREFIX)
        ):
            return stream.selector.removeprefix(PICKS_PREFIX)
        return None

    def name(self, grant: Grant, given: Stream) -> Named:
        stream, synced, source = self.real(given), self.synced.get(given), self.sources.get(given.source)
        if synced:
            shown = stream.selector if sees_addresses(grant) or not stream.selector else synced.alias
            return Named(stream, shown, synced.title or (source.title if source else stream.source), synced)
        if feed := self.feeds.get(self.picked_feed(stream) or ""):
            return Named(stream, stream.selector, feed.title, None)
        # With its source's document broken or gone, only its looks say that a selector is an address.
        secret = "://" in stream.selector and (not source or isinstance(source.protocol, SyncedProtocol))
        title = source.title if source else stream.source
        if secret:
            return Named(stream, stream.selector if sees_addresses(grant) else _UNKNOWN_ADDRESS, title, None)
        return Named(
            stream, stream.selector, f"{title} · {stream.selector}" if stream.selector else title, None
        )
