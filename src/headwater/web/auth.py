"""Who is calling: bearer tokens, the session cookie, and the refusal of writes from other sites."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.sessions import SESSION_LIFETIME
from headwater.app import App
from headwater.errors import Forbidden, Invalid, Unauthenticated
from headwater.web.bodies import read_form

SESSION_COOKIE = "headwater_session"
# `pages.render` adds this field to every form. It names the project that the page was opened on.
PROJECT_FIELD = "_project"


async def authenticate(request: Request, app: App, *, sessions: bool = True) -> Grant:
    """The grant of the bearer token or else the session. Counts the call against its limit."""
    if (token := bearer_of(request)) is not None:
        grant = await app.access.grants.for_token(token)
    elif sessions and (session := session_of(request)):
        grant = await app.access.sessions.grant_for(session)
    else:
        raise Unauthenticated(
            "Send a token as `Authorization: Bearer <token>`. `headwater token create NAME` makes one."
        )
    request.scope["grant"] = grant
    await app.access.limiter.spend(grant)
    return grant


async def in_project_of_form(request: Request, app: App, grant: Grant) -> Grant:
    """A form acts on the project that it was opened on, even if another tab has switched since."""
    project = (await read_form(request)).get(PROJECT_FIELD, grant.project)
    if project == grant.project:
        return grant
    if not (isinstance(project, str) and project.isprintable()):
        raise Invalid("This form does not name a project.")
    held = None if grant.token_id else await app.access.grants.in_project(grant, project)
    if held is None:
        raise Forbidden("This form was opened in a project that is not open to you. Nothing was changed.")
    if "part" not in request.query_params:
        # The page that follows must show the project that was changed.
        await app.access.sessions.switch_project(session_of(request), project)
    request.scope["grant"] = held
    return held


def bearer_of(request: Request) -> str | None:
    """Other schemes are not ours: a proxy in front may ask for Basic."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "googlelogin":
        # This is how reading apps send a token.
        return token.strip().removeprefix("auth=")
    return token.strip() if scheme.lower() == "bearer" else None


def session_of(request: Request) -> str:
    """The session's secret, or the empty string."""
    return request.cookies.get(SESSION_COOKIE, "")


def client_of(request: Request) -> str:
    """The caller's address, as a trusted proxy reports it."""
    return request.client.host if request.client else ""


def base_url(request: Request) -> str:
    """Where callers reach this server, without a final slash."""
    app: App = request.app
    return (app.settings.public_url or str(request.base_url)).rstrip("/")


def set_session(request: Request, response: Response, session: str) -> None:
    """An empty `session` removes the cookie."""
    response.set_cookie(
        SESSION_COOKIE,
        session,
        max_age=SESSION_LIFETIME // clock.SECOND if session else 0,
        secure=request.scope["scheme"] == "https" or base_url(request).startswith("https://"),
        httponly=True,
        samesite="lax",
    )


def refuse_cross_site(request: Request) -> None:
    """A browser says where a request comes from, and a page cannot make it lie."""
    if bearer_of(request) is not None:
        # No browser adds a token by itself.
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        ours = site in ("same-origin", "none")
    else:
        hosts = (request.headers.get("host", "").lower(), urlsplit(base_url(request)).netloc.lower())
        ours = origin is None or origin.lower().partition("://")[2] in filter(None, hosts)
    if not ours:
        raise Forbidden(
            "This request came from another site and was refused. "
            "Behind a proxy, pass the Host header on or set HEADWATER_PUBLIC_URL."
        )
