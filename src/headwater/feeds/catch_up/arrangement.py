"""Sorting items into the sections of a catch-up. Each lands in exactly one, so the counts add up.

The items of one story stay together as a *group*. A group goes to the first section that wants it: the
picks of a sentence, the stories that several sources carry, the sources that seldom post, or the line of
its own subscription.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from headwater.config.project import Project

Kind = Literal["picks", "stories", "seldom", "subscription", "live", "muted"]
# Groups are shown from the highest rank down. It is a weight, a time and an id.
Rank = tuple[int, int, int]

TOP_STORIES = 8


class ItemFacts(Struct, frozen=True, gc=False):
    id: int
    subscription_id: int
    published_at: int
    story: int | None
    has_twin: bool


class Picked(NamedTuple):
    feed_id: int
    score: float


class Group(Struct, frozen=True, gc=False):
    rank: Rank
    # The first stands for the others.
    ids: Sequence[int]


class SectionOutline(Struct, frozen=True):
    """A section whose entries are not loaded."""

    key: str
    kind: Kind
    title: str
    groups: list[Group]
    # The id of the prompt feed or the subscription.
    of: int | None = None

    @property
    def count(self) -> int:
        return sum(len(group.ids) for group in self.groups)


def arrange(
    project: Project,
    items: Iterable[ItemFacts],
    picked: Mapping[int, Picked],
    twins: Mapping[int, int],
    seldom: Collection[int],
) -> list[SectionOutline]:
    """`twins` says how many twins each item hides, and `seldom` has the ids of subscriptions."""
    picks: defaultdict[int, list[Group]] = defaultdict(list)
    lines: defaultdict[int, list[Group]] = defaultdict(list)
    shared: list[tuple[Group, bool]] = []
    rare: list[Group] = []
    together: defaultdict[int, list[ItemFacts]] = defaultdict(list)

    def place_alone(item: ItemFacts) -> None:
        (rare if item.subscription_id in seldom else lines[item.subscription_id]).append(alone(item))

    for item in items:
        if item.story or item.id in picked:
            together[item.story or -item.id].append(item)
        else:
            place_alone(item)
    for members in together.values():
        members.sort(key=lambda item: (item.id not in picked, item.subscription_id not in seldom, item.id))
        lead, ids = members[0], [item.id for item in members]
        latest = max(item.published_at for item in members)
        sources = len({item.subscription_id for item in members}) + sum(twins.get(id, 0) for id in ids)
        if pick := picked.get(lead.id):
            picks[pick.feed_id].append(Group((round(pick.score * 100), latest, lead.id), ids))
        elif sources > 1:
            shared.append((Group((sources, latest, lead.id), ids), lead.subscription_id in seldom))
        else:
            for item in members:
                place_alone(item)
    shared.sort(key=lambda pair: pair[0].rank, reverse=True)
    # A rare post must not drown among the minor stories, only because a wire had the same news.
    rare += (Group((0, *one.rank[1:]), one.ids) for one, is_rare in shared[TOP_STORIES:] if is_rare)
    stories = [one for n, (one, is_rare) in enumerate(shared) if n < TOP_STORIES or not is_rare]

    sentences = (feed for feed in project.feeds.values() if feed.id in picks)
    outlines = [
        *(
            SectionOutline(f"picks-{feed.id}", "picks", feed.title, picks[feed.id], feed.id)
            for feed in sentences
        ),
        SectionOutline("stories", "stories", "Top stories", stories),
        SectionOutline("seldom", "seldom", "From those who seldom post", rare),
        *(
            SectionOutline(f"subscription-{id}", "subscription", title_of(project, id), lines[id], id)
            for id in sorted(lines, key=lambda id: (-len(lines[id]), id))
        ),
    ]
    return [outline for outline in outlines if outline.groups]


def alone(item: ItemFacts) -> Group:
    return Group((0, item.published_at, item.id), (item.id,))


def title_of(project: Project, subscription_id: int) -> str:
    is_loose = subscription_id == project.loose.id
    return "Clipped or written here" if is_loose else project.subscriptions[subscription_id].title


def leading(
    groups: Iterable[Group], most_groups: int, most_items: int, start: Rank | None = None
) -> tuple[list[Group], Rank | None]:
    """The highest groups from `start` down, each of them whole, and the rank of the next one."""
    below = (group for group in groups if group.rank <= start) if start else groups
    taken: list[Group] = []
    for group in heapq.nlargest(most_groups + 1, below, key=attrgetter("rank")):
        if len(taken) == most_groups or most_items <= 0:
            return taken, group.rank
        taken.append(group)
        most_items -= len(group.ids)
    return taken, None
