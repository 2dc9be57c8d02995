"""Subscriptions as rows, arrivals and read state."""

from importlib import import_module

revision = "0002"
down_revision = "0001"

# Modules of `to_0002`, in the order that they run.
STEPS = [
    "revisions",
    "set_aside",
    "new_tables",
    "subscriptions",
    "feeds",
    "items",
    "picks_and_clips",
    "read_state",
    "digest_cursors",
    "drop_old",
    "verdicts",
    "preferences",
    "long_cursors",
    "polls",
    "jobs",
    "alerts",
    "access",
    "oauth",
    "apps",
    "document_secrets",
]


def upgrade() -> None:
    for step in STEPS:
        import_module(f"headwater.store.migrations.to_0002.{step}").upgrade()
