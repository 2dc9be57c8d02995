"""From the streams that a caller names to their subscriptions, which are checked and made if need be."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, insert, select, update

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.config import rows
from headwater.config.addresses import split_password
from headwater.config.feed import PICKS_PREFIX
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.subscription import Subscription, safe_title
from headwater.errors import Forbidden, Invalid
from headwater.protocols.base import LiveProtocol
from headwater.protocols.synced import SyncedProtocol
from headwater.sources.service import Sources
from headwater.sources.source import Source
from headwater.sources.sync import leases
from headwater.store.database import Database
from headwater.store.tables.subscriptions import polls, subscriptions
from headwater.timeline.contract import SourceError
from headwater.timeline.entry import Stream


class Registry:
    def __init__(self, db: Database, access: Access, config: Config, sources: Sources) -> None:
        self._db, self._access, self._config, self._sources = db, access, config, sources

    async def register(
        self,
        grant: Grant,
        streams: Sequence[Stream],
        *,
        titles: Mapping[Stream, str] | None = None,
        unchecked: Collection[int] = (),
        field: str = "streams[{}]",
    ) -> list[Subscription]:
        """One for each stream. A title is given only to a subscription that no feed holds yet.

        The subscriptions in `unchecked` pass as they are, so that one broken source does not lock its feeds.
        """
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        for number, stream in enumerate(streams):
            known = project.find(stream)
            if not (known and known.id in unchecked) and (
                problem := await self.problem_with(project, stream)
            ):
                raise Invalid.at(field.format(number), f"{problem}")
        project = await self._add(project, streams, titles or {})
        return [project.describe(stream) for stream in streams]

    async def problem_with(self, project: Project, stream: Stream) -> str | None:
        stream = known.stream if (known := project.find(stream)) else stream
        source = (await self._sources.of(project.id)).get(stream.source)
        try:
            source = source or await self._sources.get(project.id, stream.source)
            if isinstance(source.protocol, LiveProtocol):
                return await source.check_selector(stream.selector)
        except SourceError as error:
            # A source that is down now may well know the selector.
            return error.message if error.kind == "UNKNOWN_SOURCE" else None
        if source.kind == "catalog" and stream.selector.startswith(PICKS_PREFIX):
            slug = stream.selector.removeprefix(PICKS_PREFIX)
            if not (slug in project.feeds and project.feeds[slug].mode):
                return f"{slug[:80]!r} is not a prompt feed, so it has no picks."
        return source.protocol.check_selector(stream.selector)

    async def register_mirrors(self) -> None:
        """A folder is synced, and a mailbox watched, whether or not a feed uses it."""
        for project in await self._config.every():
            unasked = [
                Stream(one.id)
                for one in (await self._sources.of(project.id)).values()
                if isinstance(one.protocol, SyncedProtocol)
                and (one.protocol.mirror or one.protocol.finds_streams)
            ]
            await self._add(project, unasked, {})

    async def for_reading(self, grant: Grant, streams: Sequence[Stream]) -> Project:
        """Gives each valid synced stream a subscription, which is not followed, so that it can be read."""
        project, sources = await self._config.of(grant.project_id), await self._sources.of(grant.project_id)
        synced = [
            stream
            for stream in streams
            if (source := sources.get(stream.source))
            and source.kind == "synced"
            and not source.protocol.check_selector(stream.selector)
            and (grant.allows("feeds:write") or not project.find(stream))
        ]
        if any(stream.selector for stream in synced) and not grant.allows("feeds:write"):
            raise Forbidden("Naming a new address needs the scope feeds:write.", field="streams")
        return await self._add(project, synced, {})

    async def _add(
        self, project: Project, streams: Sequence[Stream], titles: Mapping[Stream, str]
    ) -> Project:
        def needs_writing(stream: Stream) -> bool:
            known = project.find(stream)
            return not known or bool(
                split_password(stream.selector)[1] or (stream in titles and known.id not in project.holders)
            )

        if wanted := [stream for stream in dict.fromkeys(streams) if needs_writing(stream)]:
            await self._db.write(self._write, project, await self._sources.of(project.id), wanted, titles)
        return await self._config.of(project.id)

    def _write(
        self,
        connection: Connection,
        project: Project,
        sources: Mapping[str, Source],
        streams: list[Stream],
        titles: Mapping[Stream, str],
    ) -> None:
        rows.lock_feeds(connection, project.id)
        stored = select(subscriptions.c.source, subscriptions.c.selector, subscriptions.c.id)
        stored = stored.where(subscriptions.c.project_id == project.id)
        ids = {Stream(source, selector): id for source, selector, id in connection.execute(stored).all()}
        for given in streams:
            known, source = project.find(given), sources.get(given.source)
            bare, login = (
                split_password(given.selector)
                if not source or source.kind == "synced"
                else (given.selector, None)
            )
            stream = known.stream if known else Stream(given.source, bare)
            title = safe_title(titles.get(given), given.selector, bare)
            if source and stream not in ids:
                ids[stream] = _insert(connection, project, source, stream, title)
            elif title and ids[stream] not in project.holders:
                _update(connection, ids[stream], title=title)
            if login:
                self._set_password(connection, project.id, ids[stream], *login)

    def _set_password(
        self, connection: Connection, project_id: int, id: int, username: str, password: str
    ) -> None:
        before = self._access.logins.read(connection, id)
        if (login := replace(before, username=username, password=password)) != before:
            self._access.logins.write(connection, project_id, id, login)
            _update(connection, id, has_login=True)
            leases.poll_soon(connection, id)


def _insert(
    connection: Connection, project: Project, source: Source, stream: Stream, title: str | None
) -> int:
    picked = source.kind == "catalog" and stream.selector.startswith(PICKS_PREFIX)
    values = {
        "project_id": project.id,
        "source": stream.source,
        "selector": stream.selector,
        "kind": source.kind,
        "picks_of": project.feed(stream.selector.removeprefix(PICKS_PREFIX)).id if picked else None,
        "alias": rows.new_alias(),
        "title": title,
        "created_at": clock.now(),
    }
    id: int = connection.execute(insert(subscriptions).returning(subscriptions.c.id), values).scalar_one()
    if isinstance(source.protocol, SyncedProtocol):
        host = source.protocol.host(stream.selector)
        connection.execute(insert(polls), {"subscription_id": id, "host": host, "due_at": 0})
    return id


def _update(connection: Connection, id: int, **values: Any) -> None:
    connection.execute(update(subscriptions).where(subscriptions.c.id == id).values(values))
