"""Credentials for sources, models and webhooks, encrypted at rest.

A level is a project's id, or None for the installation. A secret resolves only at its own level.
"""

import re
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.granting import require_level
from headwater.access.keyring import Keyring
from headwater.access.names import checked_name
from headwater.errors import Conflict, Invalid, NotFound
from headwater.store.database import Database, lock
from headwater.store.tables.access import secrets

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

MAX_SECRET_LENGTH = 16_384
LITERAL = "{noop}"
REFERENCE = re.compile(r"\{\{\s*secret:\s*([^{}\s]+)\s*\}\}")


class Secret(Struct, frozen=True, rename="camel"):
    name: str
    level: int | None
    updated_at: datetime


class Secrets:
    def __init__(self, db: Database, keyring: Keyring) -> None:
        self._db = db
        self._keyring = keyring

    async def resolve(self, text: str, level: int | None) -> str:
        """`text` with each `{{secret:name}}` filled in. After `{noop}`, all is taken as it stands."""
        if text.startswith(LITERAL):
            return text.removeprefix(LITERAL)
        if "{{" not in text:
            return text
        stored = await self._db.read(_ciphertexts, level)

        def value(reference: re.Match[str]) -> str:
            name = reference[1]
            if name not in stored:
                owner, option = (
                    ("The installation", "") if level is None else ("This project", " --project P")
                )
                raise Conflict(
                    f"{owner} has no secret {name!r}, and a document sees only the secrets of its own level. "
                    f"Store it under Settings. Or use `headwater secret set {name}{option}`."
                )
            return self.decrypt(name, stored[name])

        return REFERENCE.sub(value, text)

    async def set(self, grant: Grant, name: str, value: str, level: int | None) -> None:
        require_level(grant, level, "secrets")
        name, value = checked_name(name, "secret"), value.strip()
        if not (0 < len(value) <= MAX_SECRET_LENGTH and value.isprintable()):
            raise Invalid(f"A secret is one line of 1 to {MAX_SECRET_LENGTH:,} characters.", field="value")

        def store(connection: Connection) -> None:
            ciphertext = self.encrypt(connection, value)
            connection.execute(delete(secrets).where(_of_level(level), secrets.c.name == name))
            connection.execute(
                insert(secrets).values(
                    project_id=level, name=name, ciphertext=ciphertext, updated_at=clock.now()
                )
            )

        await self._db.write(store)

    async def list(self, grant: Grant, level: int | None) -> list[Secret]:
        require_level(grant, level, "secrets")
        query = select(secrets).where(_of_level(level)).order_by(secrets.c.name)
        rows = await self._db.rows(query)
        return [Secret(row.name, level, clock.from_micros(row.updated_at)) for row in rows]

    async def delete(self, grant: Grant, name: str, level: int | None) -> None:
        require_level(grant, level, "secrets")
        name = checked_name(name, "secret")
        removal = delete(secrets).where(_of_level(level), secrets.c.name == name)
        if not await self._db.change(removal):
            raise NotFound(f"There is no secret {name!r} at this level.", field="name")

    def encrypt(self, connection: Connection, value: str) -> str:
        """For storing in this transaction."""
        lock(connection, "secrets")
        # A secret written under a wrong key would leave a store that no single key opens.
        for row in connection.execute(select(secrets).limit(1)).all():
            self.decrypt(row.name, row.ciphertext)
        return self._cipher.encrypt(value.encode()).decode()

    async def check_key(self) -> None:
        """Raises unless the key opens every stored secret."""
        await self._db.read(self.check_key_on)

    def check_key_on(self, connection: Connection) -> None:
        for row in connection.execute(select(secrets)).all():
            self.decrypt(row.name, row.ciphertext)

    @cached_property
    def _cipher(self) -> "Fernet":
        return self._keyring.cipher("secrets")

    def decrypt(self, name: str, ciphertext: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(ciphertext).decode()
        except InvalidToken:
            raise Conflict(
                f"The secret {name!r} was encrypted with another key than the one in {self._keyring.origin}. "
                "Give every machine the original key. If it is lost, delete the secrets and set them again."
            ) from None


def secret_names(name: str) -> tuple[str, str]:
    """Those that a stored document's key and login are kept under."""
    return name[:64], f"login.{name}"[:64]


def _of_level(level: int | None) -> ColumnElement[bool]:
    """A subscription's login is not among them."""
    return (secrets.c.project_id == level) & secrets.c.subscription_id.is_(None)


def _ciphertexts(connection: Connection, level: int | None) -> dict[str, str]:
    rows = connection.execute(select(secrets).where(_of_level(level)))
    return {row.name: row.ciphertext for row in rows}
