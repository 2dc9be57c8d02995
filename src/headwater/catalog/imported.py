"""A star may be imported before its feed is first polled. The entry then takes the star's place."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select, update

from headwater import clock
from headwater.catalog import rows
from headwater.catalog.conditions import opaque
from headwater.catalog.lookups import rows_with
from headwater.config.feed import CATALOG
from headwater.store.tables.catalog import clips, items
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.entry import Entry

_LOOSE = select(subscriptions.c.id).filter_by(project_id=bindparam("project"), source=CATALOG, selector="")
# Naming the subscription spares a walk through every episode of a podcast that repeats one link.
_STARS = select(*items.c["id", "link", "title", "published_at"]).where(
    items.c.subscription_id == _LOOSE.scalar_subquery(),
    opaque((items.c.origin == "clipped") & items.c.backlog),
)


def take_over_stars(connection: Connection, project_id: int, ids: range, new: Sequence[Entry]) -> None:
    """Moves the clips of imported stars to those of the new items that are the same entries.

    Each clip keeps the text and the tags that it was imported with.
    """
    by_link = defaultdict(list)
    for id, entry in zip(ids, new, strict=True):
        by_link[rows.link_of(project_id, entry)].append((id, entry))
    heirs: dict[int, int] = {}
    for row in rows_with(connection, _STARS, items.c.link, list(filter(None, by_link)), project=project_id):
        # Episodes may share a link, so the title or the date has to agree too.
        same = [id for id, entry in by_link[row.link] if entry.title == row.title]
        same += (id for id, one in by_link[row.link] if clock.to_micros(one.published_at) == row.published_at)
        if same:
            heirs[row.id] = same[0]
    for star, id in heirs.items():
        texts = rows.texts_of(connection, [star, id])
        kept = replace(texts[star].entry, origin="synced", source=texts[id].entry.source)
        have_one = connection.scalars(select(clips.c.user_id).filter_by(item_id=id)).all()
        moving = (clips.c.item_id == star, clips.c.entry.is_(None), clips.c.user_id.not_in(have_one))
        connection.execute(update(clips).where(*moving).values(item_id=id, entry=rows.packed(kept)))
    if heirs:
        rows.delete_items(connection, heirs)
