"""MCP over standard input and output.

The library ties a connection to the revision of its first request, but some clients send `server/discover`
and then `initialize`. So two connections stand behind the one pipe, and each request goes to its kind.
"""

from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY

from headwater.access.grant import Grant
from headwater.app import App
from headwater.web.mcp.server import make_server

# Once input has ended, requests that were piped in get this long to be answered.
LAST_ANSWERS_SECONDS = 30


async def serve_stdio(app: App, token: str) -> None:
    async def grant_of(_: object) -> Grant:
        return await app.access.grants.for_token(token)

    server = make_server(app, grant_of)
    unanswered: set[object] = set()

    async with stdio_server() as (incoming, outgoing), outgoing, anyio.create_task_group() as tasks:

        async def pass_on(answers: ObjectReceiveStream[SessionMessage]) -> None:
            async for answer in answers:
                await outgoing.send(answer)
                unanswered.discard(getattr(answer.message, "id", None))

        inboxes = []
        for _ in ("legacy", "modern"):
            inbox, requests = anyio.create_memory_object_stream[SessionMessage | Exception](64)
            outbox, answers = anyio.create_memory_object_stream[SessionMessage]()
            tasks.start_soon(server.run, requests, outbox, server.create_initialization_options())
            tasks.start_soon(pass_on, answers)
            inboxes.append(inbox)

        async for received in incoming:
            # A line that is not a message has been answered already.
            message = None if isinstance(received, Exception) else received.message
            if isinstance(message, types.JSONRPCRequest):
                unanswered.add(message.id)
                await inboxes[_is_modern(message)].send(received)
            elif isinstance(message, types.JSONRPCNotification):
                if message.method == "notifications/cancelled":
                    cancelled = (message.params or {}).get("requestId")
                    unanswered -= {id for id in unanswered if id == cancelled}
                for inbox in inboxes:
                    await inbox.send(received)

        with anyio.move_on_after(LAST_ANSWERS_SECONDS):
            while unanswered:
                await anyio.sleep(0.01)
        for inbox in inboxes:
            await inbox.aclose()


def _is_modern(request: types.JSONRPCRequest) -> bool:
    meta: Any = (request.params or {}).get("_meta")
    return request.method != "initialize" and isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta
