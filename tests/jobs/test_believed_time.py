"""A clock that is ahead for a moment."""

import asyncio

import pytest
from sqlalchemy import select

from headwater import clock
from headwater.access.attempts import MAX_FAILURES_PER_NAME, Attempts
from headwater.access.limiter import Limiter
from headwater.jobs import believed_time
from headwater.jobs.kinds import Routine, chore
from headwater.sources.live.cooldown import Cooldown
from headwater.store.tables.access import sessions
from headwater.timeline.contract import SourceError
from tests.support.runs import until
from tests.support.server import sign_in

MONTH = 30 * 86400


async def test_chores_wait_until_a_leap_of_the_clock_has_lasted(app, advance, monkeypatch):
    monkeypatch.setattr(believed_time, "LOOK_SECONDS", 0.01)
    tidied, looks = [], []

    async def tidy():
        tidied.append(clock.now())

    async def look():
        looks.append(None)

    async def tidies():
        """Whether the chore runs in the next while."""
        tidied.clear()
        looks.clear()
        await until(lambda: len(looks) > 10)
        return bool(tidied)

    routines = [Routine(tidy, 0.01, goes_by_age=chore(tidy).goes_by_age), Routine(look, 0.01)]
    async with app.jobs.working([], routines):
        assert await tidies()
        advance(MONTH)
        assert not await tidies()
        advance(-MONTH)
        assert await tidies()
    advance(MONTH)
    async with app.jobs.working([], routines):
        assert not await tidies()
        monkeypatch.setattr(believed_time, "_SPEED", MONTH * 100)
        assert await tidies()


async def test_a_leap_during_a_chore_deletes_nothing(app, grant, advance):
    await sign_in(app)
    ended = asyncio.Event()

    async def tidy():
        advance(2 * MONTH)
        try:
            await app.access.tidy()
        finally:
            ended.set()

    async with app.jobs.working([], [Routine(tidy, 3600, goes_by_age=True)]):
        await ended.wait()
    assert await app.db.read(lambda connection: connection.scalar(select(sessions.c.expires_at)))


async def test_no_wait_that_began_then_outlasts_it(app, grant, advance):
    limiter, attempts, cooldown = Limiter(1), Attempts(app.access.keyring), Cooldown()
    advance(MONTH)
    await limiter.spend(grant)
    await asyncio.gather(*(app.db.write(attempts.count, "ada", "") for _ in range(MAX_FAILURES_PER_NAME)))
    cooldown.failed("all", SourceError("Its certificate has expired."), clock.now())
    with pytest.raises(SourceError):
        cooldown.check("all")
    advance(-MONTH)
    await limiter.spend(grant)
    await app.db.write(attempts.count, "ada", "")
    cooldown.check("all")
