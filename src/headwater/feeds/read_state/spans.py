"""Roughly when items were marked read. Some apps ask only for what was read lately."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, func

from headwater import clock
from headwater.store.database import upsert
from headwater.store.tables.apps import read_spans

KEPT_DAYS = 90


def note(connection: Connection, user_id: int, spans: Mapping[int, tuple[int, int]]) -> None:
    """`spans` has, for each subscription, the lowest and highest number that has just become read."""
    today, sqlite = clock.now() // clock.DAY, connection.dialect.name == "sqlite"
    least, greatest = (func.min, func.max) if sqlite else (func.least, func.greatest)
    adding = upsert(connection, read_spans)
    wider = {
        "lowest": least(read_spans.c.lowest, adding.excluded.lowest),
        "highest": greatest(read_spans.c.highest, adding.excluded.highest),
    }
    rows = [
        {"user_id": user_id, "day": today, "subscription_id": id, "lowest": lowest, "highest": highest}
        for id, (lowest, highest) in spans.items()
    ]
    connection.execute(adding.on_conflict_do_update(index_elements=read_spans.primary_key, set_=wider), rows)
    expired = (read_spans.c.user_id == user_id, read_spans.c.day < today - KEPT_DAYS)
    connection.execute(delete(read_spans).where(*expired))
