"""A project's members, the server's users, and the audit trail."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.sessions import LINK_PATH
from headwater.app import App
from headwater.errors import Invalid
from headwater.web.auth import base_url
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect


async def people(request: Request, app: App, grant: Grant, linked: str | None = None) -> Response:
    secret = linked and await app.access.sessions.create_link(grant, linked)
    return await page(
        request,
        app,
        grant,
        "people.html",
        members=await app.access.projects.members(grant),
        users=await app.access.users.list(grant) if grant.operator else [],
        links=await app.access.sessions.unused_links(grant) if grant.operator else [],
        own_name=(await app.access.users.current(grant)).name,
        linked=linked,
        sign_in_link=secret and base_url(request) + LINK_PATH + secret,
    )


async def add_member(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.projects.set_member(grant, form.text("user"), form.text("role"), was="")
    return redirect("/-/people", done="saved")


async def change_role(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    user, role = form.text("user").strip().lower(), form.text("role")
    steps_down = role != "admin" and user == (await app.access.users.current(grant)).name
    if steps_down and not form.has("stepDown"):
        raise Invalid("You could not undo this yourself. Tick “Give up managing this project” to go ahead.")
    await app.access.projects.set_member(grant, user, role, was=form.text("was"))
    return redirect("/-/account" if steps_down else "/-/people", done="saved")


async def remove_member(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.projects.remove_member(grant, form.text("user"))
    return redirect("/-/people", done="removed")


async def invite(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    user = await app.access.users.add(grant, form.text("name"), role=form.text("role"))
    return await people(request, app, grant, user.name)


async def make_link(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    return await people(request, app, grant, form.text("user"))


async def revoke_link(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.sessions.revoke_link(grant, form.text("id"))
    return redirect("/-/people", done="removed")


async def set_password(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.users.set_password(grant, form.text("user"), form.text("password"))
    return redirect("/-/people", done="saved")


async def delete_user(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.access.users.remove(grant, form.text("user"))
    return redirect("/-/people", done="removed")


async def audit(request: Request, app: App, grant: Grant) -> Response:
    rows = await app.access.audit.list(grant, before=Typed(request.query_params).number("before", int))
    return await page(request, app, grant, "audit.html", rows=rows)
