"""The limit on failed sign-ins, which all processes share."""

import math

from sqlalchemy import Connection, delete, func, insert, select

from headwater import clock
from headwater.access.keyring import Keyring
from headwater.errors import TooMany
from headwater.store.database import lock
from headwater.store.tables.access import sign_in_attempts as attempts

ATTEMPT_WINDOW = 15 * clock.MINUTE
MAX_FAILURES_PER_NAME = 10
MAX_FAILURES_PER_CLIENT = 50


class Attempts:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def count(self, connection: Connection, name: str, client: str) -> None:
        """Call this before the password is checked, so that parallel guesses share the limit."""
        name_hash, client_hash = self._hash(name), self._hash(client)
        lock(connection, "sign-in")
        self.tidy(connection)
        for same, limit in (
            (attempts.c.name_hash == name_hash, MAX_FAILURES_PER_NAME),
            (attempts.c.client_hash == client_hash, MAX_FAILURES_PER_CLIENT),
        ):
            times = connection.scalars(select(attempts.c.made_at).where(same)).all()
            if len(times) >= limit:
                wait = (min(times) + ATTEMPT_WINDOW - clock.now()) / clock.SECOND
                raise TooMany(
                    f"Too many failed sign-ins. Try again in {math.ceil(wait / 60)} min.", retry_after=wait
                )
        connection.execute(
            insert(attempts).values(name_hash=name_hash, client_hash=client_hash, made_at=clock.now())
        )

    def forgive(self, connection: Connection, name: str, client: str | None = None) -> None:
        """Forgets the attempts at a name: those from one client, or all of them."""
        removal = delete(attempts).where(attempts.c.name_hash == self._hash(name))
        if client is not None:
            removal = removal.where(attempts.c.client_hash == self._hash(client))
        connection.execute(removal)

    def tidy(self, connection: Connection) -> None:
        # A clock that ran ahead must not lock anyone out until that day comes.
        distance = func.abs(attempts.c.made_at - clock.now())
        connection.execute(delete(attempts).where(distance >= ATTEMPT_WINDOW))

    def _hash(self, text: str) -> str:
        return self._keyring.derive(f"sign-in {text!a}").hex()
