"""`headwater import`."""

from typing import Annotated

import typer

from headwater.cli.support import Project, as_operator, asynchronous, printable

commands = typer.Typer()


@commands.command("import")
@asynchronous
async def import_(
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(metavar="FILE.opml", help="Or - for standard input.")
    ],
    project: Project = "default",
) -> None:
    """Import subscriptions: a feed for each folder, and one of everything."""
    from headwater.markup import counted
    from headwater.subscriptions.opml import MAX_OPML_BYTES

    data = file.read(MAX_OPML_BYTES + 1)
    async with as_operator(project) as (app, grant):
        # The server's poller, or the first read, fetches them.
        imported = await app.opml.take_in(grant, data, fetch=False)
    for skipped in imported.skipped:
        typer.echo(printable(f"Skipped {skipped.title}: {skipped.reason}"), err=True)
    typer.echo(f"{counted(imported.subscriptions, 'subscription')}, {imported.added} of them new.")
    if imported.feeds:
        typer.echo("Feeds: " + " ".join(f"/{slug}" for slug in imported.feeds))
