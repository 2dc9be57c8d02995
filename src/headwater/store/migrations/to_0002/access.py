"""Whose token acted, sessions that began with a link, and forms that act once."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("audit", sa.Column("person", sa.Text()))
    op.add_column("sessions", sa.Column("may_reset_until", sa.BigInteger()))
    op.create_table(
        "submissions",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("reply", sa.Text()),
        sa.Column("made_at", sa.BigInteger(), nullable=False),
    )
