"""How each person likes to read, and when they last opened each feed."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID


def upgrade() -> None:
    op.create_table(
        "reading_preferences",
        sa.Column("user_id", ID, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("choices", sa.Text(), nullable=False),
    )
    op.create_table(
        "last_visits",
        sa.Column("user_id", ID, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("feed_id", ID, sa.ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
    )
