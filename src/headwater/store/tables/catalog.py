"""Items, the pointers that keep them, and the search index."""

from sqlalchemy import DDL, BigInteger, Column, ForeignKey, Index, Table, Text, UniqueConstraint, event, text

from headwater.store.tables.base import FEEDS, Id, metadata

_NOT_SYNCED = text("origin <> 'synced'")
_STALE = text("stale_since IS NOT NULL")

# Kept narrow, so that a scan reads few pages. Ids are insertion numbers and are never reused.
items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("stream_id", Id, ForeignKey("streams.id", ondelete="SET NULL")),
    Column("published_at", BigInteger, nullable=False),
    Column("origin", Text, nullable=False),
    Column("kind", Text, nullable=False),
    # The item's identity: within its stream if it is synced, otherwise within its project.
    Column("key", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("title", Text, nullable=False),
    Index("ix_items_by_project", "project_id", "published_at", "id", "stream_id"),
    Index("ix_items_by_stream", "stream_id", "published_at", "id", "project_id"),
    Index(
        "ix_items_by_key",
        "project_id",
        "key",
        unique=True,
        sqlite_where=_NOT_SYNCED,
        postgresql_where=_NOT_SYNCED,
    ),
    sqlite_autoincrement=True,
)

item_entries = Table(
    "item_entries",
    metadata,
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    # Set from when the entry is written until it is sanitised and indexed.
    Column("stale_since", BigInteger),
    # The item as an `Entry` in JSON, with its provenance.
    Column("entry", Text, nullable=False),
    Index("ix_item_entries_stale", "item_id", sqlite_where=_STALE, postgresql_where=_STALE),
)

# Rows are inserted and deleted, never updated. A stale item has none.
item_texts = Table(
    "item_texts",
    metadata,
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    # What a feed's filter reads, and what search reads.
    Column("filter_text", Text, nullable=False),
    Column("terms", Text, nullable=False),
)

SEARCH_DDL = {
    "sqlite": (
        "CREATE VIRTUAL TABLE item_search USING fts5("
        "terms, content=item_texts, content_rowid=item_id, tokenize=ascii, columnsize=0)",
        "CREATE TRIGGER item_texts_inserted AFTER INSERT ON item_texts BEGIN "
        "INSERT INTO item_search (rowid, terms) VALUES (new.item_id, new.terms); END",
        "CREATE TRIGGER item_texts_deleted AFTER DELETE ON item_texts BEGIN "
        "INSERT INTO item_search (item_search, rowid, terms) VALUES ('delete', old.item_id, old.terms); END",
    ),
    "postgresql": (
        "ALTER TABLE item_texts ADD COLUMN vector tsvector "
        "GENERATED ALWAYS AS (to_tsvector('simple', terms)) STORED",
        "CREATE INDEX item_search ON item_texts USING gin (vector)",
    ),
}
for _dialect, _statements in SEARCH_DDL.items():
    for _statement in _statements:
        event.listen(item_texts, "after_create", DDL(_statement).execute_if(dialect=_dialect))  # type: ignore[no-untyped-call]

# A pick outlives its feed, and a clip its user, so that the item stays.
picks = Table(
    "picks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="SET NULL")),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("feed", Text, nullable=False),
    Column("run", Text),
    UniqueConstraint("feed_id", "item_id"),
    sqlite_autoincrement=True,
)

clips = Table(
    "clips",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("user_id", Id, ForeignKey("users.id", ondelete="SET NULL")),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False),
    UniqueConstraint("item_id", "user_id"),
    info=FEEDS,
    sqlite_autoincrement=True,
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False, unique=True),
    # A dismissed row stays, so that a resumed run does not post its item again.
    Column("dismissed_at", BigInteger),
    info=FEEDS,
    sqlite_autoincrement=True,
)
