"""Bearer tokens: for one project, some scopes and perhaps a limited time."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select

from headwater import clock
from headwater.access.credentials import digest, new_credential
from headwater.access.grant import ALL_SCOPES, Grant
from headwater.access.names import checked_label, is_row_id
from headwater.errors import Forbidden, Invalid, NotFound
from headwater.store.database import Database
from headwater.store.tables.access import tokens, users

MAX_DAYS = 36_500


class Token(Struct, frozen=True, rename="camel"):
    id: int
    name: str
    user: str
    scopes: list[str]
    created_at: datetime
    expires_at: datetime | None
    expired: bool


def in_days(days: float | None) -> int | None:
    """An `expires_at` that many days from now."""
    if days is None:
        return None
    if not 0 < days <= MAX_DAYS:
        raise Invalid(f"A token lasts more than 0 and at most {MAX_DAYS:,} days.", field="days")
    return clock.now() + int(days * clock.DAY)


def managed_by(grant: Grant, table: Table) -> ColumnElement[bool]:
    """An admin manages all of a project's credentials, and others their own."""
    in_project = table.c.project_id == grant.project_id
    if grant.allows("admin"):
        return in_project
    if grant.token_id:
        # A narrow token must not reach its user's other credentials.
        return in_project & (table.c.get("token_id", table.c.id) == grant.token_id)
    return in_project & (table.c.user_id == grant.user_id)


def add_token(
    connection: Connection,
    grant: Grant,
    name: str,
    secret: str,
    scopes: Iterable[str],
    expires_at: int | None = None,
) -> int:
    addition = insert(tokens).values(
        project_id=grant.project_id,
        user_id=grant.user_id,
        name=checked_label(name, "token"),
        hash=digest(secret),
        scopes=" ".join(sorted(scopes)),
        created_at=clock.now(),
        expires_at=expires_at,
    )
    token_id: int = connection.execute(addition.returning(tokens.c.id)).scalar_one()
    return token_id


class Tokens:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(
        self, grant: Grant, name: str, scopes: Iterable[str] | None = None, expires_at: int | None = None
    ) -> str:
        """The token itself, which cannot be shown again. Without `scopes` it has all that `grant` has."""
        if grant.token_id or grant.run_id:
            raise Forbidden("A token cannot make another, which would outlive it. Sign in instead.")
        wanted = set(grant.scopes if scopes is None else scopes)
        if not wanted or wanted - ALL_SCOPES:
            problem = (
                f"{min(wanted - ALL_SCOPES)[:40]!r} is not a scope." if wanted else "No scope is chosen."
            )
            raise Invalid(f"{problem} The scopes are {', '.join(sorted(ALL_SCOPES))}.", field="scopes")
        for scope in sorted(ALL_SCOPES.intersection(wanted)):
            grant.require(scope)
        secret = new_credential("hwt")
        await self._db.write(add_token, grant, name, secret, wanted, expires_at)
        return secret

    async def list(self, grant: Grant) -> list[Token]:
        query = select(tokens, users.c.name.label("user")).join(users).where(managed_by(grant, tokens))
        rows = await self._db.rows(query.order_by(tokens.c.id))
        return [
            Token(
                row.id,
                row.name,
                row.user,
                row.scopes.split(),
                clock.from_micros(row.created_at),
                None if row.expires_at is None else clock.from_micros(row.expires_at),
                row.expires_at is not None and row.expires_at <= clock.now(),
            )
            for row in rows
        ]

    async def revoke(self, grant: Grant, id: int) -> None:
        removal = delete(tokens).where(managed_by(grant, tokens), tokens.c.id == id)
        if not (is_row_id(id) and await self._db.change(removal)):
            raise NotFound("There is no such token.", field="id")
