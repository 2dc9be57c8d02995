"""What a new sentence shows at once: its likeliest entries, and then the ones that it is least sure of."""

import asyncio
from contextlib import suppress

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Feed
from headwater.errors import Unavailable
from headwater.runs.sift.likeliest import Likely, likeliest
from headwater.runs.sift.verdicts import Verdict
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import is_part, page, redirect

# No page waits longer for the embedding model. It goes on loading, and answers the next time.
_PAGE_SECONDS, _TYPING_SECONDS = 0.25, 2.0


class Teaching(Struct, frozen=True):
    # The first run for this sentence has not ended.
    is_early: bool
    likeliest: list[Likely]
    question: Verdict | None
    answers: int


async def teaching_of(app: App, grant: Grant, feed: Feed) -> Teaching | None:
    if not (grant.allows("feeds:write") and await app.sift.applies_to(feed)):
        return None
    answers = await app.verdicts.count_answers(grant, feed)
    runs = await app.runs.list(grant, feed.slug, 1, kinds=[str(feed.mode)])
    if runs and runs[0].active and not await app.verdicts.are_settled(feed):
        found = await _likeliest(app, grant, feed.definition.prompt or "", _PAGE_SECONDS, feed)
        return Teaching(True, found, None, answers)
    return Teaching(False, [], next(iter(await app.verdicts.least_sure(grant, feed, 1)), None), answers)


async def teach_page(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    return await page(
        request, app, grant, "teach.html", feed=feed, teaching=await teaching_of(app, grant, feed)
    )


async def answer(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    await app.verdicts.correct(grant, feed, form.number("id", int) or 0, form.text("wanted") == "yes")
    return (
        await teach_page(request, app, grant) if is_part(request) else redirect(f"/-/feeds/{feed.slug}/teach")
    )


async def while_typing(request: Request, app: App, grant: Grant) -> Response:
    found = await _likeliest(app, grant, Typed(request.query_params).text("prompt"), _TYPING_SECONDS)
    return await page(request, app, grant, "likeliest.html", likeliest=found)


async def _likeliest(
    app: App, grant: Grant, prompt: str, seconds: float, feed: Feed | None = None
) -> list[Likely]:
    with suppress(TimeoutError, Unavailable):
        async with asyncio.timeout(seconds):
            return await likeliest(app.catalog, app.vectors, grant, prompt, feed)
    return []
