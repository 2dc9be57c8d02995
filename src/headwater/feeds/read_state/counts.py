"""How many items a person has left to read, in each subscription and each feed."""

from collections import defaultdict
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Part, Selection
from headwater.config.project import Project
from headwater.feeds.contents import contents_of

_UNREAD = Selection(unread=True, once=True)


class Unread(Struct, frozen=True):
    # By slug, and by a subscription's id.
    feeds: dict[str, int]
    subscriptions: dict[str, int]


class _Layout(NamedTuple):
    # By a subscription's id, the slugs of the feeds that are only a list of subscriptions, and hold it.
    lists_holding: defaultdict[int, frozenset[str]]
    # Each other feed's unread items.
    selections: dict[str, Selection]
    zeros: dict[str, int]


def count_unread(connection: Connection, reader: Reader) -> Unread:
    """A feed that is only a list of subscriptions is summed from theirs. Any other runs its own selection."""
    lists_holding, selections, zeros = _layout_of(reader.project)
    totals = Listing(connection, _UNREAD, reader.viewer).unread_totals()
    feeds, subscriptions = dict.fromkeys(reader.project.feeds, 0), zeros.copy()
    # Many subscriptions are in the very same lists, so those are summed together first.
    by_lists: defaultdict[frozenset[str], int] = defaultdict(int)
    for id, count in totals.counts.items():
        if (name := str(id)) in subscriptions:
            subscriptions[name] = count
        by_lists[lists_holding[id]] += count
    for own, *earlier in totals.twins:
        holding_earlier = reduce(or_, map(lists_holding.__getitem__, earlier))
        by_lists[lists_holding[own] & holding_earlier] -= 1
    for slugs, count in by_lists.items():
        for slug in slugs:
            feeds[slug] += count
    if totals.lowest_id:
        for slug, selection in selections.items():
            feeds[slug] = Listing(connection, selection, reader.viewer, lowest_id=totals.lowest_id).count()
    return Unread(feeds, subscriptions)


@lru_cache(maxsize=8)
def _layout_of(project: Project) -> _Layout:
    zeros = {str(id): 0 for id in project.holders if project.subscriptions[id].stored}
    layout = _Layout(defaultdict(frozenset), {}, zeros)
    for slug, feed in project.feeds.items():
        selection = contents_of(project, feed).selection
        match selection.parts:
            case [part] if part == Part(subscriptions=part.subscriptions) and not selection.criteria:
                for id in part.subscriptions:
                    layout.lists_holding[id] |= {slug}
            case _:
                layout.selections[slug] = replace(selection, unread=True)
    return layout
