"""Assistants that connect by OAuth."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID


def upgrade() -> None:
    op.create_table(
        "oauth_codes",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("project_id", ID, sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
        sa.Column("user_id", ID, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("consent", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("token_id", ID, sa.ForeignKey("tokens.id", ondelete="CASCADE")),
    )
    op.create_table(
        "oauth_secrets",
        sa.Column("token_id", ID, sa.ForeignKey("tokens.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("access_hash", sa.Text(), nullable=False, unique=True),
        sa.Column("refresh_hash", sa.Text(), nullable=False, unique=True),
        sa.Column("previous_refresh_hash", sa.Text()),
        sa.Column("issued_at", sa.BigInteger(), nullable=False),
    )
