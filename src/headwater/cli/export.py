"""`headwater export`: take subscriptions and items out."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from headwater.cli.support import Project, as_operator, asynchronous, group

commands = typer.Typer()
export = group("Export subscriptions, stars or items.")
commands.add_typer(export, name="export")


@export.command()
@asynchronous
async def opml(project: Project = "default") -> None:
    """Print the subscriptions as OPML."""
    async with as_operator(project) as (app, grant):
        typer.echo(await app.opml.export(grant), nl=False)


@export.command()
@asynchronous
async def stars(project: Project = "default") -> None:
    """Print your clips as starred entries, in Google Reader's JSON."""
    async with as_operator(project) as (app, grant):
        typer.echo(await app.stars.export(grant))


@export.command()
@asynchronous
async def items(
    folder: Annotated[Path, typer.Argument(help="Created if it does not exist.")],
    query: Annotated[str | None, typer.Option(help="Only the hits of this search.")] = None,
    feed: Annotated[str | None, typer.Option(help="Only this feed's items.")] = None,
    origin: Annotated[str | None, typer.Option(help="synced, clipped or minted.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind, such as digest or pdf.")] = None,
    clips: Annotated[bool, typer.Option("--clips", help="Only your clips.")] = False,
    project: Project = "default",
) -> None:
    """Write items to a folder, as Markdown with front matter."""
    from headwater.catalog.export import export_items
    from headwater.feeds.search import Wanted
    from headwater.markup import counted

    # The search checks the origin and the kind, and names what is wrong with them.
    wanted = Wanted(q=query, feed=feed, origin=cast(Any, origin), kind=cast(Any, kind), clipped=clips)
    async with as_operator(project) as (app, grant):
        count, edited = await export_items(app.search.pages(grant, wanted), folder)
    for name in edited:
        typer.echo(f"Left {name} as it is, since it was edited. Delete it to export it again.", err=True)
    typer.echo(f"Wrote {counted(count, 'item')} to {folder}.")
