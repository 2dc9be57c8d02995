"""What each kind of derived data was made with, by its name."""

from sqlalchemy import Connection, select

from headwater.store.database import insert_or_replace
from headwater.store.tables.catalog import derived_versions


def stored_version(connection: Connection, name: str) -> str:
    """Empty if none was ever stored."""
    return connection.scalar(select(derived_versions.c.version).filter_by(name=name)) or ""


def store_version(connection: Connection, name: str, version: str) -> None:
    connection.execute(insert_or_replace(connection, derived_versions), {"name": name, "version": version})
