"""What lies behind an item: the article on its page, or its file."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import select

from headwater.access.grant import Grant
from headwater.access.logins import Login, Logins
from headwater.catalog.enrich.sanitise import safe_entry
from headwater.catalog.hiding import hide_secrets
from headwater.catalog.service import Catalog
from headwater.config.feed import RSS
from headwater.config.subscription import Subscription
from headwater.errors import Forbidden, Invalid, NotFound, Unavailable
from headwater.markup import plain_text
from headwater.sources.service import Sources
from headwater.sources.sync.poller import signed_in
from headwater.store.database import Database
from headwater.store.tables.catalog import items
from headwater.timeline.entry import FULL_TEXT, Entry

MAX_TEASER_LENGTH = 1000
ARTICLE_SECONDS = 8


def has_page(entry: Entry) -> bool:
    """A fragment names a part of a page, so the page's article is not that entry's."""
    return (entry.origin, entry.kind) == ("synced", "entry") and bool(entry.url) and "#" not in entry.url


class Articles:
    def __init__(self, db: Database, sources: Sources, catalog: Catalog, logins: Logins) -> None:
        self._db, self._sources, self._catalog, self._logins = db, sources, catalog, logins

    async def full_text(self, grant: Grant, item_id: str) -> Entry:
        """The item with its page's article as its body. That is fetched once, and kept."""
        entry = await self._catalog.get(grant, item_id)
        if entry.extras.get(FULL_TEXT):
            return entry
        if grant.run_id:
            raise Forbidden("A run cannot fetch a page.")
        if entry.origin == "minted" or not entry.url:
            raise Invalid("This item has no fuller text to fetch.")
        await self._catalog.set_full_text(grant, entry.id, await self._fetch(grant, entry))
        return await self._catalog.get(grant, item_id)

    async def in_full(self, grant: Grant, entry: Entry) -> Entry:
        """A synced teaser with its page's article as its body, if that can be had. Nothing is stored."""
        length = len(plain_text(entry.body or ""))
        is_teaser = length <= MAX_TEASER_LENGTH and not (entry.enclosures or entry.extras.get(FULL_TEXT))
        if is_teaser and has_page(entry) and not grant.run_id:
            with suppress(Invalid, Unavailable, TimeoutError):
                async with asyncio.timeout(ARTICLE_SECONDS):
                    article = await self._fetch(grant, entry)
                if len(plain_text(article)) > length:
                    whole = safe_entry(replace(entry, body=article, extras=entry.extras | {FULL_TEXT: True}))
                    return hide_secrets(whole, (await self._catalog.readers.of(grant)).all_secrets)
        return entry

    async def file(self, grant: Grant, item_id: str) -> tuple[bytes, str]:
        """The file behind an item, and its media type."""
        entry = await self._catalog.get(grant, item_id)
        if entry.origin != "synced":
            raise NotFound("This item is not a file.")
        protocol = await self._sources.synced_protocol(grant.project_id, entry.source)
        key = select(items.c.key).where(items.c.id == int(entry.id))
        return await protocol.file(await self._db.scalar(key) or "")

    async def _fetch(self, grant: Grant, entry: Entry) -> str:
        project = (await self._catalog.readers.of(grant)).project
        return await self.fetch(project.id, project.subscriptions.get(int(entry.subscription or 0)), entry)

    async def fetch(self, project_id: int, subscription: Subscription | None, entry: Entry) -> str:
        """The article on the entry's page, fetched with the subscription's login. It checks no grant."""
        if subscription is None or subscription.kind != "synced":
            return await (await self._sources.synced_protocol(project_id, RSS)).full_text(entry)
        login = await self._logins.get(subscription.id) if subscription.has_login else Login()
        address, extra = signed_in(subscription.selector, subscription.address, login)
        protocol = await self._sources.synced_protocol(project_id, entry.source)
        return await protocol.full_text(replace(entry, selector=address), **extra)
