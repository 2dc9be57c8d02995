"""How one lane is read: down from its pin, up from it, or up by reading down.

A lane turns chunks into a queue of entries and keeps its position true after each one it gives
away, so a page can end anywhere. `merge` has the theory.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from itertools import chain, islice

from msgspec.structs import replace

from headwater.clock import to_micros
from headwater.timeline.contract import Chunk, Direction
from headwater.timeline.entry import Entry
from headwater.timeline.links import normalised, short_hash, story_url
from headwater.timeline.position import LanePosition, Pin, PinSearch, Scroll

# More marks would save requests on a long climb, but take room in the cursor.
MAX_MARKS = 6
# How many entries, in at most as many requests, are searched for a repeated link. With the request for the
# entry itself, that has to stay within the rounds of one page.
LOOK_AHEAD = 8


class Lane(ABC):
    # What the source is asked for, and the sign that turns a time into a rank.
    direction: Direction = "OLDER"
    sign = -1
    # Whether the source's next chunk holds the entries that the lane delivers next.
    looks_ahead = True

    def __init__(self, position: LanePosition, since: int | None) -> None:
        self.position = position
        self.ready: deque[tuple[int, Entry]] = deque()
        # The source's cursor does not move, so the lane was shut.
        self.stuck = False
        self._since = since
        self._after: str | None = None
        self._more = False
        self._forward = False
        # What follows `ready`, which is only looked at, and the cursors that were or will be asked for that.
        self._beyond: list[Entry] = []
        self._beyond_cursors: list[str | None] = [None]

    @property
    def cursor(self) -> str | None:
        """What to ask for next. A lane with entries in hand is asked only when it looks ahead."""
        return self._beyond_cursors[-1] if self.ready else self._resume_at

    @property
    def _resume_at(self) -> str | None:
        return self.position.cursor

    def repeats_next_link(self) -> bool | None:
        """Whether one of the entries after the next has its link. None if it must `take` more to tell."""
        first, *after = islice(chain((entry for _, entry in self.ready), self._beyond), 1 + LOOK_AHEAD)
        link = normalised(story_url(first))
        if any(one.id != first.id and normalised(story_url(one)) == link for one in after):
            return True
        may_ask = self._beyond_cursors[-1] and len(self._beyond_cursors) <= LOOK_AHEAD
        return None if may_ask and len(after) < LOOK_AHEAD else False

    def take(self, chunk: Chunk, forward: bool) -> None:
        """Reads the answer to `cursor`. `forward` says that the source can page `NEWER`."""
        asked, entries = self.cursor, chunk.entries
        # A source that resumes at its cursor, not after it, sends what was already delivered.
        for index, entry in enumerate(entries if asked else ()):
            if cursor_after(entry) == asked:
                entries = entries[index + 1 :]
                break
        more, after = chunk.has_more, chunk.next_cursor if chunk.next_cursor != asked else None
        if entries:
            after = after or cursor_after(entries[-1])
            if self.direction == "OLDER" and self._since and _time(entries[-1]) < self._since:
                more = False
        if self.ready:
            self._beyond += entries
            self._beyond_cursors.append(after if more else None)
            return
        self._forward, self._more, self._after = forward, more, after
        self._beyond, self._beyond_cursors = [], [after if more and self.looks_ahead else None]
        if more and not after:
            self._shut()
        else:
            self._read(entries, chunk)

    def pop(self) -> None:
        rank, entry = self.ready.popleft()
        self._passed(entry)
        self.position.bound = self.ready[0][0] if self.ready else rank
        if not self.ready:
            self._drained()

    @abstractmethod
    def _read(self, entries: list[Entry], chunk: Chunk) -> None: ...

    @abstractmethod
    def _passed(self, entry: Entry) -> None: ...

    @abstractmethod
    def _drained(self) -> None: ...

    def _queue(self, entries: Iterable[Entry]) -> None:
        self.ready = deque((self.sign * to_micros(entry.published_at), entry) for entry in entries)
        if self.ready:
            self.position.bound = self.ready[0][0]
        else:
            self._drained()

    def _pin_at(self, entry: Entry) -> Pin:
        return Pin(_time(entry), short_hash(entry.id), cursor_after(entry), self._forward)

    def _shut(self) -> None:
        self.stuck = self.position.done = True


class Descent(Lane):
    """`OLDER`: the pin and everything below it."""

    def _read(self, entries: list[Entry], chunk: Chunk) -> None:
        position = self.position
        if position.pin is None:
            self._pin(entries, chunk)
        elif position.search:
            return self._seek(entries, position.pin)
        elif position.pin.id and any(
            _time(entry) == position.pin.time and _is(entry, position.pin) for entry in entries
        ):
            # The source did not know its own cursor and began again.
            return self._shut()
        return self._queue(entries)

    def _pin(self, entries: list[Entry], chunk: Chunk) -> None:
        position = self.position
        if chunk.pin:
            position.pin, position.cursor = Pin(cursor=chunk.pin, forward=True), chunk.pin
        elif entries:
            # No cursor means "at this entry", so until it is delivered the lane has to look for it.
            position.pin, position.search = self._pin_at(entries[0]), PinSearch.BY_ID
        elif not self._more:
            position.pin = Pin()

    def _seek(self, entries: list[Entry], pin: Pin) -> None:
        position = self.position
        if (found := _find(entries, pin)) is not None:
            return self._queue(entries[found:])
        by_id = pin.id is not None and position.search != PinSearch.BY_CURSOR
        highest = pin.time - 1 if by_id else pin.time
        below = next((index for index, entry in enumerate(entries) if _time(entry) <= highest), len(entries))
        if by_id and any(_time(entry) == pin.time for entry in entries[:below]):
            position.search = PinSearch.AMONG_TIES
        if position.search == PinSearch.AMONG_TIES and (below < len(entries) or not self._more):
            position.search, position.cursor = PinSearch.BY_CURSOR, pin.cursor
            return None
        return self._queue(entries[below:])

    def _passed(self, entry: Entry) -> None:
        self.position.cursor, self.position.search = cursor_after(entry), PinSearch.NONE

    def _drained(self) -> None:
        self.position.cursor = self._after if self._more else None
        self.position.done = not self._more


class Ascent(Lane):
    """`NEWER`, from a source that pages forward. The pin moves up as entries are delivered."""

    direction = "NEWER"
    sign = 1

    @property
    def _resume_at(self) -> str | None:
        return self.position.pin.cursor if self.position.pin else None

    def _read(self, entries: list[Entry], chunk: Chunk) -> None:
        self._queue(entries)

    def _passed(self, entry: Entry) -> None:
        self.position.pin = Pin(_time(entry), cursor=cursor_after(entry), forward=True)

    def _drained(self) -> None:
        pin = self.position.pin or Pin()
        self.position.pin = Pin(pin.time, cursor=self._after or self._resume_at, forward=True)
        self.position.done = not self._more


class Climb(Lane):
    """`NEWER`, from a source that lists only downwards.

    It reads down to the pin, marking the end of each chunk, and delivers the last chunk in reverse.
    Then the nearest mark becomes the pin, and it reads down from the mark above that.
    """

    sign = 1
    looks_ahead = False

    def _read(self, entries: list[Entry], chunk: Chunk) -> None:
        position = self.position
        pin = position.pin or Pin()
        if position.search == PinSearch.BY_CURSOR:
            return self._replace_lost_pin(entries, pin)
        if (found := _find(entries, pin)) is not None:
            position.search = PinSearch.NONE
            return self._queue(reversed(entries[: found + pin.inclusive]))
        lowest = pin.time if pin.id or pin.inclusive else pin.time + 1
        above = len(entries)
        while above and _time(entries[above - 1]) < lowest:
            above -= 1
        if pin.id and any(_time(entry) == pin.time for entry in entries):
            position.search = PinSearch.AMONG_TIES
        if above == len(entries) and self._more:
            position.cursor = self._after
            position.marks = [*position.marks, *map(self._pin_at, entries[-1:])][-MAX_MARKS:]
        elif position.search == PinSearch.AMONG_TIES:
            position.search, position.cursor, position.marks = PinSearch.BY_CURSOR, pin.cursor, []
        else:
            self._queue(reversed(entries[:above]))
        return None

    def _replace_lost_pin(self, below: list[Entry], pin: Pin) -> None:
        position = self.position
        if not below and self._more:
            position.cursor = self._after
            return
        tied = below and _time(below[0]) == pin.time
        position.pin = (
            replace(self._pin_at(below[0]), forward=False) if tied else Pin(pin.time, inclusive=True)
        )
        position.search, position.cursor = PinSearch.NONE, None

    def _passed(self, entry: Entry) -> None:
        self.position.pin = self._pin_at(entry)

    def _drained(self) -> None:
        position = self.position
        if position.marks:
            position.pin = replace(position.marks.pop(), forward=False, inclusive=True)
        else:
            position.done = True
        position.cursor = position.marks[-1].cursor if position.marks else None


def open_lane(scroll: Scroll, position: LanePosition, floor: int | None = None) -> Lane:
    if scroll.direction == "OLDER":
        return Descent(position, max(filter(None, (scroll.since, floor)), default=None))
    return (Ascent if position.pin and position.pin.forward else Climb)(position, scroll.since)


def cursor_after(entry: Entry) -> str:
    return entry.cursor or entry.id


def _time(entry: Entry) -> int:
    return to_micros(entry.published_at)


def _is(entry: Entry, pin: Pin) -> bool:
    return short_hash(entry.id) == pin.id


def _find(entries: list[Entry], pin: Pin) -> int | None:
    return next((index for index, entry in enumerate(entries) if _is(entry, pin)), None) if pin.id else None
