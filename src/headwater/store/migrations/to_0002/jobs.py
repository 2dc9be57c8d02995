"""The queue holds each schedule's next firing, and a run counts how often it was started."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.drop_table("schedules")
    op.drop_index("ix_runs_worker", "runs")
    op.add_column("runs", sa.Column("starts", sa.Integer(), nullable=False, server_default="0"))
