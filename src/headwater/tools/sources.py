"""Tools that list sources and poll their streams."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from headwater.errors import Invalid, NotFound
from headwater.feeds.contents import inputs_of
from headwater.sources import descriptions
from headwater.sources.descriptions import Description
from headwater.tools.results import Offset, listing, present, short, stream_fields
from headwater.tools.tool import Fields, Invocation, Tool

_FACET_VALUES = 30


class FeedSources(Struct, frozen=True):
    source: Annotated[str | None, Meta(description="A source's id, to list its streams.")] = None
    offset: Offset = 0


class SourceSync(Struct, frozen=True):
    source: Annotated[str | None, Meta(description="Only this source's streams, such as rss.")] = None
    feed: Annotated[str | None, Meta(description="Only this feed's streams.")] = None


async def feed_sources(call: Invocation, given: FeedSources) -> Fields:
    sources = call.services.sources
    described = {one.id: one for one in await sources.describe(call.viewer, ask=False)}
    if not given.source:
        return listing({}, "sources", list(map(_summary, described.values())), call.room(), given.offset)
    if given.source not in described:
        known = short(", ".join(described), 400)
        raise NotFound(f"source: there is no {given.source[:40]!r}. The sources are {known}.", field="source")
    one = described[given.source]
    if call.run or one.synced:
        # A run contacts no source but to read a stream that is in use, so those are all it is shown.
        streams = await _followed(call, one.id)
    else:
        if source := (await sources.of(call.grant.project_id)).get(one.id):
            one = await descriptions.describe(source, ask=True)
        streams = {selector.value: selector.label for selector in one.selectors}
    rows = [
        {"stream": short(f"{one.id}:{selector}", 300), "title": short(title, 80)}
        for selector, title in streams.items()
    ]
    declared = one.capabilities.facets if one.capabilities else ()
    facets = [f"{facet.key}={value.id}" for facet in declared for value in facet.values[:_FACET_VALUES]]
    return listing(_summary(one) | present({"facets": facets}), "streams", rows, call.room(), given.offset)


async def source_sync(call: Invocation, given: SourceSync) -> Fields:
    services, project_id = call.services, call.grant.project_id
    # Whoever may poll a stream may know its title.
    reader = replace(call.grant, scopes=frozenset({"feeds:read"}))
    if given.source and given.source not in await services.sources.of(project_id):
        raise NotFound(f"source: there is no {given.source[:40]!r}. See feed_sources.", field="source")
    project = await services.config.of(project_id)
    if given.feed:
        feed = project.feed(given.feed.lstrip("/"))
        used = list(inputs_of(project, feed).stored.values())
    else:
        # A folder is synced whether or not a feed uses it.
        used = [
            one for one in project.subscriptions.values() if one.id in project.holders or not one.selector
        ]
    streams = {
        one.id: one for one in used if one.stored and not one.paused and given.source in (None, one.source)
    }
    if not streams:
        field = "feed" if given.feed else "source"
        raise Invalid.at(field, "no synced stream is in use there. Live ones need no sync.")
    troubled = await services.sync.refresh(call.grant, streams)
    known = (await services.config.of(project_id)).subscriptions
    rows = [
        {**stream_fields(reader, known.get(id, streams[id])), "reason": short(why)}
        for id, (_, why) in troubled.items()
    ]
    result = listing({"synced": len(streams) - len(rows)}, "unavailable", rows, call.room())
    result.pop("nextOffset", None)
    return result


async def _followed(call: Invocation, source: str) -> dict[str, str]:
    project = await call.services.config.of(call.grant.project_id)
    used = sorted((project.subscriptions[id] for id in project.holders), key=lambda one: one.stream)
    return {one.selector_for(call.viewer): one.title for one in used if one.source == source}


def _summary(source: Description) -> Fields:
    return present(
        {
            "id": source.id,
            "title": short(source.title, 60),
            "protocol": source.protocol,
            "selectors": short(source.selector_help, 200),
            "disabled": not (source.enabled or source.error),
            "error": short(source.error, 300),
        }
    )


FEED_SOURCES = Tool(
    "feed_sources",
    "feeds:read",
    "The project's sources, or one source's streams. Never guess a source id.",
    FeedSources,
    feed_sources,
    outbound=True,
)
SOURCE_SYNC = Tool(
    "source_sync",
    "runs:write",
    "Polls the followed feed addresses and folders now, and names those that failed.",
    SourceSync,
    source_sync,
    "adds",
    outbound=True,
)
