import asyncio
import json

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.errors import Conflict
from headwater.runs import execution, service
from headwater.runs.context import Result
from headwater.store.tables.runs import turns
from headwater.timeline.entry import Stream
from tests.support.model import hangs, refuses, scripted_model
from tests.support.runs import finish, run_to_end, until


@pytest.fixture(autouse=True)
async def feed(app, grant, monkeypatch):
    monkeypatch.setattr(execution, "WATCH_SECONDS", 0.02)
    return await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))


def talking(app, *questions):
    async def mode(run):
        model, answers = await app.models.for_role("fast"), []
        for number, question in enumerate(questions):
            await run.report(f"asked {number}", number, len(questions))
            messages = [{"role": "user", "content": question}]
            answers.append((await run.chat(model, messages, key=str(number), max_tokens=9)).content)
        return Result("Talked.", "asked all", {"answers": answers})

    return mode


@pytest.fixture
async def stuck(app, grant, serve, settings):
    """Starts a run that waits in its second model call, and gives it with the task that executes it."""

    async def start():
        model = await scripted_model(serve, settings, "one", hangs, "two")
        run = await app.runs.start(grant, "buy")
        task = asyncio.create_task(finish(app, grant, run, talking(app, "a", "b")))
        await until(lambda: len(model.requests) == 2)
        return run, task, model

    return start


async def test_each_turn_is_stored_and_counted(app, grant, serve, settings, still_clock):
    await scripted_model(serve, settings, "one", "two")
    run = await run_to_end(app, grant, "buy", talking(app, "a", "b\0"))
    assert (run.status, run.outcome, run.coverage) == ("done", "Talked.", "asked all")
    assert [(t.number, t.role, t.model, t.request["messages"][0]["content"]) for t in run.turns] == [
        (1, "fast", "scripted", "a"),
        (2, "fast", "scripted", "b\0"),
    ]
    assert run.turns[1].response["choices"][0]["message"]["content"] == "two"
    assert run.tokens == (await app.runs.budget(grant)).tokens > 0


async def test_many_turns_are_stored_small_and_read_in_pages(app, grant, serve, settings, monkeypatch):
    monkeypatch.setattr(service, "TURNS_PER_PAGE", 10)
    model = await scripted_model(serve, settings, "No")
    instructions = " ".join(str(n**5) for n in range(60))
    run = await run_to_end(app, grant, "buy", talking(app, *(f"{instructions} {n}" for n in range(25))))
    assert (run.turn_count, len(run.turns)) == (25, 10)
    later = await app.runs.turns(grant, run.id, after=20)
    assert [turn.request for turn in later] == model.requests[20:]
    assert await app.runs.turns(grant, run.id, after=10**30) == []
    stored = await app.db.read(lambda c: c.scalar(select(func.sum(func.length(turns.c.body)))))
    assert stored < len(json.dumps(model.requests)) / 5


async def test_a_model_failure_fails_the_run_and_is_a_readable_turn(app, grant, serve, settings):
    await scripted_model(serve, settings, "one", refuses(401, "bad key"))
    run = await run_to_end(app, grant, "buy", talking(app, "a", "b"))
    assert (run.status, run.coverage) == ("failed", "asked 1")
    assert "apiKey" in run.outcome
    assert run.turns[1].response == {"error": run.outcome}


async def test_a_crash_fails_the_run_without_quoting_the_error(app, grant):
    async def crash(run):
        raise KeyError("hunter2")

    run = await run_to_end(app, grant, "buy", crash)
    assert run.status == "failed"
    assert "KeyError" in run.outcome and "hunter2" not in run.outcome


async def test_cancel_from_another_process_interrupts_a_model_call(grant, settings, stuck):
    run, task, _ = await stuck()
    async with open_app(settings) as other:
        await other.runs.cancel(grant, run.id)
    run = await task
    assert (run.status, run.coverage, run.turn_count) == ("cancelled", "asked 1", 1)


async def test_progress_shows_while_it_runs_and_a_gate_stops_it(app, grant, stuck):
    run, task, _ = await stuck()

    async def shown():
        return (await app.runs.get(grant, run.id)).coverage == "asked 1"

    await until(shown)
    await app.runs.gates.set_kind(grant, "agent", closed=True)
    assert (await task).status == "gated"


async def test_the_deadline_stops_it(grant, settings):
    async with open_app(replace(settings, run_deadline=0.05)) as app:
        run = await run_to_end(app, grant, "buy", lambda run: asyncio.Event().wait())
    assert run.status == "failed"
    assert "deadline" in run.outcome


async def test_deleting_the_feed_cancels_it(app, grant, stuck):
    _, task, _ = await stuck()
    await app.feeds.delete(grant, "buy")
    run = await task
    assert (run.status, run.outcome) == ("cancelled", "The feed was deleted.")


async def test_it_stops_when_its_owner_loses_access(app, grant, stuck, feed):
    owner = await app.access.grants.for_token(await app.access.tokens.create(grant, "laptop"))
    await app.feeds.put(owner, "buy", feed.definition)
    _, task, _ = await stuck()
    await app.access.tokens.revoke(grant, owner.token_id)
    run = await task
    assert run.status == "failed"
    assert "revoked" in run.outcome


async def test_a_resumed_run_repeats_no_stored_turn(app, grant, stuck):
    run, task, model = await stuck()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert (await app.runs.get(grant, run.id)).status == "running"
    run = await finish(app, grant, run, talking(app, "a", "b"))
    assert run.detail == {"answers": ["one", "two"]}
    assert (len(model.requests), run.turn_count) == (3, 2)


async def test_a_run_that_keeps_killing_its_process_is_given_up(app, grant, stuck, monkeypatch):
    monkeypatch.setattr(execution, "MAX_RESUMES", 0)
    run, task, model = await stuck()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    run = await finish(app, grant, run, talking(app, "a", "b"))
    assert (run.status, "interrupted too often" in run.outcome, len(model.requests)) == ("failed", True, 2)


async def test_a_worker_that_was_taken_for_dead_gives_way(app, grant, stuck):
    run, first, _ = await stuck()
    go_on = asyncio.Event()

    async def successor(run):
        await go_on.wait()
        return Result("By the successor.", "")

    second = asyncio.create_task(execution.execute(app.run_services, {"agent": successor}, run.id, "other"))
    assert (await first).status == "running"
    go_on.set()
    await second
    assert (await app.runs.get(grant, run.id)).outcome == "By the successor."


async def test_a_database_failure_starts_the_mode_again_with_what_it_stored(app, grant, monkeypatch):
    monkeypatch.setattr(execution, "OUTAGE_WAITS", (0,))
    made, tries = [], []

    async def make():
        made.append(1)
        return {"n": len(made)}

    async def mode(run):
        tries.append(await run.once("step", make))
        if len(tries) == 1:
            timeout = "SET statement_timeout = 1; SELECT pg_sleep(1)"
            await app.db.write(lambda c: c.exec_driver_sql("VACUUM" if app.db.is_sqlite else timeout))
        return Result("Fine.", "")

    assert (await run_to_end(app, grant, "buy", mode)).status == "done"
    assert tries == [{"n": 1}, {"n": 1}]


async def test_the_token_budget_ends_a_run_before_the_next_call(grant, serve, settings, still_clock):
    model = await scripted_model(serve, settings, "one")
    async with open_app(replace(settings, tokens_per_day=5)) as app:
        run = await run_to_end(app, grant, "buy", talking(app, "a", "b"))
    assert (run.status, len(model.requests)) == ("failed", 1)
    assert "HEADWATER_TOKENS_PER_DAY" in run.outcome


async def test_a_run_holds_less_than_its_owner_and_a_question_only_reads(app, grant):
    async def mode(run):
        held = await run.grant()
        assert (held.run_id, held.operator) == (run.id, False)
        return Result(held.actor, " ".join(sorted(held.scopes)))

    run = await run_to_end(app, grant, "buy", mode)
    assert (run.outcome, run.coverage) == ("feed:buy", "catalog:read catalog:write feeds:read")
    asker = await app.access.grants.for_token(await app.access.tokens.create(grant, "t", ["feeds:read"]))
    run = await run_to_end(app, asker, "buy", mode, "ask")
    assert (run.outcome, run.coverage) == ("token:t", "feeds:read")
    assert (await run_to_end(app, grant, "buy", mode, "ask")).coverage == "catalog:read feeds:read"


async def test_only_a_done_run_hands_over(app, grant):
    async def count(run):
        return Result(str(number := (await run.handover(int) or 0) + 1), "", handover=number)

    async def fail(run):
        raise Conflict("No.")

    outcomes = [(await run_to_end(app, grant, "buy", mode)).outcome for mode in (count, count, fail, count)]
    assert outcomes == ["1", "2", "No.", "3"]


@pytest.mark.parametrize("kind", ["sift", "digest"])
async def test_a_run_that_writes_without_tools_needs_an_owner_who_may_write(app, grant, kind):
    async def mode(run):
        return Result("Wrote.", "")

    token = await app.access.tokens.create(grant, "editor", ["feeds:read", "feeds:write", "catalog:read"])
    definition = Definition(streams=(Stream("catalog", "clips"),), prompt="Ferries", mode=kind)
    for owner, status in ((await app.access.grants.for_token(token), "failed"), (grant, "done")):
        await app.feeds.put(owner, "ferries", definition)
        run = await run_to_end(app, grant, "ferries", mode)
        assert (run.status, "catalog:write" in run.outcome) == (status, status == "failed")
