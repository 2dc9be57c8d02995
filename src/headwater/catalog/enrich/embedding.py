"""Embedding and stories as a job, so that one process does it however many serve."""

from headwater.catalog.enrich.stories import Stories
from headwater.catalog.enrich.vectors import Vectors
from headwater.jobs.kinds import JobKind
from headwater.jobs.service import Jobs

_KIND = "embed"
# The work begins once nothing has arrived for this long.
QUIET_SECONDS = 4


class BackgroundEmbedding:
    def __init__(self, vectors: Vectors, stories: Stories, jobs: Jobs) -> None:
        self.kind = JobKind(_KIND, self._work, at_once=1)
        self._vectors, self._stories, self._jobs = vectors, stories, jobs

    async def after_arrivals(self) -> None:
        self._jobs.debounce(_KIND, quiet=QUIET_SECONDS, at_most=30)

    async def _work(self, _: str) -> None:
        await self._stories.fold_new()
        await self._vectors.embed_missing()
