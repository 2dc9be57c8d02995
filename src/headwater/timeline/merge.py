"""The merge: many streams in, one exact timeline out.

The promise is that every entry that exists throughout a scroll and passes the filter appears once,
unless it repeats another stream's story, and in time order unless it is marked late. While all
streams answer, page size changes only the page breaks.

A *lane* is one ordered input: a live stream, or all that is stored. A *rank* is an entry's
time, signed so that the smallest is delivered first. Five rules keep the promise.

1. A lane is consumed as a prefix of its source's own order. A source's cursor means "after this
   entry, in my order", so sorting ties before cutting a chunk would skip some entries and repeat
   others. Only the lanes' heads are compared, and between lanes the earlier one wins a tie. A source
   that is out of order therefore costs order, never entries. An entry that the filter rejects is
   consumed like any other, in its turn.

2. Each lane has a *bound*: its next entry ranks there or later. The smallest bound among lanes with
   nothing in hand is the *horizon*, and nothing beyond it is delivered: that lane might yet send
   something earlier. The merge stops and asks. If the caller will not fetch again, the page is short.

3. Bounds travel in the cursor, so a lane far beyond the end of this page is not asked at all.

4. A scroll is pinned where it began. The first answer of each lane pins its first entry, and `OLDER`
   gives the pin and below, `NEWER` what is above. A clock time could not draw that line: sources stamp
   whole seconds, and their clocks are not ours. Only a lane that did not answer is pinned by the clock.

5. A silent lane leaves the horizon for this page and keeps its position. The others move on, and so
   does the *watermark*, the latest rank delivered. What the lane sends once it answers ranks before
   the watermark, which is all that `late` means.

Each step depends only on the `Scroll` and the lanes' next entries, never on where a chunk or a page
happened to end. That is why page size cannot matter, and why any process can continue any scroll.
"""

import heapq
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice

from msgspec import Struct

from headwater.timeline.contract import Chunk
from headwater.timeline.entry import Entry
from headwater.timeline.lanes import Lane, open_lane
from headwater.timeline.links import link_hash, story_url
from headwater.timeline.position import BEFORE_ALL, LanePosition, Pin, PinSearch, Scroll

# Given a lane and one of its entries: the number of the entry's stream, or None to reject it.
Admit = Callable[[int, Entry], int | None]

_PACE_MARGIN = 2


class Delivered(Struct):
    entry: Entry
    stream: int
    late: bool
    # The duplicates that it hides on this page, with their streams.
    hidden: list[tuple[int, Entry]] = []


class Merge:
    """One page. Call `advance`, then `answer` or `silence` the lanes it names, and repeat.

    `scroll` is changed in place, and is a true position whenever `on_delivery` is called.
    """

    def __init__(
        self,
        scroll: Scroll,
        lanes: Sequence[int],
        size: int,
        admit: Admit,
        now: int,
        on_delivery: Callable[[], None] | None = None,
        floors: Mapping[int, int] | None = None,
    ) -> None:
        """`floors` has, for some lanes, a time below which they need not be read."""
        self.scroll = scroll
        self.page: list[Delivered] = []
        self.lanes: dict[int, Lane] = {}
        self.silent: set[int] = set()
        self.settled: set[int] = set()
        self._size, self._admit, self._on_delivery = size, admit, on_delivery
        self._consumed = 0
        self._began = scroll.watermark
        first_page = now == scroll.start and not scroll.positions
        for key in scroll.positions.keys() - lanes:
            del scroll.positions[key]
        for key in lanes:
            if key not in scroll.positions:
                scroll.positions[key] = LanePosition()
                if not first_page:
                    self._join(scroll.positions[key])
            position = scroll.positions[key]
            position.since = position.since or now
            self.lanes[key] = open_lane(scroll, position, (floors or {}).get(key))

    def advance(self) -> list[int]:
        """Delivers all it can. Returns the lanes to ask, the one at the horizon first; none ends the page."""
        heads = [(lane.position.bound, order, key, lane) for order, (key, lane) in enumerate(self._open())]
        heapq.heapify(heads)
        while heads:
            rank, order, key, lane = heads[0]
            if not lane.ready:
                return self._wanted() if len(self.page) < self._size else []
            if not self._consume(key, lane, rank):
                return [key] if len(self.page) < self._size else []
            if lane.position.done:
                heapq.heappop(heads)
            else:
                heapq.heapreplace(heads, (lane.position.bound, order, key, lane))
        return []

    def answer(self, key: int, chunk: Chunk, forward: bool) -> None:
        self.lanes[key].take(chunk, forward)

    def silence(self, key: int, *, settled: bool = False) -> None:
        """A settled lane has said, by its configuration, that it has nothing. Any other may have more."""
        (self.settled if settled else self.silent).add(key)
        self._pin_to_start(self.lanes[key].position)

    def finish(self) -> None:
        for lane in self.lanes.values():
            self._pin_to_start(lane.position)
        if self.page:
            self.scroll.pace = (self.scroll.watermark - self._began) // len(self.page)

    @property
    def has_more(self) -> bool:
        return bool(self.silent or self._open())

    @property
    def only_silent(self) -> bool:
        return bool(self.silent) and not self._open()

    def _open(self) -> list[tuple[int, Lane]]:
        return [
            (key, lane)
            for key, lane in self.lanes.items()
            if not (lane.position.done or key in self.silent or key in self.settled)
        ]

    def _consume(self, key: int, lane: Lane, rank: int) -> bool:
        """Takes the lane's next entry, unless it belongs on the next page or the lane has to look ahead."""
        scroll, entry = self.scroll, lane.ready[0][1]
        stream, delivered = self._admit(key, entry), False
        if stream is not None:
            # A lane on its own has no other stream whose story it could repeat.
            link = link_hash(story_url(entry)) if len(self.lanes) > 1 else b""
            back = scroll.recent_links.survivor(link, stream)
            # A link that the lane is about to repeat identifies nothing, so its first use is no duplicate.
            if (repeats := lane.repeats_next_link() if back else False) is None:
                return False
            if back and not repeats:
                scroll.recent_links.hide(back, stream)
                if back <= len(self.page):
                    self.page[-back].hidden.append((stream, entry))
            elif len(self.page) == self._size:
                return False
            else:
                if self._began == BEFORE_ALL:
                    self._began = rank
                self.page.append(Delivered(entry, stream, late=rank < scroll.watermark))
                if len(self.lanes) > 1:
                    scroll.recent_links.add(link, stream)
                scroll.watermark, delivered = max(rank, scroll.watermark), True
        lane.pop()
        self._consumed += 1
        if delivered and self._on_delivery:
            self._on_delivery()
        return True

    def _wanted(self) -> list[int]:
        """The empty lanes whose bound lies within what is left of the page, as far as can be told."""
        lanes = self._open()
        empty = sorted(
            (lane.position.bound, order, key) for order, (key, lane) in enumerate(lanes) if not lane.ready
        )
        if len(empty) == 1:
            return [empty[0][2]]
        # The more entries the filter has rejected so far, the further back the page will reach.
        reach = (self._size - len(self.page)) * (self._consumed + 1) // (len(self.page) + 1)
        known = chain(
            (bound for bound, _, _ in empty),
            *((rank for rank, _ in islice(lane.ready, reach)) for _, lane in lanes),
        )
        edge = heapq.nsmallest(reach, known)[-1]
        # Bounds say little about lanes that have fetched nothing, so the last page's pace is used until it
        # proves too short.
        likely = self._began + _PACE_MARGIN * self.scroll.pace * self._size
        if empty[0][0] <= likely:
            edge = min(edge, likely)
        return [key for bound, _, key in empty if bound <= edge]

    def _join(self, position: LanePosition) -> None:
        """A lane that was added to the feed in mid-scroll joins from where the scroll stands."""
        if self.scroll.direction == "OLDER" and self.scroll.watermark != BEFORE_ALL:
            position.pin, position.search = Pin(-self.scroll.watermark), PinSearch.BY_ID
        self._pin_to_start(position)

    def _pin_to_start(self, position: LanePosition) -> None:
        if position.pin is None:
            position.pin = Pin(self.scroll.start)
            if self.scroll.direction == "OLDER":
                position.search = PinSearch.BY_ID
