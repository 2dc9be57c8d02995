"""Moving a home from SQLite to PostgreSQL."""

from contextlib import closing

from msgspec.structs import replace

from headwater.errors import Conflict, Invalid, NotFound
from headwater.jobs.presence import living
from headwater.operations.copying import IN_USE, copy_tables, holds_data
from headwater.settings import Settings
from headwater.store.database import SQLITE_FILE
from headwater.store.schema import MOVED_FILE, open_database


def move_to_postgres(settings: Settings) -> dict[str, int]:
    """Copies the home's SQLite database into the one that `settings` names, wholly or not at all."""
    if not settings.database_url:
        raise Invalid("Name the new database: give its URL, or set HEADWATER_DATABASE_URL.")
    if not (settings.home / SQLITE_FILE).exists():
        raise NotFound(f"There is no SQLite database in {settings.home}. Is HEADWATER_HOME right?")
    with (
        closing(open_database(replace(settings, database_url=None))) as old,
        closing(open_database(settings)) as new,
        # Holding the write lock keeps a command from saving something that would be left behind.
        old.writing() as source,
        new.writing() as target,
    ):
        if living(source, settings.home) or living(target, settings.home):
            raise Conflict(IN_USE)
        if holds_data(target):
            raise Conflict("That PostgreSQL database already holds a Headwater's data. Name an empty one.")
        counts = copy_tables(source, target)
    (settings.home / MOVED_FILE).touch()
    return counts
