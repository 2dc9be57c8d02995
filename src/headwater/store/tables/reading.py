"""What each person has read, and what they do not want to see."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Table, Text

from headwater.store.tables.base import FEEDS, Id, metadata


def _user() -> Column[int]:
    return Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)


def _subscription() -> Column[int]:
    return Column("subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), primary_key=True)


# The subscription's items up to this arrival number are read, and the later ones are not.
read_marks = Table(
    "read_marks",
    metadata,
    _user(),
    _subscription(),
    Column("number", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The items for which the mark is wrong: read above it, or unread at or below it.
read_exceptions = Table(
    "read_exceptions",
    metadata,
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), primary_key=True),
    _user(),
    Column("subscription_id", Id, nullable=False),
    Column("read", Boolean, nullable=False),
    Index("ix_read_exceptions_by_person", "user_id", "read", "subscription_id", "item_id"),
)

# A live entry has no row, so a person has only a time up to which they have read its subscription.
live_positions = Table(
    "live_positions", metadata, _user(), _subscription(), Column("published_at", BigInteger, nullable=False)
)

# What a person's last "mark all read" replaced, as JSON.
read_undos = Table(
    "read_undos",
    metadata,
    _user(),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("token", Text, nullable=False),
    Column("before", Text, nullable=False),
)

mutes = Table(
    "mutes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    # `words`, `author` or `host`, each with a value; or `picks`, with the feed whose picks are muted.
    Column("kind", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE")),
    # The configuration says whether a project has any, so that most pages need not look.
    info=FEEDS,
    sqlite_autoincrement=True,
)

# How a person likes to read, as JSON. It is the same in every project.
reading_preferences = Table("reading_preferences", metadata, _user(), Column("choices", Text, nullable=False))

# The last arrival number when a person last opened a feed's page.
last_visits = Table(
    "last_visits",
    metadata,
    _user(),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
    Column("number", BigInteger, nullable=False),
)

# The cursors that were too long for a page's address, by the names that stand in for them.
long_cursors = Table(
    "long_cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cursor", Text, nullable=False),
    Column("made_at", BigInteger, nullable=False),
)
