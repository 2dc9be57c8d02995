"""Listing and searching items.

Hits come in five tiers, by how prominent the query's words are in the item, and newest first within a
tier. An item's tier depends on that item alone. BM25 would depend on the whole catalog, so each sync
would reorder the hits under a cursor; and it has to score every hit, where tiers stop at a full page.
"""

import base64
import hashlib
import struct
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from headwater.catalog.chunks import load_listed
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.search.highlights import Highlight, highlight
from headwater.catalog.selection import Selection
from headwater.errors import Invalid
from headwater.timeline.entry import Entry
from headwater.timeline.query import AllOf, AnyOf, Phrase, Query, both, wanted_phrases
from headwater.timeline.words import BESIDE, IN_TITLE, OFTEN, TWICE, WRITTEN

MAX_LIMIT = 200

_RANKED_WORDS = 12
# A tier, a time and an item's number.
_PLACE = struct.Struct(">Bqq")

Place = tuple[int, int, int]


class Found(Struct, frozen=True, rename="camel"):
    items: list[Entry]
    next_cursor: str | None = None
    # By item id.
    highlights: dict[str, Highlight] = {}
    # True while some of the project's items cannot be found yet.
    indexing: bool = False
    # After the last hit: items that lack the words, but are near them in meaning.
    near: list[Entry] = []


def find(
    connection: Connection, reader: Reader, selection: Selection, limit: int, cursor: str | None, binding: str
) -> Found:
    """The best hits for `selection.words`. A cursor works only with the `binding` that it was made with."""
    first_tier, *start = _read_cursor(binding, cursor) if cursor else (0,)
    after = (start[0], start[1]) if start else None
    places: list[Place] = []
    for tier, words in list(enumerate(_tiers(selection.words)))[first_tier:]:
        listing = Listing(connection, replace(selection, words=words), reader.viewer)
        places += ((tier, *place) for place in listing.next(limit + 1 - len(places), after))
        after = None
        if len(places) > limit:
            break
    ids = [id for _, _, id in places[:limit]]
    found = load_listed(connection, reader, selection, Listing(connection, selection, reader.viewer), ids)
    entries = [found[id] for id in ids if id in found]
    return Found(
        entries,
        _write_cursor(binding, places[limit - 1]) if len(places) > limit else None,
        {entry.id: highlight(entry, selection.words) for entry in entries} if selection.words.parts else {},
    )


def _tiers(words: AllOf) -> list[AllOf]:
    ranked = [choices for part in words.parts if (choices := _choices(part))][:_RANKED_WORDS]
    if not ranked:
        return [words]

    def every_word(*marks: str) -> AllOf:
        return AllOf(
            tuple(AnyOf(tuple(_marked(one, mark) for one in each for mark in marks)) for each in ranked)
        )

    repeated = every_word(IN_TITLE, OFTEN, TWICE)
    any_in_title = (_marked(one, IN_TITLE) for each in ranked for one in each)
    # Each level includes the ones before it.
    levels: list[Query] = [every_word(IN_TITLE), every_word(IN_TITLE, OFTEN), repeated]
    levels.append(AnyOf((repeated, *any_in_title)))
    tiers = [AllOf((level,), tuple(levels[:n][-1:])) for n, level in enumerate(levels)]
    return [both(words, tier) for tier in (*tiers, AllOf((), (levels[-1],)))]


def _choices(part: Query) -> list[Phrase]:
    """The ways for an item to hold one part of the query."""
    return [phrase for phrase in wanted_phrases(part) if not phrase.terms[0].startswith((BESIDE, WRITTEN))]


def _marked(phrase: Phrase, mark: str) -> Query:
    last = len(phrase.terms) - 1
    terms = list(enumerate(phrase.terms))[:_RANKED_WORDS]
    return AllOf(tuple(Phrase((mark + term,), phrase.prefix and n == last) for n, term in terms))


def _write_cursor(binding: str, place: Place) -> str:
    packed = _PLACE.pack(*place)
    return base64.urlsafe_b64encode(
        packed + hashlib.sha256(ascii(binding).encode() + packed).digest()[:7]
    ).decode()


def _read_cursor(binding: str, cursor: str) -> Place:
    with suppress(ValueError, struct.error):
        place: Place = _PLACE.unpack_from(base64.urlsafe_b64decode(cursor))
        if _write_cursor(binding, place) == cursor:
            return place
    raise Invalid.at("cursor", "it is damaged, or belongs to another search. Start again without it.")
