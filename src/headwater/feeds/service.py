"""Saved feeds: reading, checking, saving and deleting them."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select

from headwater import clock
from headwater.access.access import Access
from headwater.access.grant import Grant
from headwater.config.feed import Definition, Feed
from headwater.config.slugs import check_slug
from headwater.errors import Conflict, Invalid, NotFound
from headwater.feeds.streams import Named, Setting
from headwater.feeds.visits import Visits
from headwater.protocols.base import LiveProtocol
from headwater.sources.service import Sources
from headwater.sources.sync.leases import mark_saved
from headwater.sources.sync.service import Sync
from headwater.store.database import Database, lock, upsert
from headwater.store.tables.feeds import feed_streams, feeds
from headwater.timeline.contract import SourceError
from headwater.timeline.entry import Stream

MAX_FEEDS = 2000

# Given a project's feeds by slug, as they are inside the transaction: the definitions to save.
Change = Callable[[Mapping[str, Feed]], Mapping[str, Definition]]


class Feeds:
    def __init__(self, db: Database, access: Access, sources: Sources, sync: Sync) -> None:
        self._db, self._access, self._sources, self._sync = db, access, sources, sync
        self._visits = Visits(db)

    async def setting(self, project_id: int) -> Setting:
        return Setting(
            await self._sources.of(project_id),
            await self._sync.known(project_id),
            await self._db.memo(_of_project, project_id),
        )

    async def get(self, grant: Grant, slug: str) -> Feed:
        grant.require("feeds:read")
        return feed_named(await self._db.memo(_of_project, grant.project_id), slug)

    async def by_id(self, feed_id: int) -> Feed | None:
        return (await self._db.memo(_of_all_projects)).get(feed_id)

    async def all(self) -> list[Feed]:
        return list((await self._db.memo(_of_all_projects)).values())

    async def streams(self, grant: Grant, feed: Feed) -> list[Named]:
        """The feed's streams with their titles, and their selectors as `grant` may see them."""
        setting = await self.setting(feed.project_id)
        return [setting.name(grant, stream) for stream in feed.definition.streams]

    async def shown(self, grant: Grant, feed: Feed) -> dict[str, Any]:
        """The feed for JSON output. `put` takes it back as it is."""
        streams = [
            {"source": named.stream.source, "selector": named.shown, "title": named.title}
            for named in await self.streams(grant, feed)
        ]
        fields = msgspec.to_builtins(replace(feed.definition, title=feed.title, streams=()))
        return {"slug": feed.slug, **fields, "streams": streams}

    async def put(
        self, grant: Grant, slug: str, definition: Definition, *, create: bool = False, fetch: bool = True
    ) -> Feed:
        """Saves a feed. `create` refuses a taken slug, and `fetch` reads new addresses at once."""
        grant.require("feeds:write")
        check_slug(slug)
        definition = definition.checked()
        setting = await self.setting(grant.project_id)
        saved = setting.feeds.get(slug)
        streams = await self.admit(grant, definition.streams, kept=saved.definition.streams if saved else ())

        def change(current: Mapping[str, Feed]) -> dict[str, Definition]:
            if create and slug in current:
                raise Conflict(f"slug: there is already a feed at /{slug}. Choose another.", field="slug")
            return {slug: replace(definition, streams=streams)}

        return (await self.save(grant, change, fetch=fetch))[slug]

    async def admit(
        self,
        grant: Grant,
        streams: Iterable[Stream],
        *,
        titles: Mapping[Stream, str] | None = None,
        kept: Iterable[Stream] = (),
    ) -> tuple[Stream, ...]:
        """Checks streams that are about to be saved, and registers the synced ones.

        Those in `kept` pass unchecked, so that one broken source does not lock its feeds.
        """
        grant.require("feeds:write")
        setting, kept = await self.setting(grant.project_id), set(kept)
        real = tuple(dict.fromkeys(map(setting.real, streams)))
        for number, stream in enumerate(real):
            if stream not in kept and (problem := await self.problem_with(grant, setting, stream)):
                raise Invalid(f"streams[{number}]: {problem}", field=f"streams[{number}]")
        if wanted := [stream for stream in real if setting.is_new_synced(stream) or stream in (titles or ())]:
            await self._sync.register(grant.project_id, wanted, titles or {})
        return real

    async def problem_with(self, grant: Grant, setting: Setting, stream: Stream) -> str | None:
        source = setting.sources.get(stream.source)
        try:
            source = source or await self._sources.get(grant.project_id, stream.source)
            if isinstance(source.protocol, LiveProtocol):
                return await source.check_selector(stream.selector)
        except SourceError as error:
            # A source that is down now may well know the selector.
            return error.message if error.kind == "UNKNOWN_SOURCE" else None
        return source.protocol.check_selector(stream.selector)

    async def save(self, grant: Grant, change: Change, *, fetch: bool = True) -> Mapping[str, Feed]:
        """Applies `change`, whose streams were admitted, in one transaction. Returns the project's feeds."""
        grant.require("feeds:write")
        setting = await self.setting(grant.project_id)
        owner = self._access.grants.owner_of(grant)
        saved, stream_ids = await self._db.write(_save, grant.project_id, owner, setting, change)
        if fetch and stream_ids:
            self._sync.start(grant.project_id, stream_ids)
        return saved

    async def delete(self, grant: Grant, slug: str) -> None:
        """Its keys, verdicts and picks go with it, its runs stop, and its items stay."""
        grant.require("feeds:write")
        feed = feed_named(await self._db.memo(_of_project, grant.project_id), slug)
        await self._db.write(
            lambda connection: connection.execute(delete(feeds).where(feeds.c.id == feed.id))
        )

    async def visit(self, grant: Grant, feed: Feed, newest: int | None) -> int | None:
        """Records a look at the feed's newest entry, and returns that entry's time at the visit before."""
        if grant.user_id is None:
            return None
        return await self._visits.visit(grant.user_id, feed.id, newest)

    # Last, since its name hides the built-in from the annotations below it.
    async def list(self, grant: Grant) -> list[Feed]:
        grant.require("feeds:read")
        return list((await self._db.memo(_of_project, grant.project_id)).values())


def feed_named(known: Mapping[str, Feed], slug: str) -> Feed:
    if slug not in known:
        raise NotFound(f"There is no feed {slug[:80]!r} in this project.", field="feed")
    return known[slug]


@lru_cache(maxsize=512)
def _definition(text: str) -> Definition:
    return msgspec.json.decode(text, type=Definition)


def _read(connection: Connection, *conditions: Any) -> list[Feed]:
    rows = connection.execute(select(feeds).where(*conditions)).mappings()
    found = (Feed(**{**row, "definition": _definition(row["definition"])}) for row in rows)
    return sorted(found, key=lambda feed: feed.slug)


def _of_project(connection: Connection, project_id: int) -> dict[str, Feed]:
    return {feed.slug: feed for feed in _read(connection, feeds.c.project_id == project_id)}


def _of_all_projects(connection: Connection) -> dict[int, Feed]:
    return {feed.id: feed for feed in _read(connection)}


def _save(
    connection: Connection, project_id: int, owner: str, setting: Setting, change: Change
) -> tuple[dict[str, Feed], tuple[int, ...]]:
    lock(connection, f"feeds:{project_id}")
    current = _of_project(connection, project_id)
    changed = change(current)
    if len(current.keys() | changed.keys()) > MAX_FEEDS:
        raise Invalid(f"A project holds at most {MAX_FEEDS:,} feeds.")
    definitions = {slug: feed.definition for slug, feed in current.items()} | dict(changed)
    used: dict[int, None] = {}
    for slug, definition in changed.items():
        _check_picks(setting, definitions, slug, current[slug].definition.streams if slug in current else ())
        values = {
            "definition": msgspec.json.encode(definition).decode(),
            "owner": owner,
            "updated_at": clock.now(),
        }
        feed_id = connection.execute(
            upsert(connection, feeds)
            .values(project_id=project_id, slug=slug, **values)
            .on_conflict_do_update(index_elements=["project_id", "slug"], set_=values)
            .returning(feeds.c.id)
        ).scalar_one()
        connection.execute(delete(feed_streams).where(feed_streams.c.feed_id == feed_id))
        if ids := [setting.synced[stream].id for stream in definition.streams if stream in setting.synced]:
            connection.execute(insert(feed_streams), [{"feed_id": feed_id, "stream_id": id} for id in ids])
            used |= dict.fromkeys(ids)
    mark_saved(connection, tuple(used))
    return _of_project(connection, project_id), tuple(used)


def _check_picks(
    setting: Setting, definitions: Mapping[str, Definition], slug: str, kept: tuple[Stream, ...]
) -> None:
    """Refuses a feed that reads its own picks, by any path, or newly reads those of no prompt feed."""
    paths, seen = [[slug]], set()
    while paths:
        path = paths.pop()
        for stream in definitions[path[-1]].streams:
            if (read := setting.picked_feed(stream)) is None:
                continue
            if read == slug:
                cycle = " → ".join((*path, slug))
                raise Invalid(f"streams: this would make a cycle of feeds: {cycle}.", field="streams")
            if read in definitions and definitions[read].mode:
                if read not in seen:
                    seen.add(read)
                    paths.append([*path, read])
            elif len(path) == 1 and stream not in kept:
                raise Invalid(f"streams: {read!r} is not a prompt feed, so it has no picks.", field="streams")
