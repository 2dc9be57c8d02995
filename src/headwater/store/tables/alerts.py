"""Messages on their way to a feed's webhook, and what each feed has told of lately."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Table, Text

from headwater.store.tables.base import Id, metadata

# A row goes when its message has been delivered.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), nullable=False, index=True),
    # A `Message` as JSON.
    Column("message", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    # Why the last try failed, and when.
    Column("error", Text),
    Column("failed_at", BigInteger),
    # The next try is not before this. With none, it waits until someone changes or tests the channel.
    Column("due_at", BigInteger),
)

alert_baselines = Table(
    "alert_baselines",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    # `Baselines` as JSON.
    Column("baselines", Text, nullable=False),
)

# The entries that went into a message in the last days, so that no story is told twice.
alerted = Table(
    "alerted",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    # A live entry has none.
    Column("item_id", BigInteger),
    Column("link", BigInteger),
    Column("stream", Text, nullable=False),
    Column("synced", Boolean, nullable=False),
    Column("told_at", BigInteger, nullable=False),
)
