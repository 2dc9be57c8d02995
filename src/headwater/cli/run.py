"""`headwater run`: start, follow, read and cancel runs, and switch their gates."""

from __future__ import annotations

from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.support import (
    AsJson,
    Project,
    as_operator,
    asynchronous,
    group,
    print_json,
    print_table,
    printable,
)
from headwater.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from headwater.access.grant import Grant
    from headwater.app import App
    from headwater.runs.record import Run

commands = group("Run prompt feeds, and read or cancel their runs.")

RunId = Annotated[str, typer.Argument(metavar="ID", help="As `headwater run list` shows it.")]

_REFRESH_SECONDS = 0.25
# In a pipe each progress report takes a new line, so reports are this far apart.
_LINE_SECONDS = 5.0
_INTERRUPTED = 130


@commands.command()
@asynchronous
async def start(
    slug: str,
    wait: Annotated[bool, typer.Option(help="Follow the run to its end, or only queue it.")] = True,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Run a feed now and show its progress. Without a server, this command does the work. Ctrl-C cancels."""
    import asyncio

    async with as_operator(project) as (app, grant), AsyncExitStack() as work:
        run, code = await app.runs.start(grant, slug), 0
        if wait:
            try:
                run = await follow(app, grant, run, work)
            except asyncio.CancelledError:
                run, code = await app.runs.cancel(grant, run.id), _INTERRUPTED
        elif run.active and not await app.jobs.are_served():
            typer.echo("No server is running, so the run waits for one.", err=True)
    _print_run(run, as_json)
    raise typer.Exit(code or int(not run.active and run.status != "done"))


@commands.command("list")
@asynchronous
async def list_runs(
    slug: Annotated[str | None, typer.Argument(help="Only this feed's runs.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=200)] = 20,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    async with as_operator(project) as (app, grant):
        runs = await app.runs.list(grant, slug, limit)
    if as_json:
        print_json(runs)
        return
    print_table(
        ("ID", "FEED", "KIND", "STATUS", "STARTED", "OUTCOME"),
        [
            (r.id, r.feed, r.kind, r.status, f"{r.created_at.astimezone():%F %R}", r.outcome or r.coverage)
            for r in runs
        ],
    )


@commands.command()
@asynchronous
async def show(
    run_id: RunId,
    turns: Annotated[bool, typer.Option("--turns", help="Print every model request and reply.")] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Show how a run stands or ended."""
    import json

    async with as_operator(project) as (app, grant):
        run = await app.runs.get(grant, run_id, turns)
        while turns and (more := await app.runs.turns(grant, run_id, after=len(run.turns))):
            run.turns.extend(more)
    _print_run(run, as_json)
    for turn in () if as_json else run.turns:
        typer.echo(printable(f"Turn {turn.number}: {turn.model} as {turn.role}, {turn.seconds:g} s"))
        if turn.withheld:
            typer.echo(f"  {turn.withheld}")
            continue
        for name, body in (("request", turn.request), ("response", turn.response)):
            typer.echo(printable(f"  {name}: {json.dumps(body, ensure_ascii=False)}"))


@commands.command()
@asynchronous
async def cancel(run_id: RunId, project: Project = "default") -> None:
    """Stop a run, whichever process is executing it."""
    async with as_operator(project) as (app, grant):
        _print_run(await app.runs.cancel(grant, run_id), False)


@commands.command()
@asynchronous
async def gate(
    action: Annotated[Literal["open", "close"] | None, typer.Argument()] = None,
    kind: Annotated[str | None, typer.Option(help="sift, agent, digest, preview or ask.")] = None,
    feed: Annotated[str | None, typer.Option(metavar="SLUG")] = None,
    project: Project = "default",
) -> None:
    """Switch runs off or on, for a kind or a feed. Alone, show the closed gates and today's budget."""
    if bool(action) != bool(kind or feed):
        raise Invalid("Give open or close together with --kind or --feed, or neither.")
    async with as_operator(project) as (app, grant):
        if kind:
            await app.runs.gates.set_kind(grant, kind, closed=action == "close")
        if feed:
            await app.runs.gates.set_feed(grant, feed, closed=action == "close")
        closed, budget = await app.runs.gates.closed(grant), await app.runs.budget(grant)
    typer.echo(f"Closed kinds: {', '.join(closed.kinds) or 'none'}")
    typer.echo(f"Closed feeds: {', '.join(closed.feeds) or 'none'}")
    typer.echo(
        f"Spent today: {budget.runs:,} of {budget.runs_per_day:,} runs, "
        f"{budget.tokens:,} of {budget.tokens_per_day:,} tokens"
    )


async def follow(app: App, grant: Grant, run: Run, work: AsyncExitStack) -> Run:
    """Waits for the run to end, and takes it on if there is no server, or none any more."""
    import asyncio
    import time

    from msgspec.structs import replace
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from headwater.operations.logs import configure_logging

    configure_logging(replace(app.settings, log_level="error"))
    console = Console(stderr=True)
    columns = (BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    is_working, said, said_at = False, "", 0.0
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=None)
        while run.active:
            line = printable(f"Run {run.id} is {run.status}. {run.coverage}").strip()
            progress.update(bar, description=line)
            if run.progress:
                progress.update(bar, completed=run.progress.done, total=run.progress.total)
            if not console.is_terminal and line != said and time.monotonic() > said_at + _LINE_SECONDS:
                typer.echo(line, err=True)
                said, said_at = line, time.monotonic() if run.coverage else 0.0
            with suppress(Unavailable):
                if not is_working and not await app.jobs.are_served():
                    from headwater.background import working

                    await work.enter_async_context(working(app, serves=False))
                    is_working = True
            await asyncio.sleep(_REFRESH_SECONDS)
            # The run outlasts a database restart, so this does too.
            with suppress(Unavailable):
                run = await app.runs.get(grant, run.id, turns=False)
    return run


def _print_run(run: Run, as_json: bool) -> None:
    if as_json:
        print_json(run)
        return
    typer.echo(f"Run {run.id} of {run.feed} ({run.kind}): {run.status}")
    spent = run.turn_count and f"Turns: {run.turn_count:,}; tokens: {run.tokens:,}"
    for line in (run.outcome, run.coverage, spent):
        if line:
            typer.echo(printable(line))
