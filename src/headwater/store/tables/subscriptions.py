"""Subscriptions, and how their polling stands."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from headwater.store.tables.base import FEEDS, Id, metadata

# Each project has one row with the source `catalog` and no selector. Clipped and minted items belong to
# it, so that every item has a subscription to hold its read state.
subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("source", Text, nullable=False),
    # An address is stored without its password, which is among the secrets.
    Column("selector", Text, nullable=False),
    # `synced`, `live` or `catalog`.
    Column("kind", Text, nullable=False),
    # The prompt feed that a stream `catalog:feed:<slug>` names. It is held by id, and goes with that feed.
    Column("picks_of", Id, ForeignKey("feeds.id", ondelete="CASCADE")),
    # It is random, so that it cannot confirm a guess at the selector.
    Column("alias", Text, nullable=False),
    # The user's title wins over the one that the stream gives itself.
    Column("title", Text),
    Column("own_title", Text),
    # Where a permanent redirect led.
    Column("moved_to", Text),
    Column("site_url", Text),
    Column("icon_url", Text),
    Column("keep", Boolean, nullable=False, default=False),
    Column("paused", Boolean, nullable=False, default=False),
    Column("full_text", Boolean, nullable=False, default=False),
    Column("has_login", Boolean, nullable=False, default=False),
    Column("created_at", BigInteger, nullable=False),
    # When it left its last feed, and the ids of the feeds that undoing would put it back in, as JSON.
    Column("unfollowed_at", BigInteger),
    Column("former_feeds", Text),
    # Its address is gone. The row stays for as long as someone keeps one of its items.
    Column("erased", Boolean, nullable=False, default=False),
    UniqueConstraint("project_id", "source", "selector"),
    info=FEEDS,
    sqlite_autoincrement=True,
)

# This table is apart from `subscriptions`, because every poll writes here and must not outdate the
# configuration.
polls = Table(
    "polls",
    metadata,
    Column("subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), primary_key=True),
    # Empty for a stream on this machine.
    Column("host", Text, nullable=False),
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
    # While our clock and the publisher's disagree: the last arrival before that, and how far ours is behind.
    Column("misdated_after", BigInteger),
    Column("clock_error", BigInteger),
    # With `full_text`: the last item whose article was asked for.
    Column("articles_after", BigInteger),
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
    Column(
        "subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("key", Text, nullable=False),
    Column("link", BigInteger),
    Column("title", Text, nullable=False),
    Column("stated_at", BigInteger, nullable=False),
    Column("published_at", BigInteger, nullable=False),
    Column("fingerprint", Text, nullable=False),
)

# The last content policy of each source that has one, as JSON. Its items stay under it if the source goes.
last_policies = Table(
    "last_policies",
    metadata,
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("source", Text, primary_key=True),
    Column("policy", Text, nullable=False),
)
