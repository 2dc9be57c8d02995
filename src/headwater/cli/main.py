"""The `headwater` command."""

import sys

import typer

from headwater.cli import (
    catch_up,
    export,
    feed,
    mcp,
    model,
    operations,
    opml,
    project,
    read,
    run,
    secret,
    serve,
    sift,
    source,
    subscription,
    token,
    user,
)
from headwater.errors import HeadwaterError

app = typer.Typer(
    help="A self-hosted feed server: one exact timeline, and feeds written as sentences.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for _module in (serve, read, catch_up, opml, export, mcp, operations):
    app.add_typer(_module.commands)
for _module in (feed, subscription, source, model, run, sift, token, user, project, secret):
    app.add_typer(_module.commands, name=_module.__name__.rpartition(".")[2])


def main() -> None:
    try:
        app()
    except HeadwaterError as error:
        sys.exit(f"Error: {error.message}")
