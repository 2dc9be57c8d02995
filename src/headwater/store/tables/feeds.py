"""Feed definitions, and each reader's place in them."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table, Text, UniqueConstraint

from headwater.store.tables.base import FEEDS, Id, metadata

# Ids are never reused, so a reused slug inherits nothing.
feeds = Table(
    "feeds",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("slug", Text, nullable=False),
    Column("definition", Text, nullable=False),
    # Whoever last saved it, as `Grants.owner_of` writes that down.
    Column("owner", Text, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    UniqueConstraint("project_id", "slug"),
    info=FEEDS,
    sqlite_autoincrement=True,
)

# The synced streams that saved feeds use, which are the ones that are polled.
feed_streams = Table(
    "feed_streams",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("stream_id", Id, ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True, index=True),
)

visits = Table(
    "visits",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
    # The newest entry's time at this visit and at the one before it.
    Column("position", BigInteger, nullable=False),
    Column("previous", BigInteger),
    Column("visited_at", BigInteger, nullable=False),
)
