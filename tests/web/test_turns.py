"""Every door to a run's turns applies the caller's scopes and content policy as it stands now."""

import asyncio

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from headwater.cli.main import app as commands
from headwater.runs.agent.agent import Agent
from headwater.runs.context import Result
from tests.support.model import calls, scripted_model
from tests.support.runs import run_to_end
from tests.support.server import running, sign_in
from tests.support.tools import SECRET, make_world


@pytest.fixture
async def world(app, grant, serve):
    await scripted_model(serve, app.settings, calls(("feed_read", {})), "Nothing fits.")
    return await make_world(app, grant, serve)


@pytest.fixture
def block(settings, advance):
    path = settings.home / "sources" / "rss.yaml"
    document = path.read_text()

    def block(host):
        path.write_text(document + (f"blockedHosts: {host}\n" if host else ""))
        advance(60)

    return block


async def test_a_blocked_entry_leaves_the_turns_in_every_door(app, grant, world, block, environment):
    run = await run_to_end(app, grant, "watch", Agent(app.tools, app.models).run)
    async with running(app) as client:
        session = await sign_in(app)

        async def doors():
            arguments = ["run", "show", run.id, "--turns"]
            return [
                (await client.request("GET", f"/api/v1/runs/{run.id}")).text,
                (await client.request("GET", f"/api/v1/runs/{run.id}/turns")).text,
                (await client.request("GET", f"/-/runs/{run.id}", token=None, session=session)).text,
                (await asyncio.to_thread(CliRunner().invoke, commands, arguments, env=environment)).output,
            ]

        block("elsewhere.example")
        assert all("Ferry cancelled" in text for text in await doors())
        block("paper.example")
        for text in await doors():
            assert "Ferry cancelled" not in text and "now blocked" in text and "You fill the feed" in text
    assert "Ferry" not in str(await world.call("run_get", {"id": run.id}))

    block(None)
    turns = await app.runs.turns(replace(grant, scopes=frozenset({"feeds:read"})), run.id)
    assert [(turn.request, turn.response, "catalog:read" in turn.withheld) for turn in turns] == [
        ({}, {}, True)
    ] * 2


async def test_a_turn_of_unknown_entries_is_withheld_under_any_new_policy(app, grant, world, block):
    async def mode(run):
        model = await app.models.for_role("fast")
        await run.chat(model, [{"role": "user", "content": f"See {world.address}"}], max_tokens=9)
        return Result("Done.", "")

    block("one.example")
    run = await run_to_end(app, grant, "watch", mode)
    for host, shown in (("one.example", True), ("two.example", False), (None, True)):
        block(host)
        assert bool((await app.runs.turns(grant, run.id))[0].request) == shown
    (turn,) = await app.runs.turns(replace(grant, scopes=grant.scopes - {"feeds:write"}), run.id)
    assert turn.request and SECRET not in str(turn)


@pytest.mark.parametrize("kind", ["ask", "preview"])
async def test_an_answer_or_a_preview_is_withheld_under_a_later_block(app, grant, world, block, kind):
    detail = {"answer": "<p>Ferry cancelled</p>"}

    async def mode(run):
        await run.grant()
        return Result("Answered.", "", detail)

    block("one.example")
    run = await run_to_end(
        app, grant, "watch", mode, kind, {"question": "Why?", "earlier": [["And?", "Ferry"]]}
    )
    assert run.detail == detail
    block("paper.example")
    for shown in (
        await app.runs.get(grant, run.id),
        *await app.runs.list(grant),
        await app.runs.cancel(grant, run.id),
    ):
        assert "Ferry" not in repr(shown) and "blocked since" in shown.outcome
    block(None)
    assert (await app.runs.get(grant, run.id)).detail == detail
