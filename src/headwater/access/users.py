"""The people of an installation. The operator manages them; what they may do is their membership."""

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from headwater.access.attempts import Attempts
from headwater.access.grant import Grant
from headwater.access.granting import OPERATOR, Role, check_role, require_operator
from headwater.access.names import checked_name
from headwater.access.passwords import hash_password
from headwater.errors import Conflict, Invalid, NotFound
from headwater.store.database import Database, lock
from headwater.store.tables.access import members, projects, sessions, sign_in_links, users


class User(Struct, frozen=True, rename="camel"):
    id: int
    name: str
    has_password: bool
    # By project name.
    roles: dict[str, Role]


class Users:
    def __init__(self, db: Database, attempts: Attempts) -> None:
        self._attempts = attempts
        self._db = db

    async def add(
        self, grant: Grant, name: str, password: str | None = None, role: str | None = None
    ) -> User:
        """With a role, the user joins the grant's project. Without a password, they need a one-time link."""
        require_operator(grant, "add users")
        if role is not None:
            check_role(role)
        name = checked_name(name, "user").lower()
        password_hash = None if password is None else await hash_password(password)

        def store(connection: Connection) -> User:
            lock(connection, "users")
            if connection.scalar(select(users.c.id).where(users.c.name == name)):
                raise Conflict(f"The user {name} exists already.", field="name")
            addition = insert(users).values(name=name, password_hash=password_hash).returning(users.c.id)
            user_id = connection.execute(addition).scalar_one()
            if role:
                connection.execute(
                    insert(members).values(project_id=grant.project_id, user_id=user_id, role=role)
                )
            return next(user for user in _all(connection) if user.id == user_id)

        return await self._db.write(store)

    async def current(self, grant: Grant) -> User:
        """The person behind a grant."""
        return next(user for user in await self._db.read(_all) if user.id == grant.user_id)

    async def list(self, grant: Grant) -> list[User]:
        require_operator(grant, "list users")
        return await self._db.read(_all)

    async def set_password(self, grant: Grant, name: str, password: str) -> None:
        """Also signs the user out everywhere. For one's own password, see `Sessions.change_password`."""
        require_operator(grant, "set another's password")
        password_hash = await hash_password(password)
        await self._db.write(store_password, self._attempts, name, password_hash)

    async def remove(self, grant: Grant, name: str) -> None:
        """Their memberships and credentials go with them. Feeds that they saved stay."""
        require_operator(grant, "remove users")
        if name.strip().lower() == OPERATOR:
            raise Invalid("The operator cannot be removed.", field="user")
        await self._db.write(lambda c: c.execute(delete(users).where(users.c.id == user_id_of(c, name))))


def user_id_of(connection: Connection, name: str) -> int:
    name = checked_name(name, "user", "user").lower()
    user_id: int | None = connection.scalar(select(users.c.id).where(users.c.name == name))
    if user_id is None:
        raise NotFound(f"There is no user {name}. The operator can add one.", field="user")
    return user_id


def store_password(
    connection: Connection, attempts: Attempts, name: str, password_hash: str, keep_session: str = ""
) -> None:
    """Guesses at the old password no longer count against the user."""
    user_id = user_id_of(connection, name)
    connection.execute(update(users).where(users.c.id == user_id).values(password_hash=password_hash))
    end_sessions(connection, user_id, keep_session)
    connection.execute(update(sessions).where(sessions.c.user_id == user_id).values(may_reset_until=None))
    attempts.forgive(connection, name.strip().lower())


def end_sessions(connection: Connection, user_id: int, keep_session: str) -> None:
    """An unused link ends too, since it would open a new session."""
    connection.execute(delete(sessions).where(sessions.c.user_id == user_id, sessions.c.hash != keep_session))
    connection.execute(delete(sign_in_links).where(sign_in_links.c.user_id == user_id))


def _all(connection: Connection) -> list[User]:
    rows = connection.execute(select(users).order_by(users.c.name))
    found = {row.id: User(row.id, row.name, row.password_hash is not None, {}) for row in rows}
    for row in connection.execute(select(members, projects.c.name).join(projects).order_by(projects.c.id)):
        if row.user_id in found:
            found[row.user_id].roles[row.name] = row.role
    return list(found.values())
