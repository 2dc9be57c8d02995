"""Password hashes."""

import asyncio
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from headwater.errors import Invalid

if TYPE_CHECKING:
    from argon2 import PasswordHasher

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024

# Only one hash is made at a time, so that a flood of sign-ins takes one core and 19 MB.
_thread = ThreadPoolExecutor(1, "password")


async def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise Invalid(
            f"A password has {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters.", field="password"
        )
    return await asyncio.wrap_future(_thread.submit(_hasher().hash, _spelling(password)))


async def is_password(password: str, stored: str | None) -> bool:
    """Takes as long without a stored hash, so the time does not tell which users exist."""
    from argon2.exceptions import VerificationError

    def verify() -> bool:
        if stored is None:
            _hasher().hash(_spelling(password))
            return False
        try:
            return _hasher().verify(stored, _spelling(password))
        except VerificationError:
            return False

    return await asyncio.wrap_future(_thread.submit(verify))


@cache
def _hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    # These are the costs that OWASP recommends for Argon2id.
    return PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def _spelling(password: str) -> bytes:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
