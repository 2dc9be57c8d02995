"""`headwater feed`."""

from typing import Annotated, Any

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
    stream_of,
)

commands = group("Create, change and delete feeds.")

Slug = Annotated[str, typer.Argument(metavar="SLUG")]
Text = str | None


@commands.command("edit", help="Change a feed. What you leave out stays; an empty value clears a field.")
@commands.command("create", help="Create a feed.")
@asynchronous
async def save(
    context: typer.Context,
    slug: Slug,
    stream: Annotated[list[str] | None, typer.Option(metavar="SOURCE:SELECTOR", help="Repeat it.")] = None,
    like: Annotated[
        list[str] | None, typer.Option(metavar="SLUG", help="Also read this feed, as it changes. Repeat it.")
    ] = None,
    title: Text = None,
    prompt: Annotated[Text, typer.Option(help="A sentence that says what to find.")] = None,
    mode: Annotated[Text, typer.Option(help="sift, agent or digest.")] = None,
    schedule: Annotated[Text, typer.Option(help="Cron, such as '0 7 * * *'.")] = None,
    timezone: Annotated[Text, typer.Option(help="For the schedule, such as Europe/Oslo.")] = None,
    webhook: Annotated[Text, typer.Option(help="The channel that gets its alerts or digests.")] = None,
    text: Annotated[Text, typer.Option(help="Keep entries with all of these words.")] = None,
    include: Annotated[
        Text, typer.Option(help="Keep entries with any of these comma-separated terms.")
    ] = None,
    exclude: Annotated[Text, typer.Option(help="Drop entries with any of these.")] = None,
    languages: Annotated[Text, typer.Option(help="Such as 'de, en'.")] = None,
    since: Annotated[Text, typer.Option(help="Such as -7d.")] = None,
    page_size: int | None = None,
    project: Project = "default",
) -> None:
    import msgspec

    from headwater.config.feed import Definition

    def given(**fields: Any) -> dict[str, Any]:
        return {name: None if value == "" else value for name, value in fields.items() if value is not None}

    create = context.info_name == "create"
    async with as_operator(project) as (app, grant):
        old = Definition() if create else (await app.feeds.get(grant, slug)).definition
        if stream or like:
            # Naming the feed itself keeps what it has.
            kept = old if slug in (like or ()) else Definition()
            streams = (*map(stream_of, stream or ()), *kept.streams)
            includes = (*(other for other in like or () if other not in ("", slug)), *kept.includes)
            old = msgspec.structs.replace(old, streams=streams, includes=includes)
        fields = msgspec.to_builtins(old)
        fields["filter"] |= given(
            text=text, include=include, exclude=exclude, languages=languages, since=since
        )
        if prompt == "":
            fields |= {"mode": None, "schedule": None}
        fields |= given(title=title, prompt=prompt, mode=mode, schedule=schedule, timezone=timezone)
        fields |= given(webhook=webhook, pageSize=page_size)
        if mode not in (None, "", "sift", "agent", "digest"):
            raise typer.BadParameter("use sift, agent or digest.", param_hint="--mode")
        feed = await app.feeds.put(
            grant, slug, msgspec.convert(fields, Definition), create=create, fetch=False
        )
        how = "A running server fills it. Without one" if await app.sift.applies_to(feed) else "Run it with"
    typer.echo(f"Saved /{slug}." + (f" {how}: headwater run start {slug}" if feed.mode else ""))


@commands.command()
@asynchronous
async def follow(
    address: Annotated[str, typer.Argument(help="A site, a feed, @user@host, #hashtag or a Bluesky handle.")],
    feed: Annotated[str, typer.Option(metavar="SLUG", help="A feed to add it to, besides /all.")] = "all",
    project: Project = "default",
) -> None:
    """Find the stream behind an address, and follow it."""
    from headwater.subscriptions.service import Changes

    async with as_operator(project) as (app, grant):
        found, *others = await app.discovery.find(grant, address)
        for other in others:
            typer.echo(printable(f"Also there: {other.title} {other.stream.selector}"), err=True)
        before = (await app.config.of(grant.project_id)).feeds.get(feed)
        followed = await app.subscriptions.follow(grant, found.stream, Changes(feeds=(feed,)), fetch=False)
    if found.followed:
        typer.echo(printable(f"You already follow this, as {followed.title} (subscription {followed.id})."))
    if not (before and found.followed and followed.id in before.subscription_ids):
        typer.echo(printable(f"Added {followed.stream} to /{feed}."))


@commands.command("list")
@asynchronous
async def list_(as_json: AsJson = False, project: Project = "default") -> None:
    """List the feeds."""
    async with as_operator(project) as (app, grant):
        feeds = [await app.feeds.shown(grant, feed) for feed in await app.feeds.list(grant)]
    if as_json:
        print_json({"feeds": feeds})
    else:
        print_table(
            ("Slug", "Title", "Streams", "Includes", "Mode", "Schedule"),
            (
                (
                    feed["slug"],
                    feed["title"],
                    len(feed["streams"]),
                    " ".join(feed["includes"]),
                    feed["mode"],
                    feed["schedule"],
                )
                for feed in feeds
            ),
        )


@commands.command()
@asynchronous
async def show(slug: Slug, project: Project = "default") -> None:
    """Print a feed's definition as JSON."""
    async with as_operator(project) as (app, grant):
        print_json(await app.feeds.shown(grant, await app.feeds.get(grant, slug)))


@commands.command()
@asynchronous
async def delete(
    slug: Slug,
    force: Annotated[bool, typer.Option("--force", help="Even if other feeds read it.")] = False,
    project: Project = "default",
) -> None:
    """Delete a feed. Its keys are revoked and its runs stop; its items stay."""
    async with as_operator(project) as (app, grant):
        dependents = await app.feeds.dependents(grant, await app.feeds.get(grant, slug))
        await app.feeds.delete(grant, slug, force=force)
    typer.echo(f"Deleted /{slug}.")
    for one in dependents.subscriptions:
        typer.echo(
            printable(f"No feed holds {one.title} now. To undo: headwater subscription restore {one.id}")
        )
