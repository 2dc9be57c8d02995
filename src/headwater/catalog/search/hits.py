"""Listing and searching items.

Hits come in five tiers, by how prominent the query's words are in the item, and newest first within a
tier. An item's tier depends on that item alone. BM25 would depend on the whole catalog, so each sync
would reorder the hits under a cursor; and it has to score every hit, where tiers stop at a full page.
"""

import base64
import hashlib
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import get_args

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, false, or_, select, text, true, tuple_

from headwater.catalog import of_feeds, rows
from headwater.catalog.search.highlights import Highlight, highlight
from headwater.catalog.terms import IN_TITLE, OFTEN, TWICE, terms_of
from headwater.errors import Invalid
from headwater.markup import storable
from headwater.store.tables.catalog import items
from headwater.timeline.entry import Entry, Kind, Origin
from headwater.timeline.policy import Policies

MAX_QUERY_LENGTH = 500
MAX_LIMIT = 200
_RANKED_TERMS = 12
_MOST_ROWS_AT_ONCE = 1000

_PART = re.compile(r'["“”„]([^"“”„]*)["“”]|([^\s"“”„]+)')
# A tier, a time and an item's number.
_PLACE = struct.Struct(">Bqq")
Place = tuple[int, int, int]


class Search(Struct, frozen=True, kw_only=True):
    project_id: int
    query: str = ""
    # An id or a slug.
    feed: int | str | None = None
    stream_ids: tuple[int, ...] | None = None
    origin: str | None = None
    kind: str | None = None
    clipped: bool = False

    def __post_init__(self) -> None:
        if len(self.query) > MAX_QUERY_LENGTH:
            raise Invalid(f"q: at most {MAX_QUERY_LENGTH} characters.", field="q")
        for name, given, known in (("origin", self.origin, Origin), ("kind", self.kind, Kind)):
            if given and given not in get_args(known):
                raise Invalid(
                    f"{name}: {given[:40]!r} is not one of {', '.join(get_args(known))}.", field=name
                )


class Found(Struct, frozen=True, rename="camel"):
    items: list[Entry]
    next_cursor: str | None = None
    # By item id.
    highlights: dict[str, Highlight] = {}
    # True while some of the project's items cannot be found yet.
    indexing: bool = False


def find(connection: Connection, search: Search, policies: Policies, limit: int, cursor: str | None) -> Found:
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"limit: expected 1 to {MAX_LIMIT}.", field="limit")
    start = _read_cursor(search, cursor) if cursor else None
    conditions, which_picks = _conditions(connection, search)
    phrases = _phrases(search.query)
    tiers = _tiers(phrases, connection.dialect.name == "sqlite") if phrases else [true()]
    if search.query and not phrases:
        return Found([])

    hits: list[tuple[Place, Entry]] = []
    for places in _places(connection, conditions, tiers, start, limit + 1):
        loaded = rows.load(connection, search.project_id, [number for _, _, number in places])
        hits += [(p, entry) for p in places if (entry := loaded.get(p[2])) and rows.allowed(policies, entry)]
        if len(hits) > limit:
            break
    entries = [entry for _, entry in hits[:limit]]
    if which_picks is not None:
        entries = of_feeds.as_picked(connection, entries, which_picks)
    return Found(
        entries,
        _write_cursor(search, hits[limit - 1][0]) if len(hits) > limit else None,
        {entry.id: highlight(entry, phrases) for entry in entries} if phrases else {},
    )


def _conditions(
    connection: Connection, search: Search
) -> tuple[list[ColumnElement[bool]], ColumnElement[bool] | None]:
    # With a query, the sum keeps SQLite from walking the whole project instead of the hits.
    conditions = [(items.c.project_id + 0 if search.query else items.c.project_id) == search.project_id]
    conditions += [items.c[name] == value for name in ("origin", "kind") if (value := getattr(search, name))]
    if search.clipped:
        conditions.append(of_feeds.clipped_items(search.project_id))
    ways, which_picks = [], None
    if search.feed is not None:
        feed = storable(search.feed) if isinstance(search.feed, str) else search.feed
        members, which_picks = of_feeds.feed_items(connection, search.project_id, feed)
        ways.append(members)
    if search.stream_ids is not None:
        ways.append(items.c.stream_id.in_(search.stream_ids))
    return [*conditions, or_(false(), *ways)] if ways else conditions, which_picks


def _places(
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]],
    tiers: Sequence[ColumnElement[bool]],
    start: Place | None,
    count: int,
) -> Iterator[list[Place]]:
    """Every hit after `start`, in order, in batches that grow while the policy hides them."""
    at, number = items.c.published_at, items.c.id
    tier, after = (start[0], start[1:]) if start else (0, None)
    while tier < len(tiers):
        query = select(at, number).where(*conditions, tiers[tier]).order_by(at.desc(), number.desc())
        if after:
            query = query.where(tuple_(at, number) < after)
        places = [(tier, *row) for row in connection.execute(query.limit(count)).all()]
        if places:
            yield places
        if len(places) < count:
            tier, after = tier + 1, None
        else:
            after, count = places[-1][1:], min(count * 4, _MOST_ROWS_AT_ONCE)


def _phrases(query: str) -> list[tuple[str, ...]]:
    """What an item must hold: each quoted passage, and each run of characters between spaces."""
    parts = (tuple(terms_of(quoted or run)) for quoted, run in _PART.findall(storable(query)))
    return list(dict.fromkeys(filter(None, parts)))


def _tiers(phrases: Sequence[tuple[str, ...]], sqlite: bool) -> list[ColumnElement[bool]]:
    both, either, but_not, then = (
        (" AND ", " OR ", " NOT ", " + ") if sqlite else (" & ", " | ", " & !", " <-> ")
    )
    ranked = list(dict.fromkeys(term for phrase in phrases for term in phrase))[:_RANKED_TERMS]

    def joined(operator: str, parts: Iterable[str]) -> str:
        return f"({operator.join(parts)})"

    def every_term(*marks: str) -> str:
        return joined(both, (joined(either, (mark + term for mark in marks)) for term in ranked))

    found = joined(both, (joined(then, phrase) for phrase in phrases))
    repeated = every_term(IN_TITLE, OFTEN, TWICE)
    # Each level includes the ones before it.
    levels = [
        every_term(IN_TITLE),
        every_term(IN_TITLE, OFTEN),
        repeated,
        joined(either, [repeated, *(IN_TITLE + term for term in ranked)]),
    ]
    expressions = [
        joined(both, (found, levels[0])),
        *(joined(both, (found, levels[n])) + but_not + levels[n - 1] for n in range(1, len(levels))),
        found + but_not + levels[-1],
    ]
    hits = (
        "SELECT rowid FROM item_search WHERE item_search MATCH :terms"
        if sqlite
        else "SELECT item_id FROM item_texts WHERE vector @@ CAST(:terms AS tsquery)"
    )
    return [items.c.id.in_(text(hits).bindparams(terms=terms).columns(items.c.id)) for terms in expressions]


def _write_cursor(search: Search, place: Place) -> str:
    packed = _PLACE.pack(*place)
    return base64.urlsafe_b64encode(
        packed + hashlib.sha256(ascii(search).encode() + packed).digest()[:7]
    ).decode()


def _read_cursor(search: Search, cursor: str) -> Place:
    with suppress(ValueError, struct.error):
        place: Place = _PLACE.unpack_from(base64.urlsafe_b64decode(cursor))
        if _write_cursor(search, place) == cursor:
            return place
    raise Invalid(
        "cursor: it is damaged, or belongs to another search. Start again without it.", field="cursor"
    )
