"""From app ids to the articles that they stand for."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Row, select

from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader
from headwater.catalog.selection import NO_MUTES
from headwater.feeds.apps.ids import BLOCK_SIZE, FIRST_PICK, app_id_of, parts_of
from headwater.feeds.apps.outline import Members, Outline
from headwater.feeds.apps.stars import stars_of
from headwater.store.database import batches
from headwater.store.lists import one_of
from headwater.store.tables.apps import withdrawn_picks
from headwater.store.tables.catalog import picks
from headwater.timeline.entry import Entry

_PICKS = select(picks.c.id, picks.c.item_id, picks.c.feed_id, picks.c.picked_at, picks.c.reason).where(
    one_of(picks.c.id, "ids")
)


class Article(Struct, gc=False):
    app_id: int
    entry: Entry
    # For a pick, when it was picked.
    arrived_at: int
    read: bool
    starred: bool
    # The subscription or the feed that shows it. With neither, it is among the other clips.
    subscription_id: int | None = None
    feed_id: int | None = None
    reason: str | None = None


def item_numbers(connection: Connection, app_ids: Collection[int]) -> dict[int, int]:
    """The item behind each app id, in any project. An app may still hold a pick that is listed no more."""
    picked = {
        FIRST_PICK + id: item_id
        for ids in batches([id - FIRST_PICK for id in app_ids if id > FIRST_PICK])
        for table in (picks, withdrawn_picks)
        for id, item_id in connection.execute(select(table.c.id, table.c.item_id).where(table.c.id.in_(ids)))
    }
    return {id: id % BLOCK_SIZE for id in app_ids if id < FIRST_PICK} | picked


def load(connection: Connection, reader: Reader, outline: Outline, app_ids: Sequence[int]) -> list[Article]:
    """In the order of `app_ids`, without those that are in none of the person's lists."""
    plain, picked = [id for id in app_ids if id < BLOCK_SIZE], _picks(connection, outline, app_ids)
    picked_items = [row.item_id for row in picked.values()]
    parts = {id: parts_of(id) for id in app_ids if BLOCK_SIZE <= id < FIRST_PICK}
    matches = {id: one for id, one in parts.items() if one[1] in outline.keyword_feeds}
    numbers = {id: id for id in plain} | {id: row.item_id for id, row in picked.items()}
    numbers |= {id: number for id, (number, _) in matches.items()}
    loaded = {one[0]: one for one in reader.load_with_arrivals(connection, sorted(set(numbers.values())))}
    clipped = [id for id, entry, _ in loaded.values() if entry.clipped]
    stars = stars_of(connection, reader, outline, clipped) if clipped else {}
    hidden = matches.keys() - _held_matches(connection, reader, outline, matches.values())
    if reader.viewer.mutes != NO_MUTES or len(outline.whole) < len(outline.subscriptions):
        everything = outline.everything
        hidden |= set(plain) - Listing(connection, outline.items(everything), reader.viewer).among(plain)
        held = Listing(connection, outline.picks(everything), reader.viewer).among(picked_items)
        hidden.update(id for id, row in picked.items() if row.item_id not in held)

    articles = []
    for id in app_ids:
        pick = picked.get(id)
        if (found := loaded.get(numbers.get(id, 0))) is None:
            continue
        _, entry, arrived_at = found
        article = Article(id, entry, pick.picked_at if pick else arrived_at, True, id in stars)
        if pick:
            article.feed_id = pick.feed_id
            article.reason = pick.reason and reader.without_addresses(pick.reason)
        elif id in matches:
            article.feed_id = outline.keyword_feeds[matches[id][1]]
        elif (subscription_id := int(entry.subscription or 0)) in outline.subscriptions:
            article.subscription_id = subscription_id
        # An article that is listed only because it is starred is in no list of the unread, so it has to count
        # as read.
        if id not in hidden and (article.feed_id or article.subscription_id):
            article.read = bool(entry.read)
        elif not article.starred:
            continue
        articles.append(article)
    return articles


def _held_matches(
    connection: Connection, reader: Reader, outline: Outline, matches: Collection[tuple[int, int]]
) -> set[int]:
    """The app ids of those that their feeds still hold."""
    feeds = Members(feeds=frozenset(outline.keyword_feeds[block] for _, block in matches))
    found = set[int]()
    for block, held in outline.matches(feeds).items():
        numbers = [number for number, own in matches if own == block]
        found.update(app_id_of(one, block) for one in Listing(connection, held, reader.viewer).among(numbers))
    return found


def _picks(
    connection: Connection, outline: Outline, app_ids: Collection[int]
) -> dict[int, Row[*tuple[Any, ...]]]:
    ids = [id - FIRST_PICK for id in app_ids if id > FIRST_PICK]
    rows = connection.execute(_PICKS, {"ids": ids}).all() if ids else []
    return {FIRST_PICK + row.id: row for row in rows if outline.is_prompt_feed(row.feed_id)}
