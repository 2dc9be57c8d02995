"""MCP requests as a client writes them."""

import json

MODERN = "2026-07-28"
LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def modern(id, method, **params):
    meta = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    return request(id, method, **params, _meta=meta)


def initialize(id, version):
    client = {"name": "test", "version": "1"}
    return request(id, "initialize", protocolVersion=version, capabilities={}, clientInfo=client)


async def answer(client, tool, **arguments):
    """A tool's result, through the official client."""
    return json.loads((await client.call_tool(tool, arguments)).content[0].text)
