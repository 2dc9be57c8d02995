"""`headwater subscription`."""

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

commands = group("List, change and unfollow subscriptions. `headwater feed follow` adds one.")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `list` shows it.")]


@commands.command("list")
@asynchronous
async def list_(
    unfollowed: Annotated[bool, typer.Option("--unfollowed", help="Those that can be restored.")] = False,
    as_json: AsJson = False,
    project: Project = "default",
) -> None:
    """List the subscriptions, with how many entries of each are unread."""
    from headwater.subscriptions.shown import shown

    async with as_operator(project) as (app, grant):
        found = await (app.subscriptions.unfollowed if unfollowed else app.subscriptions.in_use)(grant)
        listed = [shown(await app.config.of(grant.project_id), grant, one) for one in found]
        unread = (await app.read_state.unread(grant, exact=True)).subscriptions
    if as_json:
        print_json({"subscriptions": listed})
    else:
        rows = (
            (s.id, s.title, f"{s.source}:{s.selector}", " ".join(s.feeds), unread.get(s.id)) for s in listed
        )
        print_table(("Id", "Title", "Stream", "Feeds", "Unread"), rows)


@commands.command()
@asynchronous
async def edit(
    id: Id,
    title: str | None = None,
    feed: Annotated[
        list[str] | None, typer.Option(metavar="SLUG", help="The feeds that hold it. Repeat it.")
    ] = None,
    paused: Annotated[bool | None, typer.Option("--pause/--resume")] = None,
    keep: Annotated[bool | None, typer.Option(help="Copy a live stream into the catalog.")] = None,
    full_text: Annotated[bool | None, typer.Option(help="Fetch each new entry's article.")] = None,
    project: Project = "default",
) -> None:
    """Change a subscription. What you leave out stays."""
    import msgspec

    from headwater.subscriptions.service import Changes

    given = {"title": title, "feeds": feed, "paused": paused, "keep": keep, "fullText": full_text}
    changes = msgspec.convert({name: value for name, value in given.items() if value is not None}, Changes)
    async with as_operator(project) as (app, grant):
        changed = await app.subscriptions.update(grant, id, changes, fetch=False)
    typer.echo(printable(f"Saved {changed.title}."))


@commands.command()
@asynchronous
async def unfollow(id: Id, project: Project = "default") -> None:
    """Take a subscription out of every feed. This can be undone for 30 days."""
    async with as_operator(project) as (app, grant):
        await app.subscriptions.unfollow(grant, [id])
    typer.echo(printable(f"Unfollowed. To undo: headwater subscription restore {id}"))


@commands.command()
@asynchronous
async def restore(id: Id, project: Project = "default") -> None:
    """Undo unfollowing."""
    async with as_operator(project) as (app, grant):
        restored = await app.subscriptions.restore(grant, id, fetch=False)
    typer.echo(printable(f"Restored {restored.title}."))
