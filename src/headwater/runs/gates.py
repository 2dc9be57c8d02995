"""Switches that turn runs off: for one kind of run in a project, or for one feed."""

from collections.abc import Mapping

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, or_, select

from headwater.access.grant import Grant
from headwater.errors import Invalid
from headwater.feeds.service import Feeds
from headwater.runs.record import KINDS
from headwater.store.database import Database, upsert
from headwater.store.tables.feeds import feeds
from headwater.store.tables.runs import gates

_CLOSED = select(gates.c.kind).where(
    gates.c.project_id == bindparam("project"),
    or_(gates.c.kind == bindparam("kind"), gates.c.feed_id == bindparam("feed")),
)


class ClosedGates(Struct, frozen=True):
    kinds: list[str]
    feeds: list[str]


class Gates:
    def __init__(self, db: Database, feeds: Feeds) -> None:
        self._db = db
        self._feeds = feeds

    async def closed(self, grant: Grant) -> ClosedGates:
        grant.require("feeds:read")
        query = select(gates.c.kind, feeds.c.slug).outerjoin(feeds, gates.c.feed_id == feeds.c.id)
        query = query.where(gates.c.project_id == grant.project_id).order_by(gates.c.kind, feeds.c.slug)
        rows = await self._db.rows(query)
        return ClosedGates([kind for kind, _ in rows if kind], [slug for _, slug in rows if slug])

    async def set_kind(self, grant: Grant, kind: str, *, closed: bool) -> None:
        grant.require("admin")
        if kind not in KINDS:
            raise Invalid.at("kind", f"there are gates for {', '.join(KINDS)}.")
        await self._db.write(_set, {"project_id": grant.project_id, "kind": kind}, closed)

    async def set_feed(self, grant: Grant, slug: str, *, closed: bool) -> None:
        grant.require("runs:write")
        feed = await self._feeds.get(grant, slug)
        await self._db.write(_set, {"project_id": grant.project_id, "feed_id": feed.id}, closed)


def why_gated(connection: Connection, project_id: int, feed_id: int, kind: str) -> str | None:
    gate = connection.execute(_CLOSED, {"project": project_id, "kind": kind, "feed": feed_id}).first()
    if gate is None:
        return None
    subject, option = (f"{kind} runs", f"--kind {kind}") if gate.kind else ("this feed", "--feed SLUG")
    return f"The gate for {subject} is closed. Open it with `headwater run gate open {option}`."


def _set(connection: Connection, gate: Mapping[str, object], closed: bool) -> None:
    if closed:
        connection.execute(upsert(connection, gates).values(**gate).on_conflict_do_nothing())
    else:
        connection.execute(delete(gates).filter_by(**gate))
