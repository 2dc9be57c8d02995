"""From a credential or a stored owner to a grant. A grant is worked out anew from what its user holds now."""

from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from headwater import clock
from headwater.access.credential_cache import CredentialCache
from headwater.access.credentials import digest
from headwater.access.grant import ALL_SCOPES, Grant, Scope
from headwater.access.names import checked_name
from headwater.errors import Forbidden, Invalid, NotFound, Unauthenticated
from headwater.store.database import Database, upsert
from headwater.store.tables.access import members, projects, tokens, users

OPERATOR = "operator"
DEFAULT_PROJECT = "default"
# The owner of the feeds that a removed member saved. No user has this id.
NOBODY = "user:0"

Role = Literal["reader", "writer", "admin"]
READ_SCOPES: frozenset[Scope] = frozenset({"feeds:read", "catalog:read"})
ROLE_SCOPES: dict[str, frozenset[Scope]] = {
    "reader": READ_SCOPES,
    "writer": ALL_SCOPES - {"admin"},
    "admin": ALL_SCOPES,
}


class Lease(NamedTuple):
    """A grant with its expiry. The expiry is compared on each use, since the lease itself is cached."""

    grant: Grant
    expires_at: int | None = None

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= clock.now()


class Grants:
    def __init__(self, db: Database, cache: CredentialCache) -> None:
        self._db = db
        self._cache = cache

    async def operator(self, project: str = DEFAULT_PROJECT) -> Grant:
        name = checked_name(project, "project", "project").lower()
        grant = await self._cache.get(_operator, name)
        if grant is None:
            await self._db.write(_create_defaults)
            grant = await self._cache.get(_operator, name)
        if grant is None:
            raise NotFound(
                f"There is no project {project!r}. Make it with `headwater project create`.", field="project"
            )
        return grant

    async def for_token(self, secret: str) -> Grant:
        lease = await self._cache.get(_token_by_hash, digest(secret))
        if lease is None:
            raise Unauthenticated("This token is unknown or was revoked. `headwater token create` makes one.")
        if lease.expired:
            raise Unauthenticated("This token has expired. `headwater token create` makes a new one.")
        return lease.grant

    async def stranger(self) -> Grant:
        """Allows nothing. The audit trail of the first project records unknown callers under it."""
        first = await self.operator()
        return Grant(project_id=first.project_id, project=first.project, scopes=frozenset(), actor="unknown")

    async def in_project(self, grant: Grant, project: str) -> Grant | None:
        """What the person behind `grant` holds in another project."""
        return await self._cache.get(_member_by_name, project[:100], grant.user_id or 0)

    def owner_of(self, grant: Grant) -> str:
        return f"token:{grant.token_id}" if grant.token_id else as_owner(grant.user_id)

    async def for_owner(self, project_id: int, owner: str) -> Grant:
        kind, _, number = owner.partition(":")
        token_id, user_id = (int(number), None) if kind == "token" else (None, int(number))
        lease = await self._cache.get(lease_of, project_id, user_id, token_id)
        if lease is None or lease.expired:
            cause = "token has expired or was revoked" if token_id else "membership was ended"
            raise Forbidden(f"The owner's {cause}. Whoever saves the feed again becomes its owner.")
        return lease.grant


def as_owner(user_id: int | None) -> str:
    return f"user:{user_id}"


def check_role(role: str) -> None:
    if role not in ROLE_SCOPES:
        raise Invalid(f"{role[:40]!r} is not a role. Use reader, writer or admin.", field="role")


def require_operator(grant: Grant, action: str) -> None:
    if not grant.operator:
        raise Forbidden(f"Only the operator can {action}.")


def require_level(grant: Grant, level: int | None, what: str) -> None:
    """A project's admins manage its level, and the operator the installation's."""
    grant.require("admin")
    if level != grant.project_id:
        require_operator(grant, f"manage {what} outside their own project")


def member_grant(connection: Connection, project_id: int, user_id: int) -> Grant | None:
    name = connection.scalar(select(users.c.name).where(users.c.id == user_id))
    project = connection.scalar(select(projects.c.name).where(projects.c.id == project_id))
    membership = select(members.c.role).where(
        members.c.project_id == project_id, members.c.user_id == user_id
    )
    role = "admin" if name == OPERATOR else connection.scalar(membership)
    if project is None or role is None:
        return None
    return Grant(
        project_id=project_id,
        project=project,
        scopes=ROLE_SCOPES[role],
        actor=OPERATOR if name == OPERATOR else f"user:{name}",
        user_id=user_id,
        operator=name == OPERATOR,
    )


def lease_of(
    connection: Connection, project_id: int, user_id: int | None, token_id: int | None
) -> Lease | None:
    """What the token holds in the project or, without a token, what the user does."""
    if token_id:
        return _token(connection, tokens.c.id == token_id, tokens.c.project_id == project_id)
    grant = member_grant(connection, project_id, user_id) if user_id else None
    return Lease(grant) if grant else None


def _token_by_hash(connection: Connection, token_hash: str) -> Lease | None:
    return _token(connection, tokens.c.hash == token_hash)


def _token(connection: Connection, *conditions: ColumnElement[bool]) -> Lease | None:
    row = connection.execute(select(tokens).where(*conditions)).first()
    held = member_grant(connection, row.project_id, row.user_id) if row else None
    if row is None or held is None:
        return None
    return Lease(
        held.narrowed(row.scopes.split(), actor=f"token:{row.name}", token_id=row.id), row.expires_at
    )


def _member_by_name(connection: Connection, project: str, user_id: int) -> Grant | None:
    project_id = connection.scalar(select(projects.c.id).where(projects.c.name == project))
    return member_grant(connection, project_id, user_id) if project_id else None


def _operator(connection: Connection, project: str) -> Grant | None:
    user_id = connection.scalar(select(users.c.id).where(users.c.name == OPERATOR))
    return _member_by_name(connection, project, user_id) if user_id else None


def _create_defaults(connection: Connection) -> None:
    connection.execute(upsert(connection, projects).values(name=DEFAULT_PROJECT).on_conflict_do_nothing())
    connection.execute(upsert(connection, users).values(name=OPERATOR).on_conflict_do_nothing())
