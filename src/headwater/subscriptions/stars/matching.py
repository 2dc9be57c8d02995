"""Which stored item a star is, if any.

An export's ids are the old reader's, so only the link can say. A link that several entries share, as a
podcast's episodes do, says it only together with the title.
"""

from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, Row, exists, select

from headwater import clock
from headwater.catalog.conditions import own_clips
from headwater.catalog.reader import Reader
from headwater.store.tables.catalog import clips, items
from headwater.subscriptions.stars.reading import ExportedStar
from headwater.timeline.entry import Entry, Stream
from headwater.timeline.links import link_number

Stored = Row[*tuple[Any, ...]]


def carriers(connection: Connection, reader: Reader, entry: Entry) -> list[Stored]:
    """The items that have its link, the person's own clips first."""
    mine = own_clips(reader.viewer.user_id)
    is_clipped = exists().where(clips.c.item_id == items.c.id, mine)
    query = select(
        *items.c["id", "subscription_id", "origin", "title", "published_at"], is_clipped.label("is_clipped")
    )
    if entry.url:
        query = query.where(items.c.link == link_number(reader.project.id, entry.url))
    else:
        clipped = select(clips.c.item_id).where(clips.c.project_id == reader.project.id, mine)
        query = query.where(items.c.id.in_(clipped), items.c.link.is_(None), items.c.title == entry.title)
    # What someone else sent in cannot be checked, so it never becomes this person's clip.
    found = [one for one in connection.execute(query) if one.is_clipped or one.origin == "synced"]
    return sorted(found, key=lambda one: (not one.is_clipped, one.id))


def match(connection: Connection, reader: Reader, star: ExportedStar, shares_link: bool) -> Stored | None:
    """`shares_link` says that another star of the import has this link and another title."""
    entry, stored = star.entry, carriers(connection, reader, star.entry)
    own = reader.project.find(Stream(entry.source, star.feed_address))
    stored.sort(key=lambda one: (not one.is_clipped, not own or one.subscription_id != own.id))
    published = clock.to_micros(entry.published_at) // clock.SECOND
    if not entry.url:
        # A star without a date gets a new one at each import, so its text counts too.
        texts = reader.load(connection, [one.id for one in stored])
        alike = {id for id, item in texts.items() if item.summary == entry.summary}
        return next((s for s in stored if s.id in alike or s.published_at // clock.SECOND == published), None)
    parts = urlsplit(entry.url)
    is_repeated = shares_link or max(Counter(one.subscription_id for one in stored).values(), default=0) > 1
    link_tells = not is_repeated and (parts.path.strip("/") or parts.query or parts.fragment)
    for one in stored:
        # A lone clip may be one episode of many, whereas a subscription shows whether its links repeat.
        is_likely = one.origin == "synced" or one.published_at // clock.SECOND == published
        if one.title.casefold() == entry.title.casefold() or (link_tells and is_likely):
            return one
    return None
