"""Items, the picks and clips that keep them, and what is derived from them."""

from sqlalchemy import (
    DDL,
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
    event,
    text,
)

from headwater.store.tables.base import Id, metadata

_NO_ENTRY = text("kind <> 'entry'")
_IN_A_STORY = text("story IS NOT NULL")


def _item() -> Column[int]:
    return Column(
        "item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )


def _of_twins(name: str, *columns: str) -> Index:
    # SQLite answers from a partial index alone only if it also has the column of its condition.
    return Index(
        name, *columns, "has_twin", sqlite_where=text("has_twin = 1"), postgresql_where=text("has_twin")
    )


# One row: the last arrival number. The ids of items, picks and clips are all drawn from it.
arrival_counter = Table("arrival_counter", metadata, Column("number", BigInteger, nullable=False))

# It holds what queries choose by, and is kept narrow so that a scan reads few pages.
items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), nullable=False),
    Column("published_at", BigInteger, nullable=False),
    Column("arrived_at", BigInteger, nullable=False),
    # It came with its subscription's first sync, or with an import.
    Column("backlog", Boolean, nullable=False),
    Column("origin", Text, nullable=False),
    Column("kind", Text, nullable=False),
    # For content policy, mutes and filters, as `timeline.policy` and `timeline.filter` spell them.
    Column("source", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("sensitive", Boolean, nullable=False),
    Column("language", Text, nullable=False),
    # A hash of its project and its normalised URL.
    Column("link", BigInteger),
    # Another subscription has an item with this link, and neither subscription repeats the link.
    Column("has_twin", Boolean, nullable=False),
    Column("story", BigInteger),
    # For knowing it again: its guid, the time that it states (0 for none), its title and its content.
    Column("key", Text, nullable=False),
    Column("stated_at", BigInteger, nullable=False),
    Column("title", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Index("ix_items_by_project", "project_id", "published_at", "id", "subscription_id"),
    Index("ix_items_by_subscription", "subscription_id", "published_at", "id"),
    # Counting what is unread needs nothing but these three.
    Index("ix_items_by_arrival", "subscription_id", "id"),
    _of_twins("ix_items_with_twins", "link", "id", "subscription_id"),
    _of_twins("ix_items_with_twins_by_arrival", "subscription_id", "id", "link"),
    Index("ix_items_by_key", "subscription_id", "key"),
    Index("ix_items_by_link", "link", "subscription_id"),
    Index(
        "ix_items_by_kind", "kind", "published_at", "id", sqlite_where=_NO_ENTRY, postgresql_where=_NO_ENTRY
    ),
    Index("ix_items_by_story", "story", sqlite_where=_IN_A_STORY, postgresql_where=_IN_A_STORY),
)

# The item as a sanitised `Entry`, in the form of `store.packing`.
item_entries = Table("item_entries", metadata, _item(), Column("entry", LargeBinary, nullable=False))

# The items that are not in the search index now.
pending_items = Table(
    "pending_items",
    metadata,
    _item(),
    # It differs each time the item changes, so that work on an earlier text is thrown away.
    Column("stamp", BigInteger, nullable=False),
    # A packed entry that is not sanitised yet. Without one, `item_entries` has the item.
    Column("entry", LargeBinary),
)

# The index holds no text: SQLite's is contentless, and PostgreSQL's has only the terms.
SEARCH_DDL = {
    "sqlite": (
        "CREATE VIRTUAL TABLE item_search USING fts5("
        """terms, content='', columnsize=0, tokenize="ascii tokenchars '+#^=-~@|'")""",
    ),
    "postgresql": (
        "CREATE TABLE item_search ("
        "item_id bigint PRIMARY KEY REFERENCES items ON DELETE CASCADE, vector tsvector NOT NULL)",
        "CREATE INDEX item_search_terms ON item_search USING gin (vector)",
    ),
}
for _dialect, _statements in SEARCH_DDL.items():
    for _statement in _statements:
        event.listen(pending_items, "after_create", DDL(_statement).execute_if(dialect=_dialect))  # type: ignore[no-untyped-call]

# What each kind of derived data was made with. When that changes, it is made again in the background.
derived_versions = Table(
    "derived_versions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Text, nullable=False),
)

item_vectors = Table(
    "item_vectors",
    metadata,
    _item(),
    Column("model", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

# A pick outlives its feed, and a clip its user, so that the item stays.
picks = Table(
    "picks",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="SET NULL")),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False, index=True),
    # The item's, so that a prompt feed's page is one walk along an index.
    Column("published_at", BigInteger, nullable=False),
    Column("picked_at", BigInteger, nullable=False),
    Column("feed", Text, nullable=False),
    Column("run", Text),
    Column("reason", Text),
    Column("score", Double),
    UniqueConstraint("feed_id", "item_id"),
    Index("ix_picks_by_time", "feed_id", "published_at", "item_id"),
)

clips = Table(
    "clips",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="SET NULL")),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False),
    Column("clipped_at", BigInteger, nullable=False),
    # The packed entry as it was clipped, from the moment that its source changes it.
    Column("entry", LargeBinary),
    UniqueConstraint("item_id", "user_id"),
    Index("ix_clips_by_time", "project_id", "clipped_at", "id"),
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False, unique=True),
    # A dismissed row stays, so that a resumed run does not post its item again.
    Column("dismissed_at", BigInteger),
    sqlite_autoincrement=True,
)
