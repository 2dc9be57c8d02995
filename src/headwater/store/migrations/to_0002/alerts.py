"""Messages that wait to be delivered, and what each feed has told of."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID


def upgrade() -> None:
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("feed_id", ID, sa.ForeignKey("feeds.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("failed_at", sa.BigInteger()),
        sa.Column("due_at", sa.BigInteger()),
    )
    op.create_table(
        "alert_baselines",
        sa.Column(
            "feed_id",
            ID,
            sa.ForeignKey("feeds.id", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("baselines", sa.Text(), nullable=False),
    )
    op.create_table(
        "alerted",
        sa.Column("feed_id", ID, sa.ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("item_id", sa.BigInteger()),
        sa.Column("link", sa.BigInteger()),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("synced", sa.Boolean(), nullable=False),
        sa.Column("told_at", sa.BigInteger(), nullable=False),
    )
