"""`headwater catch-up`."""

from typing import Annotated

import typer

from headwater.cli.support import AsJson, Project, as_operator, asynchronous, print_json, printable

commands = typer.Typer()


@commands.command("catch-up")
@asynchronous
async def catch_up(
    slug: Annotated[str, typer.Argument(metavar="SLUG", help="A saved feed.")] = "all",
    done: Annotated[bool, typer.Option("--done", help="Then mark all of it read.")] = False,
    as_json: AsJson = False,
    project: Project = "default",
) -> None:
    """Print what you have not read: picks, top stories, rare posts, and a line for each subscription."""
    from headwater.feeds.catch_up.service import CatchUpRequest, stories_in
    from headwater.feeds.paging.request import View

    async with as_operator(project) as (app, grant):
        found = await app.catch_up.of(grant, CatchUpRequest(feed=slug), patient=True)
        if as_json:
            print_json(found)
        else:
            muted = f", and {found.muted.count:,} muted" if found.muted else ""
            typer.echo(f"{found.total:,} unread{muted}")
            for section in (one for one in found.sections if one.kind != "subscription"):
                typer.echo(f"\n{printable(section.title)} ({section.count:,})")
                for lead, *others in stories_in(section.items):
                    more = f", and {len(others)} more" if others else ""
                    where = printable(f"{lead.stream_title or lead.source}{more} · {lead.url}")
                    typer.echo(f"  {printable(lead.title)}\n    {where}")
                if section.next:
                    typer.echo(f"  and {section.count - len(section.items):,} more")
            rest = [one for one in found.sections if one.kind == "subscription"]
            for heading, lines in (("The rest", rest), ("Live", found.live)):
                if lines:
                    typer.echo(f"\n{heading}")
                    typer.echo("\n".join(f"{one.count:7,}  {printable(one.title)}" for one in lines))
        for note in found.notes:
            typer.echo(printable(f"{note.stream_title}: {note.message} ({note.kind})"), err=True)
        if done:
            marked = await app.read_state.mark_view(grant, View(feed=slug), found.cursor)
            typer.echo(f"Marked {marked.count:,} as read.", err=True)
