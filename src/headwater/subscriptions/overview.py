"""How each subscription is doing, so that the dead and the noisy can be found."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, func, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.config.feed import Feed
from headwater.config.service import Config
from headwater.config.subscription import Subscription
from headwater.protocols.synced import SyncedProtocol
from headwater.sources.service import Sources
from headwater.sources.sync.service import Sync
from headwater.store.database import Database
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.entry import Stream

SILENT_DAYS = 180
NOISY_A_WEEK = 70


class Status(Struct, frozen=True, kw_only=True):
    subscription: Subscription
    feeds: Sequence[Feed]
    # A live subscription has those of its source.
    error: str | None = None
    last_success: datetime | None = None
    next_try: datetime | None = None
    # The error is only that its host asked for a pause.
    delayed: bool = False
    # Its poll is under way, or waits for its turn.
    checking: bool = False
    # When its newest entry was published.
    latest: int | None = None
    # Entries on each of the last days, ending with today.
    activity: tuple[int, ...] = ()

    @property
    def this_week(self) -> int:
        return sum(self.activity[-7:])

    @property
    def is_failing(self) -> bool:
        return bool(self.error) and not (self.delayed or self.subscription.paused)

    @property
    def is_silent(self) -> bool:
        one = self.subscription
        is_watched = one.stored and self.last_success and not (self.error or one.paused)
        return bool(is_watched) and (self.latest or one.created_at) < clock.now() - SILENT_DAYS * clock.DAY


GROUPS: Mapping[str, Callable[[Status], bool]] = {
    "failing": lambda status: status.is_failing,
    "silent": lambda status: status.is_silent,
    "noisy": lambda status: status.this_week >= NOISY_A_WEEK,
    "paused": lambda status: status.subscription.paused,
}


class Overview:
    def __init__(self, db: Database, config: Config, sources: Sources, sync: Sync) -> None:
        self._db, self._config, self._sources, self._sync = db, config, sources, sync

    async def of(
        self, grant: Grant, wanted: Sequence[Subscription], *, activity: bool = True
    ) -> list[Status]:
        ids = [one.id for one in wanted]
        polled = {one.id: one for one in await self._sync.health(grant, ids, activity=activity)}
        live = {one.id: one for one in await self._sources.health(grant)}
        latest = await self._db.read(_latest, grant.project_id) if activity else {}
        project, now = await self._config.of(grant.project_id), clock.from_micros(clock.now())
        mailboxes = await self.failing_mailboxes(grant)
        found = []
        for one in wanted:
            poll = polled.get(one.id)
            health = poll or live.get(one.source)
            error = (health.error if health else None) or mailboxes.get(one.source)
            if not project.is_enabled(one.source):
                error = f"Its source, {project.source_title(one.source)}, is switched off or was removed."
            found.append(
                Status(
                    subscription=one,
                    feeds=project.holders.get(one.id, ()),
                    error=error,
                    last_success=health.last_success if health else None,
                    next_try=health.next_try if health else None,
                    delayed=bool(poll and poll.kind == "DELAYED"),
                    checking=bool(poll and poll.next_try and poll.next_try <= now),
                    latest=latest.get(one.id),
                    activity=poll.activity if poll else (),
                )
            )
        return found

    async def failing_mailboxes(self, grant: Grant) -> dict[str, str]:
        """The cause, by source. No page lists the stream that watches a mailbox for new mail."""
        project = await self._config.of(grant.project_id)
        watchers = (
            project.find(Stream(id))
            for id, source in (await self._sources.of(project.id)).items()
            if isinstance(source.protocol, SyncedProtocol) and source.protocol.finds_streams
        )
        if not (ids := [one.id for one in watchers if one]):
            return {}
        return {
            one.source: one.error for one in await self._sync.health(grant, ids, activity=False) if one.error
        }


def _latest(connection: Connection, project_id: int) -> dict[int, int | None]:
    newest = select(func.max(items.c.published_at)).where(items.c.subscription_id == subscriptions.c.id)
    query = select(subscriptions.c.id, newest.scalar_subquery())
    return dict(connection.execute(query.where(subscriptions.c.project_id == project_id)).all())
