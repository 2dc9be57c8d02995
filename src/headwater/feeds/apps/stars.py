"""Stars are a person's clips, each shown on the article that they starred."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, Row, bindparam, delete, select

from headwater.catalog import numbers
from headwater.catalog.clips import clip, unclip
from headwater.catalog.conditions import own_clips
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import CLIPS, Selection
from headwater.feeds.apps.ids import FIRST_PICK, app_id_of, parts_of
from headwater.feeds.apps.outline import Members, Outline
from headwater.store.database import upsert
from headwater.store.lists import one_of
from headwater.store.tables.apps import app_stars
from headwater.store.tables.catalog import clips, items, picks

_OWN = clips.alias("own")
_ALL = (
    select(
        items.c.id,
        items.c.subscription_id,
        items.c.arrived_at,
        _OWN.c.clipped_at,
        app_stars.c.app_id,
        picks.c.id.label("pick"),
        picks.c.feed_id,
    )
    .select_from(items.join(_OWN).outerjoin(app_stars).outerjoin(picks, picks.c.item_id == items.c.id))
    .where((_OWN.c.user_id == bindparam("user", type_=BigInteger)) | _OWN.c.user_id.is_(None))
)
_SOME = _ALL.where(one_of(items.c.id, "ids"))
# Mutes do not apply, because a person's clips must stay until they remove them.
_CLIPPED = Selection(parts=CLIPS, muted="show")


class Star(NamedTuple):
    item_id: int
    # When it was starred, or arrived if that is later.
    at: int
    # The subscription and the feed that show it. With neither, it is among the other clips.
    subscription_id: int | None
    feed_id: int | None

    def is_in(self, members: Members) -> bool:
        if self.feed_id:
            return self.feed_id in members.feeds
        return self.subscription_id in members.subscriptions if self.subscription_id else members.other_clips


def stars_of(
    connection: Connection, reader: Reader, outline: Outline, item_ids: Sequence[int] | None = None
) -> dict[int, Star]:
    """By app id: all of the person's stars, or those on these items and their picks."""
    listing, user = Listing(connection, _CLIPPED, reader.viewer), reader.viewer.user_id
    if item_ids is None:
        rows = listing.run(_ALL, user=user)
    else:
        rows = listing.run(_SOME, scanned=False, user=user, ids=item_ids) if item_ids else []
    by_item = defaultdict(list)
    for row in rows:
        by_item[row[0]].append(row)
    return {id: star for own in by_item.values() for id, star in _placed(outline, own)}


def star(connection: Connection, reader: Reader, outline: Outline, wanted: Mapping[int, int]) -> list[Star]:
    """`wanted` has the item's number for each app id. Returns the stars that are new."""
    numbers.lock_catalog(connection)
    # An app may still hold an article that has left its lists since, and a star on that counts too.
    allowed = list(reader.load(connection, list(set(wanted.values()))))
    # A clip that was made elsewhere keeps its star where the app has seen it.
    shown = stars_of(connection, reader, outline, allowed)
    starred = {id: one.item_id for id, one in shown.items()}
    starred |= {id: item_id for id, item_id in wanted.items() if item_id in allowed}
    for app_id, item_id in starred.items():
        clip(connection, reader, item_id)
        mine = select(clips.c.id).where(clips.c.item_id == item_id, clips.c.user_id == reader.grant.user_id)
        adding = upsert(connection, app_stars).values(clip_id=mine.scalar_subquery(), app_id=app_id)
        connection.execute(adding.on_conflict_do_nothing())
    return [one for id, one in stars_of(connection, reader, outline, allowed).items() if id not in shown]


def unstar(connection: Connection, reader: Reader, outline: Outline, unwanted: Mapping[int, int]) -> None:
    """A clip goes with the last star on its item."""
    numbers.lock_catalog(connection)
    shown = stars_of(connection, reader, outline, list(set(unwanted.values())))
    kept = {one.item_id for id, one in shown.items() if id not in unwanted}
    for app_id in shown.keys() & unwanted.keys():
        if (item_id := unwanted[app_id]) in kept:
            mine = select(clips.c.id).where(clips.c.item_id == item_id, own_clips(reader.viewer.user_id))
            this = (app_stars.c.clip_id.in_(mine), app_stars.c.app_id == app_id)
            connection.execute(delete(app_stars).where(*this))
        else:
            unclip(connection, reader, item_id)


def _placed(outline: Outline, rows: Sequence[Row[*tuple[Any, ...]]]) -> Iterable[tuple[int, Star]]:
    """One clip's stars: where an app put them, or else on the item, or else on its first pick."""
    id, subscription_id, arrived_at, clipped_at, *_ = rows[0]
    at, is_listed = max(arrived_at, clipped_at), subscription_id in outline.subscriptions
    places = {id: Star(id, at, subscription_id if is_listed else None, None)}
    picked = {FIRST_PICK + pick: feed_id for *_, pick, feed_id in rows if outline.is_prompt_feed(feed_id)}
    places |= {app_id: Star(id, at, None, feed_id) for app_id, feed_id in picked.items()}
    blocks = outline.keyword_feeds.keys() & {parts_of(row[4])[1] for row in rows if row[4]}
    places |= {app_id_of(id, block): Star(id, at, None, outline.keyword_feeds[block]) for block in blocks}
    chosen = places.keys() & {row[4] for row in rows} or {min(picked) if picked and not is_listed else id}
    return ((app_id, places[app_id]) for app_id in chosen)
