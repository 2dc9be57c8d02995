"""Real `headwater serve` processes that share work, are killed, or lose their disk or database."""

import asyncio
import json
import resource
import shutil
import sqlite3
from contextlib import AsyncExitStack, closing, suppress

import pytest
from msgspec.structs import replace
from sqlalchemy import Connection, func, select, update

from headwater import clock
from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.jobs.presence import SILENCE_SECONDS
from headwater.store.tables.runs import runs, workers
from headwater.store.tables.subscriptions import polls
from headwater.subscriptions.opml import Outline, write_opml
from tests.support.homes import Blogs
from tests.support.model import calls, hangs, judges, question, scripted_model
from tests.support.postgres import own_postgres, postgres_only, sqlite_only
from tests.support.runs import ended, until
from tests.support.server import HEADWATER, serving

MINT = calls(("mint_item", {"title": "Only once", "body": "A note."}))


def as_json(streams):
    return [{"source": stream.source, "selector": stream.selector} for stream in streams]


async def scroll(servers, feed, size):
    """The titles of a whole scroll, each page from the next server."""
    titles, request = [], {"feed": feed, "pageSize": size}
    for turn in range(1000):
        page = (await servers[turn % len(servers)].post("/api/v1/page", request)).json()
        titles += [entry["title"] for entry in page["items"]]
        if not page["hasMore"]:
            break
        request["cursor"] = page["nextCursor"]
    return titles


async def minted(app, grant):
    return [item.title for item in (await app.search.find(grant, Wanted(origin="minted"))).items]


@postgres_only
async def test_three_machines_share_the_work_and_outlive_one(
    app, grant, settings, environment, serve, tmp_path, monkeypatch
):
    model = await scripted_model(serve, settings, MINT, hangs, "Done.")
    blogs = await Blogs(count=5).start(serve)
    token = await app.access.tokens.create(grant, "test")
    await app.feeds.put(grant, "news", Definition(streams=blogs.streams(6)))
    await app.pager.page(grant, PageRequest(feed="news"), patient=True)
    # Times are moved in the database, to spare the test the wait.
    await app.db.write(Connection.execute, update(polls).values(due_at=0))
    # Each server starts while the addresses are due and unanswered.
    all_up = asyncio.Event()
    blogs.before = lambda path: all_up.wait()
    homes = [shutil.copytree(settings.home, tmp_path / name) for name in "abc"]
    async with AsyncExitStack() as stack:
        starts = (serving({**environment, "HEADWATER_HOME": str(home)}, token=token) for home in homes)
        servers = await asyncio.gather(*map(stack.enter_async_context, starts))

        titles = await scroll(servers, "news", 4)
        assert len(titles) == len(set(titles)) == 30
        all_up.set()

        # The feed was saved years ago, so each of the three finds that a firing was missed.
        with monkeypatch.context() as past:
            past.setattr(clock, "now", lambda: clock.DAY)
            await app.feeds.put(grant, "buy", Definition(prompt="Write a note", schedule="0 0 29 2 *"))
        await until(lambda: len(model.requests) == 2)
        worker = await app.db.read(lambda c: c.scalar(select(runs.c.worker)))
        (victim,) = [
            s for s, home in zip(servers, homes, strict=True) if (home / "workers" / worker).exists()
        ]
        # A poll that the victim had not stored yet would be made a third time.
        await until(lambda: app.db.read(lambda c: c.scalar(select(func.min(polls.c.due_at))) > 0))
        victim.process.kill()
        await victim.process.wait()
        silent = update(workers).values(seen_at=clock.now() - SILENCE_SECONDS * clock.SECOND)
        await app.db.write(Connection.execute, silent.where(workers.c.id == worker))

        (run,) = await app.runs.list(grant)
        assert (await ended(app, grant, run)).status == "done"
        assert await scroll([s for s in servers if s is not victim], "news", 7) == titles
    assert (len(await app.runs.list(grant)), len(model.requests)) == (1, 3)
    assert await minted(app, grant) == ["Only once"]
    assert set(blogs.requests.values()) == {2}


@sqlite_only
async def test_kill_during_an_import_leaves_no_half_and_it_can_be_repeated(
    app, grant, environment, serve, tmp_path
):
    addresses = [stream.selector for stream in (await Blogs().start(serve)).streams(1500)]
    opml = tmp_path / "blogs.opml"
    opml.write_bytes(write_opml([Outline(address, "Blog", "blogs") for address in addresses]))

    async def sizes():
        return [len(feed.definition.streams) for feed in await app.feeds.list(grant)]

    importer = await asyncio.create_subprocess_exec(HEADWATER, "import", opml, env=environment)
    # The streams are stored first, and the feeds next.
    await until(lambda: app.db.read(lambda c: c.execute(select(polls).limit(1)).first()), every=0.002)
    with suppress(ProcessLookupError):
        importer.kill()
    await importer.wait()
    assert await sizes() in ([0], [1500, 1500])
    await app.opml.take_in(grant, opml.read_bytes(), fetch=False)
    assert await sizes() == [1500, 1500]


@sqlite_only
async def test_kill_during_sync_and_sift_then_two_workers(app, grant, settings, environment, serve):
    blogs = await Blogs(count=4).start(serve)
    judge, judged, revived = judges(lambda story, topic: "/0" in story), [], asyncio.Event()

    async def slow_blog(path):
        if path == "/5":
            await revived.wait()

    async def slow_judge(body):
        if (asked := question(body)) and "Harbour" in asked[0]:
            if len(judged) >= 5:
                await revived.wait()
            judged.append(asked[0])
        return judge(body)

    blogs.before = slow_blog
    await scripted_model(serve, settings, slow_judge)
    token = await app.access.tokens.create(grant, "test")

    async with serving(environment, token=token) as server:
        await server.put("/api/v1/feeds/blogs", {"streams": as_json(blogs.streams(6))})
        await until(lambda: blogs.requests["/5"])
        await server.put("/api/v1/feeds/boats", {"prompt": "Boats", "streams": as_json(blogs.streams(3))})
        started = (await server.post("/api/v1/feeds/boats/runs")).json()
        await until(lambda: len(judged) == 5)
        await until(lambda: stored_verdicts(app, grant, 5))
        server.process.kill()
    blogs.before = None
    # The killed process's claim on the unanswered address runs out.
    await app.db.write(Connection.execute, update(polls).values(claimed_until=0))
    before, judged[:] = list(judged), []
    revived.set()

    async with serving(environment, "--workers", "2", token=token) as server:
        run = await ended(app, grant, await app.runs.get(grant, started["id"]))
        assert run.status == "done", run.outcome
        assert len(before + judged) == len(set(before + judged)) == 12
        titles = await scroll([server], "blogs", 5)
        assert len(titles) == len(set(titles)) == 24
        server.process.terminate()
        assert await server.process.wait() == 0
        assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}
    assert not await app.jobs.are_served()
    assert len((await app.search.find(grant, Wanted(q="boats"), limit=50)).items) == 24


async def stored_verdicts(app, grant, count):
    found = await app.verdicts.list(grant, await app.feeds.get(grant, "boats"), picked=None)
    return len(found.verdicts) >= count


@sqlite_only
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit a running process")
async def test_a_full_disk_refuses_writes_and_loses_none_it_accepted(app, grant, environment):
    async with serving(environment, token=await app.access.tokens.create(grant, "test")) as server:
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = (app.settings.home / "headwater.db-wal").stat().st_size
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size + 1_000_000, most))
        saved = []
        for number in range(500):
            reply = await server.put(f"/api/v1/feeds/f{number}", {"prompt": "Words. " * 500})
            if reply.status >= 300:
                break
            saved.append(f"f{number}")
        assert saved and reply.status == 503 and "disk" in reply.text
        assert len((await server.get("/api/v1/feeds")).json()["feeds"]) == len(["all", *saved])
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert (await server.put("/api/v1/feeds/later", {"prompt": "Words."})).status < 300
        server.process.kill()
    assert {feed.slug for feed in await app.feeds.list(grant)} == {"all", *saved, "later"}
    assert await app.db.read(lambda c: c.exec_driver_sql("PRAGMA integrity_check").scalar()) == "ok"


@sqlite_only
async def test_a_server_starts_and_is_read_while_the_database_is_locked(app, grant, environment):
    token = await app.access.tokens.create(grant, "test")
    await app.feeds.put(grant, "buy", Definition(prompt="Write a note"))
    with closing(sqlite3.connect(app.settings.home / "headwater.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        async with serving(environment, token=token) as server:
            assert (await server.get("/api/v1/feeds/buy")).status == 200
            assert "locked the database" in server.log()
            other.rollback()
            await until(app.jobs.are_served)


@postgres_only
async def test_a_server_and_its_run_outlive_a_crash_of_postgres(settings, environment, serve):
    crashed = asyncio.Event()

    async def after_the_crash(body):
        await crashed.wait()
        return "Done."

    model = await scripted_model(serve, settings, MINT, after_the_crash)
    async with own_postgres() as (url, control):
        settings = replace(settings, database_url=url)
        async with open_app(settings) as app:
            token = await app.access.tokens.create(await app.access.grants.operator(), "test")
        async with serving({**environment, "HEADWATER_DATABASE_URL": url}, token=token) as server:
            await server.put("/api/v1/feeds/buy", {"prompt": "Write a note"})
            await server.post("/api/v1/feeds/buy/runs")
            await until(lambda: len(model.requests) == 2)
            await control("stop")
            crashed.set()
            assert (await server.put("/api/v1/feeds/lost", {"prompt": "Refused"})).status == 503
            await control("start")
            async with open_app(settings) as app:
                grant = await app.access.grants.operator()
                (run,) = await app.runs.list(grant)
                assert (await ended(app, grant, run)).status == "done"
                assert await minted(app, grant) == ["Only once"]
                model.script = [MINT, "Done."]
                assert (await server.post("/api/v1/feeds/buy/runs")).status == 202
                assert (await ended(app, grant, (await app.runs.list(grant))[0])).status == "done"
                assert len(await minted(app, grant)) == 2
                assert [feed.slug for feed in await app.feeds.list(grant)] == ["all", "buy"]
            await control("stop")
            server.process.terminate()
            assert await asyncio.wait_for(server.process.wait(), 60) == 0
            assert all(json.loads(line) for line in server.log().splitlines())
