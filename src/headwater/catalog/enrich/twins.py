"""Twins: items of different subscriptions that have the same link, and so are one story."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select, update

from headwater.store.database import batches
from headwater.store.tables.catalog import items

_OTHER = items.alias("other")
_SHARED = (
    select(_OTHER.c.link).where(_OTHER.c.link.in_(bindparam("links", expanding=True))).group_by(_OTHER.c.link)
)


def link_twins(connection: Connection, links: Iterable[int | None], *, only_undo: bool = False) -> None:
    """Sets `has_twin` and `story` right for the items with these links.

    A link that repeats within a subscription identifies nothing: podcasts repeat one on purpose.
    """
    for batch in batches([link for link in set(links) if link is not None]):
        shared = _SHARED if only_undo else _SHARED.having(func.count() > 1)
        query = select(items.c.link, items.c.subscription_id, items.c.id, items.c.has_twin, items.c.story)
        carriers: defaultdict[int, defaultdict[int, list[Row[*tuple[Any, ...]]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        stored = query.where(items.c.link.in_(shared), items.c.origin == "synced")
        for row in connection.execute(stored, {"links": batch}).all():
            carriers[row.link][row.subscription_id].append(row)
        for by_subscription in carriers.values():
            _settle(connection, list(by_subscription.values()), only_undo)


def _settle(connection: Connection, carriers: list[list[Row[*tuple[Any, ...]]]], only_undo: bool) -> None:
    twins = sorted((rows[0] for rows in carriers if len(rows) == 1), key=lambda row: row.id)
    ids = {row.id for row in twins} if len(twins) > 1 else set()
    if parted := [row.id for rows in carriers for row in rows if row.has_twin and row.id not in ids]:
        connection.execute(update(items).where(items.c.id.in_(parted)).values(has_twin=False, story=None))
    if ids and not only_undo and not all(row.has_twin for row in twins):
        story = next((row.story for row in twins if row.story), twins[0].id)
        connection.execute(update(items).where(items.c.id.in_(ids)).values(has_twin=True, story=story))
