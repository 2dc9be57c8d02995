"""A copy of the archive that people live in: with read state, five sentence feeds, and their picks."""

import shutil
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import psycopg
from sqlalchemy import func, select, update

from benchmarks import archive
from benchmarks.corpus import RARE_WORD, WORDS
from benchmarks.harness import Postgres, new_database, output, set_up
from headwater import clock
from headwater.app import open_app
from headwater.catalog.picks import pick
from headwater.config.feed import Definition
from headwater.feeds.contents import contents_of
from headwater.settings import Settings
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import polls, subscriptions

CACHE = Path(__file__).parents[1] / ".cache/aged"
UNREAD, FAR_BEHIND = 1500, 100_000
SENTENCE_FEEDS = [f"sentence-{number}" for number in range(5)]

_READ_BY_HAND = 200
_SENTENCES = (RARE_WORD, *WORDS[3000:3004])
# Each sentence feed has picked one item in this many.
_PICKS_ONE_IN = 500


class AgedHome(NamedTuple):
    folder: Path
    database: Postgres | None
    bytes_per_item: float
    # The operator has 1,500 unread. These are the tokens of someone far behind, and of a newcomer.
    behind: str
    newcomer: str


@asynccontextmanager
async def aged_home(bench, count):
    built, template = await _archive(bench, count)
    with tempfile.TemporaryDirectory(dir=CACHE) as name, new_database(bench.postgres, template) as database:
        folder = Path(shutil.copytree(built, name, dirs_exist_ok=True))
        set_up(bench, folder, None)
        async with open_app(Settings(home=folder, database_url=database and database.url)) as app:
            tokens = await _move_in(app, bench.upstream)
            size = await app.db.read(_bytes_on_disk)
        yield AgedHome(folder, database, size / count, *tokens)


async def _archive(bench, count):
    """Its folder and its PostgreSQL database, which are built once. Delete them after a change of format."""
    folder, name = CACHE / f"{count}{'-postgres' * bool(bench.postgres)}", f"headwater_aged_{count}"
    if not (folder / "built").exists():
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        if bench.postgres:
            with psycopg.connect(f"{bench.postgres}/postgres", autocommit=True) as connection:
                connection.execute(f"DROP DATABASE IF EXISTS {name}")
                connection.execute(f"CREATE DATABASE {name}")
        environment = set_up(bench, folder, bench.postgres and f"{bench.postgres}/{name}")
        await output(sys.executable, "-m", "benchmarks.archive", str(count), env=environment)
        (folder / "built").touch()
    return folder, name


async def _move_in(app, upstream):
    operator, tokens = await app.access.grants.operator(), []
    # A new version of the analyser indexes everything again.
    await app.catalog.index()
    await app.db.write(_point_feeds_at, upstream)
    ids = await app.db.read(lambda c: c.scalars(select(items.c.id).order_by(items.c.id.desc())).all())
    for number, word in enumerate(_SENTENCES):
        # They do not read the feeds that are polled meanwhile, or their runs would be part of every figure.
        sentence = Definition(prompt=f"Anything about a {word}", includes=(f"folder-{number + 1}",))
        feed = await app.feeds.put(operator, SENTENCE_FEEDS[number], sentence)
        picked = ids[number * 50 :: _PICKS_ONE_IN]
        await app.db.write(_pick, await app.catalog.readers.of(operator), feed.id, picked[::-1])
        await archive.embed(app, picked)
    project = await app.config.of(operator.project_id)
    everything = contents_of(project, project.feed("all")).selection
    await app.read_state.mark_selection(operator, everything, ids[UNREAD + _READ_BY_HAND])
    await app.read_state.mark(operator, ids[: 8 * _READ_BY_HAND : 8])
    for name, read in (("behind", ids[FAR_BEHIND:]), ("newcomer", [])):
        await app.access.users.add(operator, name, role="reader")
        person = await app.access.projects.grant_of(operator, name)
        if read:
            await app.read_state.mark_selection(person, everything, read[0])
        tokens.append(await app.access.tokens.create(person, "bench"))
    return tokens


def _point_feeds_at(connection, upstream):
    """From then on, a feed is polled only when the benchmark asks."""
    moved = func.replace(subscriptions.c.selector, archive.NOWHERE, upstream)
    connection.execute(update(subscriptions).values(selector=moved))
    connection.execute(update(polls).values(synced_at=clock.now(), due_at=clock.now() + clock.DAY))


def _pick(connection, reader, feed_id, ids):
    for id in ids:
        pick(connection, reader, feed_id, SimpleNamespace(id=id, origin="synced"), "It fits.", 0.9)


def _bytes_on_disk(connection):
    if connection.dialect.name == "sqlite":
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return connection.exec_driver_sql(size).scalar()
    connection.exec_driver_sql("VACUUM ANALYZE")
    return connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar()
