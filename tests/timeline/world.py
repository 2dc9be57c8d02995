"""Streams in memory, and a driver that keeps nothing between two pages but the cursor's text."""

import random
from dataclasses import dataclass, field

from headwater import clock
from headwater.timeline.contract import Chunk
from headwater.timeline.cursor import read_cursor, write_cursor
from headwater.timeline.entry import Entry
from headwater.timeline.merge import Merge
from headwater.timeline.position import Scroll

KEY, BINDING = b"key", b"binding"
START = 1000 * clock.SECOND


@dataclass
class Stream:
    """Lists by (second, serial), so ties are in an order that has nothing to do with their ids."""

    name: str
    chance: random.Random
    forward: bool = True
    chunk: int = 10
    # Sends short and empty pages.
    ragged: bool = False
    down: bool = False
    rows: dict = field(default_factory=dict)
    serial: int = 0
    latest: int = 0
    requests: int = 0

    def add(self, second, url=None, stamped=None):
        self.serial, self.latest = self.serial + 1, max(second, self.latest)
        id = f"{self.name}-{self.chance.getrandbits(40):x}"
        self.rows[second, self.serial] = entry = Entry(
            id=id,
            published_at=clock.from_micros((second if stamped is None else stamped) * clock.SECOND),
            title=id,
            url=url or f"https://example.org/{id}",
            cursor=f"{second}|{self.serial}|0",
        )
        return entry

    def listing(self):
        return [self.rows[key] for key in sorted(self.rows, reverse=True)]

    def fetch(self, cursor, direction):
        self.requests += 1
        assert direction == "OLDER" or (self.forward and cursor)
        keys = sorted(self.rows, reverse=direction == "OLDER")
        *after, idle = map(int, (cursor or "99999|0|0").split("|"))
        keys = [key for key in keys if (key < tuple(after) if direction == "OLDER" else key > tuple(after))]
        size = self.chance.randint(0, self.chunk) if self.ragged else self.chunk
        entries = [self.rows[key] for key in keys[:size]]
        following = entries[-1].cursor if entries else f"{after[0]}|{after[1]}|{idle + 1}"
        more = len(keys) > size or (self.ragged and self.chance.random() < 0.3)
        return Chunk(entries, following if more else None, more)


@dataclass
class Page:
    delivered: list
    next_cursor: str | None
    newer_cursor: str
    only_silent: bool


def page(streams, size, cursor=None, direction="OLDER", passes=None, rounds=4):
    scroll = read_cursor(cursor, KEY, BINDING, direction) if cursor else Scroll("OLDER", START)

    def admit(lane, entry):
        return lane if passes is None or passes(entry) else None

    merge = Merge(scroll, range(len(streams)), size, admit, START + bool(cursor))
    while (wanted := merge.advance()) and (rounds := rounds - 1) >= 0:
        for key in wanted:
            stream, lane = streams[key], merge.lanes[key]
            if stream.down:
                merge.silence(key)
            else:
                merge.answer(key, stream.fetch(lane.cursor, lane.direction), stream.forward)
    merge.finish()
    assert len(merge.page) <= size
    following = write_cursor(scroll, KEY, BINDING) if merge.has_more else None
    return Page(merge.page, following, write_cursor(scroll.newer(), KEY, BINDING), merge.only_silent)


def scroll(streams, size, cursor=None, direction="OLDER", between=lambda: None, **options):
    """Everything that a whole scroll delivers, and its last page."""
    delivered = []
    for _ in range(5000):
        last = page(streams, size, cursor, direction, **options)
        delivered += last.delivered
        if not (cursor := last.next_cursor):
            return delivered, last
        between()
    raise AssertionError("the scroll does not end")


def plain_sort(listings, oldest_first=False):
    """The ids by time. The sort is stable, so ties keep the streams' order and then each source's own."""
    entries = [entry for listing in listings for entry in (listing[::-1] if oldest_first else listing)]
    return [
        entry.id for entry in sorted(entries, key=lambda entry: entry.published_at, reverse=not oldest_first)
    ]


def ids(delivered):
    return [one.entry.id for one in delivered]


def random_streams(chance, seconds=range(900, 910), ragged=True):
    streams = [
        Stream(
            f"s{number}",
            chance,
            forward=chance.random() < 0.5,
            chunk=chance.choice([1, 2, 3, 10, 40]),
            ragged=ragged and chance.random() < 0.5,
        )
        for number in range(chance.randint(1, 5))
    ]
    for stream in streams:
        for _ in range(chance.choice([0, 1, 5, 30])):
            stream.add(chance.choice(seconds))
    return streams
