"""Runs: starting and cancelling one, reading its turns, asking a question, and the gates."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.markup import plain_text, teaser
from headwater.runs.record import KINDS, Run
from headwater.web.pages.forms import Typed
from headwater.web.pages.reading.images import Images
from headwater.web.pages.render import page, redirect

TURNS_SHOWN = 20
EARLIER_ANSWERS = 3


async def all_runs(request: Request, app: App, grant: Grant) -> Response:
    return await page(
        request,
        app,
        grant,
        "all_runs.html",
        runs=await app.runs.list(grant, limit=50),
        kinds=KINDS,
        closed=await app.runs.gates.closed(grant),
        budget=await app.runs.budget(grant),
    )


async def set_kind_gate(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.runs.gates.set_kind(grant, form.text("kind"), closed=form.has("closed"))
    return redirect("/-/runs")


async def feed_runs(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    runs, closed = await app.runs.list(grant, feed.slug, 50), await app.runs.gates.closed(grant)
    return await page(request, app, grant, "feed_runs.html", feed=feed, runs=runs, closed=closed)


async def set_feed_gate(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    slug = request.path_params["slug"]
    await app.runs.gates.set_feed(grant, slug, closed=form.has("closed"))
    return redirect(f"/-/feeds/{slug}/runs")


async def status(request: Request, app: App, grant: Grant) -> Response:
    """The feed's latest run, as its page shows it."""
    feed = await app.feeds.get(grant, request.path_params["slug"])
    runs = await app.runs.list(grant, feed.slug, 1, kinds=[feed.mode or ""])
    return await page(request, app, grant, "status_page.html", feed=feed, run=next(iter(runs), None))


async def start(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    run = await app.runs.start(grant, request.path_params["slug"])
    return redirect(f"/{run.feed}")


async def cancel(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    run = await app.runs.cancel(grant, request.path_params["id"])
    return redirect(f"/{run.feed}" if form.has("to_feed") else f"/-/runs/{run.id}")


async def one_run(request: Request, app: App, grant: Grant) -> Response:
    run = await app.runs.get(grant, request.path_params["id"], turns=False)
    after = Typed(request.query_params).number("after", int) or 0
    turns = await app.runs.turns(grant, run.id, after, TURNS_SHOWN)
    return await page(request, app, grant, "run.html", run=run, turns=turns, images=Images(app, grant))


async def ask_page(request: Request, app: App, grant: Grant) -> Response:
    feed = await app.feeds.get(grant, request.path_params["slug"])
    asked = await app.runs.list(grant, feed.slug, 10, kinds=["ask"])
    return await page(
        request,
        app,
        grant,
        "ask.html",
        feed=feed,
        asked=asked,
        query=request.query_params,
        has_model=bool(await app.models.list()),
    )


async def ask(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    if not form.text("question").strip():
        raise Invalid("Type a question first.", field="question")
    given: dict[str, Any] = {
        name: form.text(name) for name in ("question", "source", "entry_id") if form.text(name)
    }
    if follows := form.text("follows"):
        given = _following(await app.runs.get(grant, follows, turns=False)) | given
    run = await app.runs.start(grant, request.path_params["slug"], "ask", given)
    return redirect(f"/-/runs/{run.id}")


def _following(run: Run) -> dict[str, Any]:
    """The input of a question that follows this one: the same entry, and what has been said so far."""
    if not (run.detail and "answer" in run.detail):
        raise Invalid("That question has no answer to follow up.", field="question")
    said = (teaser(run.input["question"], 200), teaser(plain_text(run.detail["answer"]), 800))
    return {**run.input, "earlier": [*run.input.get("earlier", ()), said][-EARLIER_ANSWERS:]}
