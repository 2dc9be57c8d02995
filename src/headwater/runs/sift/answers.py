"""The models' answers, remembered so that no question is asked twice."""

from sqlalchemy import select

from headwater import clock
from headwater.inference.embedded.models import Classifier
from headwater.markup import storable
from headwater.runs.sift.questions import hash_of
from headwater.store.database import Database, upsert
from headwater.store.tables.verdicts import sift_answers


class Answers:
    def __init__(self, db: Database, project_id: int) -> None:
        self._db = db
        self._project_id = project_id

    async def recall(self, key: str) -> str | None:
        mine = (sift_answers.c.project_id == self._project_id, sift_answers.c.key == key)
        query = select(sift_answers.c.answer).where(*mine)
        answer: str | None = await self._db.read(lambda connection: connection.scalar(query))
        return answer

    async def keep(self, key: str, answer: str) -> None:
        row = {"project_id": self._project_id, "key": key, "answer": answer, "asked_at": clock.now()}
        # The verdict's write follows, and takes this to the disk with it.
        await self._db.write(
            lambda c: c.execute(upsert(c, sift_answers).on_conflict_do_nothing(), row).rowcount, flush=False
        )

    async def classify(self, classifier: Classifier, text: str, claim: str) -> float:
        key = hash_of(classifier.name, storable(text), claim)
        if (answer := await self.recall(key)) is None:
            answer = f"{await classifier.log_odds(text, claim):.3f}"
            await self.keep(key, answer)
        return float(answer)
