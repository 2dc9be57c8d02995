"""How many items a person has left to read, in each subscription and each feed."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func

from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Part, Selection
from headwater.config.project import Project
from headwater.feeds.contents import contents_of
from headwater.store.tables.catalog import items

_UNREAD = Selection(unread=True)
_COUNT, _LOWEST = func.count(), func.min(items.c.id)
_TWINS = func.count().filter(items.c.has_twin)


class Unread(Struct, frozen=True):
    # By slug, and by a subscription's id.
    feeds: dict[str, int]
    subscriptions: dict[str, int]


def count_unread(connection: Connection, reader: Reader) -> Unread:
    """A feed that is only a list of subscriptions is summed from theirs. Any other runs its own selection."""
    project, everything = reader.project, Listing(connection, _UNREAD, reader.viewer)
    grouped = everything.rows(
        items.c.subscription_id, _COUNT, _TWINS, _LOWEST, group_by=[items.c.subscription_id]
    )
    counts = {id: count for id, count, _, _ in grouped}
    # Muted picks were not counted above, and still count in their own feed.
    lowest = 1 if reader.viewer.mutes.picks else min((row[3] for row in grouped), default=0)
    twins = everything.earlier_twins() if any(has_twins for _, _, has_twins, _ in grouped) else []
    feeds = {}
    for slug, feed in project.feeds.items():
        contents = contents_of(project, feed)
        selection = contents.selection
        if not lowest or not selection.parts:
            feeds[slug] = 0
        elif selection.criteria or selection.parts != (Part(subscriptions=selection.parts[0].subscriptions),):
            # Clips are shown even if muted, so they too may lie below what was counted.
            above = lowest if selection.muted == "hide" else 0
            unread = replace(selection, unread=True)
            feeds[slug] = Listing(connection, unread, reader.viewer, lowest_id=above).count()
        else:
            held = contents.stored
            hidden = {id for id, own, other in twins if own in held and other in held}
            feeds[slug] = sum(counts[id] for id in counts.keys() & held.keys()) - len(hidden)
    zeros = _zeros(project)
    return Unread(feeds, zeros | {str(id): count for id, count in counts.items() if str(id) in zeros})


@lru_cache(maxsize=8)
def _zeros(project: Project) -> dict[str, int]:
    return {str(id): 0 for id in project.holders if project.subscriptions[id].stored}
