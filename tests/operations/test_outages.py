"""A database that can be read but not written, a backup that is stopped, and a file that should shrink."""

import asyncio
import random
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager

import psycopg
import pytest

from headwater.config.feed import Definition
from headwater.errors import Unavailable
from headwater.feeds.paging.request import PageRequest
from headwater.operations.backup import back_up
from headwater.operations.doctor import examine
from headwater.operations.staging import staging
from headwater.store import outages
from headwater.store.database import SQLITE_FILE
from headwater.store.tables import metadata
from tests.support.homes import Blogs
from tests.support.postgres import postgres_only, sqlite_only
from tests.support.server import running, sign_in

STOPPED_HALFWAY = """
import os, sys, zipfile
from headwater.cli.main import main

number = int(sys.argv.pop(1))
zipfile.ZipFile.write = lambda *_: os.kill(os.getpid(), number)
main()
"""


@contextmanager
def locking(settings, monkeypatch):
    """Another program holds every lock, and writes soon give up on it."""
    if settings.database_url:
        other = psycopg.connect(settings.database_url)
        other.execute(f"LOCK {', '.join(metadata.tables)} IN EXCLUSIVE MODE")
    else:
        other = sqlite3.connect(settings.home / SQLITE_FILE, isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
    with closing(other), monkeypatch.context() as patch:
        patch.setattr(outages, "NOTICE_SECONDS", 0.05)
        patch.setattr(outages, "PATIENCE_SECONDS", 0.3)
        yield
        # After a mere close, PostgreSQL would give the locks up in its own time.
        other.rollback()


async def test_reading_goes_on_while_another_program_locks_the_database(
    app, grant, serve, advance, monkeypatch
):
    blogs, session = await Blogs().start(serve), await sign_in(app)
    async with running(app) as client:
        await client.put("/api/v1/feeds/news", {"streams": [{"source": "rss", "selector": blogs.url}]})
        assert len((await client.post("/api/v1/page", {"feed": "news"})).json()["items"]) == 3
        advance(86400)
        # Locking all tables could deadlock with the indexer's transaction.
        await app.catalog.index()
        with locking(app.settings, monkeypatch):
            with pytest.raises(Unavailable, match="locked"):
                await app.sync.poll_due()
            page = (await client.post("/api/v1/page", {"feed": "news"})).json()
            assert len(page["items"]) == 3 and "locked" in page["notes"][0]["message"]
            shown = await client.get("/news", session=session)
            assert shown.status == 200 and "Harbour" in shown.text and "has locked" in shown.text
            opened = await client.get(f"/-/items/{page['items'][0]['id']}", session=session)
            assert opened.status == 200 and "has locked" in opened.text
            called = await app.tools.call(grant, "feed_read", {"feed": "news"})
            assert not called.is_error and "Harbour" in called.text
            refused = await client.delete("/api/v1/feeds/news")
            assert refused.status == 503 and "locked" in refused.text
        monkeypatch.setattr(outages, "_FULL_SECONDS", 0)
        await app.sync.poll_due()
        assert (await client.post("/api/v1/page", {"feed": "news"})).json()["notes"] == []
        assert "locked" not in (await client.get("/news", session=session)).text


@postgres_only
async def test_a_read_only_postgresql_is_an_outage(app, grant, database_url):
    await app.feeds.put(grant, "port", Definition())
    with psycopg.connect(database_url, autocommit=True) as other:
        other.execute(f"ALTER DATABASE {other.info.dbname} SET default_transaction_read_only = on")
    app.db.engine.dispose()
    with pytest.raises(Unavailable, match="read-only"):
        await app.feeds.put(grant, "news", Definition())
    assert not (await app.tools.call(grant, "feed_list", {})).is_error
    assert any([f.level == "problem" and "read-only" in f.message async for f in examine(app.settings)])


@sqlite_only
async def test_a_stopped_backup_leaves_nothing_and_the_next_clears_up_after_a_killed_one(
    app, environment, tmp_path
):
    folder = tmp_path / "backups"
    folder.mkdir()

    async def left_by(stop):
        command = (sys.executable, "-c", STOPPED_HALFWAY, str(stop.value), "backup", str(folder))
        assert await (await asyncio.create_subprocess_exec(*command, env=environment)).wait() != 0
        return [path.name for path in folder.iterdir()]

    assert await left_by(signal.SIGTERM) == []
    (left,) = await left_by(signal.SIGKILL)
    assert left.startswith("unfinished") and not (folder / left).stat().st_mode & 0o077
    with staging(folder) as under_way:
        back_up(app.settings, folder / "b.zip")
        assert set(folder.iterdir()) == {under_way, folder / "b.zip"}


@sqlite_only
async def test_the_file_shrinks_after_keep_days(app, grant, serve, settings, advance):
    (settings.home / "sources/rss.yaml").write_text(
        "protocol: rss\nallowPrivateHosts: 127.0.0.1\nkeepDays: 2"
    )
    blogs = await Blogs(count=100, text=random.Random(1).randbytes(20_000).hex()).start(serve)
    await app.feeds.put(grant, "news", Definition(streams=blogs.streams(1)))
    assert (await app.pager.page(grant, PageRequest(feed="news"), patient=True)).items

    def size():
        return sum(path.stat().st_size for path in settings.home.glob(f"{SQLITE_FILE}*"))

    full = size()
    advance(3 * 86400)
    await app.sync.tidy()
    await app.db.shrink()
    assert size() < full - 2_000_000
