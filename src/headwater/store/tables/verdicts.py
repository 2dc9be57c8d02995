"""What sift has judged, what the model answered, and how far each stream has been read."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Table, Text, UniqueConstraint

from headwater.store.tables.base import Id, metadata

# One row for each entry that a feed has judged.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), nullable=False),
    # Hashes: of the entry's identity, of its stream, of its URL, and of the sentence and model.
    Column("key", Text, nullable=False),
    Column("stream", Text, nullable=False),
    Column("story", Text, nullable=False),
    Column("basis", Text, nullable=False),
    # Empty once the teaser has expired. The row stays, so that the entry is not new again.
    Column("entry", Text),
    Column("why", Text),
    Column("score", Double, nullable=False),
    # The log-odds before any learning from corrections.
    Column("prior", Double, nullable=False),
    Column("picked", Boolean, nullable=False),
    Column("item_id", Id, ForeignKey("items.id", ondelete="SET NULL"), index=True),
    Column("wanted", Boolean),
    Column("corrected_at", BigInteger),
    Column("judged_at", BigInteger, nullable=False, index=True),
    UniqueConstraint("feed_id", "key"),
    Index(None, "feed_id", "story"),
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

sift_marks = Table(
    "sift_marks",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("marks", Text, nullable=False),
)
