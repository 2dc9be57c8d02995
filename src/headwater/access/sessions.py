"""Signing in, by password or one-time link. A session is in one project at a time."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from headwater import clock
from headwater.access.attempts import Attempts
from headwater.access.credential_cache import CredentialCache
from headwater.access.credentials import digest, new_credential
from headwater.access.grant import Grant
from headwater.access.granting import Lease, member_grant, require_operator
from headwater.access.passwords import hash_password, is_password
from headwater.access.projects import projects_of
from headwater.access.users import end_sessions, store_password, user_id_of
from headwater.errors import Forbidden, Invalid, NotFound, Unauthenticated
from headwater.store.database import Database
from headwater.store.tables.access import sessions, sign_in_links, users

SESSION_LIFETIME = 30 * clock.DAY
LINK_LIFETIME = clock.DAY
RESET_WINDOW = clock.HOUR
# A link's id is the start of its hash.
_LINK_ID_LENGTH = 12

# A one-time link is this path followed by the link's secret.
LINK_PATH = "/-/sign-in/"


class Link(Struct, frozen=True, rename="camel"):
    id: str
    user: str
    expires_at: datetime


class Sessions:
    """The methods that sign in return the session's secret, for the cookie."""

    def __init__(self, db: Database, attempts: Attempts, cache: CredentialCache) -> None:
        self._db = db
        self._cache = cache
        self._attempts = attempts

    async def sign_in(self, name: str, password: str, client: str = "") -> str:
        """`client` is the caller's network address."""
        user_id = await self._verify(name.strip().lower(), password, client)
        if user_id is None:
            raise Unauthenticated("The name or the password is wrong.")
        return await self._db.write(_open, user_id)

    async def create_link(self, grant: Grant, name: str) -> str:
        """The secret of a link that signs the user in once."""
        require_operator(grant, "make sign-in links")
        secret = new_credential("hwl")

        def store(connection: Connection) -> None:
            row = {"hash": digest(secret), "expires_at": clock.now() + LINK_LIFETIME}
            connection.execute(insert(sign_in_links).values(user_id=user_id_of(connection, name), **row))

        await self._db.write(store)
        return secret

    async def unused_links(self, grant: Grant) -> list[Link]:
        require_operator(grant, "list sign-in links")
        query = (
            select(sign_in_links, users.c.name).join(users).where(sign_in_links.c.expires_at > clock.now())
        )
        rows = await self._db.rows(query.order_by(sign_in_links.c.expires_at))
        return [Link(row.hash[:_LINK_ID_LENGTH], row.name, clock.from_micros(row.expires_at)) for row in rows]

    async def revoke_link(self, grant: Grant, id: str) -> None:
        require_operator(grant, "revoke sign-in links")
        removal = delete(sign_in_links).where(func.substr(sign_in_links.c.hash, 1, _LINK_ID_LENGTH) == id)
        if not await self._db.change(removal):
            raise NotFound("There is no such link. It may have been used.", field="id")

    async def redeem_link(self, secret: str) -> str:
        def redeem(connection: Connection) -> str:
            valid = (sign_in_links.c.hash == digest(secret), sign_in_links.c.expires_at > clock.now())
            user_id = connection.scalar(
                delete(sign_in_links).where(*valid).returning(sign_in_links.c.user_id)
            )
            if user_id is None:
                raise Unauthenticated(
                    "This link was used already or has expired. Ask whoever runs this server for a new one."
                )
            return _open(connection, user_id, clock.now() + RESET_WINDOW)

        return await self._db.write(redeem)

    async def grant_for(self, session: str) -> Grant:
        lease = await self._cache.get(_by_hash, digest(session))
        if lease is None or lease.expired:
            raise Unauthenticated("Your session has ended. Sign in again.")
        return lease.grant

    async def grant_of_name(self, name: str) -> Grant | None:
        """What signing in under this name would give, so that a failed attempt can be recorded."""

        def find(connection: Connection) -> Grant | None:
            user = _user_named(connection, name.strip().lower())
            theirs = projects_of(connection, user.id) if user else []
            return member_grant(connection, theirs[0].id, user.id) if user and theirs else None

        return await self._db.read(find)

    async def switch_project(self, session: str, project: str) -> None:
        user_id = (await self.grant_for(session)).user_id or 0
        ids = {each.name: each.id for each in await self._db.read(projects_of, user_id)}
        if project not in ids:
            raise NotFound("You are not a member of such a project.", field="project")
        change = update(sessions).where(sessions.c.hash == digest(session)).values(project_id=ids[project])
        await self._db.change(change)

    async def needs_current_password(self, session: str) -> bool:
        """Someone who has no password, or has just come by a link because they forgot it, is not asked."""
        recently_linked = func.coalesce(sessions.c.may_reset_until, 0) > clock.now()
        query = (
            select(users.c.id)
            .join(sessions)
            .where(sessions.c.hash == digest(session), users.c.password_hash.is_not(None), ~recently_linked)
        )
        return await self._db.scalar(query) is not None

    async def change_password(self, session: str, current: str, new: str, client: str = "") -> None:
        """Ends the user's other sessions."""
        own = select(users.c.name).where(users.c.id == (await self.grant_for(session)).user_id)
        name = await self._db.read(lambda connection: connection.execute(own).scalar_one())
        if await self.needs_current_password(session) and await self._verify(name, current, client) is None:
            raise Invalid("The current password is wrong.", field="current")
        await self._db.write(store_password, self._attempts, name, await hash_password(new), digest(session))

    async def sign_out(self, session: str) -> None:
        await self._db.change(delete(sessions).where(sessions.c.hash == digest(session)))

    async def sign_out_elsewhere(self, session: str) -> None:
        await self._db.write(end_sessions, (await self.grant_for(session)).user_id or 0, digest(session))

    async def tidy(self) -> None:
        def remove(connection: Connection) -> None:
            now = clock.now()
            connection.execute(delete(sign_in_links).where(sign_in_links.c.expires_at <= now))
            connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
            self._attempts.tidy(connection)

        await self._db.write(remove)

    async def _verify(self, name: str, password: str, client: str) -> int | None:
        await self._db.write(self._attempts.count, name, client)
        user = await self._db.read(_user_named, name)
        if not await is_password(password, user.password_hash if user else None) or user is None:
            return None
        await self._db.write(self._attempts.forgive, name, client)
        user_id: int = user.id
        return user_id


def _user_named(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(
        select(users).where(users.c.name == (name if name.isprintable() else ""))
    ).first()


def _open(connection: Connection, user_id: int, may_reset_until: int | None = None) -> str:
    theirs = projects_of(connection, user_id)
    if not theirs:
        raise Forbidden("You are not a member of any project. Ask an admin to add you to one.")
    session = new_credential("hws")
    row = {"project_id": theirs[0].id, "user_id": user_id, "expires_at": clock.now() + SESSION_LIFETIME}
    connection.execute(insert(sessions).values(hash=digest(session), may_reset_until=may_reset_until, **row))
    return session


def _by_hash(connection: Connection, session_hash: str) -> Lease | None:
    row = connection.execute(select(sessions).where(sessions.c.hash == session_hash)).first()
    grant = member_grant(connection, row.project_id, row.user_id) if row else None
    return Lease(grant, row.expires_at) if row and grant else None
