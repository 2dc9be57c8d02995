"""A whole home in one zip file: the database, the key and the operator's documents.

The database in a backup is always a SQLite file, whichever kind it came from. So it restores to
either kind, needs no `pg_dump`, and an old backup is migrated like any old home.
"""

import os
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from sqlalchemy import exc

from headwater import clock
from headwater.access.keyring import KEY_FILE, Keyring
from headwater.access.secrets import Secrets
from headwater.errors import Conflict, HeadwaterError, Invalid, NotFound, Unavailable
from headwater.jobs.presence import any_here, living
from headwater.jobs.service import QUEUE_FILE
from headwater.operations.copying import IN_USE, copy_tables, holds_data, snapshot
from headwater.operations.counters import last_ids, skip_lost_ids
from headwater.operations.staging import staging
from headwater.settings import Settings
from headwater.store.database import SQLITE_FILE
from headwater.store.schema import open_database

FOLDERS = ("sources", "models", "webhooks", "projects")

_DATABASE_FILES = [
    name + end for name in (SQLITE_FILE, QUEUE_FILE) for end in ("", "-wal", "-shm", "-journal")
]


def timestamp() -> str:
    return clock.from_micros(clock.now()).strftime("%Y%m%d-%H%M%S")


def back_up(settings: Settings, archive: Path) -> str | None:
    """Safe beside a running server. The file appears whole or not at all, readable only by its owner.

    Returns what the backup lacks, if anything. A cron job easily misses the server's settings.
    """
    if archive.exists():
        raise Conflict(f"{archive} exists already. Name a new file.")
    with staging(archive.parent) as stage:
        _dump(settings, stage)
        draft = stage / "draft.zip"
        draft.touch(0o600)
        with zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as out:
            out.write(stage / SQLITE_FILE, SQLITE_FILE)
            if settings.key:
                out.writestr(KEY_FILE, os.fsencode(settings.key))
            elif (settings.home / KEY_FILE).exists():
                out.write(settings.home / KEY_FILE, KEY_FILE)
            for name in _documents(settings.home):
                out.write(settings.home / name, name)
        _put(draft, archive)
    return _shortfall(settings)


def restore(settings: Settings, archive: Path, *, force: bool = False) -> Path | None:
    """Returns the folder that holds what was replaced, if anything was."""
    if not archive.is_file():
        raise NotFound(f"There is no file {archive}.")
    home = settings.home
    with staging(home, create=True) as stage:
        _unpack(archive, stage)
        key = stage / KEY_FILE
        if settings.key and key.exists():
            if key.read_bytes().strip() != os.fsencode(settings.key):
                raise Conflict("HEADWATER_KEY is not this backup's key. Unset it to use the backup's.")
            key.unlink()
        has_data, used_ids = _present_state(settings)
        occupied = has_data or _documents(home)
        if occupied and not force:
            raise Conflict(
                f"The home {home} or its database already holds data. Restore into an empty one, or add "
                "--force to replace it; what is there is then kept in a folder of the home."
            )
        # An empty database says nothing of the key: it may open the secrets of another that this home used.
        keep = occupied or _differ(home / KEY_FILE, key)
        aside = Path(tempfile.mkdtemp(prefix=f"replaced-{timestamp()}-", dir=home)) if keep else None
        # Opening the copy migrates it, or refuses it as too new, before anything is replaced.
        with closing(open_database(Settings(home=stage, key=settings.key))) as saved:
            with saved.writing() as connection:
                skip_lost_ids(connection, used_ids)
            if settings.database_url:
                if aside:
                    _dump(settings, aside)
                with (
                    closing(open_database(settings)) as db,
                    snapshot(saved) as source,
                    db.writing() as target,
                ):
                    copy_tables(source, target)
                    target.exec_driver_sql("DROP SCHEMA IF EXISTS dbos CASCADE")
        _swap(stage, home, aside, [KEY_FILE, *FOLDERS, *([] if settings.database_url else _DATABASE_FILES)])
    return aside


def _shortfall(settings: Settings) -> str | None:
    with closing(open_database(settings)) as db, db.reading() as connection:
        if not holds_data(connection):
            return "Its database is empty. Are HEADWATER_HOME and HEADWATER_DATABASE_URL the server's?"
        try:
            Secrets(db, Keyring(db, settings)).check_key_on(connection)
        except (Conflict, Unavailable) as error:
            return f"It cannot restore your secrets. {error.message}"
    return None


def _dump(settings: Settings, folder: Path) -> None:
    with closing(open_database(settings)) as db:
        if db.is_sqlite:
            with db.reading() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(folder / SQLITE_FILE),))
            with closing(sqlite3.connect(folder / SQLITE_FILE)) as copy, copy:
                copy.execute("DELETE FROM workers")
        else:
            with (
                closing(open_database(Settings(home=folder))) as new,
                snapshot(db) as source,
                new.writing() as target,
            ):
                copy_tables(source, target)


def _unpack(archive: Path, stage: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as given:
            given.getinfo(SQLITE_FILE)
            given.extractall(stage)
        with closing(sqlite3.connect(stage / SQLITE_FILE)) as copy:
            copy.execute("SELECT version_num FROM alembic_version")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, sqlite3.DatabaseError):
        raise Invalid(f"{archive} is damaged, or was not made by `headwater backup`.") from None
    for name in (KEY_FILE, SQLITE_FILE):
        if (stage / name).exists():
            (stage / name).chmod(0o600)


def _present_state(settings: Settings) -> tuple[bool, dict[str, int]]:
    """Whether the database holds data, and the last ids that it gave out. Raises if it is in use."""
    try:
        with closing(open_database(settings)) as db, db.reading() as connection:
            in_use, occupied = bool(living(connection, settings.home)), holds_data(connection)
            used_ids = last_ids(connection)
    except (exc.DatabaseError, HeadwaterError) as error:
        if not settings.database_url:
            # A file that is damaged or too new is a reason to restore, and is still worth keeping.
            in_use, occupied, used_ids = any_here(settings.home), True, {}
        elif isinstance(error, Conflict):
            raise Conflict("A newer Headwater wrote this database. Restore into an empty one.") from None
        else:
            raise
    if in_use:
        raise Conflict(IN_USE)
    return occupied, used_ids


def _differ(old: Path, new: Path) -> bool:
    return old.exists() and not (new.exists() and old.read_bytes() == new.read_bytes())


def _swap(stage: Path, home: Path, aside: Path | None, names: list[str]) -> None:
    old = aside or Path(tempfile.mkdtemp(dir=stage))
    for name in names:
        if os.path.lexists(home / name):
            (home / name).rename(old / name)
    for name in names:
        if (stage / name).exists():
            _put(stage / name, home / name)


def _put(draft: Path, place: Path) -> None:
    if draft.is_file():
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
    draft.rename(place)


def _documents(home: Path) -> list[Path]:
    return [
        path.relative_to(home)
        for folder in FOLDERS
        for parent, _, names in os.walk(home / folder, followlinks=True)
        for name in sorted(names)
        if (path := Path(parent, name)).is_file()
    ]
