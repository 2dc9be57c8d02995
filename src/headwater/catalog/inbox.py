"""The items that runs put in front of a project's people."""

from functools import lru_cache

from sqlalchemy import Connection, Select, func, select, update

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import numbers
from headwater.catalog.reader import Reader, Readers
from headwater.errors import NotFound
from headwater.store.database import Database, batches, upsert
from headwater.store.tables.catalog import inbox
from headwater.timeline.entry import Entry


class Inbox:
    def __init__(self, db: Database, readers: Readers) -> None:
        self._db = db
        self._readers = readers

    async def post(self, grant: Grant, item_id: str) -> None:
        """An item is posted once, however often this is called."""
        grant.require("catalog:write")
        reader = await self._readers.of(grant)

        def store(connection: Connection) -> None:
            numbers.lock_catalog(connection)
            id = int(reader.load_one(connection, item_id).id)
            posting = upsert(connection, inbox).values(project_id=grant.project_id, item_id=id)
            connection.execute(posting.on_conflict_do_nothing())

        await self._db.write(store)

    async def dismiss(self, grant: Grant, item_id: str) -> None:
        """Takes it out of the inbox. It stays in the catalog."""
        grant.require("catalog:write")
        posted = (inbox.c.project_id == grant.project_id, inbox.c.item_id == numbers.number_of(item_id))
        dismissal = update(inbox).where(*posted).values(dismissed_at=clock.now())
        if not await self._db.change(dismissal):
            raise NotFound(f"The inbox holds no item {item_id[:40]!r}.")

    async def count(self, grant: Grant) -> int:
        grant.require("catalog:read")
        query = _count(grant.project_id)
        return await self._db.read(lambda connection: connection.execute(query).scalar_one())

    async def list(self, grant: Grant, limit: int = 200) -> list[Entry]:
        """What is not dismissed, the latest first."""
        grant.require("catalog:read")
        return await self._db.read(_latest, await self._readers.of(grant), limit)


def _waiting(project_id: int) -> Select[int]:
    return select(inbox.c.item_id).where(inbox.c.project_id == project_id, inbox.c.dismissed_at.is_(None))


# Every page counts the inbox, and building the statement takes longer than running it.
@lru_cache(maxsize=256)
def _count(project_id: int) -> Select[int]:
    return _waiting(project_id).with_only_columns(func.count())


def _latest(connection: Connection, reader: Reader, limit: int) -> list[Entry]:
    entries: list[Entry] = []
    for batch in batches(connection.scalars(_waiting(reader.project.id).order_by(inbox.c.id.desc())).all()):
        found = reader.load(connection, batch)
        entries += [found[id] for id in batch if id in found]
        if len(entries) >= limit:
            break
    return entries[:limit]
