"""Lists of app ids, in the order of arrival. An app takes a list as complete, so none is ever cut short."""

import operator
from collections.abc import Collection, Iterable
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import BigInteger, Connection, and_, bindparam, func, select

from headwater import clock
from headwater.catalog import numbers
from headwater.catalog.conditions import is_read, opaque
from headwater.catalog.listing import Listing, Query
from headwater.catalog.numbers import FAR
from headwater.catalog.reader import Reader
from headwater.catalog.selection import Selection
from headwater.feeds.apps.ids import BLOCK_SIZE, ITEMS, PICKS, app_id_of, parts_of
from headwater.feeds.apps.outline import OTHER_CLIPS, Members, Outline
from headwater.feeds.apps.stars import stars_of
from headwater.store.lists import one_of
from headwater.store.tables.apps import read_spans
from headwater.store.tables.catalog import items, picks

_USER, _ABOVE, _BELOW, _SINCE, _UNTIL, _DAY, _LIMIT = (
    bindparam(name, type_=BigInteger) for name in ("user", "above", "below", "since", "until", "day", "limit")
)
_PICK = picks.alias("pick")
_AT_OR_BELOW = (
    select(items.c.id, items.c.arrived_at).where(items.c.id <= _BELOW).order_by(items.c.id.desc()).limit(1)
)
_FURTHER_DOWN = (
    select(items.c.id).where(items.c.id < _BELOW).order_by(items.c.id.desc()).limit(1).offset(_LIMIT)
)
_READ_LATELY = and_(
    read_spans.c.user_id == _USER,
    read_spans.c.day >= _DAY,
    read_spans.c.subscription_id == items.c.subscription_id,
    items.c.id.between(read_spans.c.lowest, read_spans.c.highest),
)


class Asked(Struct, frozen=True, kw_only=True):
    members: Members
    # None asks for both.
    read: bool | None = None
    starred: bool | None = None
    # Times of arrival. What was read or starred since then is listed too, in a list of such articles.
    since: int = 0
    until: int = FAR
    oldest_first: bool = False
    limit: int = 20


class Cursor(Struct, frozen=True):
    """Where a list goes on: after `last`, among the items that are numbered above `floor` up to `ceiling`."""

    last: int
    floor: int
    ceiling: int


class Listed(Struct, frozen=True):
    app_ids: list[int]
    next: Cursor | None


def list_ids(
    connection: Connection, reader: Reader, outline: Outline, asked: Asked, cursor: Cursor | None
) -> Listed:
    cursor = cursor or Cursor(
        last=0,
        floor=last_item_before(connection, asked.since) if asked.since else 0,
        ceiling=last_item_before(connection, asked.until) if asked.until < FAR else FAR,
    )
    only_stars = asked.starred or asked.members == OTHER_CLIPS
    found = (_starred if only_stars else _arrived)(connection, reader, outline, asked, cursor)
    # The ids of plain items sort as their parts do.
    found.sort(key=parts_of if max(found, default=0) > BLOCK_SIZE else None, reverse=not asked.oldest_first)
    page = found[: asked.limit]
    following = replace(cursor, last=page[-1]) if len(found) > asked.limit else None
    if asked.starred is False:
        stars = stars_of(connection, reader, outline)
        page = [id for id in page if id not in stars]
    return Listed(page, following)


def last_item_before(connection: Connection, time: int) -> int:
    """A number up to which all items arrived before `time`, and above which none did."""
    low, high = 0, numbers.latest(connection)
    middle = high
    # Items arrive in the order of their numbers, so a bisection does the work of an index on the time.
    while low < high:
        id, arrived_at = connection.execute(_AT_OR_BELOW, {"below": middle}).first() or (0, -FAR)
        low, high = (middle, high) if arrived_at < time else (low, id - 1)
        middle = (low + high + 1) // 2
    return low


def last_pick_before(connection: Connection, feed_ids: Collection[int], time: int) -> int:
    later = select(func.min(picks.c.id)).where(picks.c.feed_id.in_(feed_ids))
    first: int | None = connection.scalar(later.where(picks.c.picked_at >= time))
    return first - 1 if first else numbers.latest(connection)


def _arrived(
    connection: Connection, reader: Reader, outline: Outline, asked: Asked, cursor: Cursor
) -> list[int]:
    """At least one more than a page, if there are that many."""
    members, read = asked.members, asked.read is True
    values = {"user": reader.viewer.user_id, "limit": asked.limit + 1, "day": asked.since // clock.DAY}

    def run(selection: Selection, block: int, of: Kind, above: int, below: int, **more: object) -> list[int]:
        # Of the articles that have the last one's number, those of a later block come after it.
        last, last_block = parts_of(cursor.last)
        if cursor.last and asked.oldest_first:
            above = max(above, last - (block > last_block))
        elif cursor.last:
            below = min(below, last + (block < last_block))
        listing = Listing(connection, replace(selection, unread=asked.read is False), reader.viewer)
        query = _query(of, read, asked.oldest_first)
        bounds = {**values, **more, "above": above, "below": below}
        # A scan gathers its rows anew for each page, so a long list first looks at the items straight ahead.
        if of == "items" and cursor.last and not asked.oldest_first:
            edge = connection.scalar(_FURTHER_DOWN, {"below": below, "limit": 3 * asked.limit}) or 0
            near = listing.run(query, scanned=False, **bounds | {"above": max(above, edge)})
            if len(near) > asked.limit or edge <= above:
                return [app_id_of(id, block) for (id,) in near]
        return [app_id_of(id, block) for (id,) in listing.run(query, scanned=of != "read lately", **bounds)]

    found = []
    for block, held in {ITEMS: outline.items(members), **outline.matches(members)}.items():
        found += run(held, block, "items", cursor.floor, cursor.ceiling + 1)
        if read and cursor.floor:
            found += run(held, block, "read lately", 0, cursor.floor + 1)
    times = {"since": asked.since, "until": asked.until}
    return found + run(
        outline.picks(members), PICKS, "picks", 0, FAR, feeds=outline.prompt_feeds(members), **times
    )


Kind = Literal["items", "read lately", "picks"]


@cache
def _query(of: Kind, read: bool, oldest_first: bool) -> Query:
    number = _PICK.c.id if of == "picks" else items.c.id
    query: Query = select(number).where(number > _ABOVE, number < _BELOW)
    if of == "picks":
        is_new = _PICK.c.picked_at >= _SINCE
        if read:
            is_new |= select(read_spans).where(_READ_LATELY).exists()
        query = query.join_from(items, _PICK).where(one_of(_PICK.c.feed_id, "feeds"))
        query = query.where(is_new, _PICK.c.picked_at < _UNTIL)
    elif of == "read lately":
        query = query.where(items.c.id.in_(select(items.c.id).join(read_spans, _READ_LATELY).correlate(None)))
    if read:
        query = query.where(opaque(is_read(_USER)))
    return query.order_by(number if oldest_first else number.desc()).limit(_LIMIT)


def _starred(
    connection: Connection, reader: Reader, outline: Outline, asked: Asked, cursor: Cursor
) -> list[int]:
    stars = {
        id: star
        for id, star in stars_of(connection, reader, outline).items()
        if star.is_in(asked.members) and asked.since <= star.at < asked.until
    }
    found: Iterable[int] = stars
    if asked.read is not None:
        item_ids = [star.item_id for star in stars.values()]
        members = asked.members
        held = {ITEMS: outline.items(members), PICKS: outline.picks(members), **outline.matches(members)}
        unread_in = {
            block: Listing(connection, replace(selection, unread=True), reader.viewer).among(item_ids)
            for block, selection in held.items()
        }
        unread = {id for id, one in stars.items() if one.item_id in unread_in[parts_of(id)[1]]}
        found = stars.keys() - unread if asked.read else unread
    last, follows = parts_of(cursor.last), operator.gt if asked.oldest_first else operator.lt
    return [id for id in found if not cursor.last or follows(parts_of(id), last)]
