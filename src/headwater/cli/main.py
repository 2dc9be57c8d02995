"""The `headwater` command."""

import importlib
import importlib.util
import sys

import typer

from headwater.errors import HeadwaterError

app = typer.Typer(
    help="A self-hosted feed server: one exact timeline, and feeds written as sentences.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

# TEMPORARY while the command modules are being written.
for _name in ("serve", "read", "opml", "export", "mcp", "operations"):
    if importlib.util.find_spec(f"headwater.cli.{_name}"):
        app.add_typer(importlib.import_module(f"headwater.cli.{_name}").commands)
for _name in ("feed", "source", "model", "run", "sift", "token", "user", "project", "secret"):
    if importlib.util.find_spec(f"headwater.cli.{_name}"):
        app.add_typer(importlib.import_module(f"headwater.cli.{_name}").commands, name=_name)


def main() -> None:
    try:
        app()
    except HeadwaterError as error:
        sys.exit(f"Error: {error.message}")
