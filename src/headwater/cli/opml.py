"""`headwater import`."""

from typing import Annotated

import typer

from headwater.cli.support import Project, as_operator, asynchronous, printable

commands = typer.Typer()


@commands.command("import")
@asynchronous
async def import_(
    files: Annotated[
        list[typer.FileBinaryRead],
        typer.Argument(
            metavar="FILE...", help="OPML, starred entries as JSON, a zip, or - for standard input."
        ),
    ],
    project: Project = "default",
) -> None:
    """Import subscriptions, with a feed for each folder, and stars, as clips."""
    from headwater.markup import counted
    from headwater.subscriptions.uploads import MAX_IMPORT_BYTES, read_upload

    upload = read_upload((getattr(file, "name", "-"), file.read(MAX_IMPORT_BYTES + 1)) for file in files)
    async with as_operator(project) as (app, grant):
        # The server's poller, or the first read, fetches them.
        imported = await app.opml.follow(grant, upload.outlines, fetch=False)
        clipped = await app.stars.take_in(grant, upload.stars)
    for name, note in upload.notes:
        typer.echo(printable(f"{name}: {note}"), err=True)
    for skipped in imported.skipped:
        typer.echo(printable(f"Skipped {skipped.title}: {skipped.reason}"), err=True)
    if clipped.blocked:
        typer.echo(f"Skipped {counted(clipped.blocked, 'star')} from blocked authors or sites.", err=True)
    if upload.has_opml:
        typer.echo(f"{counted(imported.subscriptions, 'subscription')}, {imported.added} of them new.")
    if imported.feeds:
        typer.echo("Feeds: " + " ".join(f"/{slug}" for slug in imported.feeds))
    if upload.has_stars:
        typer.echo(f"{counted(clipped.added + clipped.known, 'star')}, {clipped.added} of them new.")
