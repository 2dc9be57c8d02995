"""Embedding and stories as a job, so that one process does it however many serve."""

from headwater import clock
from headwater.catalog.enrich.stories import Stories
from headwater.catalog.enrich.vectors import Vectors
from headwater.catalog.service import Catalog
from headwater.jobs.kinds import JobKind, Routine
from headwater.jobs.service import Jobs

_KIND = "embed"
_LOOK_SECONDS = 2
# Without an arrival there can still be work: the model was changed, or has come back.
_ANYWAY_SECONDS = 600


class BackgroundEmbedding:
    def __init__(self, vectors: Vectors, stories: Stories, catalog: Catalog, jobs: Jobs) -> None:
        self.kind = JobKind(_KIND, self._work, at_once=1)
        # The first pages of a new server need the processor more.
        self.routine = Routine(self._ask, _LOOK_SECONDS, first_after_seconds=_LOOK_SECONDS)
        self._vectors, self._stories, self._catalog, self._jobs = vectors, stories, catalog, jobs
        self._asked_for: object = None

    async def _work(self, _: str) -> None:
        await self._stories.fold_new()
        await self._vectors.embed_missing()

    async def _ask(self) -> None:
        state = (await self._catalog.latest(), clock.now() // (_ANYWAY_SECONDS * clock.SECOND))
        if state != self._asked_for:
            self._jobs.debounce(_KIND, quiet=2 * _LOOK_SECONDS, at_most=30)
        self._asked_for = state
