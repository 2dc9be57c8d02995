"""Moving in and out by OPML."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from headwater.access.grant import Grant
from headwater.access.logins import Logins
from headwater.config.addresses import with_password
from headwater.config.feed import ALL, MAX_SELECTOR_LENGTH, MAX_TITLE_LENGTH, RSS, checked_streams
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.slugs import free_slug
from headwater.subscriptions.opml import Outline, parse_opml, write_opml
from headwater.subscriptions.service import Subscriptions
from headwater.timeline.entry import Stream


class Skipped(Struct, frozen=True):
    title: str
    reason: str


class Imported(Struct, frozen=True, rename="camel"):
    # How many addresses the file names, and how many of them no feed had.
    subscriptions: int
    added: int
    # The slugs that hold them, the feed of everything first.
    feeds: list[str]
    skipped: list[Skipped]
    # The subscriptions that `added` counts.
    added_ids: list[str]


class Opml:
    def __init__(self, config: Config, subscriptions: Subscriptions, logins: Logins) -> None:
        self._config, self._subscriptions, self._logins = config, subscriptions, logins

    async def take_in(self, grant: Grant, data: bytes, *, fetch: bool = True) -> Imported:
        grant.require("feeds:write")
        return await self.follow(grant, await asyncio.to_thread(parse_opml, data), fetch=fetch)

    async def follow(self, grant: Grant, outlines: Sequence[Outline], *, fetch: bool = True) -> Imported:
        """Follows each address, and makes a feed for each folder. It only adds, so twice is as once."""
        grant.require("feeds:write")
        project, registry = await self._config.of(grant.project_id), self._subscriptions.registry
        folders: defaultdict[str, list[Stream]] = defaultdict(list)
        titles: dict[Stream, str] = {}
        skipped = []
        for outline in outlines:
            stream = Stream(RSS, outline.address)
            if len(stream.selector) > MAX_SELECTOR_LENGTH:
                problem: str | None = f"The address is longer than {MAX_SELECTOR_LENGTH:,} characters."
            else:
                problem = await registry.problem_with(project, stream)
            if problem:
                skipped.append(Skipped(outline.title or stream.selector[:80], problem))
                continue
            folders[""].append(stream)
            if folder := (outline.folder or "")[:MAX_TITLE_LENGTH].strip():
                folders[folder].append(stream)
            if outline.title:
                titles.setdefault(stream, outline.title)
        if not (streams := checked_streams(tuple(dict.fromkeys(folders[""])))):
            return Imported(0, 0, [], skipped, [])
        registered = await registry.register(grant, streams, titles=titles)
        ids = {stream: one.id for stream, one in zip(streams, registered, strict=True)}
        slugs: dict[str, str] = {}
        for folder in folders:
            slugs[folder] = folder_slug(project, folder, slugs.values()) if folder else ALL
        members = {slugs[folder]: [ids[stream] for stream in held] for folder, held in folders.items()}
        names = {slug: folder for folder, slug in slugs.items()}
        await self._subscriptions.add_to_feeds(grant, members, names, fetch=fetch)
        named = set(ids.values())
        added = [str(id) for id in sorted(named - project.holders.keys())]
        return Imported(len(named), len(added), list(members), skipped, added)

    async def export(self, grant: Grant) -> bytes:
        """Each plain feed is a folder. Addresses that only other feeds use stand at the top."""
        grant.require("feeds:write")
        project, outlines = await self._config.of(grant.project_id), list[Outline]()
        for id, holders in sorted(project.holders.items()):
            if not (subscription := project.subscriptions[id]).has_address:
                continue
            address = subscription.address
            # Another reader needs the password, and OPML has no other place for it.
            if subscription.has_login and (login := await self._logins.get(id)).password:
                address = with_password(address, login.username, login.password)
            folders: list[str | None] = [feed.title for feed in holders if feed.is_folder]
            outlines += (Outline(address, subscription.title, folder) for folder in folders or [None])
        return write_opml(outlines)


def folder_slug(project: Project, folder: str, taken: Iterable[str] = ()) -> str:
    """The slug of the plain feed that has this title, or else a free one for it."""
    for slug, feed in project.feeds.items():
        if feed.title == folder and feed.is_folder:
            return slug
    return free_slug(folder, {*project.feeds, *taken})
