"""The installation's one key, from which every other is derived."""

import base64
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import func, select

from headwater.errors import Unavailable
from headwater.settings import Settings
from headwater.store.database import Database
from headwater.store.tables import access as tables

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "key"
MIN_KEY_LENGTH = 16


class Keyring:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._given = settings.key
        self.path = settings.home / KEY_FILE

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")

    def cipher(self, purpose: str) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(self.derive(purpose)))

    def check(self) -> None:
        """Makes the key on first use, and raises if there is none to be had."""
        self.derive("")

    @property
    def origin(self) -> str:
        return "HEADWATER_KEY" if self._given else str(self.path)

    @cached_property
    def _key(self) -> bytes:
        try:
            if not self._given and not self.path.exists():
                self._create()
            key = (os.fsencode(self._given) if self._given else self.path.read_bytes()).strip()
        except OSError as error:
            raise Unavailable(f"The key file {self.path} cannot be used: {error.strerror}.") from None
        if len(key) < MIN_KEY_LENGTH:
            raise Unavailable(f"The key in {self.origin} must have at least {MIN_KEY_LENGTH} characters.")
        return key

    def _create(self) -> None:
        with self._db.reading() as connection:
            stored = connection.scalar(select(func.count()).select_from(tables.secrets))
        if stored:
            raise Unavailable(
                f"The key file {self.path} is missing, and the stored secrets were encrypted with it. "
                "Restore it or set HEADWATER_KEY. If it is lost for good, remove them with "
                "`headwater secret delete` and set them again."
            )
        # A link appears whole or not at all, and never replaces the key of a process that was quicker.
        with tempfile.NamedTemporaryFile("w", dir=self.path.parent, prefix=".key-") as draft:
            draft.write(secrets.token_hex(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, self.path)
