"""Taking the password out of an address, and encrypting it as format 0002 does."""

import base64
import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from alembic import context

from headwater import clock
from headwater.errors import Conflict
from headwater.store.migrations.to_0002 import sql


def login_of(address: str | None) -> str | None:
    """The address's `user:password`, as it is spelled there, if it has a password."""
    with suppress(ValueError):
        if (parts := urlsplit(address or "")).password is not None:
            return parts.netloc.rpartition("@")[0]
    return None


def without_password(text: str, login: str | None) -> str:
    return text.replace(f"//{login}@", f"//{login.partition(':')[0]}@") if login else text


def store_logins(logins: list[tuple[int, int, str]]) -> None:
    """Takes a project's id, a subscription's id and a login for each."""
    values = []
    for project_id, subscription_id, login in logins:
        username, _, password = login.partition(":")
        plain = json.dumps({"username": unquote(username), "password": unquote(password)})
        values.append((project_id, subscription_id, f"subscription.{subscription_id}", plain))
    store_secrets(values)


def store_secrets(values: Sequence[tuple[int | None, int | None, str, str]]) -> None:
    """Takes a project's id, a subscription's id, a name and a value for each."""
    if not values:
        return
    from cryptography.fernet import Fernet, InvalidToken

    stored = sql.run("SELECT ciphertext FROM secrets").scalars().all()
    key = _key(may_create=not stored)
    cipher = Fernet(base64.urlsafe_b64encode(hmac.digest(key, b"secrets", "sha256")))
    try:
        # A login written under a wrong key would leave a store that no single key opens.
        for ciphertext in stored:
            cipher.decrypt(ciphertext)
    except InvalidToken:
        raise _needs_key() from None
    rows = [
        {
            "project_id": project_id,
            "subscription_id": subscription_id,
            "name": name,
            "ciphertext": cipher.encrypt(value.encode()).decode(),
            "updated_at": clock.now(),
        }
        for project_id, subscription_id, name, value in values
    ]
    sql.insert("secrets", rows)


def _key(*, may_create: bool) -> bytes:
    settings = context.config.attributes["settings"]
    if settings.key:
        return os.fsencode(settings.key).strip()
    path: Path = settings.home / "key"
    if not path.exists():
        if not may_create:
            raise _needs_key()
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".key-") as draft:
            draft.write(secrets.token_hex(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_bytes().strip()


def _needs_key() -> Conflict:
    return Conflict(
        "The upgrade encrypts the passwords in addresses, and needs the key that opens the stored secrets. "
        "Nothing was changed. Set HEADWATER_KEY, or put the file `key` back in the home. If the key is lost, "
        "first delete the secrets with Headwater 0.1."
    )
