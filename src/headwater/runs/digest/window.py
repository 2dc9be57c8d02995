"""The entries that no earlier digest of the feed has covered."""

from datetime import datetime

from msgspec import Struct

from headwater import clock
from headwater.feeds.arrivals import FIRST_LOOK, ArrivalCursor, Arrivals
from headwater.markup import plain_text, teaser
from headwater.runs.context import RunContext
from headwater.timeline.contract import Note
from headwater.timeline.entry import Entry

TEASER_LENGTH = 200
_MOST_ITEMS = 100_000


class Story(Struct, frozen=True, array_like=True):
    """As much of an entry as a digest needs."""

    published_at: datetime
    title: str
    teaser: str
    url: str
    stream: str


class Marks(Struct, frozen=True):
    until: datetime


class Window(Struct, frozen=True):
    since: datetime
    stories: list[Story]
    # Entries that repeat one from another stream.
    repeats: int
    # One for each stream that may have had more.
    unavailable: list[Note]
    marks: Marks
    cursor: ArrivalCursor


async def read_window(arrivals: Arrivals, run: RunContext) -> Window:
    now = clock.now()
    last = await run.handover(Marks) or Marks(clock.from_micros(now - FIRST_LOOK))
    batch = await arrivals.read(await run.grant(), run.feed, "digest", limit=_MOST_ITEMS)
    return Window(
        since=last.until,
        stories=sorted(map(_story, batch.entries), key=lambda story: story.published_at, reverse=True),
        repeats=sum(len(entry.also_in) for entry in batch.entries),
        unavailable=batch.notes,
        marks=Marks(clock.from_micros(now)),
        cursor=batch.cursor,
    )


def _story(entry: Entry) -> Story:
    text = teaser(entry.summary or plain_text(entry.body or ""), TEASER_LENGTH)
    title = teaser(entry.title, TEASER_LENGTH) or text or "Untitled"
    return Story(entry.published_at, title, text, entry.url, entry.stream_title or entry.source)
