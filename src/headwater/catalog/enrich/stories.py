"""Giving new items their story. `folding` has the rules, and this finds the items and stores the result."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select, update

from headwater import clock
from headwater.catalog import numbers
from headwater.catalog.enrich.folding import SPAN, VERSION, StoryItem, fold
from headwater.catalog.enrich.vectors import Vectors
from headwater.catalog.enrich.versions import store_version, stored_version
from headwater.errors import Unavailable
from headwater.inference.embedded.models import LocalEmbedder
from headwater.store.database import Database
from headwater.store.tables.access import projects
from headwater.store.tables.catalog import items

# What is dated this long before a project's latest item is nobody's news, and gets no story.
_RECENT = 14 * clock.DAY
# The row holds the version of the rules, the embedding model, and the arrival number that was reached.
_NAME = "stories"
_AT_ONCE = 4000
_FOLDABLE = (items.c.origin == "synced", items.c.kind == "entry")


class Stories:
    def __init__(self, db: Database, vectors: Vectors) -> None:
        self._db, self._vectors = db, vectors
        self._by_titles_through = 0
        self._folding = asyncio.Lock()

    async def fold_new(self) -> None:
        """Returns when all that is stored by now has its story. It embeds the items that it needs."""
        async with self._folding:
            model = await self._vectors.model()
            version, latest = f"{VERSION} {model}", await self._db.read(numbers.latest)
            floor = await self._db.read(_reached, version)
            if floor is None:
                floor = self._by_titles_through = 0
                await self._db.write(_start_over, version)
            if floor == latest:
                return
            try:
                await self._fold(floor, latest, model)
            except Unavailable:
                # The stored arrival number is not advanced, so these items are looked at again once the model
                # works.
                await self._fold(max(floor, self._by_titles_through), latest, None)
                self._by_titles_through = latest
            else:
                await self._db.write(_note, version, latest, flush=False)

    async def retold(self, earlier: Sequence[int], new: Sequence[int]) -> set[int]:
        """Those of `new` that tell the story of one before them, judged among these items alone."""
        settled, waiting = await self._db.read(_named, earlier), await self._db.read(_named, new)
        model, vectors = await self._vectors.model(), {}
        with suppress(Unavailable):
            vectors = await self._vectors.of_items([one.id for one in (*settled, *waiting)])
        known_scale = model == LocalEmbedder.name
        found = await asyncio.to_thread(fold, settled, waiting, vectors, known_scale=known_scale)
        return {id for id, story in found.items() if id != story}

    async def _fold(self, floor: int, ceiling: int, model: str | None) -> None:
        for project_id, waiting in (await self._db.read(_arrived, floor, ceiling)).items():
            for batch in _newest_first(waiting):
                first, last = waiting[batch[0]] - SPAN, waiting[batch[-1]] + SPAN
                near = await self._db.read(_dated, project_id, first, last, ceiling)
                settled = [one for id, one in near.items() if id not in waiting]
                new = [near[id] for id in batch if id in near]
                ids = [one.id for one in (*settled, *new)]
                vectors = await self._vectors.of_items(ids) if model else {}
                known_scale = model == LocalEmbedder.name
                if found := await asyncio.to_thread(fold, settled, new, vectors, known_scale=known_scale):
                    await self._db.write(_store, found, flush=False)
                for id in batch:
                    del waiting[id]


def _newest_first(times: Mapping[int, int]) -> Iterator[list[int]]:
    """Batches of ids that are dated close together. Within each, the oldest comes first."""
    ids = sorted(times, key=lambda id: (times[id], id))
    while ids:
        earliest = times[ids[-1]] - SPAN
        batch = [id for id in ids[-_AT_ONCE:] if times[id] >= earliest]
        del ids[-len(batch) :]
        yield batch


def _recent(connection: Connection) -> dict[int, ColumnElement[bool]]:
    """For each project, the test for its recent items."""
    own = select(func.max(items.c.published_at)).where(items.c.project_id == projects.c.id).scalar_subquery()
    return {
        id: (items.c.project_id == id) & (items.c.published_at > min(latest, clock.now()) - _RECENT)
        for id, latest in connection.execute(select(projects.c.id, own)).all()
        if latest is not None
    }


def _arrived(connection: Connection, floor: int, ceiling: int) -> dict[int, dict[int, int]]:
    """For each project, the time of each new item."""
    found: defaultdict[int, dict[int, int]] = defaultdict(dict)
    query = select(items.c.id, items.c.published_at).where(items.c.id.between(floor + 1, ceiling), *_FOLDABLE)
    for project_id, is_recent in _recent(connection).items():
        found[project_id].update(connection.execute(query.where(is_recent)).all())
    return found


def _dated(
    connection: Connection, project_id: int, first: int, last: int, ceiling: int
) -> dict[int, StoryItem]:
    query = select(*(items.c[name] for name in StoryItem._fields)).where(
        items.c.project_id == project_id, items.c.published_at.between(first, last), items.c.id <= ceiling
    )
    rows = connection.execute(query.where(*_FOLDABLE).order_by(items.c.published_at, items.c.id))
    return {row.id: StoryItem._make(row) for row in rows}


def _named(connection: Connection, ids: Sequence[int]) -> list[StoryItem]:
    query = select(*(items.c[name] for name in StoryItem._fields)).where(items.c.id.in_(ids), *_FOLDABLE)
    return [
        StoryItem._make(row)._replace(story=None) for row in connection.execute(query.order_by(items.c.id))
    ]


def _store(connection: Connection, stories: Mapping[int, int]) -> None:
    numbers.lock_catalog(connection)
    joining = update(items).where(items.c.id == bindparam("item")).values(story=bindparam("joins"))
    connection.execute(joining, [{"item": id, "joins": story} for id, story in stories.items()])


def _reached(connection: Connection, version: str) -> int | None:
    made_with, _, number = stored_version(connection, _NAME).rpartition(" ")
    return int(number) if made_with == version else None


def _note(connection: Connection, version: str, number: int) -> None:
    store_version(connection, _NAME, f"{version} {number}")


def _start_over(connection: Connection, version: str) -> None:
    """Leaves the recent items only the stories that their links give them."""
    numbers.lock_catalog(connection)
    twin = items.alias("twin")
    first_twin = select(func.min(twin.c.id)).where(twin.c.link == items.c.link, twin.c.has_twin)
    by_link = case((items.c.has_twin, first_twin.scalar_subquery()))
    for is_recent in _recent(connection).values():
        connection.execute(update(items).where(is_recent, items.c.story.is_not(None)).values(story=by_link))
    _note(connection, version, 0)
