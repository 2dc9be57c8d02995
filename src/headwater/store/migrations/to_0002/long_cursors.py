"""The cursors that are too long for a page's address."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "long_cursors",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("made_at", sa.BigInteger(), nullable=False),
    )
