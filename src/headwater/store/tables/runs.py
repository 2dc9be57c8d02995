"""Runs, what they store as they go, what limits them, and the processes that execute them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from headwater.store.tables.base import Id, metadata

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    # A run outlives its feed, under the slug that the feed had.
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="SET NULL")),
    Column("feed", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    # Who started it, as the audit trail names them and as `Grants.owner_of` writes that down.
    Column("started_by", Text, nullable=False),
    Column("starter", Text, nullable=False),
    # A hash of the parts of the feed's definition that decide what the run does.
    Column("task", Text, nullable=False),
    Column("input", Text, nullable=False),
    Column("outcome", Text),
    Column("coverage", Text, nullable=False, default=""),
    Column("done", BigInteger),
    Column("total", BigInteger),
    Column("detail", Text),
    # What the feed's next run of this kind continues from. Only its latest done run has any.
    Column("handover", Text),
    Column("turn_count", Integer, nullable=False, default=0),
    Column("tokens", BigInteger, nullable=False, default=0),
    # The process executing it, and how many times one has begun to.
    Column("worker", Text),
    Column("starts", Integer, nullable=False, server_default="0"),
    Column("created_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Index(None, "feed_id", "created_at"),
    Index(None, "project_id", "created_at"),
)

turns = Table(
    "turns",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("key", Text),
    Column("role", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("milliseconds", BigInteger, nullable=False),
    # JSON, deflated against the run's first turn.
    Column("body", LargeBinary, nullable=False),
    UniqueConstraint("run_id", "key"),
)

# Results that a resumed run must not work out again. They go when the run ends.
run_steps = Table(
    "run_steps",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("result", Text, nullable=False),
)

# A row is a closed gate: of one kind of run, or of one feed.
gates = Table(
    "gates",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("kind", Text),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), unique=True),
    UniqueConstraint("project_id", "kind"),
)

spending = Table(
    "spending",
    metadata,
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    # Days since 1970, in UTC.
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("runs", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    # A server, as opposed to a command that stays only for its own run.
    Column("serves", Boolean, nullable=False),
    Column("seen_at", BigInteger, nullable=False),
)
