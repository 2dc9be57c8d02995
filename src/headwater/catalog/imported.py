"""A star may be imported before its feed is first polled. The entry then takes the star's place."""

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, literal_column, select, update

from headwater.catalog import rows
from headwater.catalog.conditions import opaque
from headwater.config.feed import CATALOG
from headwater.store.tables.catalog import clips, items
from headwater.store.tables.subscriptions import subscriptions

_STAR = items.alias("star")
_LOOSE = select(subscriptions.c.id).filter_by(project_id=bindparam("project"), source=CATALOG, selector="")
# Episodes may share a link, so the title or the date has to agree too.
_SAME_ENTRY = (_STAR.c.title == items.c.title) | (_STAR.c.published_at == items.c.published_at)
_PAIRS = (
    select(_STAR.c.id, items.c.id)
    .where(items.c.id.between(bindparam("first"), bindparam("last")))
    # The sum keeps the planner from starting at the stars, of which there may be many thousands.
    .where(_STAR.c.link == items.c.link + literal_column("0"))
    .where(_STAR.c.subscription_id == _LOOSE.scalar_subquery(), opaque(_STAR.c.backlog & _SAME_ENTRY))
    .order_by(_STAR.c.title != items.c.title, items.c.id)
)


def take_over_stars(connection: Connection, project_id: int, new: range) -> None:
    """Moves the clips of imported stars to those of the new items that are the same entries.

    Each clip keeps the text and the tags that it was imported with.
    """
    if not new:
        return
    heirs: dict[int, int] = {}
    for star, id in connection.execute(_PAIRS, {"project": project_id, "first": new[0], "last": new[-1]}):
        heirs.setdefault(star, id)
    for star, id in heirs.items():
        texts = rows.texts_of(connection, [star, id])
        kept = replace(texts[star].entry, origin="synced", source=texts[id].entry.source)
        have_one = connection.scalars(select(clips.c.user_id).filter_by(item_id=id)).all()
        moving = (clips.c.item_id == star, clips.c.entry.is_(None), clips.c.user_id.not_in(have_one))
        connection.execute(update(clips).where(*moving).values(item_id=id, entry=rows.packed(kept)))
    rows.delete_items(connection, heirs)
