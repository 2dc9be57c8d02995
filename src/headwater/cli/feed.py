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
    like: Annotated[Text, typer.Option(metavar="SLUG", help="Also take the streams of this feed.")] = None,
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
        streams = [*map(stream_of, stream or ())]
        if like:
            streams += (await app.feeds.get(grant, like)).definition.streams
        fields = msgspec.to_builtins(msgspec.structs.replace(old, streams=tuple(streams) or old.streams))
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
    typer.echo(f"Saved /{slug}." + (f" Run it with: headwater run start {slug}" if feed.mode else ""))


@commands.command()
@asynchronous
async def follow(
    address: Annotated[str, typer.Argument(help="A site, a feed, @user@host, #hashtag or a Bluesky handle.")],
    feed: Annotated[str, typer.Option(metavar="SLUG", help="The feed to add it to.")] = "all",
    project: Project = "default",
) -> None:
    """Find the stream behind an address, and add it to a feed."""
    from headwater.feeds import subscriptions
    from headwater.timeline.entry import Stream

    async with as_operator(project) as (app, grant):
        stream = subscriptions.guess_stream(address)
        if stream is None:
            (found, _), *others = await app.sync.discover(grant, address)
            stream = Stream(subscriptions.RSS, found)
            for other, title in others:
                typer.echo(printable(f"Also there: {title} {other}"), err=True)
        await subscriptions.follow(app.feeds, grant, feed, stream, fetch=False)
    typer.echo(printable(f"Added {stream} to /{feed}."))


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
            ("Slug", "Title", "Streams", "Mode", "Schedule"),
            (
                (feed["slug"], feed["title"], len(feed["streams"]), feed["mode"], feed["schedule"])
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
async def delete(slug: Slug, project: Project = "default") -> None:
    """Delete a feed. Its keys are revoked and its runs stop; its items stay."""
    async with as_operator(project) as (app, grant):
        await app.feeds.delete(grant, slug)
    typer.echo(f"Deleted /{slug}.")
