"""Parts of an entry that several services make in the same way."""

from collections.abc import Iterable

from headwater import clock
from headwater.markup import teaser
from headwater.timeline.entry import Enclosure

TITLE_LENGTH = 120


def made_title(words: str) -> str:
    """A title for a post that has none."""
    return teaser(words, TITLE_LENGTH)


def authored_at(written: int | None, listed: int) -> str | None:
    """The author's own date, where it is worth showing beside the time by which the entry is listed."""
    if written is None or abs(written - listed) <= clock.MINUTE:
        return None
    return clock.from_micros(written).isoformat(timespec="seconds").replace("+00:00", "Z")


def first_image(enclosures: Iterable[Enclosure]) -> str | None:
    return next((each.url for each in enclosures if (each.type or "").startswith("image")), None)
