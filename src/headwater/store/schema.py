"""Opening a database at the current schema."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, exc, inspect

from headwater.errors import Conflict, Unavailable
from headwater.settings import Settings
from headwater.store.database import SQLITE_FILE, Database, database_url, lock
from headwater.store.outages import spend_reserve_if_full
from headwater.store.shrinking import require_shrinking, shrink

# The newest migration. Knowing it here keeps Alembic's import off an ordinary start.
VERSION = "0002"
MIGRATIONS = Path(__file__).with_name("migrations")
# A home has this file once its SQLite database has been copied to PostgreSQL.
MOVED_FILE = "moved-to-postgres"


def open_database(settings: Settings) -> Database:
    """Creates or migrates the home. A migration is one transaction, so an interrupted one changes nothing."""
    if not settings.database_url and (moved := settings.home / MOVED_FILE).exists():
        raise Conflict(
            "This home was moved to PostgreSQL, so set HEADWATER_DATABASE_URL. "
            f"To use its SQLite database as it was before the move, delete {moved}."
        )
    database = Database(database_url(settings))
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if database.is_sqlite and not (file := settings.home / SQLITE_FILE).exists():
            # It holds private addresses, and a home that was there already may be open to other users.
            file.touch(0o600)
        spend_reserve_if_full(settings.home)
        with database.reading() as connection:
            if _version(connection) == VERSION:
                return database
        # SQLite does not wait for another process that is also turning WAL on.
        with FileLock(settings.home / ".migration.lock"):
            _migrate(database, settings)
    except OSError as error:
        raise Unavailable(f"Cannot use the home {settings.home}: {error.strerror}.") from None
    except exc.DatabaseError as error:
        reason = str(error.orig).strip().partition("\n")[0]
        raise Unavailable(f"The database cannot be opened: {reason}.") from error
    return database


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if version and version > VERSION:
        raise Conflict(
            f"This home was written by a newer Headwater: its format is {version}, and this one reads up to "
            f"{VERSION}. Upgrade Headwater, or restore a backup from before the upgrade."
        )
    return version


def _migrate(database: Database, settings: Settings) -> None:
    from alembic import command
    from alembic.config import Config

    with database.reading() as connection:
        if database.is_sqlite:
            # An entry fills more than half of a default page, and the rest would be wasted.
            connection.exec_driver_sql("PRAGMA page_size=16384")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Zeroing the old tables would copy them all into the log. `shrink` erases them instead.
            connection.exec_driver_sql("PRAGMA secure_delete=OFF")
            connection.exec_driver_sql("PRAGMA cache_size=-16384")
            # SQLite alters a table by copying and dropping it, which must not cascade to its children.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        elif (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise Conflict(
                f"The database's encoding is {encoding}, which cannot hold every feed's text. "
                "Make another with `createdb --encoding UTF8 --locale C --template template0 NAME`."
            )
    try:
        # The pool hands back the connection that was just set up.
        with database.writing() as connection:
            if not database.is_sqlite:
                # Another machine's upgrade takes as long as it takes.
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            lock(connection, "schema")
            if (found := _version(connection)) != VERSION:
                config = Config(attributes={"connection": connection, "settings": settings})
                config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                command.upgrade(config, VERSION)
                if found and database.is_sqlite:
                    require_shrinking(connection)
        if database.is_sqlite:
            # The upgrade is done. If there is no room for this now, the server's tidying tries again.
            with suppress(Unavailable), database.reading() as connection:
                shrink(connection)
    finally:
        database.engine.dispose()
