"""Which items belong to a feed."""

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, or_, select, true

from headwater.errors import NotFound
from headwater.store.tables.catalog import clips, items, picks
from headwater.store.tables.feeds import feed_streams, feeds
from headwater.timeline.entry import Entry, Stream

SOURCE = "catalog"


class _Definition(msgspec.Struct):
    title: str | None = None
    prompt: str | None = None
    mode: str | None = None
    streams: tuple[Stream, ...] = ()


_decode = msgspec.json.Decoder(_Definition).decode


def prompt_feeds(connection: Connection, project_id: int) -> list[tuple[str, str]]:
    """Their slugs and titles."""
    query = select(feeds.c.slug, feeds.c.definition).where(feeds.c.project_id == project_id)
    found = [(slug, _decode(text)) for slug, text in connection.execute(query.order_by(feeds.c.slug))]
    return [(slug, feed.title or slug) for slug, feed in found if feed.prompt or feed.mode]


def feed_items(
    connection: Connection, project_id: int, feed: int | str
) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """For a feed's id or slug, a condition on `items` and one on `picks`.

    A prompt feed has its picks, and a plain feed the items of its streams. Until a deleted feed's slug
    is used again, it stands for what that feed picked.
    """
    in_project = feeds.c.project_id == project_id
    named = feeds.c.id == feed if isinstance(feed, int) else feeds.c.slug == feed
    row = connection.execute(select(feeds.c.id, feeds.c.definition).where(in_project, named)).first()
    if row is None:
        own = (picks.c.project_id == project_id) & picks.c.feed_id.is_(None) & (picks.c.feed == str(feed))
        if not connection.scalar(select(picks.c.id).where(own).limit(1)):
            raise NotFound(f"There is no feed {str(feed)[:80]!r}.", field="feed")
        return _picked(own), own
    definition, own = _decode(row.definition), picks.c.feed_id == row.id
    if definition.prompt or definition.mode:
        return _picked(own), own
    ways: list[ColumnElement[bool]] = [
        items.c.stream_id.in_(select(feed_streams.c.stream_id).where(feed_streams.c.feed_id == row.id))
    ]
    for selector in (stream.selector for stream in definition.streams if stream.source == SOURCE):
        if selector == "all":
            return true(), own
        if selector == "clips":
            ways.append(clipped_items(project_id))
        else:
            other = select(feeds.c.id).where(in_project, feeds.c.slug == selector.removeprefix("feed:"))
            ways.append(items.c.id.in_(select(picks.c.item_id).where(picks.c.feed_id.in_(other))))
    return or_(*ways), own


def clipped_items(project_id: int) -> ColumnElement[bool]:
    return items.c.id.in_(select(clips.c.item_id).where(clips.c.project_id == project_id))


def as_picked(connection: Connection, entries: list[Entry], which: ColumnElement[bool]) -> list[Entry]:
    """Gives each item that no feed made the feed and run of its first pick among `which`."""
    numbers = [int(entry.id) for entry in entries if not entry.feed]
    query = select(picks.c.item_id, picks.c.feed, picks.c.run).where(picks.c.item_id.in_(numbers), which)
    first = {str(n): (feed, run) for n, feed, run in connection.execute(query.order_by(picks.c.id.desc()))}
    return [replace(e, feed=first[e.id][0], run=first[e.id][1]) if e.id in first else e for e in entries]


def _picked(which: ColumnElement[bool]) -> ColumnElement[bool]:
    return items.c.id.in_(select(picks.c.item_id).where(which))
