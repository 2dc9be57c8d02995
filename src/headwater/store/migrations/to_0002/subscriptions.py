"""Each synced stream becomes a subscription with the same id, and its password a secret."""

import secrets
from itertools import count
from typing import Any

from headwater import clock
from headwater.store.migrations.to_0002 import sql
from headwater.store.migrations.to_0002.logins import login_of, store_logins, without_password

_POLL = (
    'host, due_at, recheck_at, "interval", turn_at, synced_at, failures, note_kind, note, '
    "claimed_by, claimed_until, state"
)
# Where two addresses come to look alike, the first in this order keeps the plain one.
_STREAMS = """
    SELECT streams.*, saved, EXISTS (SELECT 1 FROM feed_streams WHERE stream_id = streams.id) AS used
    FROM streams LEFT JOIN old_polls ON old_polls.stream_id = streams.id
    ORDER BY used DESC, coalesce(synced_at, 0) DESC, id
"""


def upgrade() -> None:
    streams = sql.run(_STREAMS).all()
    taken = {(one.project_id, one.source, one.selector) for one in streams if not login_of(one.selector)}
    rows, logins = [], []
    for stream in streams:
        selector = stream.selector
        if own := login_of(selector):
            selector = _distinct(stream.project_id, stream.source, without_password(selector, own), taken)
        moved = login_of(stream.moved_to)
        if login := own or moved:
            logins.append((stream.project_id, stream.id, login))
        rows.append(
            _row(stream.project_id, stream.source, selector, "synced")
            | {
                "id": stream.id,
                "alias": stream.alias,
                "title": stream.title,
                "own_title": stream.own_title,
                "moved_to": stream.moved_to and without_password(stream.moved_to, moved),
                "has_login": bool(login),
                "unfollowed_at": clock.now() if stream.saved and selector and not stream.used else None,
            }
        )
    sql.insert("subscriptions", rows)
    sql.continue_ids("subscriptions", sql.last_id("streams"))
    sql.run(f"INSERT INTO polls (subscription_id, {_POLL}) SELECT stream_id, {_POLL} FROM old_polls")
    store_logins(logins)
    for project_id in sql.run("SELECT id FROM projects ORDER BY id").scalars().all():
        add_subscription(project_id, "catalog", "", "catalog")


def add_subscription(
    project_id: int, source: str, selector: str, kind: str, picks_of: int | None = None
) -> int:
    sql.insert("subscriptions", [_row(project_id, source, selector, kind) | {"picks_of": picks_of}])
    return sql.last_id("subscriptions")


def _row(project_id: int, source: str, selector: str, kind: str) -> dict[str, Any]:
    return {
        "project_id": project_id,
        "source": source,
        "selector": selector,
        "kind": kind,
        "alias": f"address:{secrets.token_hex(6)}",
        "created_at": clock.now(),
        **dict.fromkeys(("keep", "paused", "full_text", "has_login", "erased"), False),
    }


def _distinct(project_id: int, source: str, address: str, taken: set[tuple[int, str, str]]) -> str:
    """Addresses that differed only in their password now differ in a fragment, which is never sent."""
    free, numbers = address, count(2)
    while (project_id, source, free) in taken:
        free = f"{address}#{next(numbers)}"
    taken.add((project_id, source, free))
    return free
