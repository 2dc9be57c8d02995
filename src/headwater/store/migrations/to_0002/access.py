"""Whose token acted, sessions that began with a link, forms that act once, and a project's own blocks."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID


def upgrade() -> None:
    op.add_column("audit", sa.Column("person", sa.Text()))
    op.add_column("sessions", sa.Column("may_reset_until", sa.BigInteger()))
    op.create_table(
        "submissions",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("reply", sa.Text()),
        sa.Column("made_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "project_policies",
        sa.Column("project_id", ID, sa.ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("source", sa.Text(), primary_key=True),
        sa.Column("policy", sa.Text(), nullable=False),
    )
