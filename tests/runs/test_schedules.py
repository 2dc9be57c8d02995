from datetime import datetime

import pytest

from headwater import clock
from headwater.config.feed import Definition
from headwater.runs.schedules import Schedules, next_firing

HOURLY = Definition(prompt="Anything", schedule="0 * * * *")


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("0 7 * * *", None, "2027-01-01T07:00Z", ["01-02 07:00", "01-03 07:00"]),
        ("0 7 * * *", "Asia/Kolkata", "2027-01-01T00:00Z", ["01-01 01:30", "01-02 01:30"]),
        ("0 7 * * *", "Europe/Oslo", "2027-03-27T00:00Z", ["03-27 06:00", "03-28 05:00", "03-29 05:00"]),
        ("0 7 * * *", "America/New_York", "2027-11-06T00:00Z", ["11-06 11:00", "11-07 12:00"]),
        # 02:30 does not exist on 28 March, and comes twice on 31 October.
        ("30 2 * * *", "Europe/Oslo", "2027-03-27T12:00Z", ["03-28 01:00", "03-29 00:30"]),
        ("30 2 * * *", "Europe/Oslo", "2027-10-30T12:00Z", ["10-31 00:30", "11-01 01:30"]),
        ("30 * * * *", "Europe/Oslo", "2027-10-31T00:00Z", ["10-31 00:30", "10-31 01:30", "10-31 02:30"]),
    ],
)
def test_firings_in_utc(cron, zone, after, expected):
    moment, found = clock.to_micros(datetime.fromisoformat(after)), []
    for _ in expected:
        moment = next_firing(cron, zone, moment)
        found.append(f"{clock.from_micros(moment):%m-%d %H:%M}")
    assert found == expected


@pytest.fixture(autouse=True)
def at_ten_past(advance):
    advance(3600 - clock.now() / clock.SECOND % 3600 + 600)


@pytest.fixture
def fired(app, grant, monkeypatch):
    """Plans, does the jobs that are due on the test's clock, and gives the statuses of the runs added."""
    waiting, schedules = {}, Schedules(app.db, app.feeds, app.runs, app.jobs)

    def enqueue(kind, argument, partition="", delay=0):
        if kind == "schedule":
            waiting.setdefault(argument, clock.now() + delay * clock.SECOND)

    monkeypatch.setattr(app.jobs, "enqueue", enqueue)
    monkeypatch.setattr(app.jobs, "cancel", lambda kind, argument: waiting.pop(argument, None))

    async def look(server=schedules):
        before = len(await app.runs.list(grant))
        await server.plan()
        for argument, due in list(waiting.items()):
            if due <= clock.now():
                del waiting[argument]
                await server.fire(argument)
        added = (await app.runs.list(grant))[: -before or None]
        for run in added:
            await app.runs.cancel(grant, run.id)
        return [run.status for run in added]

    return look


async def test_a_firing_happens_once_among_servers(app, grant, advance, fired):
    await app.feeds.put(grant, "news", HOURLY)
    assert await fired() == []
    advance(3600)
    late = Schedules(app.db, app.feeds, app.runs, app.jobs)
    assert await fired() == ["queued"]
    assert await fired(late) == []
    assert (await app.runs.list(grant))[0].started_by == "schedule"


async def test_a_clock_that_was_ahead_for_a_moment_stops_no_schedule(app, grant, advance, fired):
    await app.feeds.put(grant, "news", HOURLY)
    assert await fired() == []
    advance(30 * 86400)
    assert await fired() == ["queued"]
    advance(-30 * 86400)
    assert await fired() == []
    for _ in range(2):
        advance(3600)
        assert await fired() == ["queued"]


async def test_missed_firings_are_caught_up_once(app, grant, advance, fired):
    await app.feeds.put(grant, "news", HOURLY)
    advance(50 * 3600)
    assert await fired() == ["queued"]
    assert await fired() == []
    advance(3600)
    await app.feeds.put(grant, "news", Definition(prompt="Edited meanwhile", schedule=HOURLY.schedule))
    assert await fired() == ["queued"]


async def test_a_changed_or_removed_schedule_no_longer_fires(app, grant, advance, fired):
    await app.feeds.put(grant, "news", HOURLY)
    assert await fired() == []
    await app.feeds.put(grant, "news", Definition(prompt="Anything", schedule="5 * * * *"))
    advance(52 * 60)
    assert await fired() == []
    await app.feeds.put(grant, "news", Definition(prompt="Anything"))
    advance(3600)
    assert await fired() == []


async def test_a_schedule_that_may_not_run_says_so_once(app, grant, advance, fired):
    owner = await app.access.grants.for_token(await app.access.tokens.create(grant, "laptop"))
    await app.feeds.put(owner, "news", HOURLY)
    await app.runs.gates.set_feed(grant, "news", closed=True)
    for expected in (["gated"], []):
        advance(3600)
        assert await fired() == expected
    await app.runs.gates.set_feed(grant, "news", closed=False)
    await app.access.tokens.revoke(grant, owner.token_id)
    for expected in (["failed"], []):
        advance(3600)
        assert await fired() == expected
