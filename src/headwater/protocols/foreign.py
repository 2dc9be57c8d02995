"""JSON that someone else wrote. A value of the wrong type reads as absent, so it costs no other value."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from headwater import clock
from headwater.markup import storable, web_url

MAX_DEPTH = 16

_INTEGER = re.compile(r"-?[0-9]{1,19}")
_EARLIEST = clock.to_micros(datetime(1, 1, 2, tzinfo=UTC))
_LATEST = clock.to_micros(datetime(9999, 12, 30, tzinfo=UTC))


def valid_time(micros: int | None) -> int | None:
    return micros if micros is not None and _EARLIEST <= micros <= _LATEST else None


class Json:
    """`Json(value)["account"]["acct"].text` never raises."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, key: str | int) -> "Json":
        if isinstance(key, int):
            return Json(self.value[key] if self.is_list and key < len(self.value) else None)
        return Json(self.value.get(key) if self.is_object else None)

    def __iter__(self) -> Iterator["Json"]:
        return map(Json, self.value if self.is_list else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def flag(self) -> bool:
        return self.value is True

    @property
    def text(self) -> str | None:
        """Trimmed text that is not blank. A whole number counts, since ids come as either."""
        if type(self.value) not in (str, int):
            return None
        return storable(str(self.value)).strip() or None

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(text for member in self if (text := member.text))

    @property
    def url(self) -> str | None:
        return web_url(self.text)

    @property
    def integer(self) -> int | None:
        text = self.text
        return int(text) if text and _INTEGER.fullmatch(text) else None

    @property
    def number(self) -> float | None:
        return self.value if isinstance(self.value, float) and math.isfinite(self.value) else self.integer

    @property
    def time(self) -> int | None:
        """An ISO 8601 time, in microseconds."""
        try:
            moment = datetime.fromisoformat(self.value)
        except (TypeError, ValueError):
            return None
        return valid_time(clock.to_micros(moment if moment.tzinfo else moment.replace(tzinfo=UTC)))

    def unix_time(self, unit: int) -> int | None:
        """A count of `unit` microseconds since 1970."""
        count = self.number
        return None if count is None else valid_time(int(count) * unit)

    def plain(self, depth: int = MAX_DEPTH) -> Any:
        """The value itself, less whatever a database or a JSON encoder would refuse."""
        if isinstance(self.value, str):
            return storable(self.value)
        if self.is_object and depth:
            return {Json(key).plain(): Json(value).plain(depth - 1) for key, value in self.value.items()}
        if self.is_list and depth:
            return [member.plain(depth - 1) for member in self]
        return self.value if isinstance(self.value, bool) else self.number


def present(**values: Any) -> dict[str, Any]:
    """The arguments that have a value: an entry's extras, or a request's parameters."""
    return {key: value for key, value in values.items() if value is not None and value is not False}
