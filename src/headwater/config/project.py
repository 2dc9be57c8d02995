"""A project's configuration at one moment. It is the same for every person, and never changes."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from headwater.config.addresses import secrets_of, split_password
from headwater.config.documents import Document
from headwater.config.feed import ALL, CATALOG, PICKS_PREFIX, Feed
from headwater.config.subscription import Subscription
from headwater.errors import NotFound
from headwater.timeline.entry import Stream
from headwater.timeline.policy import Policy

_UNKNOWN_ADDRESS = "address:unknown"


@dataclass(frozen=True, eq=False)
class Project:
    id: int
    name: str
    # The document in force for each source.
    sources: Mapping[str, Document]
    # By source, removed ones included. A source that is not named has no policy.
    policies: Mapping[str, Policy]
    subscriptions: Mapping[int, Subscription]
    # By slug, in that order.
    feeds: Mapping[str, Feed]
    has_mutes: bool

    @property
    def all(self) -> Feed:
        return self.feeds[ALL]

    @property
    def loose(self) -> Subscription:
        """The subscription that clipped and minted items belong to."""
        return self._by_stream[Stream(CATALOG)]

    @cached_property
    def feeds_by_id(self) -> Mapping[int, Feed]:
        return {feed.id: feed for feed in self.feeds.values()}

    @cached_property
    def holders(self) -> Mapping[int, list[Feed]]:
        """For each subscription that is in use, the feeds that name it."""
        found: dict[int, list[Feed]] = {}
        for feed in self.feeds.values():
            for id in feed.subscription_ids:
                found.setdefault(id, []).append(feed)
        return found

    @cached_property
    def secrets(self) -> Mapping[int, frozenset[str]]:
        """What must not get out, for each subscription whose address has any such part."""
        addressed = (one for one in self.subscriptions.values() if one.has_address)
        found = {one.id: secrets_of(one.selector) | secrets_of(one.address) for one in addressed}
        return {id: parts for id, parts in found.items() if parts}

    @cached_property
    def all_secrets(self) -> set[str]:
        return set().union(*self.secrets.values())

    def secrets_in(self, subscription_id: int) -> Collection[str]:
        """What its items may repeat. A clipped or minted item may quote any subscription."""
        is_loose = self.subscriptions[subscription_id].kind == "catalog"
        return self.all_secrets if is_loose else self.secrets.get(subscription_id, ())

    def feed(self, slug: str) -> Feed:
        if slug not in self.feeds:
            raise NotFound(f"There is no feed {slug[:80]!r} in this project.", field="feed")
        return self.feeds[slug]

    def subscription(self, id: str | int) -> Subscription:
        text = str(id)
        found = self.subscriptions.get(int(text)) if text.isdecimal() and len(text) < 19 else None
        if found is None or found.kind == "catalog" or found.erased:
            raise NotFound(f"There is no subscription {text[:40]!r} in this project.", field="subscription")
        return found

    def find(self, stream: Stream) -> Subscription | None:
        """By its selector, with or without the password, or by its alias, or by where it has moved to."""
        known = self._by_stream
        return known.get(stream) or known.get(Stream(stream.source, split_password(stream.selector)[0]))

    def describe(self, stream: Stream) -> Subscription:
        """The stream's subscription or, for one that has none, a stand-in with the id 0."""
        if found := self.find(stream):
            return found
        # A stream without a subscription has no protocol at hand, so its selector's form decides whether it
        # is an address.
        if "://" in stream.selector:
            title, alias = self.source_title(stream.source), _UNKNOWN_ADDRESS
            return Subscription(
                id=0, source=stream.source, selector=stream.selector, kind="synced", title=title, alias=alias
            )
        document, title = self.sources.get(stream.source), stream_title(self.sources, stream)
        if not document or str(document.fields.get("protocol")).strip().lower() != CATALOG:
            return Subscription(
                id=0, source=stream.source, selector=stream.selector, kind="live", title=title
            )
        if (
            feed := self.feeds.get(stream.selector.removeprefix(PICKS_PREFIX))
            if ":" in stream.selector
            else None
        ):
            title = feed.title
        return Subscription(id=0, source=stream.source, selector=stream.selector, kind="catalog", title=title)

    def with_keep(self, keep: Mapping[int, bool]) -> "Project":
        """As if each of these live subscriptions were set to keep a copy, or not to."""
        changed = {id: replace(self.subscriptions[id], keep=value) for id, value in keep.items()}
        return dataclasses.replace(self, subscriptions={**self.subscriptions, **changed})

    def source_title(self, source: str) -> str:
        return stream_title(self.sources, Stream(source))

    def is_enabled(self, source: str) -> bool:
        document = self.sources.get(source)
        return document is not None and str(document.fields.get("enabled")).lower() not in ("false", "0")

    def shows_remote_pictures(self, source: str) -> bool:
        document = self.sources.get(source)
        return document is not None and str(document.fields.get("remotePictures")).lower() in ("true", "1")

    def including(self, feed: Feed) -> list[Feed]:
        """The feeds that include this one, or read its picks."""
        return [other for other in self.feeds.values() if feed.id in self.read_by(other)]

    def read_by(self, feed: Feed) -> Iterable[int]:
        """The ids of the feeds that this one includes, or reads the picks of."""
        picked = (self.subscriptions[id].picks_of for id in feed.subscription_ids)
        return (*feed.included_ids, *filter(None, picked))

    @cached_property
    def _by_stream(self) -> Mapping[Stream, Subscription]:
        known = [one for one in self.subscriptions.values() if not one.erased]
        moved = {Stream(one.source, one.address): one for one in known}
        aliases = {Stream(one.source, one.alias): one for one in known if one.kind == "synced"}
        return moved | aliases | {one.stream: one for one in known}


def stream_title(sources: Mapping[str, Document], stream: Stream) -> str:
    document = sources.get(stream.source)
    title = (str(document.fields.get("title") or "").strip() if document else "") or stream.source
    return f"{title} · {stream.selector}" if stream.selector else title
