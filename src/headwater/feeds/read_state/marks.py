"""One person's marks and exceptions. These functions run inside the caller's transaction.

A mark moves to wherever it leaves the fewest exceptions. So the state grows with what was marked by hand,
and not with the archive.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, field
from sqlalchemy import BigInteger, Connection, bindparam, delete, false, select, true

from headwater.feeds.read_state import spans
from headwater.store.database import insert_or_replace, lock
from headwater.store.lists import one_of
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import live_positions, read_exceptions, read_marks

_USER = bindparam("user", type_=BigInteger)
_MARKS = select(read_marks.c.subscription_id, read_marks.c.number).where(
    read_marks.c.user_id == _USER, one_of(read_marks.c.subscription_id, "ids")
)
_EXCEPTIONS = select(read_exceptions.c.subscription_id, read_exceptions.c.item_id).where(
    read_exceptions.c.user_id == _USER,
    read_exceptions.c.read.in_([false(), true()]),
    one_of(read_exceptions.c.subscription_id, "ids"),
)
_OWN = (
    select(items.c.id).where(items.c.subscription_id == bindparam("subscription")).limit(bindparam("limit"))
)
_ABOVE = _OWN.where(items.c.id > bindparam("mark")).order_by(items.c.id)
_BELOW = _OWN.where(items.c.id <= bindparam("mark")).order_by(items.c.id.desc())
_REMEMBER = read_exceptions.insert()
_FORGET = delete(read_exceptions).where(
    read_exceptions.c.user_id == _USER, one_of(read_exceptions.c.item_id, "ids")
)


class ReadMark(Struct, frozen=True, array_like=True):
    """Of one subscription: its items up to `mark` are read, but for `exceptions` it is the reverse."""

    mark: int = 0
    exceptions: frozenset[int] = field(default_factory=frozenset)

    def with_items(self, ids: Collection[int], read: bool) -> "ReadMark":
        odd = {id for id in ids if (id <= self.mark) != read}
        return ReadMark(self.mark, self.exceptions.difference(ids) | odd)

    def read_through(self, ceiling: int) -> "ReadMark":
        return ReadMark(max(self.mark, ceiling), frozenset(id for id in self.exceptions if id > ceiling))

    def read_since(self, old: "ReadMark") -> tuple[int, int] | None:
        """Two numbers between which lies all that is read here and was not in `old`."""
        read = [id for id in self.exceptions ^ old.exceptions if (id <= self.mark) != (id in self.exceptions)]
        read += (old.mark + 1, self.mark) if self.mark > old.mark else ()
        return (min(read), max(read)) if read else None


def load(connection: Connection, user_id: int, subscription_ids: Iterable[int]) -> dict[int, ReadMark]:
    lock(connection, f"read:{user_id}")
    ids, exceptions = list(subscription_ids), defaultdict(set)
    values = {"user": user_id, "ids": ids}
    marks = dict(connection.execute(_MARKS, values).all())
    for subscription_id, item_id in connection.execute(_EXCEPTIONS, values).all():
        exceptions[subscription_id].add(item_id)
    return {id: ReadMark(marks.get(id, 0), frozenset(exceptions[id])) for id in ids}


def save(
    connection: Connection, user_id: int, before: Mapping[int, ReadMark], after: Mapping[int, ReadMark]
) -> None:
    marks, gone, new = [], list[int](), []
    for id, wanted in after.items():
        old, state = before[id], _folded(connection, id, wanted)
        if state.mark != old.mark:
            marks.append({"user_id": user_id, "subscription_id": id, "number": state.mark})
        same = {
            item for item in old.exceptions & state.exceptions if (item > old.mark) == (item > state.mark)
        }
        gone += old.exceptions - same
        new += [
            {"user_id": user_id, "subscription_id": id, "item_id": item, "read": item > state.mark}
            for item in state.exceptions - same
        ]
    if read := {id: span for id, wanted in after.items() if (span := wanted.read_since(before[id]))}:
        spans.note(connection, user_id, read)
    if gone:
        connection.execute(_FORGET, {"user": user_id, "ids": gone})
    if new:
        connection.execute(_REMEMBER, new)
    if marks:
        connection.execute(insert_or_replace(connection, read_marks), marks)


def positions(connection: Connection, user_id: int) -> dict[int, int]:
    query = select(live_positions.c.subscription_id, live_positions.c.published_at)
    return dict(connection.execute(query.where(live_positions.c.user_id == user_id)).all())


def set_positions(connection: Connection, user_id: int, times: Mapping[int, int]) -> None:
    for id, time in times.items():
        row = {"user_id": user_id, "subscription_id": id, "published_at": time}
        connection.execute(insert_or_replace(connection, live_positions), row)


def _folded(connection: Connection, subscription_id: int, state: ReadMark) -> ReadMark:
    """The same read state, with the mark where it leaves the fewest exceptions."""
    above = sum(id > state.mark for id in state.exceptions)
    for query, count in ((_ABOVE, above), (_BELOW, len(state.exceptions) - above)):
        if not count:
            continue
        # Moving the mark past an exception removes it, and past any other item adds one, so a mark further on
        # cannot leave fewer.
        values = {"subscription": subscription_id, "mark": state.mark, "limit": 2 * count}
        ahead = connection.scalars(query, values).all()
        gain, best, passed = 0, 0, 0
        for number, id in enumerate(ahead, 1):
            gain += 1 if id in state.exceptions else -1
            if gain > best:
                best, passed = gain, number
        if passed:
            last = ahead[passed - 1]
            return ReadMark(
                last if query is _ABOVE else last - 1, state.exceptions.symmetric_difference(ahead[:passed])
            )
    return state
