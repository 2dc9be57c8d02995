"""Each item's meaning as a vector. It is worked out once, and sift, stories and search by meaning share it.

The items of the last 90 days, and all that are kept, are embedded in the background, newest first. A vector
is stored as one byte for each dimension, with its model's name: those of another model count as missing.
Nothing here applies content policy, so ids go through a `Reader` before anything is shown.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, and_, delete, exists, or_, select

from headwater import clock
from headwater.catalog import numbers, rows
from headwater.catalog.conditions import opaque
from headwater.catalog.enrich.leads import lead_of
from headwater.errors import Unavailable
from headwater.inference.embedding import Embedder
from headwater.store.database import Database, batches, insert_or_replace
from headwater.store.tables.access import projects
from headwater.store.tables.catalog import clips, inbox, item_vectors, items, picks

Matrix = NDArray[np.floating[Any]]

EMBEDDED_DAYS = 90
_BATCH = 32
# After this many, the background work looks again for newer items.
_STEP = 512
# This many vectors fit in the processor's cache.
_SCAN = 1000
_OF_ITEM = items.c.id == item_vectors.c.item_id


class Vectors:
    def __init__(self, db: Database, embedder: Callable[[], Awaitable[Embedder | None]]) -> None:
        self._db = db
        self._embedder = embedder

    async def model(self) -> str | None:
        """Its name, or None if there is none."""
        embedder = await self._embedder()
        return embedder.name if embedder else None

    async def of_texts(self, texts: Sequence[str]) -> Matrix:
        """One row of length 1 for each text. Raises `Unavailable` if no model can work now."""
        return await _embed(await self._required(), texts)

    async def of_items(self, ids: Collection[int], *, embed: bool = True) -> dict[int, Matrix]:
        """Vectors of length 1. With `embed`, the missing ones are made now, which can raise `Unavailable`."""
        embedder = await self._required()
        found = await self._db.read(_stored, embedder.name, list(ids))
        if embed and (missing := [id for id in ids if id not in found]):
            await self._embed_items(embedder, missing)
            found |= await self._db.read(_stored, embedder.name, missing)
        return found

    async def nearest(
        self, project_id: int, to: str | Matrix, limit: int, *where: ColumnElement[bool]
    ) -> list[tuple[int, float]]:
        """The ids of the embedded items closest to a text or vector, with their cosines, the closest first.

        `where` has further conditions on `items`.
        """
        embedder = await self._required()
        vector = (await _embed(embedder, [to]))[0] if isinstance(to, str) else to
        # With a join, the planner might walk the archive, of which the vectors are a small part.
        wanted = select(opaque(and_(items.c.project_id == project_id, *where))).where(_OF_ITEM)
        query = select(item_vectors.c.item_id, item_vectors.c.vector).where(
            item_vectors.c.model == embedder.name, wanted.scalar_subquery()
        )

        def scan(connection: Connection) -> list[tuple[int, float]]:
            ids: list[int] = []
            cosines = [np.empty(0)]
            for part in connection.execute(query).partitions(_SCAN):
                ids += [id for id, _ in part]
                cosines.append(unpack_vectors([stored for _, stored in part]) @ vector)
            joined = np.concatenate(cosines)
            return [(ids[n], float(joined[n])) for n in np.argsort(-joined)[:limit]]

        return await self._db.read(scan)

    async def embed_missing(self) -> None:
        """Returns when every item that should have a vector has one."""
        while (embedder := await self._embedder()) and (ids := await self._db.read(_missing, embedder.name)):
            await self._embed_items(embedder, ids)

    async def tidy(self) -> None:
        wanted = exists().where(_OF_ITEM, opaque(or_(_is_recent(), ~rows.NOBODY_KEEPS)))
        await self._db.change(delete(item_vectors).where(~wanted))

    async def _required(self) -> Embedder:
        if embedder := await self._embedder():
            return embedder
        raise Unavailable("The built-in models are switched off, and no other model gives embeddings.")

    async def _embed_items(self, embedder: Embedder, ids: Sequence[int]) -> None:
        for batch in batches(ids, _BATCH):
            if leads := await self._db.read(_leads, batch):
                vectors = await _embed(embedder, list(leads.values()))
                made = dict(zip(leads, map(pack_vector, vectors), strict=True))
                await self._db.write(_store, embedder.name, made, flush=False)


def unit(vectors: Matrix) -> Matrix:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9))


def pack_vector(vector: Matrix) -> bytes:
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes())


def unpack_vectors(stored: Sequence[bytes]) -> Matrix:
    return unit(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32))


async def _embed(embedder: Embedder, texts: Sequence[str]) -> Matrix:
    vectors: list[list[float]] = []
    for batch in batches(texts, _BATCH):
        # Hosted models refuse an empty text.
        vectors += await embedder.embed([text or "-" for text in batch])
    return await asyncio.to_thread(lambda: unit(np.nan_to_num(np.array(vectors, np.float32))))


def _is_recent() -> ColumnElement[bool]:
    return items.c.published_at > clock.now() - EMBEDDED_DAYS * clock.DAY


def _missing(connection: Connection, model: str) -> Sequence[int]:
    """The recent items first, and then the older ones that are kept. Neither query reads the archive."""

    def without_one(id: ColumnElement[int]) -> Select[int]:
        has_one = exists().where(item_vectors.c.item_id == id, item_vectors.c.model == model)
        return select(id).where(opaque(~has_one)).limit(_STEP)

    recent = without_one(items.c.id).where(_is_recent()).order_by(items.c.published_at.desc())
    queries = [recent.where(items.c.project_id == id) for id in connection.scalars(select(projects.c.id))]
    for query in (*queries, *(without_one(pointers.c.item_id) for pointers in (clips, picks, inbox))):
        if ids := connection.scalars(query).all():
            return list(dict.fromkeys(ids))
    return []


def _leads(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    texts = rows.texts_of(connection, ids)
    return {id: lead_of(texts[id].entry) for id in ids if id in texts}


def _stored(connection: Connection, model: str, ids: Sequence[int]) -> dict[int, Matrix]:
    query = select(item_vectors.c.item_id, item_vectors.c.vector).where(item_vectors.c.model == model)
    found = [
        row
        for some in batches(ids)
        for row in connection.execute(query.where(item_vectors.c.item_id.in_(some)))
    ]
    vectors = unpack_vectors([stored for _, stored in found]) if found else ()
    return {id: vector for (id, _), vector in zip(found, vectors, strict=True)}


def _store(connection: Connection, model: str, made: dict[int, bytes]) -> None:
    numbers.lock_catalog(connection)
    # Some of the items may have been deleted while they were embedded.
    if ids := connection.scalars(select(items.c.id).where(items.c.id.in_(made))).all():
        vectors = [{"item_id": id, "model": model, "vector": made[id]} for id in ids]
        connection.execute(insert_or_replace(connection, item_vectors), vectors)
