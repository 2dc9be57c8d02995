"""Saved feeds: reading, checking, saving and deleting them."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select, union_all

from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.config import rows
from headwater.config.feed import ALL, Definition, Feed, picks_of
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.slugs import check_slug
from headwater.config.subscription import Subscription
from headwater.errors import Conflict, Invalid
from headwater.feeds.contents import of_streams
from headwater.sources.sync.service import Sync
from headwater.store.database import Database
from headwater.store.tables.feeds import feed_includes, feed_subscriptions, feeds
from headwater.store.tables.subscriptions import subscriptions
from headwater.subscriptions.registry import Registry

MAX_DEPTH = 20


class Dependents(Struct, frozen=True):
    """What deleting a feed would change."""

    # They include it, or read its picks.
    feeds: list[Feed]
    # No other feed holds them, so they would be unfollowed.
    subscriptions: list[Subscription]


class Feeds:
    def __init__(self, db: Database, access: Access, config: Config, registry: Registry, sync: Sync) -> None:
        self._db, self._access, self._config, self._registry, self._sync = db, access, config, registry, sync

    async def get(self, grant: Grant, slug: str) -> Feed:
        grant.require("feeds:read")
        return (await self._config.of(grant.project_id)).feed(slug)

    async def by_id(self, feed_id: int) -> Feed | None:
        query = select(feeds.c.project_id).where(feeds.c.id == feed_id)
        project_id = await self._db.scalar(query)
        return (await self._config.of(project_id)).feeds_by_id.get(feed_id) if project_id else None

    async def all(self) -> Sequence[Feed]:
        """Of every project."""
        return [feed for project in await self._config.every() for feed in project.feeds.values()]

    async def shown(self, grant: Grant, feed: Feed) -> dict[str, Any]:
        """The feed for JSON output. `put` takes it back as it is."""
        members = map((await self._config.of(feed.project_id)).describe, feed.definition.streams)
        streams = [
            {"source": one.source, "selector": one.selector_for(grant), "title": one.title} for one in members
        ]
        fields = msgspec.to_builtins(replace(feed.definition, title=feed.title, streams=()))
        return {"slug": feed.slug, **fields, "streams": streams}

    async def put(
        self,
        grant: Grant,
        slug: str,
        definition: Definition,
        *,
        create: bool = False,
        fetch: bool = True,
        version: int | None = None,
    ) -> Feed:
        """Saves a feed, and makes the caller its owner.

        `create` refuses a taken slug, and `version` one whose `updated_at` is another. `fetch` reads new
        addresses at once.
        """
        grant.require("feeds:write")
        check_slug(slug)
        definition = definition.checked()
        if slug == ALL and definition.mode:
            raise Invalid.at("prompt", "/all is everything you follow. Give the sentence another slug.")
        project = await self._config.of(grant.project_id)
        saved = project.feeds.get(slug)
        # Every project has `/all`, but until something is in it, it is still there to be made.
        create = create and not (slug == ALL and not project.all.definition.has_inputs)
        _check_references(project, slug, definition)
        members = await self._registry.register(
            grant, definition.streams, unchecked=set(saved.subscription_ids) if saved else ()
        )
        ids = list({one.id: None for one in members})

        def store(connection: Connection) -> None:
            rows.lock_feeds(connection, project.id)
            current = select(feeds.c.updated_at).where(feeds.c.project_id == project.id, feeds.c.slug == slug)
            updated_at = connection.scalar(current)
            if create and updated_at:
                raise Conflict(f"slug: there is already a feed at /{slug}. Choose another.", field="slug")
            if version is not None and version != updated_at:
                raise Conflict(
                    f"/{slug} was changed after you opened it, so nothing was saved.", field="version"
                )
            feed_id = rows.save_feed(
                connection, project.id, slug, definition, self._access.grants.owner_of(grant)
            )
            rows.set_members(connection, feed_id, ids)
            _set_includes(connection, project.id, feed_id, definition.includes)
            _check_no_cycle(connection, project.id, feed_id)

        await self._db.write(store)
        if fetch and ids:
            self._sync.start(project.id, ids)
        return (await self._config.of(project.id)).feed(slug)

    async def dependents(self, grant: Grant, feed: Feed) -> Dependents:
        grant.require("feeds:read")
        project = await self._config.of(grant.project_id)
        only_here = (
            project.subscriptions[id] for id in feed.subscription_ids if len(project.holders.get(id, ())) == 1
        )
        return Dependents(project.including(feed), [one for one in only_here if one.kind != "catalog"])

    async def delete(self, grant: Grant, slug: str, *, force: bool = False) -> None:
        """Its keys and verdicts go with it, its runs stop, and its items stay.

        Without `force`, a feed that others read is refused.
        """
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        feed = project.feed(slug)
        if slug == ALL:
            raise Conflict("/all is everything you follow, and cannot be deleted.", field="slug")
        if not force and (readers := project.including(feed)):
            names = ", ".join(f"/{other.slug}" for other in readers)
            raise Conflict(
                f"/{slug} is read by {names}. Take it out there first, or force it.", field="force"
            )

        def store(connection: Connection) -> None:
            rows.lock_feeds(connection, project.id)
            rows.set_members(connection, feed.id, [])
            connection.execute(delete(feeds).where(feeds.c.id == feed.id))

        await self._db.write(store)

    # It comes last, since its name hides the built-in from the annotations below it.
    async def list(self, grant: Grant) -> list[Feed]:
        grant.require("feeds:read")
        return list((await self._config.of(grant.project_id)).feeds.values())


def _check_references(project: Project, slug: str, definition: Definition) -> None:
    if slug in definition.includes or picks_of(slug) in definition.streams:
        field = "includes" if slug in definition.includes else "streams"
        raise Invalid.at(field, f"this would make a cycle of feeds: {slug} → {slug}.")
    for included in definition.includes:
        if included not in project.feeds:
            raise Invalid.at("includes", f"there is no feed {included[:80]!r} in this project.")
    # This refuses what would be too much to read.
    of_streams(project, (), [project.feeds[included] for included in definition.includes])


def _set_includes(connection: Connection, project_id: int, feed_id: int, slugs: Sequence[str]) -> None:
    connection.execute(delete(feed_includes).where(feed_includes.c.feed_id == feed_id))
    for position, slug in enumerate(slugs):
        if (included := rows.feed_id_of(connection, project_id, slug)) is None:
            raise Invalid.at("includes", f"the feed {slug!r} was just deleted.")
        connection.execute(
            insert(feed_includes).values(feed_id=feed_id, included_id=included, position=position)
        )


def _check_no_cycle(connection: Connection, project_id: int, feed_id: int) -> None:
    """It reads the tables, not the configuration, so that two saves cannot each close half of a cycle."""
    slugs = dict(
        connection.execute(select(feeds.c.id, feeds.c.slug).where(feeds.c.project_id == project_id)).all()
    )
    picked = select(feed_subscriptions.c.feed_id, subscriptions.c.picks_of).join_from(
        feed_subscriptions, subscriptions
    )
    reads: dict[int, list[int]] = {}
    for reader, read in connection.execute(
        union_all(
            select(feed_includes.c.feed_id, feed_includes.c.included_id),
            picked.where(subscriptions.c.picks_of > 0),
        )
    ).all():
        reads.setdefault(reader, []).append(read)
    paths, seen = [[feed_id]], set()
    for path in paths:
        if len(path) > MAX_DEPTH:
            raise Invalid.at("includes", f"feeds can be nested at most {MAX_DEPTH} deep.")
        for read in reads.get(path[-1], ()):
            if read == feed_id:
                cycle = " → ".join(slugs[id] for id in (*path, feed_id))
                raise Invalid.at("includes", f"this would make a cycle of feeds: {cycle}.")
            if read not in seen:
                seen.add(read)
                paths.append([*path, read])
