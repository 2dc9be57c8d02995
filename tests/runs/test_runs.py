import asyncio

import pytest
from msgspec.structs import replace

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge, TooMany
from headwater.runs.context import Result
from headwater.timeline.entry import Stream
from tests.support.runs import finish, run_to_end

DAY = 86400


@pytest.fixture(autouse=True)
async def feed(app, grant):
    return await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))


async def succeed(run):
    return Result("Fine.", "all of it")


async def token(app, grant, name, *scopes):
    return await app.access.grants.for_token(await app.access.tokens.create(grant, name, scopes))


async def test_a_feed_has_one_run_at_a_time_also_across_processes(app, grant, settings):
    async with open_app(settings) as other:
        started = await asyncio.gather(*(each.runs.start(grant, "buy") for each in (app, other) * 4))
    assert len({run.id for run in started}) == 1
    assert (await app.runs.budget(grant)).runs == 1
    await finish(app, grant, started[0], succeed)
    assert (await app.runs.start(grant, "buy")).id != started[0].id


async def test_starting_an_edited_feed_replaces_its_run(app, grant):
    old = await app.runs.start(grant, "buy")
    await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying", title="Renamed"))
    assert (await app.runs.start(grant, "buy")).id == old.id
    await app.feeds.put(grant, "buy", Definition(prompt="Bicycles"))
    new = await app.runs.start(grant, "buy")
    assert [(run.id, run.status) for run in await app.runs.list(grant)] == [
        (new.id, "queued"),
        (old.id, "cancelled"),
    ]
    await app.feeds.put(grant, "buy", Definition(prompt="Bicycles", mode="agent", includes=("all",)))
    assert (await app.runs.start(grant, "buy")).id != new.id


async def test_what_cannot_be_run_is_refused(app, grant):
    await app.feeds.put(grant, "plain", Definition(streams=(Stream("catalog", "all"),)))
    with pytest.raises(Conflict, match="no prompt"):
        await app.runs.start(grant, "plain")
    with pytest.raises(Invalid, match="kind"):
        await app.runs.start(grant, "buy", "digest")
    with pytest.raises(TooLarge):
        await app.runs.start(grant, "buy", "ask", {"question": "why " * 5000})
    with pytest.raises(Invalid, match="Unicode"):
        await app.runs.start(grant, "buy", "ask", {"question": "\ud800"})
    with pytest.raises(Forbidden, match="runs:write"):
        await app.runs.start(await token(app, grant, "reader", "feeds:read"), "buy")
    with pytest.raises(Forbidden, match="another run"):
        await app.runs.start(replace(grant, run_id="abc"), "buy", "ask")
    with pytest.raises(NotFound):
        await app.runs.get(grant, "no\0such")
    assert await app.runs.list(grant) == []


async def test_another_project_sees_nothing(app, grant):
    run = await app.runs.start(grant, "buy")
    await app.access.projects.create(grant, "other")
    stranger = await app.access.grants.operator("other")
    assert await app.runs.list(stranger) == []
    for call in (app.runs.get, app.runs.cancel, app.runs.turns):
        with pytest.raises(NotFound):
            await call(stranger, run.id)


async def test_a_question_is_seen_only_by_its_asker_and_admins(app, grant):
    asker = await token(app, grant, "asker", "feeds:read")
    other = await token(app, grant, "other", "feeds:read", "runs:write")
    run = await app.runs.start(asker, "buy", "ask", {"question": "Is it private?"})
    for allowed in (asker, grant):
        assert (await app.runs.get(allowed, run.id)).input == {"question": "Is it private?"}
    for refused in (other, replace(asker, run_id="abc")):
        assert await app.runs.list(refused) == []
        for call in (app.runs.get, app.runs.cancel):
            with pytest.raises(NotFound):
                await call(refused, run.id)
    assert (await app.runs.cancel(asker, run.id)).status == "cancelled"


async def test_one_person_cannot_queue_questions_without_end(app, grant):
    for _ in range(5):
        await app.runs.start(grant, "buy", "ask")
    with pytest.raises(TooMany):
        await app.runs.start(grant, "buy", "ask")


async def test_an_ended_run_stays_as_it_ended(app, grant):
    done = await run_to_end(app, grant, "buy", succeed)
    assert (await app.runs.cancel(grant, done.id)).status == "done"
    cancelled = await app.runs.cancel(grant, (await app.runs.start(grant, "buy")).id)
    assert (await finish(app, grant, cancelled, succeed)).status == "cancelled"


async def test_gates_switch_off_a_kind_or_a_feed(app, grant):
    await app.feeds.put(grant, "sell", Definition(prompt="Things worth selling"))
    await app.runs.gates.set_feed(grant, "buy", closed=True)
    assert [(await app.runs.start(grant, slug)).status for slug in ("buy", "sell")] == ["gated", "queued"]
    await app.runs.gates.set_feed(grant, "buy", closed=False)
    await app.runs.gates.set_kind(grant, "agent", closed=True)
    assert (await app.runs.gates.closed(grant)).kinds == ["agent"]
    assert "gate open --kind agent" in (await app.runs.start(grant, "buy")).outcome
    assert (await app.runs.start(grant, "buy", "ask")).status == "queued"
    with pytest.raises(Forbidden):
        await app.runs.gates.set_kind(await token(app, grant, "t", "runs:write"), "agent", closed=False)


async def test_the_budget_for_runs_renews_each_day_and_outlasts_the_feed(
    settings, grant, advance, still_clock
):
    async with open_app(replace(settings, runs_per_day=1)) as app:
        await run_to_end(app, grant, "buy", succeed)
        await app.feeds.delete(grant, "buy")
        await app.feeds.put(grant, "buy", Definition(prompt="Again"))
        with pytest.raises(TooMany, match="HEADWATER_RUNS_PER_DAY") as refusal:
            await app.runs.start(grant, "buy")
        advance(refusal.value.retry_after)
        assert (await app.runs.start(grant, "buy")).status == "queued"


async def test_a_reused_slug_inherits_no_runs_or_gates(app, grant):
    old = await run_to_end(app, grant, "buy", succeed)
    await app.runs.gates.set_feed(grant, "buy", closed=True)
    await app.feeds.delete(grant, "buy")
    await app.feeds.put(grant, "buy", Definition(prompt="Something else"))
    assert await app.runs.list(grant, "buy") == []
    assert (await app.runs.get(grant, old.id)).feed == "buy"
    assert (await app.runs.start(grant, "buy")).status == "queued"


async def test_old_runs_go_but_the_one_that_the_next_continues_from(app, grant, advance):
    await run_to_end(app, grant, "buy", succeed)
    latest = await run_to_end(app, grant, "buy", succeed)
    await app.runs.cancel(grant, (await app.runs.start(grant, "buy")).id)
    waiting = await app.runs.start(grant, "buy")
    advance(89 * DAY)
    await app.runs.tidy()
    assert len(await app.runs.list(grant)) == 4
    advance(2 * DAY)
    await app.runs.tidy()
    assert [run.id for run in await app.runs.list(grant)] == [waiting.id, latest.id]
