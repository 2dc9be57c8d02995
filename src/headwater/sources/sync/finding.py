"""Streams that another stream has found, such as the lists of a mailbox."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, insert, select, update

from headwater import clock
from headwater.config import rows
from headwater.config.feed import ALL, MAX_STREAMS
from headwater.config.subscription import safe_title
from headwater.sources.sync import leases
from headwater.sources.sync.leases import Claim
from headwater.store.database import batches
from headwater.store.tables.subscriptions import polls, subscriptions
from headwater.timeline.contract import Selector


def follow(connection: Connection, finder: Claim, found: Sequence[Selector]) -> None:
    """Adds them to `/all`, unless someone has placed or unfollowed them already. Needs `lock_feeds`."""
    stored = select(
        subscriptions.c.selector, subscriptions.c.id, subscriptions.c.unfollowed_at, rows.IN_A_FEED
    )
    known = {row.selector: row for row in connection.execute(stored.where(*_of_source(finder))).all()}
    ids = []
    for stream in found:
        if not (row := known.get(stream.value)):
            ids.append(_insert(connection, finder, stream))
        elif not (row.unfollowed_at or row[-1]):
            ids.append(row.id)
    if everything := rows.feed_id_of(connection, finder.project_id, ALL):
        room = MAX_STREAMS - len(rows.members_of(connection, everything))
        rows.add_members(connection, everything, ids[:room])


def make_due(connection: Connection, finder: Claim, selectors: Collection[str]) -> None:
    for batch in batches(list(selectors)):
        named = select(subscriptions.c.id).where(*_of_source(finder), subscriptions.c.selector.in_(batch))
        connection.execute(update(polls).where(polls.c.subscription_id.in_(named)).values(due_at=0))


def _of_source(finder: Claim) -> tuple[ColumnElement[bool], ...]:
    return subscriptions.c.project_id == finder.project_id, subscriptions.c.source == finder.source


def _insert(connection: Connection, finder: Claim, stream: Selector) -> int:
    addition = insert(subscriptions).values(
        project_id=finder.project_id,
        source=finder.source,
        selector=stream.value,
        kind="synced",
        alias=rows.new_alias(),
        own_title=safe_title(stream.label),
        created_at=clock.now(),
    )
    id: int = connection.execute(addition.returning(subscriptions.c.id)).scalar_one()
    leases.poll_soon(connection, id, finder.host)
    return id
