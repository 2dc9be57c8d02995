"""Renames each table that is built anew to `old_<name>`, so that the new one can be filled from it."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002.sql import is_sqlite

# Children come before their parents.
REBUILT = ["clips", "picks", "item_entries", "items", "expired_entries", "polls"]


def upgrade() -> None:
    # The search index goes first, so that the new tables can take its room.
    if is_sqlite():
        op.execute("DROP TRIGGER item_texts_inserted")
        op.execute("DROP TRIGGER item_texts_deleted")
        op.drop_table("item_search")
        # Other tables then go on referring to the name, and so to the new table.
        op.execute("PRAGMA legacy_alter_table=ON")
    else:
        op.drop_index("item_search")
    for table in REBUILT:
        _free_names(table)
        op.rename_table(table, f"old_{table}")
    if is_sqlite():
        op.execute("PRAGMA legacy_alter_table=OFF")


def _free_names(table: str) -> None:
    """The new table needs the names of the old one's indexes."""
    inspector = sa.inspect(op.get_bind())
    for index in inspector.get_indexes(table):
        if "duplicates_constraint" in index:
            op.drop_constraint(str(index["name"]), table)
        else:
            op.drop_index(str(index["name"]))
    if not is_sqlite():
        op.execute(f"ALTER INDEX {inspector.get_pk_constraint(table)['name']} RENAME TO pk_old_{table}")
        op.execute(f"ALTER SEQUENCE IF EXISTS {table}_id_seq RENAME TO old_{table}_id_seq")
