"""Renames each table that is built anew to `old_<name>`, so that the new one can be filled from it."""

import sqlalchemy as sa
from alembic import op

# Children come before their parents.
REBUILT = ["clips", "picks", "item_entries", "items", "expired_entries", "polls"]


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    # The search index goes first, so that the new tables can take its room.
    if is_sqlite:
        op.drop_table("item_search")
    op.drop_table("item_texts")
    if is_sqlite:
        # Other tables then go on referring to the name, and so to the new table.
        op.execute("PRAGMA legacy_alter_table=ON")
    inspector = sa.inspect(op.get_bind())
    for table in REBUILT:
        for index in inspector.get_indexes(table):
            if "duplicates_constraint" not in index:
                op.drop_index(str(index["name"]))
        if not is_sqlite:
            for unique in inspector.get_unique_constraints(table):
                op.drop_constraint(str(unique["name"]), table)
            op.execute(f"ALTER INDEX {inspector.get_pk_constraint(table)['name']} RENAME TO pk_old_{table}")
            op.execute(f"ALTER SEQUENCE IF EXISTS {table}_id_seq RENAME TO old_{table}_id_seq")
        op.rename_table(table, f"old_{table}")
    if is_sqlite:
        op.execute("PRAGMA legacy_alter_table=OFF")
