"""The digest mode, step by step. Each step can be repeated, so a resumed run mints and posts once."""

from msgspec.structs import replace

from headwater.catalog.service import Catalog
from headwater.feeds.arrivals import Arrivals
from headwater.inference.errors import ModelError
from headwater.inference.service import Models
from headwater.runs.alerts.outbox import Outbox
from headwater.runs.context import Result, RunContext
from headwater.runs.digest.summaries import Summary, summarise
from headwater.runs.digest.text import coverage_of, link_of, markdown_of, title_of
from headwater.runs.digest.window import DigestWindow, Handover, read_window
from headwater.settings import Settings
from headwater.store.database import Database

_TO_THE_PAGE = "Open the catch-up for the rest"


class Digest:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        outbox: Outbox,
        arrivals: Arrivals,
        catalog: Catalog,
        models: Models,
    ) -> None:
        self._base = (settings.public_url or "").rstrip("/")
        self._db, self._outbox, self._arrivals = db, outbox, arrivals
        self._catalog, self._models = catalog, models

    async def run(self, run: RunContext) -> Result:
        window = await run.once("window", lambda: self._window(run), DigestWindow)
        if window.parts:
            result = await self._write(run, window)
        else:
            unsure = ", but not every stream could be read" if window.unavailable else ""
            result = Result(f"Nothing to report{unsure}.", coverage_of(window, ()))
        await self._arrivals.advance(run.feed, "digest", window.cursor)
        return replace(result, handover=Handover(window.until))

    async def _window(self, run: RunContext) -> DigestWindow:
        new = await self._arrivals.unloaded(await run.grant(), run.feed, "digest")
        return await self._db.read_one_moment(read_window, new, run.feed.id, await run.handover(Handover))

    async def _sentences(self, run: RunContext, window: DigestWindow) -> tuple[list[Summary], str]:
        """Also gives a remark for the outcome, since a model that is down must not cost the digest."""
        model = await self._models.find("fast")
        try:
            return await summarise(run, model, window.stories) if model else [], ""
        except ModelError as error:
            return [], f" It has no summaries: {error.message}"

    async def _write(self, run: RunContext, window: DigestWindow) -> Result:
        sentences, trouble = await run.once(
            "sentences", lambda: self._sentences(run, window), tuple[list[Summary], str]
        )
        markdown, coverage = markdown_of(run.feed, window, sentences), coverage_of(window, sentences)
        cites = [replace(entry, url=link_of(entry)) for story in window.stories for entry in story.reports]
        page = f"{self._base}/-/feeds/{run.feed.slug}/catch-up"
        item = await self._catalog.mint(
            await run.grant(),
            title=title_of(run.feed, window),
            markdown=markdown,
            allowed_urls={entry.url for entry in cites},
            kind="digest",
            key="digest",
            cites=cites,
            by_model=bool(sentences),
            last_link=(_TO_THE_PAGE, page),
        )
        await self._catalog.inbox.post(await run.grant(), item.id)
        outcome = f"Put a digest in the inbox.{trouble}"
        if run.feed.definition.webhook:
            payload = {
                "feed": run.feed.slug,
                "run": run.id,
                "item": item.id,
                "origin": item.origin,
                "title": item.title,
                "text": markdown + (f"\n\n[{_TO_THE_PAGE}]({page})" if self._base else ""),
                "html": item.body,
                "coverage": coverage,
            }
            outcome += await run.once("webhook", lambda: self._outbox.send_digest(run.feed, payload))
        return Result(outcome, coverage, {"item": item.id})
