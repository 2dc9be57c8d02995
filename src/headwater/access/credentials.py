"""Random credentials, and the hashes that are stored in their place."""

import hashlib
import re
import secrets
from typing import Literal

# Token, session, sign-in link, feed key, and OAuth's code, access token and refresh token.
# The prefix lets logs and scanners recognise a credential.
Prefix = Literal["hwt", "hws", "hwl", "hwk", "hwc", "hwa", "hwr"]
CREDENTIAL = re.compile(r"hw[tslkcar]_[0-9a-f]{48}")


def new_credential(prefix: Prefix) -> str:
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(credential: str) -> str:
    """192 random bits cannot be guessed, so a quick hash is enough."""
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()
