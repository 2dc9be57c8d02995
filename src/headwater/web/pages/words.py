"""Times, numbers and messages as a reader takes them in."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

from headwater import clock

_UNITS = ((3600, 60, "min"), (86400, 3600, "h"), (14 * 86400, 86400, "d"))
_COMMAND_ADVICE = re.compile(r"(?<=\.) [^.`]*`headwater [^`]*`[^.]*\.")
_NUMBER = re.compile(r"(\d+)")


def as_moment(moment: datetime | int) -> datetime:
    return clock.from_micros(moment) if isinstance(moment, int) else moment


def relative(moment: datetime) -> str:
    """`5 min ago`, `in 3 h`, or a date when it is more than two weeks away."""
    seconds = (clock.now() - clock.to_micros(moment)) // clock.SECOND
    if abs(seconds) < 60:
        return "just now" if seconds >= -1 else "within a minute"
    for below, size, unit in _UNITS:
        if abs(seconds) < below:
            return f"{seconds // size} {unit} ago" if seconds > 0 else f"in {round(-seconds / size)} {unit}"
    return f"{moment.day} {moment:%b %Y}"


def natural(title: str) -> list[str | int]:
    """A key that sorts "Blogs 2" before "Blogs 10", and "Économie" among the words in E."""
    parts = _NUMBER.split(unicodedata.normalize("NFKD", title).casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]


def without_commands(message: str) -> str:
    """An error without its sentences about what to type in a shell, which a reader does not have."""
    return _COMMAND_ADVICE.sub("", message)


def bars(counts: Sequence[int]) -> str:
    """An SVG path of one bar for each count, 4 units apart and at most 24 high."""
    most = max(*counts, 3)
    return "".join(f"M{4 * n} 24v-{2 + 22 * count // most}h3V24z" for n, count in enumerate(counts) if count)
