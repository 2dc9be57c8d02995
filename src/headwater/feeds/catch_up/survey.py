"""What the arrangement needs to know of a listing. It reads a few columns, and no entry."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import starmap

from sqlalchemy import Connection, ScalarSelect, bindparam, select

from headwater import clock
from headwater.catalog.listing import Listing
from headwater.config.project import Project
from headwater.feeds.catch_up.arrangement import ItemFacts, Picked, SectionOutline, arrange
from headwater.store.lists import one_of
from headwater.store.tables.catalog import items, picks
from headwater.store.tables.subscriptions import subscriptions

# A subscription seldom posts unless its latest entries, this many, lie closer together than this.
_LATEST, _SPREAD = 8, 3 * clock.DAY


def _time_of_latest(skipped: int) -> ScalarSelect[int]:
    own = select(items.c.published_at).where(items.c.subscription_id == subscriptions.c.id)
    return own.order_by(items.c.published_at.desc()).limit(1).offset(skipped).scalar_subquery()


_BUSY = select(subscriptions.c.id).where(
    one_of(subscriptions.c.id, "ids"),
    _time_of_latest(0) - _time_of_latest(_LATEST - 1) < _SPREAD,
)
_PICKS = (
    select(picks.c.item_id, picks.c.feed_id, picks.c.score, items.c.story, items.c.has_twin)
    .join_from(picks, items)
    .where(one_of(picks.c.feed_id, "feeds"), picks.c.item_id >= bindparam("lowest"))
    .order_by(picks.c.id)
)


def items_of(listing: Listing) -> list[ItemFacts]:
    return list(starmap(ItemFacts, listing.rows(*(items.c[name] for name in ItemFacts.__struct_fields__))))


def survey(
    connection: Connection, project: Project, listing: Listing, chosen: Iterable[ItemFacts], own: int
) -> list[SectionOutline]:
    """Arranges some of the listing's items. The feed `own` gets no section for its picks, as they are all."""
    found = {item.id: item for item in chosen}
    if not found:
        return []
    with_twins = [item.id for item in found.values() if item.has_twin]
    twins = Counter(id for id, _ in listing.twins(with_twins))
    sentences = [feed.id for feed in project.feeds.values() if feed.mode not in (None, "digest")]
    picked = _picked(connection, found, [id for id in sentences if id != own])
    seldom = {
        id for id in {item.subscription_id for item in found.values()} if project.subscriptions[id].stored
    }
    seldom.difference_update(connection.scalars(_BUSY, {"ids": list(seldom)}).all())
    return arrange(project, found.values(), picked, twins, seldom)


def _picked(
    connection: Connection, found: Mapping[int, ItemFacts], feeds: Collection[int]
) -> dict[int, Picked]:
    if not feeds:
        return {}
    # A sentence may have picked the twin that this feed hides.
    shown_twins = {item.story: item.id for item in found.values() if item.has_twin}
    picked: dict[int, Picked] = {}
    rows = connection.execute(_PICKS, {"feeds": feeds, "lowest": min(found)})
    for item_id, feed_id, score, story, has_twin in rows:
        if id := item_id if item_id in found else has_twin and shown_twins.get(story):
            picked.setdefault(id, Picked(feed_id, score or 0))
    return picked
