"""Items that lack a search's words, but are near them in meaning."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlalchemy import Connection, select

from headwater.catalog.chunks import load_listed
from headwater.catalog.conditions import among
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.redaction import is_redacted
from headwater.catalog.selection import Part, Selection
from headwater.errors import HeadwaterError
from headwater.store.database import Database
from headwater.store.tables.catalog import item_vectors, items
from headwater.timeline.entry import Entry
from headwater.timeline.query import AllOf

if TYPE_CHECKING:
    from headwater.catalog.enrich.vectors import Vectors

MAX_NEAR = 10
# With the built-in model, texts on different subjects seldom come closer than this.
_LEAST_COSINE = 0.35
_CANDIDATES = 300
# The exact hits do not wait longer than this for a model that is slow or still starting.
_SECONDS = 3

_ANY_VECTOR = select(item_vectors.c.item_id).limit(1)


class ByMeaning:
    def __init__(self, db: Database, vectors: Callable[[], "Vectors"]) -> None:
        """`vectors` is called only once there are any, since it brings numpy into memory."""
        self._db, self._vectors = db, vectors

    async def find(self, reader: Reader, selection: Selection, text: str) -> list[Entry]:
        """The nearest first. Without vectors, or without a model that answers, there are none."""
        if not await self._db.scalar(_ANY_VECTOR):
            return []
        ids = selection.subscriptions or _subscriptions(selection.parts)
        within = [among(items.c.subscription_id, ids)] if ids else []
        with suppress(HeadwaterError, TimeoutError):
            async with asyncio.timeout(_SECONDS):
                nearest = await self._vectors().nearest(reader.project.id, text, _CANDIDATES, *within)
            close = [id for id, cosine in nearest if cosine >= _LEAST_COSINE]
            return await self._db.read(_not_hits, reader, selection, close)
        return []


def _subscriptions(parts: tuple[Part, ...]) -> tuple[int, ...]:
    """The subscriptions that all of the parts' items belong to, if they do."""
    if any(part != Part(subscriptions=part.subscriptions, criteria=part.criteria) for part in parts):
        return ()
    return tuple(id for part in parts for id in part.subscriptions)


def _not_hits(connection: Connection, reader: Reader, selection: Selection, close: list[int]) -> list[Entry]:
    words = selection.words
    selection = replace(selection, words=AllOf((), (AllOf(words.parts), *words.unless)))
    listing = Listing(connection, selection, reader.viewer)
    selected = listing.among(close)
    ids = [id for id in close if id in selected][:MAX_NEAR]
    found = load_listed(connection, reader, selection, listing, ids)
    # A vector stands for the whole text, so it could be near because of what is hidden.
    return [found[id] for id in ids if id in found and not is_redacted(found[id])]
