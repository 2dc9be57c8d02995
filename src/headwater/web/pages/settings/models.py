"""Connecting a model server, and editing its document."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.documents import DATABASE, convert, parse_document
from headwater.inference.endpoint import ModelDocument, Role
from headwater.inference.service import secret_name
from headwater.sources.templates import without_secrets
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect

JOBS: dict[Role, str] = {
    "fast": "Sifting and digests",
    "agent": "Questions and agent feeds",
    "smart": "Summaries of one entry",
    "vision": "Descriptions of images",
    "embedding": "Finding similar entries",
}


async def models(request: Request, app: App, grant: Grant) -> Response:
    documents = await app.documents.list("model", None) if grant.operator else []
    return await page(
        request,
        app,
        grant,
        "models.html",
        servers=await app.models.list(),
        jobs=[(role, label, await app.models.find(role)) for role, label in JOBS.items()],
        stored={document.id: document for document in documents if document.location == DATABASE},
    )


async def connect(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    server = await app.models.add(
        grant,
        form.text("baseUrl"),
        id=form.text("id").strip() or "default",
        api_key=form.text("apiKey"),
        model=form.text("model"),
        use=form.has("use"),
    )
    return redirect("/-/models", done="connected" if server.serves else "standing-by")


async def use(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.models.use(grant, request.path_params["id"], form.all("role"))
    return redirect("/-/models", done="saved")


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    id, text = request.path_params["id"], form.text("text")
    typed = parse_document(id, text, level=None, by_operator=grant.operator)
    convert(typed, ModelDocument)
    await app.documents.require_version("model", id, None, form.text("version"))
    text, secrets = without_secrets(typed, secret_name(id))
    for name, value in secrets.items():
        await app.access.secrets.set(grant, name, value, None)
    await app.documents.put(grant, "model", id, text, None)
    return redirect("/-/models", done="saved")


async def remove(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.models.remove(grant, request.path_params["id"])
    return redirect("/-/models", done="removed")
