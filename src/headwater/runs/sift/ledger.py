"""What sift keeps between runs, besides verdicts: the model's answers, and its place in each stream."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Row, select

from headwater import clock
from headwater.config.feed import Feed
from headwater.store.database import Database, upsert
from headwater.store.tables.verdicts import sift_answers, sift_marks, verdicts


class Mark(Struct, frozen=True, array_like=True):
    # All that is dated before this is dealt with.
    floor: int
    # For a stored stream: its `newerCursor`, which gives all later arrivals however they are dated.
    cursor: str | None = None
    # All that arrived before the cursor is dealt with too.
    caught_up: bool = False


class Marks(Struct, frozen=True):
    # A hash of the sentence, model and filter that they hold for.
    terms: str = ""
    # By a hash of the stream.
    streams: dict[str, Mark] = {}


class Ledger:
    def __init__(self, db: Database, feed: Feed) -> None:
        self._db = db
        self._feed = feed

    async def recall(self, key: str) -> str | None:
        mine = (sift_answers.c.project_id == self._feed.project_id, sift_answers.c.key == key)
        query = select(sift_answers.c.answer).where(*mine)
        answer: str | None = await self._db.read(lambda connection: connection.scalar(query))
        return answer

    async def keep(self, key: str, answer: str) -> None:
        row = {"project_id": self._feed.project_id, "key": key, "answer": answer, "asked_at": clock.now()}
        # The verdict's write follows, and takes this to the disk with it.
        await self._db.write(
            lambda c: c.execute(upsert(c, sift_answers).on_conflict_do_nothing(), row).rowcount, flush=False
        )

    async def marks(self) -> Marks:
        query = select(sift_marks.c.marks).where(sift_marks.c.feed_id == self._feed.id)
        stored = await self._db.read(lambda connection: connection.scalar(query))
        return msgspec.json.decode(stored, type=Marks) if stored else Marks()

    async def set_marks(self, marks: Marks) -> None:
        columns = {"marks": msgspec.json.encode(marks).decode()}

        def store(connection: Connection) -> None:
            row = upsert(connection, sift_marks).values(feed_id=self._feed.id, **columns)
            connection.execute(row.on_conflict_do_update(index_elements=["feed_id"], set_=columns))

        await self._db.write(store)

    async def judged(self, keys: Sequence[str]) -> dict[str, str]:
        """The basis of each of these entries that has a verdict."""
        columns = select(verdicts.c.key, verdicts.c.basis)
        query = columns.where(verdicts.c.feed_id == self._feed.id, verdicts.c.key.in_(keys))
        return await self._db.read(
            lambda connection: {row.key: row.basis for row in connection.execute(query)}
        )

    async def with_stories(self, stories: Sequence[str]) -> Sequence[Row[str, str, str]]:
        columns = select(verdicts.c.key, verdicts.c.story, verdicts.c.stream)
        query = columns.where(verdicts.c.feed_id == self._feed.id, verdicts.c.story.in_(stories))
        return await self._db.read(lambda connection: connection.execute(query).all())

    async def tally(self, run_started: int) -> tuple[int, int]:
        """How many entries were judged since then, and how many of them are picked."""
        query = select(verdicts.c.picked).where(
            verdicts.c.feed_id == self._feed.id, verdicts.c.judged_at >= run_started
        )
        picked = await self._db.read(lambda connection: connection.scalars(query).all())
        return len(picked), sum(picked)
