"""Stand-ins for the cursors that are too long for an address.

A cursor grows with a feed's live streams, and proxies refuse an address of 8 KB. A stand-in gives nothing
away and permits nothing: the cursor behind it is checked like any other.
"""

from hashlib import blake2b

from sqlalchemy import Connection, delete, select

from headwater import clock
from headwater.errors import Invalid, Unavailable
from headwater.store.database import Database, upsert
from headwater.store.tables.reading import long_cursors

MAX_LENGTH = 3000
KEPT_DAYS = 7
# No cursor begins with this.
_MARK = "~"


class ShortCursors:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def shorten(self, cursor: str) -> str:
        if len(cursor) <= MAX_LENGTH or self._db.outage.cause:
            return cursor
        name = _MARK + blake2b(cursor.encode(), digest_size=16).hexdigest()

        def store(connection: Connection) -> None:
            adding = upsert(connection, long_cursors).values(name=name, cursor=cursor, made_at=clock.now())
            connection.execute(adding.on_conflict_do_nothing())

        try:
            await self._db.write(store, flush=False)
        except Unavailable:
            # Reading goes on while the database takes no writes.
            return cursor
        return name

    async def expand(self, given: str) -> str:
        if not given.startswith(_MARK):
            return given
        query = select(long_cursors.c.cursor).where(long_cursors.c.name == given)
        cursor: str | None = await self._db.read(lambda connection: connection.scalar(query))
        if cursor is None:
            raise Invalid(
                f"This page is over {KEPT_DAYS} days old. Start again from the top.", field="cursor"
            )
        return cursor

    async def tidy(self) -> None:
        old = delete(long_cursors).where(long_cursors.c.made_at < clock.now() - KEPT_DAYS * clock.DAY)
        await self._db.write(lambda connection: connection.execute(old).rowcount)
