"""Following, unfollowing and undoing that, and a subscription's settings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from sqlalchemy import Connection, update

from headwater.access.grant import Grant
from headwater.access.logins import Login
from headwater.access.service import Access
from headwater.config import rows
from headwater.config.feed import ALL, Definition, checked_streams
from headwater.config.service import Config
from headwater.config.slugs import check_slug
from headwater.config.subscription import Subscription, safe_title
from headwater.errors import Invalid
from headwater.sources.service import Sources
from headwater.sources.sync import leases
from headwater.sources.sync.read_positions import set_positions_from_copies
from headwater.sources.sync.service import Sync
from headwater.store.database import Database
from headwater.store.tables.subscriptions import subscriptions
from headwater.subscriptions.membership import put_back, take_out
from headwater.subscriptions.registry import Registry
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter


class Changes(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """What is left out stays as it is."""

    # An empty one gives it the stream's own title again.
    title: str | UnsetType = UNSET
    # The slugs of the feeds that hold it. A plain feed is made for a new slug.
    feeds: tuple[str, ...] | UnsetType = UNSET
    paused: bool | UnsetType = UNSET
    # For a live subscription: whether what it yields is copied into the catalog.
    keep: bool | UnsetType = UNSET
    # Whether each new entry's article is fetched from its page.
    full_text: bool | UnsetType = UNSET
    # It is stored as a secret and never shown again. An empty one removes it.
    login: Login | UnsetType | None = UNSET


class Subscriptions:
    def __init__(self, db: Database, access: Access, config: Config, sources: Sources, sync: Sync) -> None:
        self._db, self._access, self._config, self._sync = db, access, config, sync
        self.registry = Registry(db, access, config, sources)

    async def in_use(self, grant: Grant) -> list[Subscription]:
        grant.require("feeds:read")
        project = await self._config.of(grant.project_id)
        return [
            one
            for one in project.subscriptions.values()
            if one.id in project.holders and one.kind != "catalog"
        ]

    async def unfollowed(self, grant: Grant) -> list[Subscription]:
        """Those that `restore` can still bring back."""
        grant.require("feeds:read")
        known = (await self._config.of(grant.project_id)).subscriptions.values()
        return [one for one in known if one.unfollowed_at and one.kind != "catalog" and not one.erased]

    async def get(self, grant: Grant, id: str | int) -> Subscription:
        grant.require("feeds:read")
        return (await self._config.of(grant.project_id)).subscription(id)

    async def follow(
        self, grant: Grant, stream: Stream, changes: Changes | None = None, *, fetch: bool = True
    ) -> Subscription:
        """Adds it to `/all` and to `changes.feeds`. Following it again only adds."""
        changes = changes or Changes()
        slugs = [] if changes.feeds is UNSET else _checked_slugs(changes.feeds)
        (stream,) = checked_streams((stream,))
        (subscription,) = await self.registry.register(grant, [stream], field="selector")
        if subscription.kind == "catalog":
            raise Invalid.at("source", "the catalog is not followed. Name its streams in a feed.")
        settings = _checked_settings(subscription, changes)

        def store(connection: Connection) -> None:
            self._set(connection, grant, subscription, settings, changes.login)
            self._add(connection, grant, {slug: [subscription.id] for slug in (ALL, *slugs)}, {})

        await self._db.write(store)
        if fetch:
            self._sync.start(grant.project_id, [subscription.id])
        return await self._current(grant, subscription.id)

    async def add_to_feeds(
        self,
        grant: Grant,
        members: Mapping[str, Sequence[int]],
        titles: Mapping[str, str],
        *,
        fetch: bool = True,
    ) -> None:
        """Adds subscriptions to feeds by slug. A missing feed is made, with its title from `titles`."""
        grant.require("feeds:write")
        await self._db.write(self._add, grant, members, titles)
        if fetch:
            self._sync.start(grant.project_id, list({id: None for ids in members.values() for id in ids}))

    async def update(
        self, grant: Grant, id: str | int, changes: Changes, *, fetch: bool = True
    ) -> Subscription:
        grant.require("feeds:write")
        subscription = (await self._config.of(grant.project_id)).subscription(id)
        settings = _checked_settings(subscription, changes)
        slugs = None if changes.feeds is UNSET else _checked_slugs(changes.feeds)

        def store(connection: Connection) -> None:
            self._set(connection, grant, subscription, settings, changes.login)
            if slugs is not None:
                self._add(connection, grant, {slug: [subscription.id] for slug in slugs}, {})
                take_out(connection, [subscription.id], but_not_of=slugs)

        await self._db.write(store)
        subscription = await self._current(grant, subscription.id)
        if fetch and not (subscription.paused or subscription.unfollowed_at):
            self._sync.start(grant.project_id, [subscription.id])
        return subscription

    async def unfollow(self, grant: Grant, ids: Iterable[str | int]) -> None:
        """Takes them out of every feed, which stops their polling. No feed gets another owner by it."""
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        numbers = [project.subscription(id).id for id in ids]

        def store(connection: Connection) -> None:
            rows.lock_feeds(connection, project.id)
            take_out(connection, numbers)

        await self._db.write(store)

    async def restore(self, grant: Grant, id: str | int, *, fetch: bool = True) -> Subscription:
        await self.restore_many(grant, [id], fetch=fetch)
        return await self._current(grant, id)

    async def restore_many(self, grant: Grant, ids: Iterable[str | int], *, fetch: bool = True) -> None:
        """Puts each back in the feeds that it was unfollowed from or, if they are all gone, in `/all`."""
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        numbers = [project.subscription(id).id for id in ids]

        def store(connection: Connection) -> None:
            rows.lock_feeds(connection, project.id)
            put_back(connection, project, numbers)

        await self._db.write(store)
        if fetch:
            self._sync.start(project.id, numbers)

    async def move(
        self, grant: Grant, ids: Iterable[str | int], slug: str, title: str | None = None, *, out_of: str = ""
    ) -> None:
        """Into the feed `slug`, and out of the other folders. With the slug of `/all`, into no folder.

        A feed with a filter or a prompt is more than a folder, so it keeps them unless it is `out_of`.
        """
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        numbers = [project.subscription(id).id for id in ids]
        staying = [
            feed.slug
            for feed in project.feeds.values()
            if feed.slug != out_of and (feed.mode or feed.definition.filter != Filter())
        ]

        def store(connection: Connection) -> None:
            self._add(connection, grant, {slug: numbers}, {slug: title} if title else {})
            take_out(connection, numbers, but_not_of=[ALL, slug, *staying])

        await self._db.write(store)

    async def set_paused(self, grant: Grant, ids: Iterable[str | int], paused: bool) -> list[int]:
        """Returns those that this changed."""
        grant.require("feeds:write")
        project = await self._config.of(grant.project_id)
        numbers = [one.id for one in map(project.subscription, ids) if one.paused != paused]
        change = update(subscriptions).where(subscriptions.c.id.in_(numbers)).values(paused=paused)
        await self._db.change(change)
        if not paused:
            self._sync.start(project.id, numbers)
        return numbers

    async def check_soon(self, grant: Grant, ids: Iterable[str | int]) -> None:
        """Makes their polls due, and does not wait for them."""
        grant.require("runs:write")
        project = await self._config.of(grant.project_id)
        polled = [one for one in map(project.subscription, ids) if one.stored and not one.paused]

        def store(connection: Connection) -> None:
            for one in polled:
                leases.poll_soon(connection, one.id, one.source)

        await self._db.write(store)
        self._sync.start(project.id, [one.id for one in polled])

    async def _current(self, grant: Grant, id: str | int) -> Subscription:
        return (await self._config.of(grant.project_id)).subscription(id)

    def _add(
        self,
        connection: Connection,
        grant: Grant,
        members: Mapping[str, Sequence[int]],
        titles: Mapping[str, str],
    ) -> None:
        rows.lock_feeds(connection, grant.project_id)
        owner = self._access.grants.owner_of(grant)
        for slug, ids in members.items():
            feed_id = rows.feed_id_of(connection, grant.project_id, slug) or rows.save_feed(
                connection, grant.project_id, slug, Definition(title=titles.get(slug)), owner
            )
            rows.add_members(connection, feed_id, ids)

    def _set(
        self,
        connection: Connection,
        grant: Grant,
        subscription: Subscription,
        settings: dict[str, Any],
        login: Login | UnsetType | None,
    ) -> None:
        rows.lock_feeds(connection, grant.project_id)
        if settings:
            connection.execute(
                update(subscriptions).where(subscriptions.c.id == subscription.id).values(settings)
            )
        if subscription.keep and settings.get("keep") is False:
            set_positions_from_copies(connection, subscription.id)
        if login is not UNSET:
            self._access.logins.write(connection, grant.project_id, subscription.id, login or Login())
        if login is not UNSET or (settings.get("keep") and not subscription.keep):
            leases.poll_soon(connection, subscription.id, subscription.source)


def _checked_slugs(slugs: Iterable[str]) -> list[str]:
    checked = [slug.strip().removeprefix("/") for slug in slugs]
    for slug in checked:
        check_slug(slug)
    return checked


def _checked_settings(subscription: Subscription, changes: Changes) -> dict[str, Any]:
    settings = {
        name: value
        for name in ("paused", "keep", "full_text")
        if (value := getattr(changes, name)) is not UNSET
    }
    if subscription.kind != "live":
        settings.pop("keep", None)
    if changes.title is not UNSET:
        if changes.title.isspace():
            raise Invalid.at("title", "a name needs at least one character that is not a space.")
        settings["title"] = safe_title(changes.title, subscription.selector, subscription.address)
        if changes.title and not settings["title"]:
            raise Invalid.at("title", "everyone sees the name, so it cannot hold the address.")
    if changes.login is not UNSET:
        if changes.login and not subscription.has_address:
            raise Invalid.at("login", "only a feed's address takes one. A source has its own key.")
        settings["has_login"] = (changes.login or Login()).checked() != Login()
    return settings
