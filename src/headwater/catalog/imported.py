"""A star may be imported before its feed is first polled. The entry then takes the star's place."""

from msgspec.structs import replace
from sqlalchemy import Connection, and_, bindparam, select, update

from headwater.catalog import rows
from headwater.catalog.conditions import opaque
from headwater.config.feed import CATALOG
from headwater.store.tables.catalog import clips, items
from headwater.store.tables.subscriptions import subscriptions

_STAR = items.alias("star")
_LOOSE = select(subscriptions.c.id).filter_by(project_id=bindparam("project"), source=CATALOG, selector="")
# Naming the subscription spares a walk through every episode of a podcast that repeats one link.
_IS_STAR = and_(
    _STAR.c.link == items.c.link,
    _STAR.c.subscription_id == _LOOSE.scalar_subquery(),
    opaque((_STAR.c.origin == "clipped") & _STAR.c.backlog),
)
# Episodes may share a link, so the title or the date has to agree too.
_SAME_TITLE = _STAR.c.title == items.c.title
_IS_SAME = opaque(_SAME_TITLE | (_STAR.c.published_at == items.c.published_at))
# An outer join holds the planner to starting from the new items. The best heir of a star comes last.
_HEIRS = (
    select(_STAR.c.id, items.c.id)
    .outerjoin_from(items, _STAR, _IS_STAR & _IS_SAME)
    .where(items.c.id >= bindparam("first"), items.c.id <= bindparam("last"), opaque(_STAR.c.id > 0))
    .order_by(_SAME_TITLE, items.c.id.desc())
)


def take_over_stars(connection: Connection, project_id: int, ids: range) -> None:
    """Moves the clips of imported stars to those of the new items that are the same entries.

    Each clip keeps the text and the tags that it was imported with.
    """
    if not ids:
        return
    heirs = dict(connection.execute(_HEIRS, {"project": project_id, "first": ids[0], "last": ids[-1]}).all())
    for star, id in heirs.items():
        texts = rows.texts_of(connection, [star, id])
        kept = replace(texts[star].entry, origin="synced", source=texts[id].entry.source)
        have_one = connection.scalars(select(clips.c.user_id).filter_by(item_id=id)).all()
        moving = (clips.c.item_id == star, clips.c.entry.is_(None), clips.c.user_id.not_in(have_one))
        connection.execute(update(clips).where(*moving).values(item_id=id, entry=rows.packed(kept)))
    if heirs:
        rows.delete_items(connection, heirs)
