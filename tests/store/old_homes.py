"""Stored homes of released formats, laid out as that release left them, on either database."""

import json
import zipfile
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, inspect

from headwater.store.database import SQLITE_FILE, Database, database_url
from headwater.store.schema import MIGRATIONS

HOMES = Path(__file__).with_name("homes")


def facts_of(name):
    """What was written down when the home was made."""
    return json.loads((HOMES / f"{name}.json").read_text())


def lay_out(name, settings):
    with zipfile.ZipFile(HOMES / f"{name}.zip") as archive:
        archive.extractall(settings.home)
    if settings.database_url:
        _load_into_postgres(name[:4], settings)
        (settings.home / SQLITE_FILE).unlink()


def contents(settings):
    """Every row of every table, read without upgrading."""
    with closing(Database(database_url(settings))) as db, db.reading() as connection:
        tables = set(inspect(connection).get_table_names()) - {"item_search"}
        return {
            name: sorted(map(repr, connection.exec_driver_sql(f"SELECT * FROM {name}"))) for name in tables
        }


def _load_into_postgres(version, settings):
    file, tables = create_engine(f"sqlite:///{settings.home / SQLITE_FILE}"), MetaData()
    with closing(Database(database_url(settings))) as db, db.writing() as target, file.connect() as source:
        config = Config(attributes={"connection": target, "settings": settings})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, version)
        tables.reflect(source, only=lambda name, _: not name.startswith("item_search"))
        for table in tables.sorted_tables:
            target.execute(table.delete())
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
            if "id" in table.c and table.c.id.type.python_type is int:
                last = (
                    f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), max(id)) FROM {table.name}"
                )
                target.exec_driver_sql(last)
    file.dispose()
