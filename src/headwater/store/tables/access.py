"""People, projects and their credentials."""

from sqlalchemy import Column, Table, Text

from headwater.store.tables.base import MEMOISED, Id, metadata

projects = Table(
    "projects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    info=MEMOISED,
    sqlite_autoincrement=True,
)

users = Table(
    "users",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    info=MEMOISED,
    sqlite_autoincrement=True,
)
