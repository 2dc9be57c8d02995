"""Which subscriptions and folders an app is shown, and which articles each of them holds."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from headwater.catalog.reader import Reader
from headwater.catalog.selection import Part, Selection
from headwater.config.feed import Feed
from headwater.config.project import Project
from headwater.config.subscription import Subscription
from headwater.feeds.apps.ids import blocks_for
from headwater.feeds.contents import contents_of
from headwater.timeline.filter import NO_FILTER


class Members(Struct, frozen=True, cache_hash=True):
    """Some of what an app takes for subscriptions."""

    subscriptions: frozenset[int] = frozenset()
    # Prompt feeds and keyword feeds.
    feeds: frozenset[int] = frozenset()
    # The clips that belong to no other subscription that the app is shown.
    other_clips: bool = False

    def __or__(self, other: "Members") -> "Members":
        return Members(self.subscriptions | other.subscriptions, self.feeds | other.feeds)


OTHER_CLIPS = Members(other_clips=True)


@dataclass
class Outline:
    project: Project
    subscriptions: dict[int, Subscription] = field(default_factory=dict)
    # The feeds that are shown as subscriptions: prompt feeds and keyword feeds.
    feeds: dict[int, Feed] = field(default_factory=dict)
    # The id of the keyword feed in each block of app ids.
    keyword_feeds: dict[int, int] = field(default_factory=dict)
    # By title. Feeds that share a title are one folder.
    folders: dict[str, Members] = field(default_factory=dict)
    # The subscriptions that some feed holds without a filter.
    whole: set[int] = field(default_factory=set)
    # What filtered feeds hold of the others.
    filtered: list[Part] = field(default_factory=list)
    _selections: dict[Members, Selection] = field(default_factory=dict)

    @cached_property
    def everything(self) -> Members:
        return Members(frozenset(self.subscriptions), frozenset(self.feeds), other_clips=True)

    def items(self, members: Members) -> Selection:
        """Twins are all kept, since an app shows each subscription on its own."""
        if members not in self._selections:
            parts = [
                Part(subscriptions=tuple(sorted(self.whole & members.subscriptions))),
                *(_within(part, members.subscriptions) for part in self.filtered),
            ]
            self._selections[members] = Selection(parts=tuple(part for part in parts if part.subscriptions))
        return self._selections[members]

    def prompt_feeds(self, members: Members) -> list[int]:
        return sorted(filter(self.is_prompt_feed, members.feeds))

    def picks(self, members: Members) -> Selection:
        ids = self.prompt_feeds(members)
        return Selection(parts=(Part(picks=tuple(ids)),) if ids else ())

    def matches(self, members: Members) -> dict[int, Selection]:
        """What each keyword feed holds, by its block of app ids."""
        return {
            block: contents_of(self.project, self.feeds[id]).selection
            for block, id in self.keyword_feeds.items()
            if id in members.feeds
        }

    def is_prompt_feed(self, id: int) -> bool:
        return id in self.feeds and bool(self.feeds[id].mode)

    def feeds_titled(self, title: str) -> list[Feed]:
        """The feeds that a folder of this name stands for, or would if they held something."""
        return [
            feed
            for feed in self.project.feeds.values()
            if feed.title == title and feed.is_folder and self._suits_apps(feed)
        ]

    def left_out(self) -> list[Feed]:
        """The filtered feeds that no folder or subscription stands for."""
        return [
            feed
            for feed in self.project.feeds.values()
            if feed.is_folder and feed.definition.filter != NO_FILTER and feed.id not in self.feeds
            if not (self._suits_apps(feed) and feed.title in self.folders)
        ]

    def members_of(self, feed: Feed) -> Members:
        named = frozenset(id for id in feed.subscription_ids if id in self.subscriptions)
        return Members(named, frozenset(self.project.read_by(feed)).intersection(self.feeds))

    def _suits_apps(self, feed: Feed) -> bool:
        """A folder cannot filter, so a filtered feed is one only if an app gets no more of its members."""
        if feed.definition.filter == NO_FILTER:
            return True
        members = self.members_of(feed)
        return not (feed.id in self.feeds or members.feeds) and self.whole.isdisjoint(members.subscriptions)


def outline_of(reader: Reader) -> Outline:
    """Do not change the result."""
    return _outline(reader.project, reader.viewer.mutes.picks)


@lru_cache(8)
def _outline(project: Project, muted_picks: tuple[int, ...]) -> Outline:
    outline = Outline(project)
    outline.feeds = {
        feed.id: feed for feed in project.feeds.values() if feed.mode and feed.id not in muted_picks
    }
    # What only prompt feeds read is left out, so that a person can have the picks without their sources.
    plain = [feed for feed in project.feeds.values() if not feed.mode and not feed.definition.filter.facets]
    for feed in plain:
        named = map(project.subscriptions.__getitem__, feed.subscription_ids)
        stored = {one.id: one for one in named if one.stored and project.is_enabled(one.source)}
        outline.subscriptions |= stored
        if (filter := feed.definition.filter) == NO_FILTER:
            outline.whole.update(stored)
        else:
            outline.filtered.append(Part(subscriptions=tuple(stored), criteria=(filter.criteria(),)))
    outline.keyword_feeds = blocks_for(feed.id for feed in plain if _is_keyword_feed(outline, feed))
    outline.feeds |= {id: project.feeds_by_id[id] for id in outline.keyword_feeds.values()}
    only_filtered = outline.subscriptions.keys() - outline.whole
    outline.filtered = [_within(part, only_filtered) for part in outline.filtered]
    for title in dict.fromkeys(feed.title for feed in plain):
        for feed in outline.feeds_titled(title):
            if (members := outline.members_of(feed)) != Members():
                outline.folders[title] = outline.folders.get(title, Members()) | members
    return outline


def _is_keyword_feed(outline: Outline, feed: Feed) -> bool:
    """Whether it looks for words in more than a folder could show.

    Its articles come beside their originals, so a feed that only leaves some out would double nearly all.
    """
    filter = feed.definition.filter
    if not (feed.is_folder and filter.criteria().words.parts):
        return False
    contents = contents_of(outline.project, feed)
    reads_more = feed.included_ids or contents.catalog or outline.whole.intersection(contents.stored)
    return bool(contents.parts and reads_more)


def _within(part: Part, ids: Collection[int]) -> Part:
    return replace(part, subscriptions=tuple(sorted(id for id in part.subscriptions if id in ids)))
