"""The synced streams that a project has named."""

import secrets
from collections.abc import Mapping

from msgspec import Struct
from sqlalchemy import Connection, bindparam, insert, select, update

from headwater.access.grant import Grant
from headwater.config.addresses import host_of, reveals
from headwater.protocols.rss.text import clean
from headwater.store.database import lock
from headwater.store.tables.streams import polls, streams
from headwater.timeline.entry import Stream

MAX_TITLE = 200


class SyncedStream(Struct, frozen=True):
    id: int
    source: str
    selector: str
    # Stands for a secret selector, and is accepted wherever one is.
    alias: str
    # The user's, or its own, or its host. Never the address.
    title: str
    # Where it is polled: the selector, or where that has moved to.
    address: str


def of_project(connection: Connection, project_id: int) -> dict[Stream, SyncedStream]:
    """By selector and by alias."""
    found = {}
    rows = connection.execute(
        select(streams).where(streams.c.project_id == project_id).order_by(streams.c.id)
    )
    for id, _, source, selector, alias, title, own_title, moved_to in rows.all():
        title = title or own_title or host_of(selector).removeprefix("www.")
        stream = SyncedStream(id, source, selector, alias, title, moved_to or selector)
        found[Stream(source, selector)] = found[Stream(source, alias)] = stream
    return found


def add(
    connection: Connection, project_id: int, hosts: Mapping[Stream, str], titles: Mapping[Stream, str]
) -> None:
    lock(connection, "polls")
    known = of_project(connection, project_id)
    new = [
        {
            "project_id": project_id,
            "source": stream.source,
            "selector": stream.selector,
            "alias": f"address:{secrets.token_hex(6)}",
            "title": titles.get(stream),
        }
        for stream in hosts
        if stream not in known
    ]
    if new:
        added = connection.execute(
            insert(streams).returning(streams.c.id, streams.c.source, streams.c.selector), new
        )
        rows = [{"stream_id": id, "host": hosts[Stream(*stream)], "due_at": 0} for id, *stream in added.all()]
        connection.execute(insert(polls), rows)
    if renamed := [{"known": known[one].id, "title": title} for one, title in titles.items() if one in known]:
        connection.execute(update(streams).where(streams.c.id == bindparam("known")), renamed)


def safe_title(title: str | None, *addresses: str) -> str | None:
    """None for a title that would give an address away."""
    title = clean(title or "")
    return None if not title or any(reveals(title, address) for address in addresses) else title[:MAX_TITLE]


def sees_addresses(grant: Grant) -> bool:
    return grant.allows("feeds:write") and grant.run_id is None
