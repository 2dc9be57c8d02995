"""The items that runs put in front of a project's people."""

from sqlalchemy import Connection, select, update

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import rows
from headwater.errors import NotFound
from headwater.store.database import Database, upsert
from headwater.store.tables.catalog import inbox
from headwater.timeline.entry import Entry
from headwater.timeline.policy import Policies


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def post(self, project_id: int, item_id: str) -> None:
        """An item is posted once, however often this is called."""

        def store(connection: Connection) -> None:
            rows.lock_catalog(connection)
            number = rows.require_item(connection, project_id, item_id)
            posting = upsert(connection, inbox).values(project_id=project_id, item_id=number)
            connection.execute(posting.on_conflict_do_nothing())

        await self._db.write(store)

    async def dismiss(self, grant: Grant, item_id: str) -> None:
        """Takes it out of the inbox. It stays in the catalog."""
        grant.require("catalog:write")
        posted = (inbox.c.project_id == grant.project_id, inbox.c.item_id == rows.number_of(item_id))
        dismissal = update(inbox).where(*posted).values(dismissed_at=clock.now())
        if not await self._db.write(lambda connection: connection.execute(dismissal).rowcount):
            raise NotFound(f"The inbox holds no item {item_id[:40]!r}.")

    async def count(self, grant: Grant) -> int:
        grant.require("catalog:read")
        return len(await self._db.memo(_waiting, grant.project_id))

    async def list(self, grant: Grant, policies: Policies, limit: int = 200) -> list[Entry]:
        """What is not dismissed, the latest first."""
        grant.require("catalog:read")
        entries: list[Entry] = []
        for batch in rows.batches(await self._db.memo(_waiting, grant.project_id)):
            found = await self._db.read(rows.load, grant.project_id, batch)
            entries += [found[n] for n in batch if n in found and rows.allowed(policies, found[n])]
            if len(entries) >= limit:
                break
        return entries[:limit]


def _waiting(connection: Connection, project_id: int) -> tuple[int, ...]:
    query = select(inbox.c.item_id).where(inbox.c.project_id == project_id, inbox.c.dismissed_at.is_(None))
    return tuple(connection.scalars(query.order_by(inbox.c.id.desc())))
