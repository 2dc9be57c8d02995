"""`headwater read`."""

from typing import Annotated

import typer

from headwater.cli.support import AsJson, Project, as_operator, asynchronous, print_json, printable, stream_of

commands = typer.Typer()


@commands.command()
@asynchronous
async def read(
    slug: Annotated[str | None, typer.Argument(metavar="SLUG", help="A saved feed.")] = None,
    stream: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE:SELECTOR", help="A stream to read instead. Repeat it.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="-30m, -12h, -7d or an ISO 8601 time.")] = None,
    unread: Annotated[bool, typer.Option("--unread", help="Only what you have not read.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many entries.")] = 20,
    as_json: AsJson = False,
    project: Project = "default",
) -> None:
    """Print the newest entries of a feed, or of some streams."""
    import math

    from headwater.feeds.paging.request import PageRequest
    from headwater.timeline.filter import Filter

    if (slug is None) == (not stream):
        raise typer.BadParameter("give either a feed's slug or --stream SOURCE:SELECTOR.")
    request = PageRequest(
        unread=unread, feed=slug, streams=tuple(map(stream_of, stream or ())), filter=Filter(since=since)
    )
    async with as_operator(project) as (app, grant):
        # Nobody is waiting on a page here, so give first syncs and slow streams their full time.
        reading = await app.pager.read(grant, request, limit, seconds=math.inf, patient=True)
    if as_json:
        print_json({"items": reading.entries, "hasMore": not reading.complete, "notes": reading.notes})
    else:
        for entry in reading.entries:
            marks = [
                entry.stream_title,
                "written by a model" if entry.by_model else None,
                "late" if entry.late else None,
            ]
            lines = (entry.title, " · ".join(filter(None, (*marks, entry.url))))
            when = f"{entry.published_at.astimezone():%Y-%m-%d %H:%M}"
            typer.echo(f"{when}  {printable(lines[0])}\n{'':18}{printable(lines[1])}")
        if not reading.entries:
            typer.echo("No entries.", err=True)
    for note in reading.notes:
        typer.echo(printable(f"{note.stream_title}: {note.message} ({note.kind})"), err=True)
