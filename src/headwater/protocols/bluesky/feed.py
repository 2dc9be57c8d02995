"""Resuming a feed after any entry, though the server has cursors only for whole pages.

An entry's cursor holds the token that fetched its page, the entry's time, and marks of the entries
delivered at that time. The page is fetched again and read past them. The first page has no token and
moves, so the search follows the server's tokens until it is past the place.

A repost shows a time that can be later than the one it is sorted by. Its entry is held to the time of
the entry before, and that entry's cursor names it, so that it is not mistaken for a new arrival.
"""

import hashlib
from base64 import urlsafe_b64encode

from msgspec import Struct, structs

from headwater import clock
from headwater.protocols.bluesky.post import entry_id, sort_time, to_entry
from headwater.protocols.foreign import Json, valid_time
from headwater.protocols.service import foreign_cursor
from headwater.timeline.contract import Chunk

# A cursor marks at most this many entries of one time. In a larger tie, the server's order decides the rest.
MAX_MARKS = 30

_MARK_LENGTH = 6
# This stands in place of the next entry's mark when the token's page begins after the place.
_PASSED = "+"


class Place(Struct, frozen=True):
    token: str = ""
    time: int | None = None
    marks: tuple[str, ...] = ()
    following: str = ""

    def __str__(self) -> str:
        return f"{'' if self.time is None else self.time}:{''.join(self.marks)}:{self.following}:{self.token}"

    @classmethod
    def parse(cls, cursor: str | None) -> "Place":
        if not cursor:
            return cls()
        if cursor.count(":") < 3:
            raise foreign_cursor()
        time, marks, following, token = cursor.split(":", 3)
        split = tuple(marks[n : n + _MARK_LENGTH] for n in range(0, len(marks), _MARK_LENGTH))
        return cls(token, valid_time(Json(time).integer), split, following)


class _Row(Struct, frozen=True):
    mark: str
    time: int
    post: Json
    reposter: Json


def read_page(rows: list[Json], token: str | None, place: Place, limit: int, *, signed_in: bool) -> Chunk:
    """What follows `place` on the page that its token fetched. `token` is that of the next page."""
    token = token and _overlapping(token, place.token)
    waiting = _after(place, [row for row in map(_row, rows) if row])
    if not waiting:
        return Chunk([], str(structs.replace(place, token=token or place.token)), has_more=bool(token))
    entries = []
    for number, row in enumerate(waiting[:limit], 1):
        time = row.time if place.time is None else min(row.time, place.time)
        marks = (*(place.marks if time == place.time else ()), row.mark)[-MAX_MARKS:]
        if number < len(waiting):
            place = Place(
                place.token, time, marks, waiting[number].mark if waiting[number].time > time else ""
            )
        else:
            place = Place(token, time, marks, _PASSED) if token else Place(place.token, time, marks)
        if entry := to_entry(row.post, row.reposter, time, signed_in=signed_in):
            entries.append(structs.replace(entry, cursor=str(place)))
    return Chunk(entries, str(place), has_more=bool(token) or len(waiting) > limit)


def _row(row: Json) -> _Row | None:
    post, reason = row["post"], row["reason"]
    if (reason["$type"].text or "").endswith("#reasonPin"):
        return None
    identity = entry_id(post, reason["by"])
    reposted = reason["indexedAt"].time
    time = sort_time(post) if reposted is None else reposted // 1000 * 1000
    if not identity or time is None:
        return None
    mark = urlsafe_b64encode(hashlib.blake2s(identity.encode()).digest()).decode()[:_MARK_LENGTH]
    return _Row(mark, time, post, reason["by"])


def _after(place: Place, rows: list[_Row]) -> list[_Row]:
    if place.time is None:
        return rows
    marks = [row.mark for row in rows]
    if found := [number for number, mark in enumerate(marks) if mark in place.marks]:
        start = found[-1] + 1
    elif place.following in marks:
        start = marks.index(place.following)
    elif place.following == _PASSED:
        start = 0
    else:
        start = next((number for number, row in enumerate(rows) if row.time <= place.time), len(rows))
    if len(place.marks) == MAX_MARKS:
        return rows[start:]
    # Every entry of the tie is marked, so it may come in any order.
    return [row for row in rows[:start] if row.time == place.time and row.mark not in place.marks] + rows[
        start:
    ]


def _overlapping(token: str, previous: str) -> str:
    """A token that is only a time skips the rest of a tie. One millisecond later, it lists the tie again."""
    time = Json(token).time if token.endswith("Z") else None
    if time is None:
        return token
    later = clock.from_micros(time + 1000).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return token if later == previous else later
