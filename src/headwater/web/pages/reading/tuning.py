"""Tuning a sift feed: its verdicts, corrections, threshold and sentence."""

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.teaching import teaching_of
from headwater.web.pages.render import is_part, page, redirect


async def verdicts(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    picked = "picked" in request.query_params
    listing = await app.verdicts.list(grant, feed, picked, cursor=request.query_params.get("cursor"))
    teaching = await teaching_of(app, grant, feed)
    return await page(
        request, app, grant, "tune.html", feed=feed, picked=picked, listing=listing, teaching=teaching
    )


async def correct(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    wanted = {"more": True, "less": False}.get(form.text("wanted"))
    verdict = await app.verdicts.correct(grant, feed, form.number("id", int) or 0, wanted)
    if is_part(request):
        return await page(request, app, grant, "verdict.html", feed=feed, verdict=verdict)
    return redirect(f"/-/feeds/{feed.slug}/verdicts", done="corrected")


async def move_threshold(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    moved = replace(feed.definition, threshold=form.number("threshold", float))
    await app.verdicts.apply_threshold(grant, await app.feeds.put(grant, feed.slug, moved))
    return redirect(f"/-/feeds/{feed.slug}/verdicts", done="moved")


async def try_sentence(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    if not form.text("prompt").strip():
        raise Invalid("Write a sentence first.", field="prompt")
    run = await app.runs.start(grant, request.path_params["slug"], "preview", {"prompt": form.text("prompt")})
    return redirect(f"/-/runs/{run.id}")


async def use_sentence(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    await app.feeds.put(grant, feed.slug, replace(feed.definition, prompt=form.text("prompt")))
    await app.runs.start(grant, feed.slug)
    return redirect(f"/{feed.slug}", done="saved", teach=1)
