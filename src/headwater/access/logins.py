"""What a subscription sends to be let in. It is stored among the secrets, and goes with its subscription."""

import re

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from headwater import clock
from headwater.access.secrets import MAX_SECRET_LENGTH, Secrets
from headwater.errors import Invalid
from headwater.json_text import to_json
from headwater.store.database import Database
from headwater.store.tables.access import secrets

_HEADER = re.compile(r"([!#-'*+.0-9A-Z^-z|~-]+):\s*(\S.*)")
_NOT_OURS_TO_SET = {"host", "content-length", "transfer-encoding", "connection", "accept-encoding"}


class Login(
    Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True
):
    username: str = ""
    password: str = ""
    # One header, as `Name: value`.
    header: str = ""
    cookie: str = ""
    user_agent: str = ""

    def checked(self) -> "Login":
        for field in msgspec.structs.fields(self):
            value = getattr(self, field.name)
            if len(value) > MAX_SECRET_LENGTH or not value.isprintable():
                name = f"login.{field.encode_name}"
                raise Invalid.at(name, f"use one line of at most {MAX_SECRET_LENGTH:,} characters.")
        header = _HEADER.fullmatch(self.header.strip())
        if self.header.strip() and (not header or header[1].lower() in _NOT_OURS_TO_SET):
            raise Invalid.at("login.header", "write it like “X-Api-Key: value”.")
        return self

    @property
    def headers(self) -> dict[str, str]:
        """All but the user name and password, which travel in the address."""
        given = {"Cookie": self.cookie.strip(), "User-Agent": self.user_agent.strip()}
        if header := _HEADER.fullmatch(self.header.strip()):
            given[header[1]] = header[2]
        return {name: value for name, value in given.items() if value}


class Logins:
    def __init__(self, db: Database, stored: Secrets) -> None:
        self._db = db
        self._secrets = stored

    async def get(self, subscription_id: int) -> Login:
        return await self._db.read(self.read, subscription_id)

    def read(self, connection: Connection, subscription_id: int) -> Login:
        row = connection.execute(select(secrets).where(secrets.c.subscription_id == subscription_id)).first()
        return (
            msgspec.json.decode(self._secrets.decrypt(row.name, row.ciphertext), type=Login)
            if row
            else Login()
        )

    def write(self, connection: Connection, project_id: int, subscription_id: int, login: Login) -> None:
        """An empty login removes it."""
        connection.execute(delete(secrets).where(secrets.c.subscription_id == subscription_id))
        if login != Login():
            ciphertext = self._secrets.encrypt(connection, to_json(login))
            whose = {"project_id": project_id, "subscription_id": subscription_id}
            name = f"subscription.{subscription_id}"
            connection.execute(
                insert(secrets).values(name=name, ciphertext=ciphertext, updated_at=clock.now(), **whose)
            )
