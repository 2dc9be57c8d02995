"""Where a scroll stands. These values are all that a cursor holds, and all that a process needs."""

from enum import IntEnum

from msgspec import Struct, field
from msgspec.structs import replace

from headwater.timeline.contract import Direction
from headwater.timeline.links import RecentLinks

BEFORE_ALL = -(2**62)


class Pin(Struct, frozen=True, array_like=True):
    """A place in one lane: an entry or, without an id, a moment."""

    time: int = BEFORE_ALL
    id: bytes | None = None
    cursor: str | None = None
    # `cursor` also resumes `NEWER`.
    forward: bool = False
    # What stands at the pin counts as above it.
    inclusive: bool = False


class PinSearch(IntEnum):
    """How far a lane has come in finding its pin."""

    NONE = 0
    BY_ID = 1
    # Entries with the pin's time were skipped. If the pin is gone, only its cursor can tell whether they lay
    # above it.
    AMONG_TIES = 2
    BY_CURSOR = 3


class LanePosition(Struct, array_like=True):
    pin: Pin | None = None
    # What the lane's next request sends.
    cursor: str | None = None
    # The lane's next entry ranks here or later. A rank is a time, negated for `OLDER`.
    bound: int = BEFORE_ALL
    done: bool = False
    search: PinSearch = PinSearch.NONE
    # Only answers given from this time on are recent enough. 0 until the lane is first read.
    since: int = 0
    # While reading down for `NEWER`: the last entry of each chunk that was passed.
    marks: list[Pin] = []


class Scroll(Struct, array_like=True):
    direction: Direction
    start: int
    # The filter's `since`, resolved once.
    since: int | None = None
    positions: dict[int, LanePosition] = {}
    # The latest rank delivered. Whatever ranks before it is late.
    watermark: int = BEFORE_ALL
    recent_links: RecentLinks = field(default_factory=RecentLinks)
    # How far the last page moved for each entry. It guides whom to ask, never what is delivered.
    pace: int = 0
    # The last arrival number when the stored lane was pinned.
    ceiling: int = 0
    # It goes up from the oldest entry, and ends at those that were there at its start.
    oldest: bool = False
    # The live subscriptions whose copies the stored lane reads, each with the time that it has come up to.
    copies: dict[int, int] = {}

    def newer(self) -> "Scroll":
        """Where `NEWER` starts: at the pins, asking every lane afresh."""
        if self.direction == "OLDER":
            pins = {key: LanePosition(position.pin) for key, position in self.positions.items()}
            return Scroll("NEWER", self.start, self.since, pins, ceiling=self.ceiling, copies=self.copies)
        reopened = {
            key: LanePosition(position.pin) if position.done else position
            for key, position in self.positions.items()
        }
        return replace(self, positions=reopened, watermark=BEFORE_ALL, pace=0, oldest=False)
