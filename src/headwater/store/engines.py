"""How connections to each database are pooled and set up."""

import sqlite3
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

from headwater.json_text import to_json
from headwater.store.outages import BUSY_SECONDS, NOTICE_SECONDS


def sqlite_engine(url: URL, pool_size: int) -> Engine:
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": BUSY_SECONDS},
        pool_size=pool_size,
        pool_use_lifo=True,
        hide_parameters=True,
        json_serializer=to_json,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")
        # Without it, most builds of SQLite leave an erased address in the file's free pages.
        connection.execute("PRAGMA secure_delete=ON")
        # Otherwise the log keeps the size of the largest transaction.
        connection.execute(f"PRAGMA journal_size_limit={64 * 2**20}")

    return engine


def postgres_engine(url: URL, pool_size: int) -> Engine:
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        pool_size=pool_size,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # The planner overrates a selection's subqueries, and then compiles for longer than they would run.
        connection.execute("SET jit = off")
        # A plan made without the values takes a range of ids for a narrow one, and walks the archive.
        connection.execute("SET plan_cache_mode = force_custom_plan")
        # The default is a spinning disk's, and has a subquery read a small table whole for every row.
        connection.execute("SET random_page_cost = 1.1")
        # Only an exclusive lock, such as that of VACUUM FULL, stops a read. A write sets its own limit.
        connection.execute(f"SET lock_timeout = '{NOTICE_SECONDS}s'")

    return engine
