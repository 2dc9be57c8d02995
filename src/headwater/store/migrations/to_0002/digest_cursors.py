"""A digest's marks, one for each stream, become one cursor over arrivals."""

import json
import zlib
from base64 import urlsafe_b64decode
from datetime import datetime
from hashlib import blake2b
from typing import Any

import msgspec

from headwater import clock
from headwater.store.migrations.to_0002 import sql

_DIGESTS = """
    SELECT id, project_id, definition, (
        SELECT handover FROM runs WHERE feed_id = feeds.id AND kind = 'digest' AND status = 'done'
        ORDER BY created_at DESC LIMIT 1
    ) AS handover FROM feeds
"""
# A mark is filed under the stream as it was spelled, with its password.
_STORED_INPUTS = """
    SELECT id, kind, picks_of, subscriptions.source,
        coalesce(streams.selector, subscriptions.selector) AS selector
    FROM subscriptions LEFT JOIN streams USING (id)
    WHERE kind <> 'live' AND id IN (
        SELECT subscription_id FROM feed_subscriptions
        WHERE feed_id = :feed OR feed_id IN (SELECT included_id FROM feed_includes WHERE feed_id = :feed)
    )
"""
_TAG_LENGTH = 22


def upgrade() -> None:
    highest = sql.run("SELECT number FROM arrival_counter").scalar_one()
    # By the table and condition that choose them, the picks and clips above these ids still await a digest.
    owed: dict[tuple[str, str], int] = {}
    for feed in sql.run(_DIGESTS).all():
        if json.loads(feed.definition).get("mode") != "digest" or not feed.handover:
            continue
        marks, number = json.loads(feed.handover), highest
        until = msgspec.convert(marks["until"], datetime)
        for stream in sql.run(_STORED_INPUTS, feed=feed.id).all():
            table, which = _rows_of(feed.project_id, stream)
            covered = _ceiling(marks["streams"].get(_mark_name(stream), {}).get("cursor"))
            if table != "items":
                if covered is not None:
                    owed[table, which] = min(covered, owed.get((table, which), covered))
                continue
            # A stream that no digest has read yet is owed from the time of the last one.
            later = f"published_at > {clock.to_micros(until)}" if covered is None else f"id > {covered}"
            if first := sql.run(f"SELECT min(id) FROM items WHERE {which} AND {later}").scalar():
                number = min(number, first - 1)
        cursor = json.dumps({"number": number})
        sql.insert("arrival_cursors", [{"feed_id": feed.id, "consumer": "digest", "cursor": cursor}])
    # They were numbered apart from items. Moved above every cursor, and in their order, they are not skipped.
    for (table, which), covered in owed.items():
        sql.run(
            f"UPDATE {table} SET id = id + :by WHERE {which} AND id > :covered", by=highest, covered=covered
        )
    if owed:
        sql.run("UPDATE arrival_counter SET number = 2 * number")


def _rows_of(project_id: int, stream: Any) -> tuple[str, str]:
    if stream.kind == "synced":
        return "items", f"subscription_id = {stream.id}"
    if stream.picks_of:
        return "picks", f"feed_id = {stream.picks_of}"
    return "clips" if stream.selector == "clips" else "items", f"project_id = {project_id}"


def _mark_name(stream: Any) -> str:
    return blake2b(f"{stream.source}:{stream.selector}".encode(), digest_size=8).hexdigest()


def _ceiling(cursor: str | None) -> int | None:
    """The id up to which a one-stream `NEWER` cursor of format 0001 has read."""
    if not cursor:
        return None
    payload = urlsafe_b64decode(cursor[2:-_TAG_LENGTH] + "==")
    _, scroll = msgspec.msgpack.decode(zlib.decompress(payload) if cursor[1] == "z" else payload)
    for pin, *_ in scroll[3].values():
        if pin and pin[2]:
            # It is the ceiling alone, or a floor, the ceiling and a place.
            return int(pin[2].split("_")[:2][-1])
    return None
