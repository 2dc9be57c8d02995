"""The sidebar's feeds, with their subscriptions and what is unread in each."""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from headwater.config.feed import ALL, Feed
from headwater.config.project import Project
from headwater.config.subscription import Subscription
from headwater.feeds.contents import contents_of
from headwater.feeds.read_state.counts import Unread
from headwater.timeline.filter import NO_FILTER
from headwater.web.pages.words import natural

# A page carries this many of a folder's subscriptions. The rest load when they are asked for.
_MOST_LISTED = 60
_SHORT = 12


class Folder(NamedTuple):
    feed: Feed
    subscriptions: list[Subscription]


_known: WeakKeyDictionary[Project, dict[str, Folder]] = WeakKeyDictionary()


def folders_of(project: Project) -> dict[str, Folder]:
    """By slug, in the order that they are shown. A prompt feed lists no subscriptions."""
    if project not in _known:
        titles = {id: natural(one.title) for id, one in project.subscriptions.items()}
        found = {}
        for feed in sorted(project.feeds.values(), key=lambda feed: (feed.slug != ALL, natural(feed.title))):
            contents = contents_of(project, feed)
            # What is paused or switched off is no part of the contents, and is listed all the same.
            own = () if feed.mode else feed.subscription_ids
            ids = {*own, *contents.stored, *(one.id for one, _ in contents.live.values())}
            held = (project.subscriptions[id] for id in sorted(ids, key=titles.__getitem__))
            found[feed.slug] = Folder(feed, [one for one in held if one.kind != "catalog"])
        _known[project] = found
    return _known[project]


@lru_cache(maxsize=8)
def live_holders(project: Project) -> dict[int, list[str]]:
    """Each live subscription that a feed shows, with the slugs of the feeds that show all of it."""
    holders: dict[int, list[str]] = {}
    for slug, feed in project.feeds.items():
        contents = contents_of(project, feed)
        for one, paths in contents.live.values():
            slugs = holders.setdefault(one.id, [])
            if () in paths and contents.filter == NO_FILTER:
                slugs.append(slug)
    return holders


class Sidebar:
    def __init__(
        self, project: Project, unread: Unread, feed: Feed | None, subscription: Subscription | None
    ) -> None:
        folders = folders_of(project)
        self.unread = unread
        self.prompted = [one for one in folders.values() if one.feed.mode]
        self.plain = [one for one in folders.values() if not one.feed.mode]
        self.has_live = bool(live_holders(project))
        self.is_long = len(folders) + len(folders[ALL].subscriptions) > 15
        self.feed = feed.slug if feed else None
        self.subscription = subscription.id if subscription else None
        # The slug of the folder that is unfolded. `/all` would push the other folders out of sight.
        self.unfolded = self.feed if self.feed != ALL or len(self.plain) == 1 else None
        if subscription:
            holders = {one.slug for one in project.holders.get(subscription.id, ())}
            holding = [one.feed.slug for one in self.plain if one.feed.slug in holders]
            self.unfolded = min(holding, key=lambda slug: slug == ALL, default=None)

    def listed(self, folder: Folder) -> list[Subscription]:
        return shortlist(folder.subscriptions, self.unread, self.subscription)

    @property
    def next_unread(self) -> Feed | None:
        """The next feed that has something unread, going round from the one that is open."""
        feeds = [one.feed for one in (*self.prompted, *self.plain)]
        start = next((n + 1 for n, feed in enumerate(feeds) if feed.slug == self.feed), 0)
        waiting = [feed for feed in feeds[start:] + feeds[:start] if self.unread.feeds.get(feed.slug)]
        return next((feed for feed in waiting if feed.slug != self.feed), None)


def shortlist(held: list[Subscription], unread: Unread, current: int | None) -> list[Subscription]:
    """All of a short folder. Of a long one, the open subscription and those that may have something new."""
    if len(held) <= _SHORT:
        return held
    waiting = [one.id for one in held if not one.stored or unread.subscriptions.get(str(one.id))]
    chosen = {current, *waiting[:_MOST_LISTED]}
    return [one for one in held if one.id in chosen]
