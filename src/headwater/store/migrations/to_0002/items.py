"""Items get the columns that queries choose by, and their entries are packed. Indexing is left pending."""

from hashlib import blake2b
from typing import Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa

from headwater import clock
from headwater.store.migrations.to_0002 import sql
from headwater.store.migrations.to_0002.logins import login_of, without_password
from headwater.store.packing import pack

_NEXT_ITEMS = """
    SELECT old_items.*, stale_since, entry FROM old_items JOIN old_item_entries ON item_id = id
    WHERE id > :after ORDER BY id LIMIT 200
"""
_MARK_TWINS = """
    WITH singles AS (
        SELECT link, min(id) AS id FROM items WHERE origin = 'synced' AND link IS NOT NULL
        GROUP BY link, subscription_id HAVING count(*) = 1
    )
    UPDATE items SET has_twin = true WHERE id IN (
        SELECT id FROM (SELECT id, count(*) OVER (PARTITION BY link) AS carriers FROM singles) AS counted
        WHERE carriers > 1
    )
"""


class _Entry(msgspec.Struct, rename="camel"):
    url: str
    shared_url: str | None
    author: str | None
    language: str | None
    extras: dict[str, Any]
    source: str


def upgrade() -> None:
    _items()
    if not sql.is_sqlite() and sql.last_id("old_items"):
        # The planner has no figures for the new table yet.
        sql.run("ANALYZE items")
    sql.run(_MARK_TWINS)
    _expired_entries()


def _items() -> None:
    loose = "SELECT project_id, id FROM subscriptions WHERE source = 'catalog' AND selector = ''"
    loose_ids = {row.project_id: row.id for row in sql.run(loose)}
    logins = {
        id: {login for address in addresses if (login := login_of(address))}
        for id, *addresses in sql.run("SELECT id, selector, moved_to FROM streams")
    }
    now, after, arrived_at = clock.now(), 0, 0
    while batch := sql.run(_NEXT_ITEMS, after=after).all():
        items, entries, pending = [], [], []
        for old in batch:
            key, text = old.key, old.entry
            # Some publishers repeat the login in their links.
            for login in logins.get(old.stream_id, ()):
                key, text = without_password(key, login), without_password(text, login)
            # No time of arrival was kept, but an item came no sooner than the dates of those before it.
            if old.origin != "clipped":
                arrived_at = min(max(arrived_at, old.published_at), now)
            placed = {"subscription_id": old.stream_id or loose_ids[old.project_id], "arrived_at": arrived_at}
            items.append(_item(old, key, msgspec.json.decode(text, type=_Entry)) | placed)
            packed = {"item_id": old.id, "entry": pack(text.encode())}
            if old.stale_since is None:
                entries.append(packed)
                packed = packed | {"entry": None}
            pending.append(packed | {"stamp": now})
        sql.insert("items", items)
        sql.insert("item_entries", entries)
        sql.insert("pending_items", pending)
        after = batch[-1].id


def _item(old: sa.Row[Any], key: str, entry: _Entry) -> dict[str, Any]:
    return {
        "id": old.id,
        "project_id": old.project_id,
        "published_at": old.published_at,
        "backlog": False,
        "origin": old.origin,
        "kind": old.kind,
        "source": entry.source,
        "host": _host(entry.url),
        "author": (entry.author or "").removeprefix("@").casefold(),
        "sensitive": bool(entry.extras.get("sensitive")),
        "language": (entry.language or "").replace("_", "-").partition("-")[0].lower(),
        "link": _link(old.project_id, entry.shared_url or entry.url),
        "has_twin": False,
        "title": old.title,
        "fingerprint": old.fingerprint,
        **(_split_key(key) if old.origin == "synced" else {"key": key, "stated_at": 0}),
    }


def _expired_entries() -> None:
    query = "SELECT old.*, project_id FROM old_expired_entries AS old JOIN streams ON streams.id = stream_id"
    rows = [
        {
            "subscription_id": old.stream_id,
            "link": _link(old.project_id, old.url),
            "title": old.title,
            "published_at": old.published_at,
            "fingerprint": old.fingerprint,
            **_split_key(old.key),
        }
        for old in sql.run(f"{query} ORDER BY old.id")
    ]
    sql.insert("expired_entries", rows)


def _split_key(key: str) -> dict[str, Any]:
    stated_at, _, guid = key.partition(":")
    return {"key": guid, "stated_at": int(stated_at)}


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


def _link(project_id: int, url: str) -> int | None:
    if not url:
        return None
    url, _, fragment = url.strip().partition("#")
    url, _, query = url.partition("?")
    host, _, path = (url.partition("://")[2] or url).partition("/")
    host = host.lower().removeprefix("www.").removesuffix(":80").removesuffix(":443")
    pairs = (pair for pair in query.split("&") if pair)
    query = "&".join(pair for pair in pairs if not pair.lower().startswith(("utm_", "fbclid=", "gclid=")))
    text = f"{project_id} {host}/{path.rstrip('/')}?{query}#{fragment}"
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
