"""Opening a database at the current schema."""

from sqlalchemy import insert, inspect

from headwater.settings import Settings
from headwater.store.database import Database, database_url, lock
from headwater.store.tables import metadata
from headwater.store.tables.base import revision


def open_database(settings: Settings) -> Database:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = Database(database_url(settings))
    if database.is_sqlite:
        with database.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    with database.writing() as connection:
        lock(connection, "schema")
        if not inspect(connection).has_table("revision"):
            metadata.create_all(connection)
            connection.execute(insert(revision).values(number=0))
    return database
