"""The tables that are new in format 0002, or are built anew. Later steps fill them."""

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import ID

SEARCH = {
    "sqlite": [
        "CREATE VIRTUAL TABLE item_search USING fts5("
        """terms, content='', columnsize=0, tokenize="ascii tokenchars '+#^=-~@|'")""",
    ],
    "postgresql": [
        "CREATE TABLE item_search ("
        "item_id bigint PRIMARY KEY REFERENCES items ON DELETE CASCADE, vector tsvector NOT NULL)",
        "CREATE INDEX item_search_terms ON item_search USING gin (vector)",
    ],
}


def upgrade() -> None:
    _subscriptions()
    _catalog()
    _reading()


def _subscriptions() -> None:
    op.create_table(
        "subscriptions",
        sa.Column("id", ID, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("selector", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("picks_of", ID),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("own_title", sa.Text()),
        sa.Column("moved_to", sa.Text()),
        sa.Column("site_url", sa.Text()),
        sa.Column("icon_url", sa.Text()),
        sa.Column("keep", sa.Boolean(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("full_text", sa.Boolean(), nullable=False),
        sa.Column("has_login", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("unfollowed_at", sa.BigInteger()),
        sa.Column("former_feeds", sa.Text()),
        sa.Column("erased", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["picks_of"], ["feeds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("project_id", "source", "selector"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "polls",
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("recheck_at", sa.BigInteger()),
        sa.Column("interval", sa.BigInteger(), nullable=False),
        sa.Column("turn_at", sa.BigInteger(), nullable=False),
        sa.Column("synced_at", sa.BigInteger()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("note_kind", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("claimed_by", sa.Text()),
        sa.Column("claimed_until", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("subscription_id"),
    )
    op.create_index("ix_polls_due_at", "polls", ["due_at"])
    op.create_table(
        "expired_entries",
        sa.Column("id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("link", sa.BigInteger()),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("stated_at", sa.BigInteger(), nullable=False),
        sa.Column("published_at", sa.BigInteger(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_expired_entries_subscription_id", "expired_entries", ["subscription_id"])
    op.create_table(
        "last_policies",
        sa.Column("project_id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project_id", "source"),
    )
    op.create_table(
        "feed_subscriptions",
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("feed_id", "subscription_id"),
    )
    op.create_index("ix_feed_subscriptions_subscription_id", "feed_subscriptions", ["subscription_id"])
    op.create_table(
        "feed_includes",
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("included_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["included_id"], ["feeds.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("feed_id", "included_id"),
    )
    op.create_index("ix_feed_includes_included_id", "feed_includes", ["included_id"])
    op.create_table(
        "arrival_cursors",
        sa.Column("feed_id", ID, nullable=False),
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("feed_id", "consumer"),
    )
    with op.batch_alter_table("secrets") as secrets:
        secrets.add_column(sa.Column("subscription_id", ID))
        secrets.create_unique_constraint("uq_secrets_subscription_id", ["subscription_id"])
        secrets.create_foreign_key(
            "fk_secrets_subscription_id", "subscriptions", ["subscription_id"], ["id"], ondelete="CASCADE"
        )


def _catalog() -> None:
    op.create_table("arrival_counter", sa.Column("number", sa.BigInteger(), nullable=False))
    op.create_table(
        "items",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("published_at", sa.BigInteger(), nullable=False),
        sa.Column("arrived_at", sa.BigInteger(), nullable=False),
        sa.Column("backlog", sa.Boolean(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("sensitive", sa.Boolean(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("link", sa.BigInteger()),
        sa.Column("has_twin", sa.Boolean(), nullable=False),
        sa.Column("story", sa.BigInteger()),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("stated_at", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_items_by_arrival", "items", ["subscription_id", "id"])
    for name, columns in (
        ("ix_items_with_twins", ["link", "id", "subscription_id", "has_twin"]),
        ("ix_items_with_twins_by_arrival", ["subscription_id", "id", "link", "has_twin"]),
    ):
        op.create_index(
            name, "items", columns, sqlite_where=sa.text("has_twin = 1"), postgresql_where=sa.text("has_twin")
        )
    op.create_index("ix_items_by_key", "items", ["subscription_id", "key"])
    op.create_index(
        "ix_items_by_kind",
        "items",
        ["kind", "published_at", "id"],
        sqlite_where=sa.text("kind <> 'entry'"),
        postgresql_where=sa.text("kind <> 'entry'"),
    )
    op.create_index("ix_items_by_link", "items", ["link", "subscription_id"])
    op.create_index("ix_items_by_project", "items", ["project_id", "published_at", "id", "subscription_id"])
    op.create_index(
        "ix_items_by_story",
        "items",
        ["story"],
        sqlite_where=sa.text("story IS NOT NULL"),
        postgresql_where=sa.text("story IS NOT NULL"),
    )
    op.create_index("ix_items_by_subscription", "items", ["subscription_id", "published_at", "id"])
    op.create_table(
        "item_entries",
        sa.Column("item_id", ID, autoincrement=False, nullable=False),
        sa.Column("entry", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item_id"),
    )
    op.create_table(
        "pending_items",
        sa.Column("item_id", ID, autoincrement=False, nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("entry", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item_id"),
    )
    op.create_table(
        "derived_versions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "item_vectors",
        sa.Column("item_id", ID, autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item_id"),
    )
    op.create_table(
        "picks",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("feed_id", ID),
        sa.Column("item_id", ID, nullable=False),
        sa.Column("published_at", sa.BigInteger(), nullable=False),
        sa.Column("picked_at", sa.BigInteger(), nullable=False),
        sa.Column("feed", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("feed_id", "item_id"),
    )
    op.create_index("ix_picks_by_time", "picks", ["feed_id", "published_at", "item_id"])
    op.create_index("ix_picks_item_id", "picks", ["item_id"])
    op.create_table(
        "clips",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("user_id", ID),
        sa.Column("item_id", ID, nullable=False),
        sa.Column("clipped_at", sa.BigInteger(), nullable=False),
        sa.Column("entry", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("item_id", "user_id"),
    )
    op.create_index("ix_clips_by_time", "clips", ["project_id", "clipped_at", "id"])
    for statement in SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)
    op.execute("INSERT INTO arrival_counter (number) VALUES (0)")


def _reading() -> None:
    op.create_table(
        "read_marks",
        sa.Column("user_id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "subscription_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "read_exceptions",
        sa.Column("item_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("read", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item_id", "user_id"),
    )
    op.create_index(
        "ix_read_exceptions_by_person", "read_exceptions", ["user_id", "read", "subscription_id", "item_id"]
    )
    op.create_table(
        "live_positions",
        sa.Column("user_id", ID, nullable=False),
        sa.Column("subscription_id", ID, nullable=False),
        sa.Column("published_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "subscription_id"),
    )
    op.create_table(
        "read_undos",
        sa.Column("user_id", ID, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("before", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "project_id"),
    )
    op.create_table(
        "mutes",
        sa.Column("id", ID, nullable=False),
        sa.Column("project_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("feed_id", ID),
        sa.ForeignKeyConstraint(["feed_id"], ["feeds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_mutes_user_id", "mutes", ["user_id"])
