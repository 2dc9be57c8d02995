"""Synced streams, and how their polling stands."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from headwater.store.tables.base import FEEDS, Id, metadata

streams = Table(
    "streams",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("source", Text, nullable=False),
    Column("selector", Text, nullable=False),
    # Random, so that it cannot confirm a guess at the selector.
    Column("alias", Text, nullable=False),
    # The user's title wins over the one the stream gives itself.
    Column("title", Text),
    Column("own_title", Text),
    # Where a permanent redirect led.
    Column("moved_to", Text),
    UniqueConstraint("project_id", "source", "selector"),
    info=FEEDS,
    sqlite_autoincrement=True,
)

# Apart from `streams`, because every poll writes here and must not empty the memo.
polls = Table(
    "polls",
    metadata,
    Column("stream_id", Id, ForeignKey("streams.id", ondelete="CASCADE"), primary_key=True),
    # Empty for a stream on this machine.
    Column("host", Text, nullable=False),
    # Whether a saved feed ever used it.
    Column("saved", Boolean, nullable=False, default=False),
    Column("due_at", BigInteger, nullable=False, index=True),
    # If set, a first page polls it from then on, due or not.
    Column("recheck_at", BigInteger),
    Column("interval", BigInteger, nullable=False, default=0),
    # Its place in its host's queue: when it last had its turn.
    Column("turn_at", BigInteger, nullable=False, default=0),
    Column("synced_at", BigInteger),
    Column("failures", Integer, nullable=False, default=0),
    Column("note_kind", Text),
    Column("note", Text),
    Column("claimed_by", Text),
    Column("claimed_until", BigInteger, nullable=False, default=0),
    # The protocol's own, as JSON.
    Column("state", Text, nullable=False, default="{}"),
)

# Hosts that asked to be left alone.
host_holds = Table(
    "host_holds",
    metadata,
    Column("host", Text, primary_key=True),
    Column("until", BigInteger, nullable=False),
)

# Enough of an expired entry to know it again, for as long as its stream still lists it.
expired_entries = Table(
    "expired_entries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("stream_id", Id, ForeignKey("streams.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("key", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("published_at", BigInteger, nullable=False),
    Column("fingerprint", Text, nullable=False),
)
