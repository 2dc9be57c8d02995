"""Signing in. The password is a token, and it is also what the app sends from then on."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from headwater.app import App
from headwater.errors import Unauthenticated
from headwater.web.greader.calls import AppCall, Parameters, admit, ok
from headwater.web.problems import json_response


async def client_login(request: Request, app: App, _: None) -> Response:
    parameters = await Parameters.of(request)
    password = parameters.text("Passwd")
    grant = await admit(request, app, password)
    await app.access.limiter.spend(grant)
    name = (await app.access.users.current(grant)).name
    if parameters.text("Email").casefold() != name.casefold():
        raise Unauthenticated(f"This password goes with the user name {name}.")
    grant.require("feeds:read")
    return PlainTextResponse(f"SID={password}\nLSID=null\nAuth={password}\n")


async def token(call: AppCall) -> Response:
    """Apps ask for this token, which guarded Google's cookie. No cookie works here, so nothing checks it."""
    return PlainTextResponse("unused".ljust(57, "Z"))


async def user_info(call: AppCall) -> Response:
    user = await call.app.access.users.current(call.grant)
    id = str(user.id)
    return json_response({"userId": id, "userName": user.name, "userProfileId": id, "userEmail": user.name})


async def greeting(request: Request, app: App, _: None) -> Response:
    """Some apps try the bare address before they sign in."""
    return ok()
