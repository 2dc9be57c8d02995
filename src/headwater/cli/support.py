"""What all commands share. `--help` must stay quick, so commands import the product inside their bodies."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from headwater.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.access.grant import Grant
    from headwater.app import App
    from headwater.settings import Settings
    from headwater.timeline.entry import Stream

P = ParamSpec("P")

# A command with one of these words in its name changes nothing.
_ONLY_READ = frozenset({"serve", "read", "export", "list", "show", "check", "members", "verdicts", "links"})

Project = Annotated[str, typer.Option("--project", help="The project to act in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import asyncio

        asyncio.run(command(*args, **kwargs))

    return run


@asynccontextmanager
async def as_operator(
    project: str = "default", *, create: bool = False, settings: Settings | None = None
) -> AsyncIterator[tuple[App, Grant]]:
    """Whoever can open the home runs the installation. Unless the command only reads, it is audited."""
    from headwater.app import open_app

    context = typer.main.get_current_context()  # type: ignore[attr-defined]
    words = context.command_path.removeprefix(context.find_root().command_path).split()
    async with open_app(settings) as app:
        if create:
            first = await app.access.grants.operator()
            if project.lower() not in {known.name for known in await app.access.projects.list()}:
                await app.access.projects.create(first, project)
                typer.echo(f"Created the project {project}.", err=True)
        grant = await app.access.grants.operator(project)
        error: HeadwaterError | None = HeadwaterError("The command was interrupted.")
        try:
            yield app, grant
            error = None
        except HeadwaterError as failure:
            error = failure
            raise
        finally:
            if _ONLY_READ.isdisjoint(words):
                await app.access.audit.record_request(
                    grant, " ".join(["headwater", *words]), context.params, error
                )


def stream_of(text: str) -> Stream:
    from headwater.timeline.entry import Stream

    if text.startswith(("http://", "https://")):
        return Stream("rss", text)
    source, _, selector = text.partition(":")
    return Stream(source, selector)


def printable(text: object) -> str:
    """Foreign text on one line, without the control characters that would steer a terminal."""
    return "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in str(text))


def print_json(value: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    # In a pipe, a row stays on one line.
    Console(width=None if Console().is_terminal else 10_000).print(table)
