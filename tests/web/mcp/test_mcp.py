import json
import subprocess
import sys

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from msgspec.structs import replace

from headwater.tools.registry import TOOLS
from tests.support.mcp import LEGACY, MODERN, answer, initialize, modern, request
from tests.support.tools import SECRET, make_world

ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def settings(settings):
    return replace(settings, public_url="https://feeds.example/")


async def post(client, message, version=None, headers=None, **options):
    sent = ACCEPT | ({"MCP-Protocol-Version": version} if version else {})
    if version == MODERN:
        sent["Mcp-Method"] = message["method"]
        sent |= {"Mcp-Name": name} if (name := message["params"].get("name")) else {}
    return await client.post("/mcp", message, headers=sent | (headers or {}), **options)


@pytest.mark.parametrize(("mode", "version"), [("auto", MODERN), ("legacy", LEGACY[-1])])
async def test_the_official_client(app, grant, serve, client, mode, version):
    world = await make_world(app, grant, serve)
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {client.token}"}, trust_env=False) as http,
        Client(streamable_http_client(f"{client.base}/mcp", http_client=http), mode=mode) as mcp,
    ):
        assert mcp.protocol_version == version
        tools = (await mcp.list_tools()).tools
        assert [(tool.name, tool.input_schema) for tool in tools] == [(n, t.schema) for n, t in TOOLS.items()]
        assert len((await answer(mcp, "feed_read", feed="news", limit="2"))["entries"]) == 2
        assert SECRET not in json.dumps(await answer(mcp, "feed_list", feed="news"))
        assert (await mcp.call_tool("search_items", {"kind": "invoices"})).is_error
        with pytest.raises(MCPError) as unknown:
            await mcp.call_tool("browse", {})
        assert unknown.value.code == -32602
    assert [(row.actor, row.outcome) for row in await world.audit()] == [
        ("token:test", outcome) for outcome in ("ok", "ok", "invalid", "invalid")
    ]


async def test_legacy_clients_need_no_session(client):
    for version, agreed in (*zip(LEGACY, LEGACY, strict=True), ("2023-01-01", LEGACY[-1])):
        opened = await post(client, initialize(1, version))
        assert opened.json()["result"]["protocolVersion"] == agreed
        assert "Mcp-Session-Id" not in opened.headers
        header = agreed if agreed >= "2025-06-18" else None
        assert (
            await post(client, {"jsonrpc": "2.0", "method": "notifications/initialized"}, header)
        ).status == 202
        assert (await post(client, request(2, "ping"), header)).json()["result"] == {}
        called = await post(client, request(3, "tools/call", name="feed_list"), header)
        assert json.loads(called.json()["result"]["content"][0]["text"])["feeds"][0]["slug"] == "all"


async def test_a_request_without_accept_is_answered(client):
    assert (await client.post("/mcp", request(1, "ping"), skip_auto_headers=["Accept"])).status == 200


async def test_the_newest_revision(client):
    discovered = (await post(client, modern(1, "server/discover"), MODERN)).json()["result"]
    assert MODERN in discovered["supportedVersions"] and "tools" in discovered["capabilities"]
    listed = (await post(client, modern(2, "tools/list"), MODERN)).json()["result"]
    assert (listed["resultType"], listed["cacheScope"]) == ("complete", "private")
    assert all(len(tool["annotations"]) == 4 for tool in listed["tools"])
    call = modern(3, "tools/call", name="feed_list")
    mismatched = await post(client, call, MODERN, {"Mcp-Name": "feed_read"})
    assert (mismatched.status, mismatched.json()["error"]["code"]) == (400, -32020)
    assert (await post(client, modern(4, "prompts/list"), MODERN)).status == 404


async def test_tools_follow_the_token_at_each_request(app, grant, client):
    token = await app.access.tokens.create(grant, "small", ["catalog:read"])
    listed = await post(client, modern(1, "tools/list"), MODERN, token=token)
    assert [tool["name"] for tool in listed.json()["result"]["tools"]] == ["search_items", "get_item"]
    denied = (await post(client, modern(2, "tools/call", name="feed_list"), MODERN, token=token)).json()
    assert denied["result"]["isError"] and "feeds:read" in denied["result"]["content"][0]["text"]

    [small] = [one for one in await app.access.tokens.list(grant) if one.name == "small"]
    await app.access.tokens.revoke(grant, small.id)
    for refused in (token, None, "guess"):
        reply = await post(client, initialize(1, LEGACY[-1]), token=refused)
        assert (reply.status, reply.headers["WWW-Authenticate"][:6]) == (401, "Bearer")


async def test_only_our_own_origins_are_let_in(client):
    port = client.base.rpartition(":")[2]
    for headers, status in (
        ({"Origin": client.base}, 200),
        ({"Origin": "https://feeds.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": f"http://rebound.example:{port}", "Host": f"rebound.example:{port}"}, 403),
    ):
        assert (await post(client, request(1, "ping"), headers=headers)).status == status, headers


async def test_broken_requests_get_a_clear_refusal(client):
    assert [(await client.request(method, "/mcp")).status for method in ("GET", "DELETE")] == [405, 405]
    call = json.dumps(request(1, "tools/call", name="get_item", arguments={"id": "@"}))
    for body in ("{", "[]", "[" * 100_000, call.replace("@", "\\ud800"), call.replace('"@"', "9" * 5000)):
        for version in ({}, {"MCP-Protocol-Version": MODERN}):
            headers = ACCEPT | version | {"Content-Type": "application/json"}
            reply = await client.post("/mcp", data=body.encode(), headers=headers)
            assert (reply.status, "error" in reply.json()) == (400, True), body[:40]
    assert (await post(client, request(1, "ping", padding="x" * 3 * 2**20))).status == 413


def test_the_library_is_not_loaded_at_start():
    code = "import sys, headwater.cli.main, headwater.web.mcp.http; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
