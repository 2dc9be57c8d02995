import asyncio
import subprocess
import sys
import threading

import pytest
from sqlalchemy import make_url
from sqlalchemy.exc import OperationalError

from headwater.config.feed import Definition
from headwater.errors import Unavailable
from headwater.runs import worker
from headwater.runs.context import Result
from headwater.runs.presence import SILENCE_SECONDS, Presence
from headwater.runs.worker import working
from tests.support.postgres import own_postgres, postgres_only
from tests.support.runs import ended, until


async def test_runs_are_executed_in_turn_and_resumed_by_the_next_worker(app, grant, monkeypatch):
    await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))
    events, go_on = [], asyncio.Event()

    async def slow(run):
        events.append(("start", run.id))
        try:
            await go_on.wait()
        finally:
            await asyncio.sleep(0.1)
            events.append(("stop", run.id))
        return Result("Fine.", "")

    async def quick(run):
        return Result("Answered.", "")

    modes = {"agent": slow, "ask": quick}
    async with working(app.runs, modes, app.sync, [], schedules=False):
        first = await app.runs.start(grant, "buy")
        await until(lambda: events)
        assert (await ended(app, grant, await app.runs.start(grant, "buy", "ask"))).status == "done"
        await app.runs.cancel(grant, first.id)
        second = await app.runs.start(grant, "buy")
        await until(lambda: len(events) == 3)
    assert events == [("start", first.id), ("stop", first.id), ("start", second.id), ("stop", second.id)]
    assert (await app.runs.get(grant, second.id)).status == "running"

    go_on.set()
    async with working(app.runs, modes, app.sync, [], schedules=False):
        assert (await ended(app, grant, second)).status == "done"
        monkeypatch.setattr(worker, "IDLE_SECONDS", 0)
        await until(lambda: not any(thread.name.startswith("queue-") for thread in threading.enumerate()))
        assert (await ended(app, grant, await app.runs.start(grant, "buy"))).status == "done"


@postgres_only
async def test_closing_ends_a_wait_for_a_lost_database():
    from headwater.runs.durable import Durable

    async with own_postgres() as (url, control):
        durable = await asyncio.to_thread(Durable, make_url(url), "me", asyncio.get_running_loop(), None)
        await control("stop")
        waiting = asyncio.create_task(asyncio.to_thread(durable.dispatch, {"a": "agent"}, set))
        assert not (await asyncio.wait([waiting], timeout=0.2))[0]
        try:
            await asyncio.to_thread(durable.close)
            with pytest.raises(OperationalError):
                await asyncio.wait_for(waiting, 30)
        finally:
            # Without it, a failure of this test would be a hang.
            await control("start")


def test_the_worker_loads_the_orm_before_any_request_and_dbos_only_for_a_run():
    program = (
        "import sys, headwater.runs.worker; print('sqlalchemy.orm' in sys.modules, 'dbos' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"True", b"False"]


async def test_failures_end_no_loop(app, monkeypatch):
    for name in ("RETRY_SECONDS", "CHORE_SECONDS", "FIRST_CHORE_SECONDS"):
        monkeypatch.setattr(worker, name, 0.01)
    polls, chores = [], []

    async def poll_due():
        polls.append(1)
        raise Unavailable("The database is not available.")

    async def broken():
        raise ZeroDivisionError

    async def sound():
        chores.append(1)

    monkeypatch.setattr(app.sync, "poll_due", poll_due)
    async with working(app.runs, {}, app.sync, [broken, sound]):
        await until(lambda: len(polls) > 2 and len(chores) > 2)
        assert await until(app.runs.are_served)
    assert not await app.runs.are_served()


async def test_a_worker_elsewhere_is_dead_once_it_has_been_silent(app, settings, tmp_path, advance):
    here, far = (Presence(app.db, home, serves=True) for home in (settings.home, tmp_path / "far"))
    await far.beat()
    assert await here.alive() == {here.id, far.id}
    advance(SILENCE_SECONDS + 1)
    assert await here.alive() == {here.id}
    await here.leave()
    await far.leave()
