"""Counting what is unread, without looking at each item's read state.

A subscription's count is that of its items above the person's mark, which is one range of an index, put
right by the exceptions to the mark.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    ColumnElement,
    Select,
    Subquery,
    Text,
    case,
    cast,
    exists,
    func,
    literal_column,
    null,
    select,
    union_all,
)

from headwater.catalog.conditions import (
    Conditions,
    are_twins,
    mark_of,
    opaque,
    subscriptions_of,
)
from headwater.catalog.selection import Viewer
from headwater.store.lists import gathered, numbers_in
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import read_exceptions
from headwater.store.tables.subscriptions import subscriptions

_read_lists = msgspec.json.Decoder(list[list[int]]).decode


class Totals(NamedTuple):
    # By subscription, with the twins that a feed would hide.
    counts: dict[int, int]
    # No unread item of these subscriptions has a lower id, counted or not. It is 0 if there is none.
    lowest_id: int
    # For each of those twins: its subscription, and then those of the earlier ones that hide it.
    twins: list[list[int]]


def totals_query(
    conditions: Conditions, only: Collection[int], *, with_twins: bool
) -> Select[*tuple[Any, ...]]:
    """The unread among what `conditions` selects. `only` may name all the subscriptions that have any."""
    viewer = conditions.viewer
    twins = _with_earlier_twins(conditions) if with_twins else cast(null(), Text)

    starts = _starts(viewer, only)
    above = (
        select()
        .select_from(items)
        .where(items.c.subscription_id == starts.c.id, items.c.id >= starts.c.first)
        .where(conditions.holds(known_project=True))
        .correlate(starts)
    )
    mine = read_exceptions.c.user_id == viewer.user_id
    is_marked = exists().where(mine, read_exceptions.c.item_id == items.c.id)
    twins_above = above.where(items.c.has_twin, opaque(~is_marked)).add_columns(_as_lists(twins))
    by_marks = select(
        starts.c.id,
        above.add_columns(func.count()).scalar_subquery(),
        starts.c.first,
        twins_above.scalar_subquery() if with_twins else twins,
    ).where(starts.c.first.is_not(None))

    is_unread = ~read_exceptions.c.read
    by_exceptions = (
        select(
            items.c.subscription_id,
            case((is_unread, 1), else_=-1),
            items.c.id,
            case((is_unread & items.c.has_twin, twins)),
        )
        .join_from(read_exceptions, items)
        .where(mine, conditions.holds())
    )
    id, count, first, listed = union_all(by_marks, by_exceptions).subquery().c
    lowest_marked = select(func.min(_marked_unread(viewer).subquery().c.item_id)).scalar_subquery()
    return select(gathered(id), gathered(count), _as_lists(listed), func.min(first), lowest_marked)


def totals_from(row: Sequence[Any]) -> Totals:
    ids, changes, twins, *lowest = row
    counts: defaultdict[int, int] = defaultdict(int)
    for id, change in zip(numbers_in(ids), numbers_in(changes), strict=True):
        counts[id] += change
    lowest_id = min(filter(None, lowest), default=0)
    return Totals(counts, lowest_id, _read_lists(f"[[{twins}]]") if twins else [])


def lowest_query(viewer: Viewer) -> Select[int]:
    """No item with a lower id is unread. It takes one look into each subscription, however much is."""
    either = union_all(_marked_unread(viewer), select(_starts(viewer, ()).c.first)).subquery()
    return select(func.min(either.c.item_id))


def _marked_unread(viewer: Viewer) -> Select[int]:
    return select(read_exceptions.c.item_id).filter_by(user_id=viewer.user_id, read=False)


def _as_lists(numbers: ColumnElement[str]) -> ColumnElement[str]:
    """Between `[[` and `]]`, this is JSON."""
    return func.aggregate_strings(numbers, "],[")


def _starts(viewer: Viewer, only: Collection[int]) -> Subquery:
    """Each subscription's id, and the first of its items above the person's mark."""
    above = (
        items.c.subscription_id == subscriptions.c.id,
        items.c.id > mark_of(viewer.user_id, subscriptions.c.id),
    )
    first = select(items.c.id).where(*above).order_by(items.c.id).limit(1).scalar_subquery()
    starts = select(subscriptions.c.id, first.label("first")).where(subscriptions_of(viewer, only))
    # Without the offset, both planners would look `first` up again wherever it is used.
    return starts.order_by(subscriptions.c.id).offset(literal_column("0")).subquery()


def _with_earlier_twins(conditions: Conditions) -> ColumnElement[str]:
    """Of a row of `items`: its subscription and those of its earlier twins, or NULL if it has none."""
    twin = items.alias("twin")
    earlier = select(gathered(twin.c.subscription_id)).where(
        are_twins(items, twin), twin.c.id < items.c.id, opaque(conditions.passes(twin))
    )
    return cast(items.c.subscription_id, Text) + "," + earlier.correlate(items).scalar_subquery()
