"""Counting what is unread, without looking at each item's read state.

A subscription's count is that of its items above the person's mark, which is one range of an index, put
right by the exceptions to the mark.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    Text,
    and_,
    case,
    cast,
    func,
    null,
    select,
    true,
    union_all,
)
from sqlalchemy.sql.selectable import CompoundSelect

from headwater.catalog.conditions import (
    Conditions,
    are_twins,
    is_read,
    mark_of,
    opaque,
    subscriptions_of,
)
from headwater.catalog.selection import Viewer
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import read_exceptions
from headwater.store.tables.subscriptions import subscriptions


class Totals(NamedTuple):
    # By subscription.
    counts: dict[int, int]
    # No unread item has a lower id. It is 0 if there is none.
    lowest_id: int
    # For each unread item that has earlier twins: its subscription, and theirs.
    twins: list[tuple[int, list[int]]]


def totals_query(
    conditions: Conditions, only: Collection[int], with_twins: bool
) -> CompoundSelect[*tuple[Any, ...]]:
    """The unread among what `conditions` selects. `only` may name all the subscriptions that have any."""
    viewer = conditions.viewer
    twins = _earlier_twins(conditions) if with_twins else cast(null(), Text)

    def columns(count: ColumnElement[int], counted: ColumnElement[bool]) -> list[ColumnElement[Any]]:
        return [count, func.min(items.c.id), func.aggregate_strings(twins, ",").filter(counted)]

    totals = select(*columns(func.count(items.c.id), items.c.has_twin))
    above = and_(
        items.c.subscription_id == subscriptions.c.id,
        items.c.id > mark_of(viewer.user_id, subscriptions.c.id),
        conditions.holds(known_project=True),
    )
    # Each database is held to one look into each subscription, as in `maybe_unread`.
    if conditions.sqlite:
        each = totals.add_columns(subscriptions.c.id).outerjoin_from(subscriptions, items, above)
        each = each.group_by(subscriptions.c.id).having(func.count(items.c.id) > 0)
    else:
        own = totals.where(above).correlate(subscriptions).lateral()
        each = select(own, subscriptions.c.id).join_from(subscriptions, own, true()).where(own.c[0] > 0)

    is_below = items.c.id <= mark_of(viewer.user_id, items.c.subscription_id)
    change = cast(is_below, Integer) - cast(read_exceptions.c.read, Integer)
    exceptions = (
        select(*columns(func.sum(change), is_below), items.c.subscription_id)
        .join_from(read_exceptions, items)
        .where(read_exceptions.c.user_id == viewer.user_id, conditions.holds())
        .group_by(read_exceptions.c.subscription_id, items.c.subscription_id)
    )
    return union_all(each.where(subscriptions_of(viewer, only)), exceptions)


def lowest_query(viewer: Viewer) -> Select[int]:
    """No item with a lower id is unread. It takes one look into each subscription, however much is."""
    above = (
        items.c.subscription_id == subscriptions.c.id,
        items.c.id > mark_of(viewer.user_id, subscriptions.c.id),
    )
    first = select(items.c.id).where(*above).order_by(items.c.id).limit(1).scalar_subquery()
    marked = select(read_exceptions.c.item_id).filter_by(user_id=viewer.user_id, read=False)
    either = union_all(marked, select(first).where(subscriptions_of(viewer, ()))).subquery()
    return select(func.min(either.c.item_id))


def totals_from(rows: Iterable[Sequence[Any]]) -> Totals:
    counts: dict[int, int] = {}
    lowest, twins = [], []
    for count, lowest_id, listed, subscription_id in rows:
        counts[subscription_id] = counts.get(subscription_id, 0) + count
        lowest.append(lowest_id)
        if listed:
            twins += [(subscription_id, list(map(int, one.split()))) for one in listed.split(",")]
    return Totals(counts, min(lowest, default=0), twins)


def _earlier_twins(conditions: Conditions) -> ColumnElement[str]:
    """Of a row of `items` that is unread: the subscriptions of its earlier twins, with spaces between."""
    twin = items.alias("twin")
    earlier = select(func.aggregate_strings(cast(twin.c.subscription_id, Text), " ")).where(
        are_twins(items, twin), twin.c.id < items.c.id, opaque(conditions.passes(twin))
    )
    is_unread = ~is_read(conditions.viewer.user_id)
    return case((items.c.has_twin, earlier.where(opaque(is_unread)).correlate(items).scalar_subquery()))
