"""Tools that list and create feeds."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.config.feed import Definition, Feed, Mode
from headwater.errors import Conflict, Invalid
from headwater.json_text import to_json
from headwater.timeline.filter import Filter
from headwater.tools.results import Offset, listing, present, short, stream_fields
from headwater.tools.timeline import (
    Exclude,
    Facets,
    Include,
    Languages,
    Since,
    Streams,
    Text,
    parse_facets,
    parse_streams,
)
from headwater.tools.tool import Fields, Invocation, Tool

Slug = Annotated[str, Meta(description="The feed's slug.")]


class FeedList(Struct, frozen=True):
    feed: Annotated[str | None, Meta(description="A slug, to list that feed's streams.")] = None
    offset: Offset = 0


class FeedCreate(Struct, frozen=True):
    slug: Annotated[str, Meta(description="The feed's address: lower-case letters, digits and hyphens.")]
    title: Annotated[str | None, Meta(description="Shown above the feed.")] = None
    streams: Streams = ()
    includes: Annotated[tuple[str, ...], Meta(description='Slugs of feeds to read too, such as "all".')] = ()
    prompt: Annotated[str | None, Meta(description="A sentence that says what to find.")] = None
    mode: Annotated[
        Mode | None, Meta(description="With a prompt: sift if there are streams or includes, else agent.")
    ] = None
    since: Since = None
    include: Include = ()
    exclude: Exclude = ()
    text: Text = None
    languages: Languages = ()
    facets: Facets = ()
    schedule: Annotated[str | None, Meta(description='Cron, such as "0 7 * * *".')] = None
    timezone: Annotated[str | None, Meta(description="For the schedule, such as Europe/Oslo.")] = None
    replace: Annotated[bool, Meta(description="Discard the definition of a feed with this slug.")] = False


async def feed_list(call: Invocation, given: FeedList) -> Fields:
    feeds = call.services.feeds
    if not given.feed:
        rows = [_summary(feed, 120) for feed in await feeds.list(call.viewer)]
        return listing({}, "feeds", rows, call.room(), given.offset)
    feed = await feeds.get(call.viewer, given.feed.lstrip("/"))
    project = await call.services.config.of(feed.project_id)
    rows = [stream_fields(call.viewer, project.describe(stream)) for stream in feed.definition.streams]
    definition = feed.definition
    filter = short(to_json(definition.filter), 400) if definition.filter != Filter() else ""
    head = _summary(feed, 600) | present({"filter": filter, "timezone": definition.timezone})
    return listing(head, "streams", rows, call.room(), given.offset)


async def feed_create(call: Invocation, given: FeedCreate) -> Fields:
    definition = Definition(
        title=given.title,
        streams=parse_streams(given.streams),
        includes=given.includes,
        filter=Filter(
            since=given.since,
            include=given.include,
            exclude=given.exclude,
            text=given.text,
            languages=given.languages,
            facets=parse_facets(given.facets),
        ),
        prompt=given.prompt,
        mode=given.mode,
        schedule=given.schedule,
        timezone=given.timezone,
    )
    if not (definition.has_inputs or definition.prompt):
        raise Invalid.at("streams", "a feed needs streams, includes or a prompt.")
    try:
        feed = await call.services.feeds.put(
            call.grant, given.slug.lstrip("/"), definition, create=not given.replace
        )
    except Conflict as error:
        raise Conflict(f"{error.message} Or pass replace: true to discard that one.", field="slug") from None
    return {**_summary(feed, 120), "path": f"/{feed.slug}"}


def _summary(feed: Feed, prompt_length: int) -> Fields:
    definition = feed.definition
    return present(
        {
            "slug": feed.slug,
            "title": short(definition.title, 80),
            "streamCount": len(definition.streams),
            "includes": list(definition.includes) or None,
            "mode": feed.mode,
            "prompt": short(definition.prompt, prompt_length),
            "schedule": definition.schedule,
        }
    )


FEED_LIST = Tool(
    "feed_list", "feeds:read", "The project's feeds, or one feed's streams.", FeedList, feed_list
)
FEED_CREATE = Tool(
    "feed_create",
    "feeds:write",
    'Saves a feed. Take source ids from feed_sources; a feed address is the stream "rss:https://…". '
    "A slug that is taken is refused.",
    FeedCreate,
    feed_create,
    "changes",
    outbound=True,
)
