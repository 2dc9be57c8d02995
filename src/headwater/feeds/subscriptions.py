"""Moving in and out: OPML import and export, and following one more stream."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.config.feed import (
    MAX_SELECTOR_LENGTH,
    MAX_TITLE_LENGTH,
    Definition,
    Feed,
    checked_streams,
)
from headwater.config.slugs import check_slug, free_slug
from headwater.feeds.service import Feeds
from headwater.subscriptions.opml import Subscription, parse_opml, write_opml
from headwater.timeline.entry import Stream

RSS = "rss"
EVERYTHING_SLUG = "all"
EVERYTHING_TITLE = "Everything"

_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+"
_GUESSES = [
    (re.compile(pattern, re.I), source, selector)
    for pattern, source, selector in (
        (r"#(\w+)", "mastodon-social", r"hashtag:\1"),
        (rf"@?([\w.-]+@{_HOST})", "mastodon-social", r"account:\1"),
        (r"(?:https://)?bsky\.app/profile/([\w.:-]+)/?", "bluesky", r"author:\1"),
        (rf"@({_HOST})", "bluesky", r"author:\1"),
        (r"([a-z0-9-]+\.bsky\.social|did:(?:plc|web):[\w.-]+)", "bluesky", r"author:\1"),
    )
]


class Skipped(Struct, frozen=True):
    title: str
    reason: str


class Imported(Struct, frozen=True, rename="camel"):
    # How many addresses the file names, and how many of them no feed had.
    subscriptions: int
    added: int
    # The slugs that hold them, the feed of everything first.
    feeds: list[str]
    skipped: list[Skipped]


def guess_stream(text: str) -> Stream | None:
    """The stream that a pasted handle or hashtag means. None leaves it to `Sync.discover`."""
    for pattern, source, selector in _GUESSES:
        if match := pattern.fullmatch(text.strip()):
            return Stream(source, match.expand(selector))
    return None


async def follow(
    feeds: Feeds, grant: Grant, slug: str, stream: Stream, title: str | None = None, *, fetch: bool = True
) -> Feed:
    """Adds a stream to a feed, which is created if need be."""
    check_slug(slug)
    (stream,) = checked_streams((stream,))
    synced = (await feeds.setting(grant.project_id)).is_new_synced(stream)
    streams = await feeds.admit(grant, [stream], titles={stream: title} if title and synced else None)
    new = Definition(title=EVERYTHING_TITLE if slug == EVERYTHING_SLUG else None)
    saved = await feeds.save(grant, lambda current: _adding(current, slug, new, streams), fetch=fetch)
    return saved[slug]


async def import_opml(feeds: Feeds, grant: Grant, data: bytes, *, fetch: bool = True) -> Imported:
    """Makes a feed for each folder and one of everything. It only adds, so a second time changes nothing."""
    grant.require("feeds:write")
    setting = await feeds.setting(grant.project_id)
    # An exported address is the one a feed has moved to, while its stream is known by the first.
    moved = {
        synced.address: setting.real(stream)
        for stream, synced in setting.synced.items()
        if stream.source == RSS
    }
    followed = {stream for feed in setting.feeds.values() for stream in feed.definition.streams}
    folders: defaultdict[str, list[Stream]] = defaultdict(list)
    titles: dict[Stream, str] = {}
    skipped = []
    for subscription in await asyncio.to_thread(parse_opml, data):
        stream = Stream(RSS, subscription.address)
        if stream not in setting.synced:
            stream = moved.get(stream.selector, stream)
        if len(stream.selector) > MAX_SELECTOR_LENGTH:
            problem: str | None = f"The address is longer than {MAX_SELECTOR_LENGTH:,} characters."
        else:
            problem = await feeds.problem_with(grant, setting, stream)
        if problem:
            skipped.append(Skipped(subscription.title or stream.selector[:80], problem))
            continue
        folders[""].append(stream)
        if folder := (subscription.folder or "")[:MAX_TITLE_LENGTH].strip():
            folders[folder].append(stream)
        if subscription.title and stream not in followed:
            titles.setdefault(stream, subscription.title)
    everything = await feeds.admit(grant, checked_streams(tuple(dict.fromkeys(folders[""]))), titles=titles)
    if not everything:
        return Imported(0, 0, [], skipped)
    slugs: list[str] = []

    def change(current: Mapping[str, Feed]) -> dict[str, Definition]:
        changed: dict[str, Definition] = {}
        for folder, streams in folders.items():
            slug = _folder_feed(current, folder) or free_slug(folder or EVERYTHING_SLUG, {*current, *slugs})
            slugs.append(slug)
            changed |= _adding(current, slug, Definition(title=folder or EVERYTHING_TITLE), streams)
        return changed

    await feeds.save(grant, change, fetch=fetch)
    return Imported(len(everything), len(set(everything) - followed), slugs, skipped)


async def export_opml(feeds: Feeds, grant: Grant) -> bytes:
    """Each plain feed is a folder. Addresses that only other feeds use stand at the top."""
    grant.require("feeds:write")
    setting = await feeds.setting(grant.project_id)
    everything = _folder_feed(setting.feeds, "")
    folders: dict[tuple[str, str], list[str | None]] = {}
    for feed in setting.feeds.values():
        for stream in feed.definition.streams:
            if stream.selector and (synced := setting.synced.get(stream)):
                places = folders.setdefault((synced.address, synced.title), [])
                if not feed.mode and feed.slug != everything:
                    places.append(feed.title)
    return write_opml(
        [
            Subscription(address, title, folder)
            for (address, title), places in folders.items()
            for folder in places or [None]
        ]
    )


def _folder_feed(current: Mapping[str, Feed], folder: str) -> str | None:
    """The plain feed that stands for a folder or, for no folder, the feed of everything."""
    plain = {slug: feed.title for slug, feed in current.items() if not feed.mode}
    if not folder:
        if EVERYTHING_SLUG in plain:
            return EVERYTHING_SLUG
        return next((slug for slug, title in plain.items() if title == EVERYTHING_TITLE), None)
    everything = _folder_feed(current, "")
    return next((slug for slug, title in plain.items() if title == folder and slug != everything), None)


def _adding(
    current: Mapping[str, Feed], slug: str, new: Definition, streams: Sequence[Stream]
) -> dict[str, Definition]:
    definition = current[slug].definition if slug in current else new
    joined = checked_streams(tuple(dict.fromkeys((*definition.streams, *streams))))
    return {} if joined == definition.streams else {slug: replace(definition, streams=joined)}
