"""How many items a person has left to read, in each subscription and each feed."""

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func

from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Part, Selection
from headwater.feeds.contents import contents_of
from headwater.store.tables.catalog import items

_UNREAD = Selection(unread=True)
_TWINS = func.count().filter(items.c.has_twin)


class Unread(Struct, frozen=True):
    # By slug, and by a subscription's id.
    feeds: dict[str, int]
    subscriptions: dict[str, int]


def count_unread(connection: Connection, reader: Reader) -> Unread:
    """A feed that is only a list of subscriptions is summed from theirs. Any other runs its own selection."""
    project, everything = reader.project, Listing(connection, _UNREAD, reader.viewer)
    grouped = everything.rows(
        items.c.subscription_id, func.count(), _TWINS, group_by=[items.c.subscription_id]
    )
    counts = {id: count for id, count, _ in grouped}
    twins = everything.earlier_twins() if any(has_twins for _, _, has_twins in grouped) else []
    feeds = {}
    for slug, feed in project.feeds.items():
        contents = contents_of(project, feed)
        selection = contents.selection
        if not counts or not selection.parts:
            feeds[slug] = 0
        elif selection.criteria or selection.parts != (Part(subscriptions=selection.parts[0].subscriptions),):
            feeds[slug] = Listing(connection, replace(selection, unread=True), reader.viewer).count()
        else:
            held = contents.stored
            hidden = {id for id, own, other in twins if own in held and other in held}
            feeds[slug] = sum(counts[id] for id in counts.keys() & held.keys()) - len(hidden)
    stored = (id for id in project.holders if project.subscriptions[id].stored)
    return Unread(feeds, {str(id): counts.get(id, 0) for id in stored})
