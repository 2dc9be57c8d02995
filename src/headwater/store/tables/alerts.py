"""Messages on their way to a feed's webhook, and what each feed has told of lately."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table, Text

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
