"""How each person likes to read."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select

from headwater.access.grant import Grant
from headwater.errors import Forbidden
from headwater.json_text import to_json
from headwater.store.database import Database, insert_or_replace, lock
from headwater.store.tables.reading import reading_preferences

_OF_USER = select(reading_preferences.c.choices).where(reading_preferences.c.user_id == bindparam("user"))


class Choices(Struct, frozen=True, omit_defaults=True):
    unread_only: bool = True
    oldest_first: bool = False
    compact: bool = False
    fold_stories: bool = True
    read_on_opening: bool = True
    read_on_scrolling: bool = False
    # Reading the entry that stands for a story marks those that are folded into it.
    read_whole_story: bool = True


class Preferences:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def of(self, grant: Grant) -> Choices:
        return await self._db.read(_load, grant.user_id or 0)

    async def change(self, grant: Grant, changes: Mapping[str, bool]) -> None:
        """`changes` names fields of `Choices`. The others stay, so two tabs do not undo each other."""
        grant.require("feeds:read")
        if grant.run_id or not grant.user_id:
            raise Forbidden("Reading preferences are a person's, so a run cannot change them.")
        await self._db.write(_change, grant.user_id, changes)


def _load(connection: Connection, user_id: int) -> Choices:
    return msgspec.json.decode(connection.scalar(_OF_USER, {"user": user_id}) or "{}", type=Choices)


def _change(connection: Connection, user_id: int, changes: Mapping[str, bool]) -> None:
    lock(connection, f"preferences:{user_id}")
    choices = to_json(replace(_load(connection, user_id), **changes))
    row = {"user_id": user_id, "choices": choices}
    connection.execute(insert_or_replace(connection, reading_preferences), row)
