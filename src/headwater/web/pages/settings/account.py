"""Signing in and out, one's own password, and projects."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.passwords import MIN_PASSWORD_LENGTH
from headwater.app import App
from headwater.web.auditing import audit_as
from headwater.web.auth import client_of, session_of, set_session
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect, render


async def sign_in_page(request: Request, app: App, grant: None) -> Response:
    return render(request, "sign_in.html", next=request.query_params.get("next"))


async def sign_in(request: Request, app: App, grant: None, form: Typed) -> Response:
    # An unknown name stays out of the audit trail: people type their password into the wrong field.
    del request.scope["fields"]
    if claimed := await app.access.sessions.grant_of_name(form.text("name")):
        audit_as(request, claimed)
    session = await app.access.sessions.sign_in(form.text("name"), form.text("password"), client_of(request))
    return _with_session(request, session, form.own_path("next"))


async def link_page(request: Request, app: App, grant: None) -> Response:
    """Only its button uses the link up, so a chat's preview of it does not."""
    return render(request, "link.html")


async def use_link(request: Request, app: App, grant: None, form: Typed) -> Response:
    session = await app.access.sessions.redeem_link(request.path_params["secret"])
    audit_as(request, await app.access.sessions.grant_for(session))
    return _with_session(request, session, "/")


async def sign_out(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.sessions.sign_out(session_of(request))
    response = _with_session(request, "", "/-/sign-in")
    response.headers["Clear-Site-Data"] = '"cache"'
    return response


async def sign_out_elsewhere(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.sessions.sign_out_elsewhere(session_of(request))
    return redirect("/-/account", done="elsewhere")


async def account(request: Request, app: App, grant: Grant) -> Response:
    return await page(
        request,
        app,
        grant,
        "account.html",
        user=await app.access.users.current(grant),
        projects=await app.access.projects.open_to(grant),
        asks_current=await app.access.sessions.needs_current_password(session_of(request)),
        shortest=MIN_PASSWORD_LENGTH,
    )


async def change_password(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.sessions.change_password(
        session_of(request), form.text("current"), form.text("password"), client_of(request)
    )
    return redirect("/-/account", done="password")


async def switch_project(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.sessions.switch_project(session_of(request), form.text("project"))
    return redirect("/")


async def create_project(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    project = await app.access.projects.create(grant, form.text("name"))
    await app.access.sessions.switch_project(session_of(request), project.name)
    return redirect("/")


def _with_session(request: Request, session: str, path: str) -> Response:
    response = redirect(path)
    set_session(request, response, session)
    return response
