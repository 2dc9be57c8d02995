"""People, projects and their credentials. Of a credential only a hash is kept."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Table, Text

from headwater.store.tables.base import CREDENTIALS, DOCUMENTS, FEEDS, Id, metadata

projects = Table(
    "projects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    info=CREDENTIALS,
    sqlite_autoincrement=True,
)

users = Table(
    "users",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("password_hash", Text),
    info=CREDENTIALS,
    sqlite_autoincrement=True,
)

members = Table(
    "members",
    metadata,
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
    Column("role", Text, nullable=False),
    info=CREDENTIALS,
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    # Separated by spaces.
    Column("scopes", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    info=CREDENTIALS,
    sqlite_autoincrement=True,
)

# A person's consent, until the assistant exchanges its code. See `access.assistants`.
oauth_codes = Table(
    "oauth_codes",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("consent", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    # Set once the code is used, so that a second use can end what the first one got.
    Column("token_id", Id, ForeignKey("tokens.id", ondelete="CASCADE")),
)

# The changing secrets of a token that an assistant got by OAuth.
oauth_secrets = Table(
    "oauth_secrets",
    metadata,
    Column("token_id", Id, ForeignKey("tokens.id", ondelete="CASCADE"), primary_key=True),
    Column("client_id", Text, nullable=False),
    Column("access_hash", Text, nullable=False, unique=True),
    Column("refresh_hash", Text, nullable=False, unique=True),
    Column("previous_refresh_hash", Text),
    Column("issued_at", BigInteger, nullable=False),
    info=CREDENTIALS,
)

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Text, primary_key=True),
    # The project that this browser is looking at.
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    # Until then, someone who came by a sign-in link may choose a password without giving the old one.
    Column("may_reset_until", BigInteger),
    info=CREDENTIALS,
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# Forms that must act only once, such as one that makes a token. See `access.submissions`.
submissions = Table(
    "submissions",
    metadata,
    Column("hash", Text, primary_key=True),
    # Encrypted. It is missing while the form is being answered.
    Column("reply", Text),
    Column("made_at", BigInteger, nullable=False),
)

# The name is hashed too: people type their password into the wrong field.
sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name_hash", Text, nullable=False, index=True),
    Column("client_hash", Text, nullable=False, index=True),
    Column("made_at", BigInteger, nullable=False),
)

feed_keys = Table(
    "feed_keys",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("feed_id", Id, ForeignKey("feeds.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    # A key that a token made ends with that token.
    Column("token_id", Id, ForeignKey("tokens.id", ondelete="CASCADE")),
    Column("name", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created_at", BigInteger, nullable=False),
    info=CREDENTIALS,
    sqlite_autoincrement=True,
)

# In `secrets` and `documents`, a row without a project belongs to the installation.
secrets = Table(
    "secrets",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE")),
    Column("name", Text, nullable=False),
    Column("ciphertext", Text, nullable=False),
    # Set on a subscription's login, which goes with it and which no document can name.
    Column("subscription_id", Id, ForeignKey("subscriptions.id", ondelete="CASCADE"), unique=True),
    Column("updated_at", BigInteger, nullable=False),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE")),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("by_operator", Boolean, nullable=False),
    info=DOCUMENTS,
)

# What a project blocks on a source, on top of what the source's document blocks.
project_policies = Table(
    "project_policies",
    metadata,
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("source", Text, primary_key=True),
    Column("policy", Text, nullable=False),
    info=FEEDS,
)

audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project_id", Id, ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    Column("actor", Text, nullable=False),
    # The name of the person behind a token, key or run. It outlives their account.
    Column("person", Text),
    # Not a foreign key: the trail may be kept longer than the run.
    Column("run_id", Text),
    Column("tool", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("detail", Text),
    Column("made_at", BigInteger, nullable=False, index=True),
    Index(None, "project_id", "id"),
)
