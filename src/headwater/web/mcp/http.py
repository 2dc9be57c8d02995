"""MCP over HTTP: who may come in. The protocol itself is in `server`, which loads on first use."""

import asyncio
import importlib
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.access.assistants import ACCESS_PREFIX
from headwater.app import App
from headwater.errors import Forbidden, HeadwaterError, Unauthenticated
from headwater.web.auth import bearer_of
from headwater.web.oauth.metadata import challenge
from headwater.web.problems import render_problem
from headwater.web.routing import route


def routes(app: App) -> list[BaseRoute]:
    server = None

    async def mcp(request: Request, app: App, _: None) -> Response:
        nonlocal server
        _check_origin(request, app.settings.public_url)
        if not (token := bearer_of(request)):
            raise Unauthenticated(
                "An MCP client must connect by OAuth, or send `Authorization: Bearer <token>`."
            )
        # The rate limit is applied to each tool call later, so it is not applied here too.
        by_oauth = token.startswith(ACCESS_PREFIX)
        request.scope["grant"] = await (
            app.access.assistants.grant_for if by_oauth else app.access.grants.for_token
        )(token)
        if server is None:
            # The import takes half a second, so it runs in a thread while other requests go on.
            module = await asyncio.to_thread(importlib.import_module, "headwater.web.mcp.server")
            server = module.HttpServer(app)
        response: Response = await server.answer(request)
        return response

    # GET and DELETE are answered with 405, as clients expect. Left out, they would reach `/{slug}`.
    return [route("/mcp", mcp, ("POST", "GET", "DELETE"), needs="own", errors=_render_error)]


def _render_error(request: Request, error: HeadwaterError) -> Response:
    response = render_problem(request, error)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = challenge(request)
    return response


def _check_origin(request: Request, public_url: str | None) -> None:
    """Under DNS rebinding, Origin and Host agree on the attacker's name. So a name must be one we know."""
    for origin in map(str.lower, request.headers.getlist("origin")):
        if public_url and origin == "{}://{}".format(*urlsplit(public_url.lower())):
            continue
        host = origin.partition("://")[2]
        if host != request.headers.get("host", "").lower() or not _cannot_be_rebound(host):
            raise Forbidden(
                "Requests from this Origin are refused. Behind a proxy, set HEADWATER_PUBLIC_URL."
            )


def _cannot_be_rebound(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
