"""What a poll remembers of a wrong clock, and how far articles were fetched."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    for name in ("misdated_after", "clock_error", "articles_after"):
        op.add_column("polls", sa.Column(name, sa.BigInteger()))
