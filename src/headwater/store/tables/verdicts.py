"""What sift has judged, what the models answered, and what each feed's verdicts rest on."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from headwater.store.tables.base import Id, metadata

# One row for each entry that has arrived in a feed that sifts.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), nullable=False),
    # Hashes: of the entry's identity, and of the sentence and filter.
    Column("key", Text, nullable=False),
    Column("basis", Text, nullable=False),
    # Only a live entry is kept here. An item is read from the catalog.
    Column("entry", Text),
    Column("why", Text),
    Column("score", Double, nullable=False),
    Column("picked", Boolean, nullable=False),
    Column("item_id", Id, ForeignKey("items.id", ondelete="SET NULL"), index=True),
    Column("wanted", Boolean),
    Column("corrected_at", BigInteger),
    Column("judged_at", BigInteger, nullable=False, index=True),
    # The fields of a `Candidate`. A verdict without a vector takes no part in the ranking.
    Column("embedder", Text),
    Column("vector", LargeBinary),
    Column("hits", LargeBinary),
    Column("is_foreign", Boolean, nullable=False, server_default=false()),
    Column("reading", Text),
    Column("waiting", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("feed_id", "key"),
    Index("ix_verdicts_latest", "feed_id", "id"),
    Index("ix_verdicts_waiting", "feed_id", "waiting"),
    Index(None, "feed_id", "score"),
    Index(None, "feed_id", "corrected_at"),
    sqlite_autoincrement=True,
)

# By a hash of the model and the question, which holds the sentence and the entry's content.
sift_answers = Table(
    "sift_answers",
    metadata,
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("answer", Text, nullable=False),
    Column("asked_at", BigInteger, nullable=False, index=True),
)

sift_states = Table(
    "sift_states",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("state", Text, nullable=False),
)
