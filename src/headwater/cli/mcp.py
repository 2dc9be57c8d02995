"""`headwater mcp`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import typer

from headwater.cli.support import asynchronous
from headwater.errors import Unauthenticated

if TYPE_CHECKING:
    from headwater.access.grant import Grant
    from headwater.app import App

# Once input has ended, for runs that this token started. A longer one is resumed by the next process.
LAST_RUNS_SECONDS = 10

commands = typer.Typer()


@commands.command()
@asynchronous
async def mcp() -> None:
    """Serve the tools over MCP on standard input and output, with the token in HEADWATER_TOKEN."""
    from headwater.app import open_app
    from headwater.operations.logs import configure_logging

    token = os.environ.get("HEADWATER_TOKEN", "").strip()
    if not token:
        raise Unauthenticated("Set HEADWATER_TOKEN. `headwater token create NAME` makes a token.")
    async with open_app() as app:
        grant = await app.access.grants.for_token(token)
        configure_logging(app.settings)
        from headwater.web.mcp.stdio import serve_stdio

        if not grant.allows("runs:write"):
            await serve_stdio(app, token)
            return
        async with app.working(serves=False):
            await serve_stdio(app, token)
            await _wait_for_runs(app, grant)


async def _wait_for_runs(app: App, grant: Grant) -> None:
    import asyncio
    from contextlib import suppress

    from msgspec.structs import replace

    reader = replace(grant, scopes=grant.scopes | {"feeds:read"})
    with suppress(TimeoutError):
        async with asyncio.timeout(LAST_RUNS_SECONDS):
            while any(run.active and run.started_by == grant.actor for run in await app.runs.list(reader)):
                await asyncio.sleep(0.1)
