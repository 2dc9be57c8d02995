"""What lay at or below a person's last visit to a feed becomes read."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.store.migrations.to_0002 import sql

_VISITS = """
    SELECT visits.*, project_id, definition FROM visits JOIN feeds ON feeds.id = feed_id
    WHERE user_id = :user AND position > 0
"""
_MEMBERS = """
    SELECT subscriptions.* FROM feed_subscriptions JOIN subscriptions ON id = subscription_id
    WHERE feed_id = :feed
"""


def upgrade() -> None:
    for user_id in sql.run("SELECT DISTINCT user_id FROM visits").scalars().all():
        read: defaultdict[int, set[int]] = defaultdict(set)
        live: defaultdict[int, int] = defaultdict(int)
        for visit in sql.run(_VISITS, user=user_id).all():
            definition = json.loads(visit.definition)
            if definition.get("mode"):
                filter, parts = {}, [_picks_of(visit.feed_id)]
            else:
                filter, members = definition["filter"], sql.run(_MEMBERS, feed=visit.feed_id).all()
                parts = [_items_of(member) for member in members if member.kind != "live"]
                # One position cannot say that only the entries which passed a filter were seen.
                for member in members if filter.keys() <= {"since"} else ():
                    if member.kind == "live":
                        live[member.id] = max(live[member.id], visit.position)
            for part in parts:
                for subscription_id, id in _seen(visit, part, filter):
                    read[subscription_id].add(id)
        _add_twins(read)
        for subscription_id, ids in read.items():
            _store(user_id, subscription_id, ids)
        sql.insert(
            "live_positions",
            [{"user_id": user_id, "subscription_id": id, "published_at": at} for id, at in live.items()],
        )


def _items_of(subscription: sa.Row[Any]) -> str:
    if subscription.kind == "synced":
        return f"subscription_id = {subscription.id}"
    if subscription.picks_of:
        return _picks_of(subscription.picks_of)
    of_project = f"project_id = {subscription.project_id}"
    return (
        of_project
        if subscription.selector == "all"
        else f"id IN (SELECT item_id FROM clips WHERE {of_project})"
    )


def _picks_of(feed_id: int) -> str:
    return f"id IN (SELECT item_id FROM picks WHERE feed_id = {feed_id})"


def _seen(visit: sa.Row[Any], part: str, filter: dict[str, Any]) -> Iterable[Sequence[int]]:
    """What a filter hid was not seen, and stays unread for the feeds that show it."""
    below = f"{part} AND published_at <= :position AND arrived_at <= :visited_at"
    times = {"position": visit.position, "visited_at": visit.visited_at}
    if filter.keys() <= {"since"}:
        return sql.run(f"SELECT subscription_id, id FROM items WHERE {below}", **times)
    words = filter.get("text", "").casefold().split()
    include, exclude = ([term.casefold() for term in filter.get(name, ())] for name in ("include", "exclude"))
    languages = {code.replace("_", "-").partition("-")[0].lower() for code in filter.get("languages", ())}
    query = "SELECT subscription_id, id, language, filter_text FROM items JOIN item_texts ON item_id = id"
    return (
        (subscription_id, id)
        for subscription_id, id, language, text in sql.run(f"{query} WHERE {below}", **times)
        if (not languages or not language or language in languages)
        and all(word in text for word in words)
        and (not include or any(term in text for term in include))
        and not any(term in text for term in exclude)
    )


def _add_twins(read: defaultdict[int, set[int]]) -> None:
    """A story that was seen in one subscription is read in the others too."""
    twins = "SELECT link, subscription_id, id FROM items WHERE has_twin"
    seen = {link for link, subscription_id, id in sql.run(twins) if id in read.get(subscription_id, ())}
    for link, subscription_id, id in sql.run(twins):
        if link in seen:
            read[subscription_id].add(id)


def _store(user_id: int, subscription_id: int, read: set[int]) -> None:
    query = "SELECT id FROM items WHERE subscription_id = :id ORDER BY id"
    ids = sql.run(query, id=subscription_id).scalars().all()
    # The mark with the fewest exceptions is where the read items lead the unread ones by most.
    mark = lead = best = 0
    for id in ids:
        lead += 1 if id in read else -1
        if lead > best:
            mark, best = id, lead
    whose = {"user_id": user_id, "subscription_id": subscription_id}
    sql.insert("read_marks", [whose | {"number": mark}])
    sql.insert(
        "read_exceptions",
        [whose | {"item_id": id, "read": id in read} for id in ids if (id in read) != (id <= mark)],
    )
