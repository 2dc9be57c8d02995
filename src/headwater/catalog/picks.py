"""A prompt feed's pointers to items. These functions run inside the caller's transaction."""

from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select, update

from headwater import clock
from headwater.catalog import loose, numbers
from headwater.catalog.reader import Reader, no_such_item
from headwater.errors import NotFound
from headwater.markup import storable
from headwater.store.tables.apps import withdrawn_picks
from headwater.store.tables.catalog import items, picks
from headwater.store.tables.feeds import feeds
from headwater.timeline.entry import Entry


def slug_of(connection: Connection, project_id: int, feed_id: int) -> str:
    """The feed cannot be deleted until the transaction ends."""
    query = select(feeds.c.slug).where(feeds.c.id == feed_id, feeds.c.project_id == project_id)
    slug: str | None = connection.scalar(query.with_for_update(read=True, key_share=True))
    if slug is None:
        raise NotFound("The feed was deleted.")
    return slug


def pick(
    connection: Connection,
    reader: Reader,
    feed_id: int,
    entry: Entry,
    reason: str | None = None,
    score: float | None = None,
) -> int:
    """Picks an item, or a live entry as a new item. Picking it again changes only its reason and score."""
    numbers.lock_catalog(connection)
    project_id, run_id = reader.project.id, reader.grant.run_id
    slug = slug_of(connection, project_id, feed_id)
    if entry.origin:
        id = numbers.number_of(entry.id)
    else:
        stored = replace(loose.as_clipped(entry), feed=slug, run=run_id)
        id = loose.store_once(connection, reader.project, loose.live_key(entry), stored)
    item = connection.execute(
        select(items.c.project_id, items.c.published_at).where(items.c.id == id)
    ).first()
    if item is None or item.project_id != project_id:
        raise no_such_item(entry.id)
    why = {"reason": reason and storable(reason), "score": score}
    this = (picks.c.feed_id == feed_id, picks.c.item_id == id)
    if not connection.scalar(select(picks.c.id).where(*this)):
        made = {"feed_id": feed_id, "feed": slug, "run": run_id, "picked_at": clock.now()}
        (number,) = numbers.draw(connection)
        connection.execute(insert(picks).values(id=number, item_id=id, **item._asdict(), **made, **why))
    elif reason or score is not None:
        connection.execute(update(picks).where(*this).values(why))
    return id


def unpick(connection: Connection, project_id: int, feed_id: int, id: int) -> None:
    numbers.lock_catalog(connection)
    this = (picks.c.project_id == project_id, picks.c.feed_id == feed_id, picks.c.item_id == id)
    withdrawn = select(picks.c.id, picks.c.item_id).where(*this)
    connection.execute(insert(withdrawn_picks).from_select(["id", "item_id"], withdrawn))
    connection.execute(delete(picks).where(*this))


def is_picked(connection: Connection, id: int) -> bool:
    query = select(picks.c.id).where(picks.c.item_id == id, picks.c.feed_id.is_not(None))
    return connection.scalar(query.limit(1)) is not None
