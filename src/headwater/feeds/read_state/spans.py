"""Roughly when items were marked read. Some apps ask only for what was read lately."""

from collections.abc import Mapping
from functools import cache

from sqlalchemy import Connection, Insert, bindparam, delete, func
from sqlalchemy.dialects import postgresql, sqlite

from headwater import clock
from headwater.store.tables.apps import read_spans

KEPT_DAYS = 90

_EXPIRE = delete(read_spans).where(
    read_spans.c.user_id == bindparam("user"), read_spans.c.day < bindparam("day")
)


def note(connection: Connection, user_id: int, spans: Mapping[int, tuple[int, int]]) -> None:
    """`spans` has, for each subscription, the lowest and highest number that has just become read."""
    today = clock.now() // clock.DAY
    rows = [
        {"user_id": user_id, "day": today, "subscription_id": id, "lowest": lowest, "highest": highest}
        for id, (lowest, highest) in spans.items()
    ]
    connection.execute(_widening(connection.dialect.name == "sqlite"), rows)
    connection.execute(_EXPIRE, {"user": user_id, "day": today - KEPT_DAYS})


@cache
def _widening(is_sqlite: bool) -> Insert:
    adding = sqlite.insert(read_spans) if is_sqlite else postgresql.insert(read_spans)
    least, greatest = (func.min, func.max) if is_sqlite else (func.least, func.greatest)
    wider = {
        "lowest": least(read_spans.c.lowest, adding.excluded.lowest),
        "highest": greatest(read_spans.c.highest, adding.excluded.highest),
    }
    return adding.on_conflict_do_update(index_elements=read_spans.primary_key, set_=wider)
