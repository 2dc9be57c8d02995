"""Verdicts point to their items and get the columns that rank them. Sift's marks give way to arrivals."""

import json

import sqlalchemy as sa
from alembic import op

from headwater.store.migrations.to_0002 import sql

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_AT_A_TIME = 2000


def upgrade() -> None:
    op.drop_table("sift_marks")
    op.create_table(
        "sift_states",
        sa.Column("feed_id", _ID, sa.ForeignKey("feeds.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("state", sa.Text(), nullable=False),
    )
    op.drop_index("ix_verdicts_feed_id_story", "verdicts")
    for column in ("stream", "story", "prior"):
        sql.run(f"ALTER TABLE verdicts DROP COLUMN {column}")
    for name, kind in (
        ("embedder", sa.Text),
        ("vector", sa.LargeBinary),
        ("hits", sa.LargeBinary),
        ("reading", sa.Text),
    ):
        op.add_column("verdicts", sa.Column(name, kind()))
    for name in ("is_foreign", "waiting"):
        op.add_column("verdicts", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("ix_verdicts_latest", "verdicts", ["feed_id", "id"])
    op.create_index("ix_verdicts_waiting", "verdicts", ["feed_id", "waiting"])
    _point_to_items()
    # The first run takes the verdicts over as they are, if the sentence is still this one.
    judged = sql.run("SELECT id, definition FROM feeds WHERE id IN (SELECT feed_id FROM verdicts)")
    sentences = {id: json.loads(definition).get("prompt") or "" for id, definition in judged}
    sql.insert(
        "sift_states", [{"feed_id": id, "state": json.dumps({"sentence": s})} for id, s in sentences.items()]
    )


def _point_to_items() -> None:
    """Each held a copy of its item, which would outlive an erased address."""
    pointing = sa.text(
        "UPDATE verdicts SET entry = NULL, item_id = (SELECT id FROM items WHERE id = :item) WHERE id = :id"
    )
    page, last = (
        "SELECT id, entry FROM verdicts WHERE id > :last AND entry IS NOT NULL ORDER BY id LIMIT :n",
        0,
    )
    while rows := sql.run(page, last=last, n=_AT_A_TIME).all():
        entries = ((id, json.loads(entry)) for id, entry in rows)
        if of_items := [{"id": id, "item": int(entry["id"])} for id, entry in entries if entry.get("origin")]:
            op.get_bind().execute(pointing, of_items)
        last = rows[-1].id
