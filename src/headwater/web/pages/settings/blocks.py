"""Blocking authors and sites on one source, for one project."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.blocks import version_of
from headwater.config.documents import Document
from headwater.config.policy import host_list, policy_of
from headwater.errors import NotFound
from headwater.timeline.filter import split_terms
from headwater.timeline.policy import Policy
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect


async def show(request: Request, app: App, grant: Grant) -> Response:
    document = await _document(app, grant, request.query_params.get("source", ""))
    own = await app.blocks.get(grant, document.id)
    return await page(
        request,
        app,
        grant,
        "blocks.html",
        source=document.id,
        title=(await app.config.of(grant.project_id)).source_title(document.id),
        inherited=policy_of(document),
        own=own,
        version=version_of(own),
    )


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    document = await _document(app, grant, form.text("source"))
    # A name such as "Doe, Jane" holds a comma, so only a line break separates authors.
    authors = split_terms(form.text("authors").splitlines())
    policy = Policy.of(form.has("hideSensitive"), host_list(form.text("hosts")), authors)
    await app.blocks.put(grant, document.id, policy, form.text("version"))
    return redirect("/-/sources", done="saved")


async def _document(app: App, grant: Grant, source: str) -> Document:
    document = (await app.config.of(grant.project_id)).sources.get(source)
    if document is None:
        raise NotFound("There is no such source in this project.")
    return document
