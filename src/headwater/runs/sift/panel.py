"""The models that one run can use. Where one is lacking, the run goes on with less and says so."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from headwater.catalog.enrich.vectors import Vectors
from headwater.errors import Conflict
from headwater.inference.embedded.process import ModelMissing, ModelProcess
from headwater.inference.errors import ModelError
from headwater.inference.model import Model
from headwater.inference.service import Models
from headwater.runs.context import RunContext
from headwater.runs.sift.answers import Answers
from headwater.runs.sift.describing import WORDS, Describer, NoEmbeddings
from headwater.runs.sift.judge import Judge
from headwater.runs.sift.questions import Example, Questions
from headwater.runs.sift.sentence import Sentence

T = TypeVar("T")

_REPORT_SECONDS = 0.4


class Panel:
    def __init__(self, run: RunContext, models: Models, vectors: Vectors, answers: Answers) -> None:
        # Each is a whole sentence for the run's outcome.
        self.remarks: list[str] = []
        self._run, self._models, self._vectors, self._answers = run, models, vectors, answers

    async def chat_model(self) -> Model | None:
        with suppress(Conflict):
            return await self._models.for_role("fast")
        return None

    async def describing(self, sentence: Sentence, work: Callable[[Describer], Awaitable[T]]) -> T:
        """Does the work with the embedding model, or else again with words alone."""
        if embedder := await self._vectors.model():
            try:
                describer = Describer(sentence, self._vectors, embedder)
                return await self._showing_download(self._models.local_embedder, work(describer))
            except NoEmbeddings as error:
                self.remarks.append(f"{error.message} Entries were ranked by their words alone.")
        return await work(Describer(sentence, self._vectors, WORDS))

    async def judge(self, sentence: Sentence, corrections: Sequence[Example]) -> Judge:
        model, classifier = await self.chat_model(), self._models.classifier
        chat = self._run.chat
        questions = Questions(functools.partial(chat, model), self._answers, model.name) if model else None
        judge = Judge(sentence, questions)
        try:
            await judge.prepare(corrections)
        except ModelError as error:
            if not classifier:
                raise
            self.remarks.append(f"{error.message} The built-in judge worked without it.")
            judge = Judge(sentence, None)
        if classifier and not judge.is_trusted:
            judge.classify = self._classify
        elif judge.skill.agrees_to_all:
            self.remarks.append(
                "The model says yes to everything, so it was not believed. Try another model."
            )
        elif not model:
            self.remarks.append("No model is connected, and the built-in ones are switched off.")
        return judge

    async def warm_up(self) -> None:
        """Loads the classifier while the arrivals are taken in, if it is sure to be the judge."""
        if self._models.classifier and not await self.chat_model():
            with suppress(ModelMissing):
                await self._models.classifier.start()

    async def _classify(self, text: str, claim: str) -> float:
        classifier = self._models.classifier
        assert classifier
        return await self._showing_download(classifier, self._answers.classify(classifier, text, claim))

    async def _showing_download(self, model: ModelProcess | None, work: Awaitable[T]) -> T:
        async def report() -> None:
            while model:
                await asyncio.sleep(_REPORT_SECONDS)
                if model.downloaded is not None:
                    done, total = model.downloaded // 10**6, model.pinned.size // 10**6
                    await self._run.report(
                        f"downloading {model.title.lower()}, once: {done} of {total} MB", done, total
                    )

        reporting = asyncio.create_task(report())
        try:
            return await work
        finally:
            reporting.cancel()
