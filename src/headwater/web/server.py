"""The ASGI application: every route, in the order in which they are tried."""

from typing import cast

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import BaseRoute, Match, Route, Router
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from headwater.app import App
from headwater.web import api, greader, monitoring, oauth, pages
from headwater.web.greader.calls import PREFIX as GREADER
from headwater.web.mcp import http as mcp
from headwater.web.middleware import Envelope
from headwater.web.publish import ode, syndication
from headwater.web.routing import error_response, status_error


def all_routes(app: App) -> list[BaseRoute]:
    return [
        *api.routes(app),
        *greader.routes(),
        *mcp.routes(app),
        *oauth.routes(),
        *ode.routes(app),
        *monitoring.routes(app),
        *pages.routes(app),
        *syndication.routes(app),
        *pages.slug_routes(app),
    ]


def create_app(app: App, lifespan: Lifespan[App] | None = None) -> ASGIApp:
    # A router tries its routes one by one, so each first path segment gets one, and so does the Reader API.
    routers: dict[str, Router] = {}
    feeds = Router(lifespan=lifespan)
    for each in all_routes(app):
        segment = _router_name(cast(Route, each).path)
        (feeds if "{" in segment else routers.setdefault(segment, Router())).routes.append(each)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = greader.usual_path(scope["path"])
        router = routers.get(_router_name(scope["path"]), feeds)
        try:
            await router(scope, receive, send)
        except HTTPException:
            await _unrouted(router, scope, receive, send)

    http: ASGIApp = ProxyHeadersMiddleware(Envelope(dispatch), app.settings.trusted_proxies)  # type: ignore[arg-type,assignment]

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = app
        await (http if scope["type"] == "http" else feeds)(scope, receive, send)

    return application


def _router_name(path: str) -> str:
    return GREADER if path.startswith(GREADER) else path[1:].partition("/")[0]


async def _unrouted(router: Router, scope: Scope, receive: Receive, send: Send) -> None:
    at_path = [each for each in router.routes if each.matches(scope)[0] is not Match.NONE]
    allowed = {method for each in at_path if isinstance(each, Route) for method in each.methods or ()}
    allow = ", ".join(sorted(allowed))
    error = (
        status_error(405, f"This address takes {allow}.") if allow else status_error(404, "Nothing is here.")
    )
    response = await error_response(Request(scope), error)
    if allow:
        response.headers["Allow"] = allow
    await response(scope, receive, send)
