"""What reading apps need to know beyond clips and read state."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table

from headwater.store.tables.base import Id, metadata

# An app knows an item and each pick of it by different ids, and expects a star on the one that it starred.
app_stars = Table(
    "app_stars",
    metadata,
    Column("clip_id", Id, ForeignKey("clips.id", ondelete="CASCADE"), primary_key=True),
    Column("app_id", BigInteger, primary_key=True),
)

# An app keeps a pick that was withdrawn, and the person may still star it there.
withdrawn_picks = Table(
    "withdrawn_picks",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("item_id", Id, ForeignKey("items.id", ondelete="CASCADE"), nullable=False, index=True),
)

# All that a person marked read in a subscription on one day lies between these two arrival numbers.
read_spans = Table(
    "read_spans",
    metadata,
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
    # Days since 1970.
    Column("day", BigInteger, primary_key=True),
    Column("subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), primary_key=True),
    Column("lowest", BigInteger, nullable=False),
    Column("highest", BigInteger, nullable=False),
)
