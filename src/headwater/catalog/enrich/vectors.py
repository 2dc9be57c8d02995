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
from sqlalchemy import ColumnElement, Connection, delete, exists, or_, select

from headwater import clock
from headwater.catalog import numbers, rows
from headwater.catalog.enrich.leads import lead_of
from headwater.errors import Unavailable
from headwater.inference.embedding import Embedder
from headwater.store.database import Database, batches, upsert
from headwater.store.tables.catalog import item_vectors, items

Matrix = NDArray[np.floating[Any]]

EMBEDDED_DAYS = 90
_BATCH = 32
# After this many, the background work looks again for newer items.
_STEP = 512
_SCAN = 10_000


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
        query = (
            select(item_vectors.c.item_id, item_vectors.c.vector)
            .join_from(item_vectors, items)
            .where(item_vectors.c.model == embedder.name, items.c.project_id == project_id, *where)
        )

        def scan(connection: Connection) -> list[tuple[int, float]]:
            best: list[tuple[int, float]] = []
            for part in connection.execute(query).partitions(_SCAN):
                cosines = unpack_vectors([stored for _, stored in part]) @ vector
                best += [(part[n][0], float(cosines[n])) for n in np.argsort(-cosines)[:limit]]
            return sorted(best, key=lambda pair: -pair[1])[:limit]

        return await self._db.read(scan)

    async def embed_missing(self) -> None:
        """Returns when every item that should have a vector has one."""
        while (embedder := await self._embedder()) and (ids := await self._db.read(_missing, embedder.name)):
            await self._embed_items(embedder, ids)

    async def tidy(self) -> None:
        wanted = exists().where(items.c.id == item_vectors.c.item_id, _should_have_one())
        await self._db.write(
            lambda connection: connection.execute(delete(item_vectors).where(~wanted)).rowcount
        )

    async def _required(self) -> Embedder:
        if embedder := await self._embedder():
            return embedder
        raise Unavailable("The built-in models are switched off, and no other model gives embeddings.")

    async def _embed_items(self, embedder: Embedder, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _BATCH):
            if leads := await self._db.read(_leads, ids[start : start + _BATCH]):
                vectors = await _embed(embedder, list(leads.values()))
                made = dict(zip(leads, map(pack_vector, vectors), strict=True))
                await self._db.write(_store, embedder.name, made, flush=False)


def unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def pack_vector(vector: Matrix) -> bytes:
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes())


def unpack_vectors(stored: Sequence[bytes]) -> Matrix:
    return unit(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32))


async def _embed(embedder: Embedder, texts: Sequence[str]) -> Matrix:
    vectors: list[list[float]] = []
    for start in range(0, len(texts), _BATCH):
        # Hosted models refuse an empty text.
        vectors += await embedder.embed([text or "-" for text in texts[start : start + _BATCH]])
    return await asyncio.to_thread(lambda: unit(np.nan_to_num(np.array(vectors, np.float32))))


def _should_have_one() -> ColumnElement[bool]:
    return or_(items.c.published_at > clock.now() - EMBEDDED_DAYS * clock.DAY, ~rows.NOBODY_KEEPS)


def _missing(connection: Connection, model: str) -> Sequence[int]:
    has_one = exists().where(item_vectors.c.item_id == items.c.id, item_vectors.c.model == model)
    query = select(items.c.id).where(~has_one, _should_have_one()).order_by(items.c.published_at.desc())
    return connection.scalars(query.limit(_STEP)).all()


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
    # The others were deleted meanwhile.
    if ids := connection.scalars(select(items.c.id).where(items.c.id.in_(made))).all():
        adding = upsert(connection, item_vectors)
        replacing = adding.on_conflict_do_update(
            index_elements=["item_id"], set_={"model": model, "vector": adding.excluded.vector}
        )
        connection.execute(replacing, [{"item_id": id, "model": model, "vector": made[id]} for id in ids])
