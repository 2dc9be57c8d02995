"""The ways to come by the rows that a selection is tested on. Each follows one index.

A scan only proposes rows. `Conditions.holds` decides, so a poor choice of scan costs time, never entries.
"""

from typing import Literal, TypeVarTuple

from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    FromClause,
    Select,
    bindparam,
    case,
    func,
    literal_column,
    select,
    true,
    tuple_,
    union_all,
)
from sqlalchemy.sql.selectable import CompoundSelect

from headwater.catalog.conditions import CEILING, Condition, listed, maybe_unread, opaque, own_clips
from headwater.catalog.search import index
from headwater.catalog.selection import Viewer
from headwater.store.tables.catalog import clips, items, pending_items, picks
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.query import ANYTHING, AllOf

Row = TypeVarTuple("Row")
Number = ColumnElement[int]

FLOOR, LIMIT = bindparam("floor", type_=BigInteger), bindparam("limit", type_=BigInteger)
# The place after which rows are wanted, and the time at which they end.
AT, NUMBER, END = (bindparam(name, type_=BigInteger) for name in ("at", "number", "end"))


class Scan(Struct, frozen=True):
    # `recent` is the project's next `size` items, and `project` all of them.
    by: Literal["recent", "project", "subscriptions", "picks", "clips", "unread", "hits", "kind", "arrival"]
    ids: tuple[int, ...] = ()
    size: int = 0
    words: AllOf = ANYTHING
    kind: str = ""


def hits_or_pending(words: AllOf, sqlite: bool) -> CompoundSelect[int]:
    return union_all(index.hits(words, sqlite), select(pending_items.c.item_id))


def proposed(scan: Scan, viewer: Viewer, sqlite: bool) -> list[Condition]:
    """What singles out the scan's rows of `items`. Where `recent` ends is up to `_end`."""
    match scan.by:
        case "recent" | "project":
            return [items.c.project_id == viewer.project_id]
        case "subscriptions":
            return [listed(items.c.subscription_id, scan.ids)]
        case "picks":
            picked = (listed(picks.c.feed_id, scan.ids), picks.c.item_id >= index.LOWEST_ID)
            return [items.c.id.in_(select(picks.c.item_id).where(*picked))]
        case "clips":
            mine = (clips.c.project_id == viewer.project_id, own_clips(viewer.user_id))
            return [items.c.id.in_(select(clips.c.item_id).where(*mine))]
        case "unread":
            return [items.c.id.in_(maybe_unread(viewer, sqlite, scan.ids))]
        case "hits":
            return [items.c.id.in_(hits_or_pending(scan.words, sqlite))]
        case "kind":
            # The second test is spelt out, so that the planner can match the partial index.
            return [items.c.kind == scan.kind, items.c.kind != literal_column("'entry'")]
        case "arrival":
            return [items.c.id.in_(union_all(*map(_arrived, (items.alias("arrived"), picks, clips))))]


def by_time(scan: Scan, holds: Condition, viewer: Viewer, sqlite: bool, oldest: bool) -> Select[int, int]:
    """The time and id of the scan's next items that are selected."""
    if scan.by == "picks":
        at, id = picks.c.published_at, picks.c.item_id
        own = select(at, id).where(picks.c.feed_id == scan.ids[0])
        held = select(holds).where(items.c.id == id).correlate(picks).scalar_subquery()
        return _in_order(own.where(case((id >= index.LOWEST_ID, held))), at, id, oldest).limit(LIMIT)
    at, id = items.c.published_at, items.c.id
    query = _in_order(select(at, id).where(holds), at, id, oldest, _end(scan, viewer, oldest)).limit(LIMIT)
    if scan.by != "subscriptions" or sqlite or len(scan.ids) == 1:
        return query.where(*proposed(scan, viewer, sqlite))
    # SQLite leaves each subscription as soon as it cannot add to the page. PostgreSQL has to be shown how.
    chosen = subscriptions.alias("chosen")
    each = query.where(items.c.subscription_id == chosen.c.id).correlate(chosen).lateral()
    merged = select(each).select_from(chosen).join(each, true()).where(listed(chosen.c.id, scan.ids))
    return merged.order_by(*(column if oldest else column.desc() for column in each.c)).limit(LIMIT)


def by_clip_time(holds: Condition, viewer: Viewer, oldest: bool) -> Select[int, int]:
    at, id = clips.c.clipped_at, clips.c.item_id
    mine = select(at, id).where(clips.c.project_id == viewer.project_id, opaque(own_clips(viewer.user_id)))
    held = select(holds).where(items.c.id == id).correlate(clips).scalar_subquery()
    return _in_order(mine.where(held), at, id, oldest).limit(LIMIT)


def span(scan: Scan, viewer: Viewer, sqlite: bool, oldest: bool) -> Select[int, int]:
    """The lowest and highest id that the scan proposes."""
    query = select(func.min(items.c.id), func.max(items.c.id)).where(*proposed(scan, viewer, sqlite))
    if scan.by != "recent":
        return query
    return query.where(*_ahead(items.c.published_at, items.c.id, oldest, _end(scan, viewer, oldest)))


def _end(scan: Scan, viewer: Viewer, oldest: bool) -> Number:
    """The time at which a walk stops. It is one value, because SQLite ends a scan by only one of two."""
    if scan.by != "recent":
        return END
    other = items.alias("other")
    walk = select(other.c.published_at).where(other.c.project_id == viewer.project_id)
    last = _in_order(walk, other.c.published_at, other.c.id, oldest).limit(1).offset(scan.size)
    return func.coalesce(last.scalar_subquery(), END)


def _arrived(table: FromClause) -> Select[int]:
    return select(table.c.get("item_id", table.c.id)).where(table.c.id > FLOOR, table.c.id <= CEILING)


def _ahead(at: Number, id: Number, oldest: bool, end: Number) -> tuple[Condition, Condition]:
    if oldest:
        return tuple_(at, id) > tuple_(AT, NUMBER), at <= end
    return tuple_(at, id) < tuple_(AT, NUMBER), at >= end


def _in_order(query: Select[*Row], at: Number, id: Number, oldest: bool, end: Number = END) -> Select[*Row]:
    order = (at, id) if oldest else (at.desc(), id.desc())
    return query.where(*_ahead(at, id, oldest, end)).order_by(*order)
