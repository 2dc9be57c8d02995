"""Arrival numbers: the ids of items, picks and clips. They rise, and commit in the order they were drawn."""

from sqlalchemy import Connection, select, update

from headwater import clock
from headwater.store.database import lock
from headwater.store.tables.catalog import arrival_counter, items, picks

# This lies above every arrival number and every time.
FAR = 2**62

_2026 = 20_454 * clock.DAY


def of_the_clock() -> int:
    """A number that rises by a thousand a second, which is faster than ids are used."""
    return max(clock.now() - _2026, 0) // 1000


# A process draws no number below the millisecond of its start. So a database that is put back from any
# kind of copy does not give out ids again which cursors and apps remember.
_LOWEST = of_the_clock()
_LATEST = select(arrival_counter.c.number)
_SET_LATEST = update(arrival_counter)


def lock_catalog(connection: Connection) -> None:
    """Every change of the catalog starts here, so that there is one writer at a time."""
    lock(connection, "catalog")


def latest(connection: Connection) -> int:
    number: int = connection.execute(_LATEST).scalar_one()
    return number


def at(connection: Connection, time: int) -> int:
    """The number of the last item or pick that had arrived by then."""
    times = ((items.c.id, items.c.arrived_at), (picks.c.id, picks.c.picked_at))
    return max(
        connection.scalar(select(id).where(moment <= time).order_by(id.desc()).limit(1)) or 0
        for id, moment in times
    )


def draw(connection: Connection, count: int = 1) -> range:
    lock_catalog(connection)
    last = max(latest(connection), _LOWEST)
    connection.execute(_SET_LATEST, {"number": last + count})
    return range(last + 1, last + count + 1)


def number_of(item_id: str | int) -> int:
    """The number that an id spells. No item has the number 0, which stands for any other text."""
    text = str(item_id).strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else 0
