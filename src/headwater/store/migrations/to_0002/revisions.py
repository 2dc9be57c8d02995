"""One revision for each thing that a process keeps in memory."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.drop_table("revision")
    revisions = op.create_table(
        "revisions",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
    )
    op.bulk_insert(revisions, [{"name": name, "number": 0} for name in ("credentials", "documents", "feeds")])
