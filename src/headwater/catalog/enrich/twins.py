"""Twins: items of different subscriptions that have the same link, and so are one story."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, select, update

from headwater.catalog.lookups import CROWD, rows_with
from headwater.store.tables.catalog import items

_LINKS = select(items.c.link)
_CARRIERS = select(items.c.link, items.c.subscription_id, items.c.id, items.c.has_twin, items.c.story).where(
    items.c.origin == "synced"
)


def link_twins(connection: Connection, links: Iterable[int | None], *, only_undo: bool = False) -> None:
    """Sets `has_twin` and `story` right for the items with these links.

    A link that repeats within a subscription identifies nothing: podcasts repeat one on purpose.
    """
    wanted = [link for link in set(links) if link is not None]
    counts = Counter(link for (link,) in rows_with(connection, _LINKS, items.c.link, wanted))
    shared = [link for link, count in counts.items() if only_undo or count > 1]
    carriers: defaultdict[int, defaultdict[int, list[Row[*tuple[Any, ...]]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in rows_with(connection, _CARRIERS, items.c.link, shared):
        carriers[row.link][row.subscription_id].append(row)
    for link, by_subscription in carriers.items():
        # Too many items have this link to read them all, so a subscription that seems to have it once may
        # repeat it.
        _settle(connection, list(by_subscription.values()), only_undo or counts[link] > CROWD)


def _settle(connection: Connection, carriers: list[list[Row[*tuple[Any, ...]]]], only_undo: bool) -> None:
    twins = sorted((rows[0] for rows in carriers if len(rows) == 1), key=lambda row: row.id)
    ids = {row.id for row in twins} if len(twins) > 1 else set()
    if parted := [row.id for rows in carriers for row in rows if row.has_twin and row.id not in ids]:
        connection.execute(update(items).where(items.c.id.in_(parted)).values(has_twin=False, story=None))
    if ids and not only_undo and not all(row.has_twin for row in twins):
        story = next((row.story for row in twins if row.story), twins[0].id)
        connection.execute(update(items).where(items.c.id.in_(ids)).values(has_twin=True, story=story))
