"""Keys for feed readers, which can only put a credential in a URL. A key reads one feed."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from headwater import clock
from headwater.access.credential_cache import CredentialCache
from headwater.access.credentials import digest, new_credential
from headwater.access.grant import Grant
from headwater.access.granting import READ_SCOPES, Lease, lease_of
from headwater.access.names import checked_label, is_row_id
from headwater.access.tokens import managed_by
from headwater.errors import NotFound, Unauthenticated
from headwater.store.database import Database
from headwater.store.tables.access import feed_keys, users
from headwater.store.tables.feeds import feeds


class FeedKey(Struct, frozen=True, rename="camel"):
    id: int
    name: str
    feed: str
    user: str
    created_at: datetime


class FeedKeys:
    def __init__(self, db: Database, cache: CredentialCache) -> None:
        self._db = db
        self._cache = cache

    async def create(self, grant: Grant, feed_id: int, name: str) -> str:
        """The key itself, which cannot be shown again."""
        grant.require("feeds:read")
        key, name = new_credential("hwk"), checked_label(name, "feed key")

        def store(connection: Connection) -> None:
            own = select(feeds.c.id).where(feeds.c.id == feed_id, feeds.c.project_id == grant.project_id)
            if connection.scalar(own) is None:
                raise NotFound("There is no such feed.")
            connection.execute(
                insert(feed_keys).values(
                    project_id=grant.project_id,
                    feed_id=feed_id,
                    user_id=grant.user_id,
                    token_id=grant.token_id,
                    name=name,
                    hash=digest(key),
                    created_at=clock.now(),
                )
            )

        await self._db.write(store)
        return key

    async def list(self, grant: Grant, feed_id: int | None = None) -> list[FeedKey]:
        grant.require("feeds:read")
        query = (
            select(feed_keys, feeds.c.slug, users.c.name.label("user"))
            .select_from(feed_keys.join(feeds).join(users, users.c.id == feed_keys.c.user_id))
            .where(managed_by(grant, feed_keys))
            .order_by(feed_keys.c.id)
        )
        rows = await self._db.rows(query)
        return [
            FeedKey(row.id, row.name, row.slug, row.user, clock.from_micros(row.created_at))
            for row in rows
            if feed_id in (None, row.feed_id)
        ]

    async def revoke(self, grant: Grant, id: int) -> None:
        grant.require("feeds:read")
        removal = delete(feed_keys).where(managed_by(grant, feed_keys), feed_keys.c.id == id)
        if not (is_row_id(id) and await self._db.change(removal)):
            raise NotFound("There is no such feed key.", field="id")

    async def grant_for(self, key: str) -> tuple[Grant, int]:
        """A read-only grant, and the id of the one feed that it may be used for."""
        found = await self._cache.get(_by_hash, digest(key))
        if found is None or found[0].expired:
            raise Unauthenticated("This feed key is unknown or was revoked.")
        return found[0].grant, found[1]


def _by_hash(connection: Connection, key_hash: str) -> tuple[Lease, int] | None:
    row = connection.execute(select(feed_keys).where(feed_keys.c.hash == key_hash)).first()
    held = lease_of(connection, row.project_id, row.user_id, row.token_id) if row else None
    if row is None or held is None:
        return None
    grant = held.grant.narrowed(READ_SCOPES, actor=f"key:{row.name}")
    return Lease(grant, held.expires_at), row.feed_id
