"""Reading apps."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID


def upgrade() -> None:
    op.create_table(
        "app_stars",
        sa.Column("clip_id", ID, sa.ForeignKey("clips.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("app_id", sa.BigInteger(), primary_key=True),
    )
    op.create_table(
        "withdrawn_picks",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("item_id", ID, sa.ForeignKey("items.id", ondelete="CASCADE"), nullable=False, index=True),
    )
    op.create_table(
        "read_spans",
        sa.Column("user_id", ID, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("day", sa.BigInteger(), primary_key=True),
        sa.Column(
            "subscription_id", ID, sa.ForeignKey("subscriptions.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("lowest", sa.BigInteger(), nullable=False),
        sa.Column("highest", sa.BigInteger(), nullable=False),
    )
