import asyncio
import subprocess
import sys

import pytest
from sqlalchemy import make_url
from sqlalchemy.exc import OperationalError

from headwater.errors import Invalid, Unavailable
from headwater.jobs import presence, service
from headwater.jobs.kinds import JobKind, Routine
from headwater.jobs.presence import SILENCE_SECONDS, Presence
from tests.support.postgres import own_postgres, postgres_only
from tests.support.runs import until


async def test_jobs_are_deduplicated_debounced_cancelled_and_retried(app):
    done, go_on = [], asyncio.Event()

    async def note(argument):
        done.append(argument)
        if argument == "slow":
            await go_on.wait()
        if argument == "dead" or (argument == "flaky" and done.count("flaky") < 2):
            raise Unavailable("It did not answer.")
        if argument == "refused":
            raise Invalid("It never will.")

    jobs = app.jobs
    jobs.enqueue("note", "nobody is working")
    async with jobs.working([JobKind("note", note, retry_waits=(0, 0))]):
        jobs.enqueue("note", "slow", partition="one")
        jobs.enqueue("note", "tomorrow", delay=86400)
        for argument in ("flaky", "dead", "refused", ""):
            jobs.enqueue("note", argument)
        await until(lambda: "slow" in done)
        for argument in ("slow", "cancelled", "behind"):
            jobs.enqueue("note", argument, partition="one")
        for quiet in (3600, 3600, 0.01):
            assert "burst" not in done
            jobs.debounce("note", "burst", quiet=quiet, at_most=86400)
            await until(lambda: not jobs._requests)
        await until(lambda: len(done) == 9)
        assert "behind" not in done
        jobs.cancel("note", "cancelled")
        await until(lambda: not jobs._requests)
        go_on.set()
        await until(lambda: "behind" in done)
        await jobs._tidy()
    assert sorted(done) == ["", "behind", "burst", *["dead"] * 3, *["flaky"] * 2, "refused", "slow"]


async def test_routines_go_on_through_failures_and_a_home_that_cannot_be_written(app, settings, monkeypatch):
    monkeypatch.setattr(service, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(service, "BEAT_SECONDS", 0.01)
    obstacle, calls = settings.home / presence.FOLDER, []
    obstacle.write_text("")

    async def broken():
        calls.append(1)
        raise ZeroDivisionError

    async with app.jobs.working([], [Routine(broken, 0)]):
        await until(lambda: len(calls) > 2)
        assert not await app.jobs.are_served()
        obstacle.unlink()
        await until(app.jobs.are_served)
    assert not await app.jobs.are_served()


@postgres_only
async def test_closing_ends_a_wait_for_a_lost_database():
    from headwater.jobs.engine import Engine

    async with own_postgres() as (url, control):
        kinds, loop = {"note": JobKind("note", None)}, asyncio.get_running_loop()
        engine = await asyncio.to_thread(Engine, make_url(url), "me", kinds, loop, None)
        await control("stop")
        waiting = asyncio.create_task(asyncio.to_thread(engine.enqueue, "note", "a", "", 0))
        assert not (await asyncio.wait([waiting], timeout=0.2))[0]
        try:
            await asyncio.to_thread(engine.close)
            with pytest.raises(OperationalError):
                await asyncio.wait_for(waiting, 30)
        finally:
            # Without it, a failure of this test would be a hang.
            await control("start")


def test_a_command_that_only_queues_a_run_does_not_load_dbos():
    program = "import sys, headwater.runs.service; print('dbos' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False"]


async def test_a_worker_elsewhere_is_dead_once_it_has_been_silent(app, settings, tmp_path, advance):
    here = Presence(app.db, settings.home, "here", serves=True)
    far = Presence(app.db, tmp_path / "far", "far", serves=True)
    await far.beat()
    assert here.alive() == {"here", "far"}
    advance(SILENCE_SECONDS + 1)
    assert here.alive() == {"here"}
    await far.leave()
