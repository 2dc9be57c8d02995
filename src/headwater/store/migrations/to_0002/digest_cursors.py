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
    SELECT id, definition, (
        SELECT handover FROM runs WHERE feed_id = feeds.id AND kind = 'digest' AND status = 'done'
        ORDER BY created_at DESC LIMIT 1
    ) AS handover FROM feeds
"""
# A mark is filed under the stream as it was spelled, with its password.
_INPUTS = """
    SELECT id, kind, picks_of, subscriptions.project_id, subscriptions.source,
        coalesce(streams.selector, subscriptions.selector) AS selector
    FROM subscriptions LEFT JOIN streams USING (id)
    WHERE id IN (
        SELECT subscription_id FROM feed_subscriptions
        WHERE feed_id = :feed OR feed_id IN (SELECT included_id FROM feed_includes WHERE feed_id = :feed)
    )
"""
_TAG_LENGTH = 22

# By their table and the condition that chooses them, the picks and clips above an id await a digest.
_Owed = dict[tuple[str, str], int]


class _Mark(msgspec.Struct):
    covered: datetime
    cursor: str | None = None


class _Marks(msgspec.Struct):
    until: datetime
    streams: dict[str, _Mark]


def upgrade() -> None:
    highest = sql.run("SELECT number FROM arrival_counter").scalar_one()
    owed: _Owed = {}
    for feed_id, definition, handover in sql.run(_DIGESTS).all():
        if handover and json.loads(definition).get("mode") == "digest":
            cursor = _cursor(feed_id, msgspec.json.decode(handover, type=_Marks), highest, owed)
            sql.insert("arrival_cursors", [{"feed_id": feed_id, "consumer": "digest", "cursor": cursor}])
    # Picks and clips were numbered apart from items. Those that are owed arrive anew, above every cursor.
    for (table, which), covered in owed.items():
        time = ", picked_at = :now" if table == "picks" else ""
        moving = f"UPDATE {table} SET id = id + :by{time} WHERE {which} AND id > :covered"
        sql.run(moving, by=highest, covered=covered, now=clock.now())
    if owed:
        sql.run("UPDATE arrival_counter SET number = 2 * number")


def _cursor(feed_id: int, marks: _Marks, highest: int, owed: _Owed) -> str:
    number, live = highest, {}
    for stream in sql.run(_INPUTS, feed=feed_id).all():
        name = blake2b(f"{stream.source}:{stream.selector}".encode(), digest_size=8).hexdigest()
        mark = marks.streams.get(name) or _Mark(marks.until)
        if stream.kind == "live":
            live[stream.id] = {"floor": clock.to_micros(mark.covered)}
            continue
        (table, which), covered = _rows_of(stream), _ceiling(mark.cursor)
        if table == "items":
            later = (
                f"published_at > {clock.to_micros(mark.covered)}" if covered is None else f"id > {covered}"
            )
            if first := sql.run(f"SELECT min(id) FROM items WHERE {which} AND {later}").scalar():
                number = min(number, first - 1)
        elif covered is not None:
            owed[table, which] = min(covered, owed.get((table, which), covered))
    return json.dumps({"number": number, "live": live})


def _rows_of(stream: Any) -> tuple[str, str]:
    if stream.kind == "synced":
        return "items", f"subscription_id = {stream.id}"
    if stream.picks_of:
        return "picks", f"feed_id = {stream.picks_of}"
    return "clips" if stream.selector == "clips" else "items", f"project_id = {stream.project_id}"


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
