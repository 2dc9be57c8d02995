"""The digest mode, step by step. Each step can be repeated, so a resumed run mints and posts once."""

from headwater.catalog.service import Catalog
from headwater.feeds.arrivals import Arrivals
from headwater.inference.models import Models
from headwater.runs.alerts.outbox import Outbox
from headwater.runs.context import Result, RunContext
from headwater.runs.digest.summaries import Part, Summariser
from headwater.runs.digest.text import coverage_of, link_of, markdown_of, title_of
from headwater.runs.digest.window import Window, read_window


class Digest:
    def __init__(self, outbox: Outbox, arrivals: Arrivals, catalog: Catalog, models: Models) -> None:
        self._outbox = outbox
        self._arrivals = arrivals
        self._catalog = catalog
        self._models = models

    async def run(self, run: RunContext) -> Result:
        model = await self._models.for_role("fast")
        window = await run.once("window", lambda: read_window(self._arrivals, run), Window)
        overview = ""
        parts: list[Part] = []
        if window.stories:
            summariser = Summariser(run, model)
            parts = await summariser.parts(window.stories)
            overview = await summariser.overview(parts)
        markdown, coverage = markdown_of(run.feed, window, overview, parts), coverage_of(window)
        item = await self._catalog.mint(
            await run.grant(),
            title=title_of(run.feed, window),
            markdown=markdown,
            allowed_urls={link for story in window.stories if (link := link_of(story))},
            kind="digest",
            key="digest",
        )
        await self._catalog.inbox.post(await run.grant(), item.id)
        outcome = "Put a digest in the inbox." if parts else "Nothing to report, as the inbox now says."
        if run.feed.definition.webhook:
            payload = {
                "feed": run.feed.slug,
                "run": run.id,
                "item": item.id,
                "origin": item.origin,
                "title": item.title,
                "text": markdown,
                "html": item.body,
                "coverage": coverage,
            }
            outcome += await run.once("webhook", lambda: self._outbox.send_digest(run.feed, payload))
        await self._arrivals.advance(run.feed, "digest", window.cursor)
        return Result(outcome, coverage, {"item": item.id}, handover=window.marks)
