"""A selection as SQL: the one answer to which items a feed holds for a caller.

Pages, counts, marking, search, arrivals and export all test `Conditions.holds`. How they come by the rows
to test is up to `listing`.
"""

from collections.abc import Collection, Iterable
from functools import cached_property

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    FromClause,
    Select,
    and_,
    bindparam,
    case,
    exists,
    false,
    func,
    literal,
    literal_column,
    or_,
    select,
    true,
    union_all,
)
from sqlalchemy.sql.selectable import CompoundSelect

from headwater.catalog.search import index
from headwater.catalog.selection import NO_MUTES, Part, Selection, Viewer
from headwater.store.tables.catalog import clips, items, pending_items, picks
from headwater.store.tables.reading import read_exceptions, read_marks
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.filter import Criteria, Moment
from headwater.timeline.policy import Policy
from headwater.timeline.query import ANYTHING, AllOf, both

# Only what had arrived by this number is selected, and relative times count from this moment.
CEILING, START = bindparam("ceiling", type_=BigInteger), bindparam("start", type_=BigInteger)

# SQLite refuses an expression that is nested 1,000 deep, and each `OR` is one level.
_LONGEST_CHAIN = 200

Condition = ColumnElement[bool]
Number = ColumnElement[int] | int


class Conditions:
    def __init__(self, selection: Selection, viewer: Viewer, sqlite: bool) -> None:
        self.selection, self.viewer, self.sqlite = selection, viewer, sqlite
        self._mutes = NO_MUTES if selection.muted == "show" else viewer.mutes

    @cached_property
    def reads_words(self) -> bool:
        selection = self.selection
        criteria = (*selection.criteria, *(one for part in selection.parts for one in part.criteria))
        return bool(self._mutes.words.parts) or both(selection.words, _words(criteria)) != ANYTHING

    def holds(self, floor: Number | None = None, *, known_project: bool = False) -> Condition:
        """Of a row of `items`. With a `floor`, only if it came into the selection after that number.

        A query that meets only the viewer's project says so, and an index may then answer it alone.
        """
        selection, user_id = self.selection, self.viewer.user_id
        tests = [] if known_project else [items.c.project_id == self.viewer.project_id]
        tests += [
            items.c[name] == value for name in ("origin", "kind") if (value := getattr(selection, name))
        ]
        if selection.subscriptions is not None:
            tests.append(among(items.c.subscription_id, selection.subscriptions))
        if selection.clipped:
            tests.append(exists().where(clips.c.item_id == items.c.id, own_clips(user_id)))
        tests.append(self.passes(items))
        if floor is not None:
            tests.append(~opaque(self._in_parts(items, floor)))
        if selection.unread:
            tests.append(~is_read(user_id))
        tests.append(self._has_words(items, selection.words))
        if selection.once:
            twin = items.alias("twin")
            earlier = exists().where(
                are_twins(items, twin), twin.c.id < items.c.id, opaque(self.passes(twin))
            )
            tests.append(or_(~items.c.has_twin, ~earlier))
        return opaque(and_(*tests))

    def passes(self, item: FromClause) -> Condition:
        """Whether it is in a part, and gets past the criteria, content policy and mutes."""
        blocked = (and_(item.c.source == source, _blocks(item, one)) for source, one in self.viewer.policies)
        return and_(
            self._in_parts(item, CEILING),
            ~_any(blocked),
            self._meets(item, self.selection.criteria),
            self._mute_test(item),
        )

    def _in_parts(self, item: FromClause, ceiling: Number) -> Condition:
        return _any(
            and_(self._in_part(item, part, ceiling), self._meets(item, part.criteria))
            for part in self.selection.parts
        )

    def _in_part(self, item: FromClause, part: Part, ceiling: Number) -> Condition:
        if part.everything:
            return item.c.id <= ceiling
        ways = [and_(among(item.c.subscription_id, part.subscriptions), item.c.id <= ceiling)]
        if part.picks:
            ways.append(_picked(item, part.picks, picks.c.id <= ceiling))
        if part.picks_of_deleted:
            left = (
                picks.c.item_id == item.c.id,
                opaque(picks.c.feed_id.is_(None)),
                picks.c.feed == part.picks_of_deleted,
            )
            ways.append(exists().where(*left).correlate_except(picks))
        if part.clips:
            mine = (clips.c.item_id == item.c.id, own_clips(self.viewer.user_id), clips.c.id <= ceiling)
            ways.append(exists().where(*mine).correlate_except(clips))
        return or_(*ways)

    def _meets(self, item: FromClause, criteria: Collection[Criteria]) -> Condition:
        tests: list[Condition] = []
        for one in criteria:
            if one.since:
                tests.append(item.c.published_at >= _time(one.since))
            if one.until:
                tests.append(item.c.published_at < _time(one.until))
            if one.languages:
                tests.append(_is_one_of(item.c.language, {"", *one.languages}))
        return and_(*tests, self._has_words(item, _words(criteria)))

    def _has_words(self, item: FromClause, words: AllOf) -> Condition:
        if words == ANYTHING:
            return true()
        found = index.matches(item.c.id, words, self.sqlite, seldom=item is not items)
        return or_(found, is_pending(item)) if self.selection.pending else and_(found, ~is_pending(item))

    def _mute_test(self, item: FromClause) -> Condition:
        mutes = self._mutes
        # A feed that reads those picks on purpose still shows them.
        muted_picks = set(mutes.picks) - self.selection.picks
        muted = or_(_blocks(item, mutes.policy), _picked(item, muted_picks) if muted_picks else false())
        if self.selection.muted == "only":
            return or_(muted, index.matches(item.c.id, mutes.words, self.sqlite, seldom=item is not items))
        return and_(~muted, self._has_words(item, AllOf((), mutes.words.parts)))


def opaque(condition: Condition) -> Condition:
    """The same test in a form that no planner looks into, so that it cannot pick another index for it."""
    return case((condition, true()), else_=false())


def among(column: ColumnElement[int], ids: Collection[int]) -> Condition:
    """A long list costs time at each use, so a nearly unbroken run of ids is tested by its gaps."""
    if not ids:
        return false()
    low, high = min(ids), max(ids)
    if high - low >= 2 * len(ids):
        return listed(column, ids)
    gaps = set(range(low, high)).difference(ids)
    return and_(column.between(low, high), ~listed(column, gaps) if gaps else true())


def listed(column: ColumnElement[int], ids: Iterable[int]) -> Condition:
    return column.bool_op("IN")(literal_column(f"({','.join(f'{id:d}' for id in sorted(ids))})"))


def are_twins(item: FromClause, other: FromClause) -> Condition:
    return and_(other.c.link == item.c.link, other.c.has_twin)


def is_pending(item: FromClause) -> Condition:
    return exists().where(pending_items.c.item_id == item.c.id).correlate_except(pending_items)


def own_clips(user_id: Number) -> Condition:
    """A clip whose user is gone belongs to everyone in the project."""
    return or_(clips.c.user_id == user_id, clips.c.user_id.is_(None))


def is_read(user_id: Number) -> Condition:
    """Of a row of `items`."""
    mine = (read_exceptions.c.item_id == items.c.id, read_exceptions.c.user_id == user_id)
    exception = select(read_exceptions.c.read).where(*mine).correlate(items).scalar_subquery()
    return func.coalesce(exception, items.c.id <= mark_of(user_id, items.c.subscription_id)) == true()


def maybe_unread(viewer: Viewer, sqlite: bool, only: Collection[int] = ()) -> CompoundSelect[int]:
    """The ids above the viewer's marks, and those marked unread. It costs nothing for what is read.

    With `only`, it looks at no other subscription's mark.
    """
    above = items.alias("above")
    newer = (
        above.c.subscription_id == subscriptions.c.id,
        above.c.id > mark_of(viewer.user_id, subscriptions.c.id),
    )
    each: Select[int]
    if sqlite:
        # An outer join is the one kind whose tables SQLite cannot swap, and so scan all items.
        each = (
            select(above.c.id)
            .outerjoin_from(subscriptions, above, and_(*newer))
            .where(opaque(above.c.id > 0))
        )
    else:
        # Without the offset, PostgreSQL flattens this into a scan of all items.
        own = select(above.c.id).where(*newer).correlate(subscriptions).offset(literal_column("0")).lateral()
        each = select(own.c.id).select_from(subscriptions).join(own, true())
    marked = (read_exceptions.c.user_id == viewer.user_id, read_exceptions.c.read == false())
    return union_all(
        each.where(subscriptions_of(viewer, only)), select(read_exceptions.c.item_id).where(*marked)
    )


def subscriptions_of(viewer: Viewer, only: Collection[int]) -> Condition:
    """Of a row of `subscriptions`. They are met in the order of their ids, as the other indexes have them."""
    in_project = opaque(subscriptions.c.project_id == viewer.project_id)
    return and_(listed(subscriptions.c.id, only), in_project) if only else in_project


def mark_of(user_id: Number, subscription_id: ColumnElement[int]) -> ColumnElement[int]:
    mine = (read_marks.c.user_id == user_id, read_marks.c.subscription_id == subscription_id)
    return func.coalesce(
        select(read_marks.c.number).where(*mine).correlate_except(read_marks).scalar_subquery(), 0
    )


def _picked(item: FromClause, feed_ids: Collection[int], *more: Condition) -> Condition:
    found = exists().where(picks.c.item_id == item.c.id, opaque(listed(picks.c.feed_id, feed_ids)), *more)
    return found.correlate_except(picks)


def _blocks(item: FromClause, policy: Policy) -> Condition:
    """The counterpart of `Policy.allows`."""
    if policy.closed:
        return true()
    return _any(
        [
            item.c.sensitive == true() if policy.hide_sensitive else false(),
            _is_one_of(item.c.author, policy.blocked_authors),
            _is_one_of(item.c.host, policy.blocked_hosts),
            *(item.c.host.endswith(f".{host}", autoescape=True) for host in policy.blocked_hosts),
        ]
    )


def _is_one_of(column: ColumnElement[str], values: Collection[str]) -> Condition:
    return column.in_([literal(value) for value in sorted(values)]) if values else false()


def _any(conditions: Iterable[Condition]) -> Condition:
    tests = list(conditions)
    if len(tests) <= _LONGEST_CHAIN:
        return or_(false(), *tests)
    return _any(opaque(or_(*tests[n : n + _LONGEST_CHAIN])) for n in range(0, len(tests), _LONGEST_CHAIN))


def _words(criteria: Iterable[Criteria]) -> AllOf:
    return both(*(one.words for one in criteria))


def _time(moment: Moment) -> ColumnElement[int]:
    micros = literal(moment.micros, BigInteger)
    return START + micros if moment.relative else micros
