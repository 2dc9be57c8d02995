"""Status ids. A timeline is in id order, not in that of `created_at`, so the id's time is the entry's."""

import re
import string

from headwater import clock

_VALID = re.compile(r"[0-9A-Za-z]{1,40}")
_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_ULID = re.compile(f"[{_CROCKFORD}]{{26}}")
# September 2001, in milliseconds. A counter reads as a time long before it.
_EARLIEST = 10**12


def is_id(text: str | None) -> bool:
    return bool(text and _VALID.fullmatch(text))


def order(status_id: str) -> tuple[int, str]:
    """Sorts decimal ids as numbers, and the others, which have one length, as text."""
    return len(status_id), status_id


def time_of(status_id: str) -> int | None:
    """The microseconds that an id holds, if it holds a plausible time."""
    if _ULID.fullmatch(status_id):
        millis = _decode(status_id[:10], _CROCKFORD)
    elif status_id.isdecimal():
        millis = int(status_id) >> 16
    else:
        millis = _decode(status_id, _BASE62) >> 64
    return millis * 1000 if _EARLIEST <= millis <= (clock.now() + 30 * clock.DAY) // 1000 else None


def _decode(text: str, digits: str) -> int:
    number = 0
    for character in text:
        number = number * len(digits) + digits.index(character)
    return number
