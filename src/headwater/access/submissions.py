"""Lets a form act once, however often a double click or a reload sends it.

A repeat that follows at once gets the first reply, since the browser has dropped that one. The reply can hold
a credential, so its key is derived from the submission, of which only a hash is stored.
"""

import asyncio
from collections.abc import Awaitable, Callable

from sqlalchemy import Connection, delete, select, update

from headwater import clock
from headwater.access.credentials import digest
from headwater.access.keyring import Keyring
from headwater.access.sessions import SESSION_LIFETIME
from headwater.errors import Conflict
from headwater.store.database import Database, upsert
from headwater.store.tables.access import submissions

REPLAY_WINDOW = 30 * clock.SECOND
_WAIT_SECONDS = 0.05
_MAX_WAITS = 100


class Submissions:
    def __init__(self, db: Database, keyring: Keyring) -> None:
        self._db = db
        self._keyring = keyring

    async def once(self, submission: str, act: Callable[[], Awaitable[bytes]]) -> bytes:
        """The reply of `act`, which runs again for the same `submission` only if it failed."""
        cipher, key = self._keyring.cipher(f"submission {submission}"), digest(submission)
        own = submissions.c.hash == key
        for _ in range(_MAX_WAITS):
            if await self._db.write(_claim, key):
                try:
                    reply = await act()
                except Exception:
                    await self._db.change(delete(submissions).where(own))
                    raise
                keeping = update(submissions).where(own).values(reply=cipher.encrypt(reply).decode())
                await self._db.change(keeping)
                return reply
            first = await self._db.first_row(select(submissions).where(own))
            if first and first.made_at + REPLAY_WINDOW < clock.now():
                break
            if first and first.reply:
                return cipher.decrypt(first.reply)
            await asyncio.sleep(_WAIT_SECONDS)
        raise Conflict("This form was sent already, so nothing was done a second time.")

    async def tidy(self) -> None:
        def remove(connection: Connection) -> None:
            age = clock.now() - submissions.c.made_at
            connection.execute(delete(submissions).where(age > SESSION_LIFETIME))
            connection.execute(update(submissions).where(age > REPLAY_WINDOW).values(reply=None))

        await self._db.write(remove)


def _claim(connection: Connection, key: str) -> bool:
    addition = upsert(connection, submissions).values(hash=key, made_at=clock.now()).on_conflict_do_nothing()
    return connection.scalar(addition.returning(submissions.c.hash)) is not None
