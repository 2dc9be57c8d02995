"""`headwater sift`: see and tune what a sentence picks."""

from contextlib import AsyncExitStack
from enum import StrEnum
from typing import Annotated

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
from headwater.errors import Conflict

commands = group("See and tune what a sentence picks.")


class Wish(StrEnum):
    more = "more"
    less = "less"
    undo = "undo"


@commands.command()
@asynchronous
async def verdicts(
    slug: str,
    picked: Annotated[bool | None, typer.Option("--picked/--dropped", help="Only these.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: AsJson = False,
    project: Project = "default",
) -> None:
    """List what was picked and dropped, highest score first."""
    from headwater.runs.sift.verdicts import MAX_LISTED, Verdict

    found: list[Verdict] = []
    async with as_operator(project) as (app, grant):
        feed, cursor = await app.feeds.get(grant, slug), None
        while True:
            listing = await app.verdicts.list(
                grant, feed, picked, min(limit - len(found), MAX_LISTED), cursor
            )
            found += listing.verdicts
            if not (cursor := listing.next_cursor) or len(found) >= limit:
                break
    if as_json:
        print_json(found)
        return
    print_table(
        ("id", "score", "verdict", "title", "why"),
        (
            (
                v.id,
                f"{v.score:.2f}",
                _verdict(v.picked) + " by you" * (v.wanted is not None),
                _title(v.title, v.by_model),
                v.why,
            )
            for v in found
        ),
    )


@commands.command()
@asynchronous
async def correct(slug: str, verdict: int, wish: Wish, project: Project = "default") -> None:
    """Ask for more or less like one verdict. Later verdicts learn from it."""
    wanted = None if wish is Wish.undo else wish is Wish.more
    async with as_operator(project) as (app, grant):
        corrected = await app.verdicts.correct(grant, await app.feeds.get(grant, slug), verdict, wanted)
    typer.echo(printable(f"Now {_verdict(corrected.picked)}: {corrected.title}"))


@commands.command()
@asynchronous
async def threshold(
    slug: str,
    value: Annotated[
        float | None, typer.Argument(help="From 0 to 1. Without it, the present one is shown.")
    ] = None,
    project: Project = "default",
) -> None:
    """Move the score from which an entry is picked. No model is asked."""
    from msgspec.structs import replace

    from headwater.runs.sift.records import threshold_of

    async with as_operator(project) as (app, grant):
        feed = await app.feeds.get(grant, slug)
        if value is None:
            typer.echo(threshold_of(feed))
            return
        feed = await app.feeds.put(grant, slug, replace(feed.definition, threshold=value))
        moved = await app.verdicts.apply_threshold(grant, feed)
    typer.echo(f"The threshold is {value:g}: {moved.picked:,} more picked, {moved.dropped:,} dropped.")


@commands.command()
@asynchronous
async def preview(slug: str, sentence: str, as_json: AsJson = False, project: Project = "default") -> None:
    """Show what another sentence would add and drop. The feed stays as it is."""
    from headwater.cli.run import follow

    async with as_operator(project) as (app, grant), AsyncExitStack() as work:
        run = await app.runs.start(grant, slug, "preview", {"prompt": sentence})
        run = await follow(app, grant, run, work)
    if run.detail is None:
        raise Conflict(f"The preview ended as {run.status}. {run.outcome}")
    if as_json:
        print_json(run.detail)
        return
    print_table(
        ("before", "after", "title", "why"),
        (
            (
                _scored(e["pickedBefore"], e["before"]),
                _scored(e["pickedAfter"], e["after"]),
                _title(e["title"], e["byModel"]),
                e["why"],
            )
            for e in run.detail["entries"]
        ),
    )
    typer.echo(printable(f"{run.outcome} ({run.coverage})"))


def _title(title: str, by_model: bool) -> str:
    return f"{title} (written by a model)" if by_model else title


def _verdict(picked: bool) -> str:
    return "picked" if picked else "dropped"


def _scored(picked: bool, score: float | None) -> str:
    return "-" if score is None else f"{score:.2f} {_verdict(picked)}"
