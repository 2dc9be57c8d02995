"""Drops the tables of format 0001 whose rows have been carried over."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002.set_aside import REBUILT
from headwater.store.migrations.to_0002.sql import is_sqlite


def upgrade() -> None:
    if not is_sqlite():
        _refer_to_new_items("inbox", "CASCADE")
        _refer_to_new_items("verdicts", "SET NULL")
    for table in ["item_texts", *(f"old_{name}" for name in REBUILT), "visits", "feed_streams", "streams"]:
        op.drop_table(table)


def _refer_to_new_items(table: str, ondelete: str) -> None:
    for key in sa.inspect(op.get_bind()).get_foreign_keys(table):
        if key["referred_table"] == "old_items":
            op.drop_constraint(str(key["name"]), table)
            op.create_foreign_key(key["name"], table, "items", ["item_id"], ["id"], ondelete=ondelete)
