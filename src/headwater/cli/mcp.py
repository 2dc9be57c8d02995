"""`headwater mcp`."""

from __future__ import annotations

import os
import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.support import asynchronous, print_json
from headwater.errors import Unauthenticated

if TYPE_CHECKING:
    from headwater.access.grant import Grant
    from headwater.app import App

# Once input has ended, this token's runs get this long to finish. The next process resumes a longer one.
LAST_RUNS_SECONDS = 10

commands = typer.Typer()


@commands.command()
@asynchronous
async def mcp(
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print the setting that starts this from a desktop app.")
    ] = False,
) -> None:
    """Serve the tools over MCP on standard input and output, with the token in HEADWATER_TOKEN."""
    from headwater.app import open_app
    from headwater.operations.logs import configure_logging

    if print_config:
        print_json(_config())
        return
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
        from headwater.background import working

        async with working(app, serves=False):
            await serve_stdio(app, token)
            await _wait_for_runs(app, grant)


def _config() -> object:
    """A desktop app has neither this shell's PATH nor its variables, so the setting spells both out."""
    from headwater.settings import load_settings

    given = {name: value for name, value in os.environ.items() if name.startswith("HEADWATER_")}
    environment = {"HEADWATER_TOKEN": "<token>", **given, "HEADWATER_HOME": str(load_settings().home)}
    command = os.path.abspath(shutil.which(sys.argv[0]) or sys.argv[0])
    return {"mcpServers": {"headwater": {"command": command, "args": ["mcp"], "env": environment}}}


async def _wait_for_runs(app: App, grant: Grant) -> None:
    import asyncio
    from contextlib import suppress

    from msgspec.structs import replace

    reader = replace(grant, scopes=grant.scopes | {"feeds:read"})
    with suppress(TimeoutError):
        async with asyncio.timeout(LAST_RUNS_SECONDS):
            while any(run.active and run.started_by == grant.actor for run in await app.runs.list(reader)):
                await asyncio.sleep(0.1)
