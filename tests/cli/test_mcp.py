import asyncio
import json
import os
from asyncio.subprocess import PIPE

import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError

from tests.support.mcp import LEGACY, MODERN, answer, initialize, modern, request
from tests.support.model import calls, hangs, scripted_model
from tests.support.server import HEADWATER
from tests.support.tools import found, make_world


async def start(environment, token):
    return await asyncio.create_subprocess_exec(
        HEADWATER, "mcp", env={**environment, "HEADWATER_TOKEN": token}, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )


def lines(*messages):
    return "".join(f"{m if isinstance(m, str) else json.dumps(m)}\n" for m in messages).encode()


async def test_without_a_token_it_says_how_to_get_one(environment):
    process = await start(environment, "")
    printed, complaint = await process.communicate()
    assert (process.returncode, printed, b"HEADWATER_TOKEN" in complaint) == (1, b"", True)


async def test_one_pipe_serves_both_revisions_and_answers_all_before_it_ends(app, grant, environment):
    process = await start(environment, await app.access.tokens.create(grant, "pipe", ["feeds:read"]))
    printed, complaint = await process.communicate(
        lines(
            modern(1, "server/discover"),
            initialize(2, LEGACY[2]),
            {"jsonrpc": "2.0", "method": "notifications/initialized"},
            "not JSON",
            request(3, "tools/call", name="feed_list"),
            modern(4, "tools/list"),
        )
    )
    answers = {message["id"]: message for message in map(json.loads, printed.splitlines())}
    assert process.returncode == 0, complaint
    assert MODERN in answers[1]["result"]["supportedVersions"]
    assert answers[2]["result"]["protocolVersion"] == LEGACY[2]
    assert json.loads(answers[3]["result"]["content"][0]["text"])["feeds"][0]["slug"] == "all"
    assert len(answers[4]["result"]["tools"]) == 8


async def test_it_executes_a_run_that_resumes_after_kill_9(app, grant, serve, environment):
    world, stalled = await make_world(app, grant, serve), asyncio.Event()
    token = await app.access.tokens.create(grant, "desk")

    async def stalls(body):
        stalled.set()
        await hangs(body)

    def goes_on(body):
        note = {"title": "Second", "body": "https://news.example/harbour-1"}
        return calls(("mint_item", note), ("add_item", {"id": found(body, "Entry harbour-1")["id"]}))

    first = calls(("mint_item", {"title": "First", "body": "Before."}))
    model = await scripted_model(
        serve, app.settings, calls(("feed_read", {})), first, stalls, goes_on, "Done."
    )
    process = await start(environment, token)
    try:
        process.stdin.write(lines(modern(1, "tools/call", name="feed_run", arguments={"feed": "watch"})))
        await asyncio.wait_for(stalled.wait(), 120)
    finally:
        process.kill()
        printed, _ = await process.communicate()
    id = json.loads(json.loads(printed)["result"]["content"][0]["text"])["id"]
    world.live.streams.clear()

    shell = {**environment, "HEADWATER_TOKEN": token, "PATH": os.path.dirname(HEADWATER)}
    printing = await asyncio.create_subprocess_exec(
        "headwater", "mcp", "--print-config", env=shell, stdout=PIPE
    )
    setting = json.loads((await printing.communicate())[0])["mcpServers"]["headwater"]
    assert setting["command"] == HEADWATER
    again = StdioServerParameters(**setting)
    async with asyncio.timeout(120), Client(again) as mcp:
        while (run := await answer(mcp, "run_get", id=id))["status"] == "running":
            await asyncio.sleep(0.1)
        await app.access.tokens.revoke(grant, (await app.access.tokens.list(grant))[0].id)
        with pytest.raises(MCPError, match="token"):
            await mcp.call_tool("feed_list", {})

    assert (run["status"], run["coverage"], run["turns"]) == ("done", "read 6 entries; added 1; wrote 2", 4)
    assert len(model.requests) == 5, "only the request that was never answered is sent again"
    second, first = await world.items(origin="minted")
    assert 'href="https://news.example/harbour-1"' in second.body
