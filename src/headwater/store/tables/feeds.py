"""Feeds, what they hold, and how far each of their consumers has read."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from headwater.store.tables.base import FEEDS, Id, metadata

# Ids are never reused, so a reused slug inherits nothing.
feeds = Table(
    "feeds",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("slug", Text, nullable=False),
    # A `Definition` as JSON, without its streams and includes, which are rows below.
    Column("definition", Text, nullable=False),
    # Whoever last saved it, as `Grants.owner_of` writes that down.
    Column("owner", Text, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    UniqueConstraint("project_id", "slug"),
    info=FEEDS,
    sqlite_autoincrement=True,
)

feed_subscriptions = Table(
    "feed_subscriptions",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column(
        "subscription_id",
        Id,
        ForeignKey("subscriptions.id", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
    Column("position", Integer, nullable=False),
    info=FEEDS,
)

feed_includes = Table(
    "feed_includes",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("included_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("position", Integer, nullable=False),
    info=FEEDS,
)

arrival_cursors = Table(
    "arrival_cursors",
    metadata,
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    # `sift`, `digest` or `alerts`.
    Column("consumer", Text, primary_key=True),
    # An `ArrivalCursor` as JSON.
    Column("cursor", Text, nullable=False),
)
