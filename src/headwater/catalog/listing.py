"""Running a selection: its next items by time, all of its items, or how many there are."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Executable, Row, Select, and_, func, or_, select

from headwater import clock
from headwater.catalog import scans
from headwater.catalog.conditions import Conditions, are_twins, is_pending, opaque
from headwater.catalog.numbers import FAR
from headwater.catalog.scans import Scan
from headwater.catalog.selection import CLIPS, Mutes, Part, Selection, Viewer
from headwater.catalog.unread import Totals, lowest_query, totals_from, totals_query
from headwater.store.lists import one_of
from headwater.store.tables.catalog import items
from headwater.timeline.query import AllOf, both

# A time and an item's id.
Place = tuple[int, int]
Column = ColumnElement[Any]
Query = Select[*tuple[Any, ...]]

# Seeking in each of this many subscriptions costs no more than walking the project's latest items.
_FEW_SUBSCRIPTIONS = 24
_FEW_HITS = 2000
_SMALL_FEED = 300
# How far the project's items are walked before a scan is chosen that costs more to begin.
_WALKS = (1000,)
_WALKS_FOR_WORDS = (200, 4000, 60_000)
# The scans whose ids are quickly found, and may lie close together.
_WITH_SPAN = ("recent", "arrival")
# A statement takes longer to build than to run.
_STATEMENTS = 512


class Listing:
    """A selection for a viewer, of what arrived after `floor` and by `ceiling`."""

    def __init__(
        self,
        connection: Connection,
        selection: Selection,
        viewer: Viewer,
        *,
        floor: int = 0,
        ceiling: int = FAR,
        start: int | None = None,
        lowest_id: int = 0,
    ) -> None:
        """A caller may know that no unread item lies below `lowest_id`, not even one that is hidden."""
        self._connection, self._selection, self._viewer, self._floor = connection, selection, viewer, floor
        self._sqlite = connection.dialect.name == "sqlite"
        self._start = clock.now() if start is None else start
        self._values = {"floor": floor, "ceiling": ceiling, "start": self._start}
        self._values |= {"lowest_id": lowest_id, "highest_id": FAR}
        self._conditions = conditions_of(selection, viewer, self._sqlite)
        self.reads_words = self._conditions.reads_words

    def next(self, limit: int, after: Place | None = None, *, oldest: bool = False) -> list[Place]:
        """Newest first, or oldest. A person's clips alone go by when they were clipped."""
        since, until = self._times()
        if self._selection.parts == CLIPS:
            return self._along(Scan("clips"), self._bounds(limit, after, oldest, -FAR, FAR), oldest)
        values, exact = self._bounds(limit, after, oldest, since, until), self._exact_scans()
        if not all(map(_starts_quickly, exact)):
            # Past a short walk, what is unread is found more quickly by its own scan.
            for size in _WALKS_FOR_WORDS if self.reads_words and not self._selection.unread else _WALKS:
                if len(found := self._along(Scan("recent", size=size), values, oldest)) == limit:
                    return found
        places = set(chain.from_iterable(self._along(scan, values, oldest) for scan in exact))
        return sorted(places, reverse=not oldest)[:limit]

    def rows(self, *columns: Column) -> Sequence[Row[*tuple[Any, ...]]]:
        """Any columns or aggregates of `items`, over all that is selected."""
        return self.run(_of_columns(columns))

    def ids(self) -> list[int]:
        """In the order that they were stored."""
        return sorted(id for (id,) in self.rows(items.c.id))

    def count(self) -> int:
        match self._exact_scans() if self._selection.unread else ():
            case [Scan(by="unread")]:
                totals = self.unread_totals()
                return sum(totals.counts.values()) - len(totals.twins)
        return sum(count for (count,) in self.rows(_COUNT))

    def unread_totals(self) -> Totals:
        """Of a selection of what is unread, without a floor."""
        scan = self._unread_scan()
        query = _totals(self._conditions, scan.ids)
        return totals_from(self._connection.execute(query, self._with_span(scan, self._values, False)).one())

    def among(self, ids: Sequence[int]) -> set[int]:
        """Those of these items that are selected."""
        span = {"lowest_id": min(ids, default=0), "highest_id": max(ids, default=0)}
        return {id for (id,) in self.run(_NAMED, scanned=False, ids=list(ids), **span)}

    def run(self, query: Query, *, scanned: bool = True, **values: object) -> Sequence[Row[*tuple[Any, ...]]]:
        """A query over `items`, of the selected ones only. Unless `scanned`, it names its own few rows.

        Pass the same object each time, so that its statement is built once.
        """
        if not (exact := tuple(self._exact_scans())):
            return []
        narrowed = _narrowed(query, self._conditions, exact if scanned else (), bool(self._floor))
        own = self._with_span(exact[0], self._values, False) if scanned and len(exact) == 1 else self._values
        return self._connection.execute(narrowed, own | values).all()

    def twins(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """Each of these items with each selected item that it hides."""
        found = self._connection.execute(_later_twins(self._conditions), {**self._values, "ids": ids})
        return [(id, other) for id, other in found.all()]

    def in_stories(self, stories: Sequence[int]) -> Sequence[Row[int, int, int, int]]:
        """Each selected item of these stories: its story, time, id and subscription."""
        query = _in_stories(self._conditions, bool(self._floor))
        return self._connection.execute(query, {**self._values, "stories": stories}).all()

    def undecided(self, ids: Sequence[int]) -> list[int]:
        """Those that were selected only for want of being indexed."""
        if not (ids and self.reads_words):
            return []
        return list(self._connection.scalars(_PENDING, {"ids": ids}))

    def _exact_scans(self) -> list[Scan]:
        """Scans that together propose every selected item."""
        selection = self._selection
        if not selection.parts or selection.subscriptions == ():
            return []
        if selection.muted == "only" and (muted := self._viewer.mutes) == Mutes(muted.words):
            if not muted.words.parts:
                return []
            if (few := self._few_hits(AllOf((muted.words,)))) is not None:
                return few
        if self._floor:
            return [Scan("arrival")]
        if selection.clipped:
            return [Scan("clips")]
        if selection.unread:
            return [self._unread_scan()]
        if selection.kind and selection.kind != "entry":
            return [Scan("kind", kind=selection.kind)]
        words = both(selection.words, *(criteria.words for criteria in selection.criteria))
        if (few := self._few_hits(words)) is not None:
            return few
        if selection.subscriptions:
            return [Scan("subscriptions", selection.subscriptions)]
        return list(dict.fromkeys(chain.from_iterable(map(self._scans_of, selection.parts))))

    def _unread_scan(self) -> Scan:
        """A small feed should not pay for all that is unread elsewhere."""
        match self._selection.parts:
            case [part] if part == Part(subscriptions=part.subscriptions, criteria=part.criteria):
                return Scan("unread", part.subscriptions if len(part.subscriptions) <= _SMALL_FEED else ())
            case [part] if part == Part(picks=part.picks, criteria=part.criteria) and len(part.picks) == 1:
                return Scan("picks", part.picks)
        return Scan("unread")

    def _scans_of(self, part: Part) -> Iterator[Scan]:
        if (few := self._few_hits(both(*(criteria.words for criteria in part.criteria)))) is not None:
            yield from few
        elif part.everything or part.picks_of_deleted:
            yield Scan("project")
        else:
            if part.subscriptions:
                yield Scan("subscriptions", part.subscriptions)
            yield from (Scan("picks", (feed_id,)) for feed_id in part.picks)
            if part.clips:
                yield Scan("clips")

    def _few_hits(self, words: AllOf) -> list[Scan] | None:
        """The scans that find the items with these words, unless too many have them."""
        if not words.parts:
            return None
        count = self._connection.execute(_count_of_few(words, self._sqlite)).scalar_one()
        return None if count > _FEW_HITS else [Scan("hits", words=words)] if count else []

    def _times(self) -> tuple[int, int]:
        criteria = self._selection.criteria
        return (
            max((one.since.at(self._start) for one in criteria if one.since), default=-FAR),
            min((one.until.at(self._start) for one in criteria if one.until), default=FAR),
        )

    def _bounds(
        self, limit: int, after: Place | None, oldest: bool, since: int, until: int
    ) -> dict[str, int]:
        first = (since, 0) if oldest else (until, 0)
        at, number = (max if oldest else min)(after or first, first)
        return self._values | {"limit": limit, "at": at, "number": number, "end": until if oldest else since}

    def _along(self, scan: Scan, values: dict[str, int], oldest: bool) -> list[Place]:
        query = _by_time(self._conditions, scan, oldest, bool(self._floor))
        return [
            (at, id)
            for at, id in self._connection.execute(query, self._with_span(scan, values, oldest)).all()
        ]

    def _with_span(self, scan: Scan, values: dict[str, int], oldest: bool) -> dict[str, int]:
        """With the range of ids outside which neither the search index nor a feed's picks need be read."""
        by_words = self._sqlite and self.reads_words
        if self._selection.unread and (scan.by == "picks" or (by_words and scan.by == "unread")):
            lowest = values["lowest_id"] or self._connection.scalar(_lowest_unread(self._viewer))
            return values | {"lowest_id": lowest or FAR}
        if not (by_words and scan.by in _WITH_SPAN):
            return values
        lowest, highest = self._connection.execute(_span(scan, self._viewer, True, oldest), values).one()
        return values | {"lowest_id": lowest or 0, "highest_id": highest or 0}


conditions_of = lru_cache(_STATEMENTS)(Conditions)
_span = lru_cache(_STATEMENTS)(scans.span)
_lowest_unread = lru_cache(_STATEMENTS)(lowest_query)
_COUNT = func.count()
_NAMED = select(items.c.id).where(one_of(items.c.id, "ids"))
_PENDING = _NAMED.where(is_pending(items))


@lru_cache(_STATEMENTS)
def _by_time(conditions: Conditions, scan: Scan, oldest: bool, has_floor: bool) -> Select[int, int]:
    holds = conditions.holds(scans.FLOOR if has_floor else None)
    if conditions.selection.parts == CLIPS:
        return scans.by_clip_time(holds, conditions.viewer, oldest)
    return scans.by_time(scan, holds, conditions.viewer, conditions.sqlite, oldest)


@lru_cache(_STATEMENTS)
def _of_columns(columns: tuple[Column, ...]) -> Query:
    return select(*columns).select_from(items)


@lru_cache(_STATEMENTS)
def _narrowed(query: Query, conditions: Conditions, along: tuple[Scan, ...], has_floor: bool) -> Query:
    proposed = [and_(*scans.proposed(scan, conditions.viewer, conditions.sqlite)) for scan in along]
    holds = conditions.holds(scans.FLOOR if has_floor else None)
    return query.where(or_(*proposed), holds) if proposed else query.where(holds)


@lru_cache(_STATEMENTS)
def _later_twins(conditions: Conditions) -> Select[int, int]:
    twin = items.alias("twin")
    hidden = (are_twins(items, twin), twin.c.id > items.c.id, opaque(conditions.passes(twin)))
    return _NAMED.add_columns(twin.c.id).where(items.c.has_twin, *hidden).order_by(twin.c.id)


@lru_cache(_STATEMENTS)
def _totals(conditions: Conditions, only: tuple[int, ...]) -> Executable:
    selection = conditions.selection
    wider = Conditions(replace(selection, unread=False, once=False), conditions.viewer, conditions.sqlite)
    return totals_query(wider, only, with_twins=selection.once)


@lru_cache(_STATEMENTS)
def _in_stories(conditions: Conditions, has_floor: bool) -> Select[int, int, int, int]:
    told = one_of(items.c.story, "stories")
    query = select(items.c.story, items.c.published_at, items.c.id, items.c.subscription_id)
    return query.where(told, conditions.holds(scans.FLOOR if has_floor else None))


@lru_cache(_STATEMENTS)
def _count_of_few(words: AllOf, sqlite: bool) -> Select[int]:
    return select(_COUNT).select_from(scans.hits_or_pending(words, sqlite).limit(_FEW_HITS + 1).subquery())


def _starts_quickly(scan: Scan) -> bool:
    return scan.by not in ("unread", "project") and len(scan.ids) <= _FEW_SUBSCRIPTIONS
