import asyncio
import signal
import sys
from contextlib import closing

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from headwater.errors import Conflict, Unavailable
from headwater.settings import Settings
from headwater.store import database
from headwater.store.database import SQLITE_FILE, Database, database_url, lock
from headwater.store.schema import MIGRATIONS, VERSION, open_database
from headwater.store.tables import metadata
from tests.support.postgres import postgres_only

KILLED_HALFWAY = """
import os, signal
from sqlalchemy import Table, event
from headwater.settings import load_settings
from headwater.store.schema import open_database

@event.listens_for(Table, "after_create")
def die(table, *_, **__):
    if table.name == "items":
        os.kill(os.getpid(), signal.SIGKILL)

open_database(load_settings())
"""


def test_the_migrations_lead_to_the_tables(settings):
    def is_ours(item, name, *_):
        return not (name or "").startswith(("item_search", "vector"))

    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == VERSION
    with closing(open_database(settings)) as db, db.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_object": is_ours})
        assert compare_metadata(context, metadata) == []


def test_no_migration_drops_a_trigger_or_a_counter(tmp_path):
    query = "SELECT name, sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE tbl_name != 'alembic_version'"
    with create_engine("sqlite://").connect() as declared:
        metadata.create_all(declared)
        with closing(open_database(Settings(home=tmp_path))) as db, db.reading() as migrated:
            assert set(migrated.exec_driver_sql(query)) == set(declared.exec_driver_sql(query))
            assert migrated.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1


def test_a_newer_home_is_refused(settings):
    with closing(open_database(settings)) as db, db.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer Headwater"):
        open_database(settings)


def test_an_unusable_home_is_explained(tmp_path):
    (tmp_path / SQLITE_FILE).write_text("not a database, though long enough to look like one" * 9)
    with pytest.raises(Unavailable, match="not a database"):
        open_database(Settings(home=tmp_path))
    with pytest.raises(Unavailable, match="Cannot use the home"):
        open_database(Settings(home=tmp_path / SQLITE_FILE))


async def test_a_migration_that_is_killed_changes_nothing(settings, environment):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED_HALFWAY, env=environment)
    assert await process.wait() == -signal.SIGKILL
    with closing(Database(database_url(settings))) as db, db.reading() as connection:
        assert inspect(connection).get_table_names() == []
    with closing(open_database(settings)) as db, db.reading() as connection:
        assert set(metadata.tables) <= set(inspect(connection).get_table_names())


def test_only_its_owner_can_read_the_database_in_an_open_home(tmp_path):
    with closing(open_database(Settings(home=tmp_path))) as db, db.writing():
        assert {path.stat().st_mode & 0o777 for path in tmp_path.glob(f"{SQLITE_FILE}*")} == {0o600}


@postgres_only
def test_a_database_that_is_not_utf_8_is_refused(settings):
    server, _, name = settings.database_url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name}")
        connection.execute(f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with pytest.raises(Conflict, match="encoding is SQL_ASCII"):
        open_database(settings)


@postgres_only
def test_a_process_that_goes_silent_in_a_transaction_loses_its_locks(settings, monkeypatch):
    with closing(open_database(settings)) as db:
        monkeypatch.setattr(database, "_BEGIN_POSTGRES", database._BEGIN_POSTGRES.replace("30s", "300ms"))
        with pytest.raises(Unavailable, match="idle-in-transaction"), db.writing() as silent:
            lock(silent, "runs")
            with db.reading() as other:
                other.exec_driver_sql("SET lock_timeout = '30s'")
                lock(other, "runs")
