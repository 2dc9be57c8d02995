"""Routes. Each one declares what its caller needs, and that is checked before its handler runs.

| need | who gets through | the handler's grant |
|---|---|---|
| a scope | a token or session that holds it | theirs |
| `signed-in` | any session, never a token | the session's |
| `operator` | the operator's session | theirs |
| `own` | anyone: the handler checks a credential itself, see `auth.authenticate` | None |
| `public` | anyone | None |

Every refusal enters the audit trail, and so does every request but a GET whose need is more than reading.
A route that changes something under a lesser need says `audited=True`, or calls `auditing.audit_as`.
"""

import logging
from collections.abc import Awaitable, Callable, Collection
from inspect import isawaitable
from typing import Any, Literal
from urllib.parse import quote, urlencode

from starlette import types
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from headwater.access.grant import Grant, Scope
from headwater.access.granting import require_operator
from headwater.app import App
from headwater.catalog.clips import require_clipper
from headwater.config.documents import one_look_at_files
from headwater.errors import Forbidden, HeadwaterError, Invalid, TooLarge
from headwater.web import auditing
from headwater.web.auth import authenticate, in_project_of_form, refuse_cross_site
from headwater.web.problems import error_headers, render_problem

MAX_BODY_BYTES = 2 * 1024 * 1024

# For `clips`, either scope of the catalog will do.
Need = Scope | Literal["clips", "signed-in", "operator", "own", "public"]
Handler = Callable[[Request, App, Any], Awaitable[Response]]
ErrorRenderer = Callable[[Request, HeadwaterError], Response | Awaitable[Response]]

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_UNAUDITED_NEEDS = ("feeds:read", "catalog:read", "own", "public")
_FOR_PROGRAMS = ("/api/", "/ode/", "/mcp/", "/metrics/", "/up/")

log = logging.getLogger(__name__)


class Guarded:
    """A route's ASGI endpoint."""

    def __init__(
        self,
        handler: Handler,
        needs: Need,
        max_body: int,
        errors: ErrorRenderer | None,
        audited: bool,
        is_form: bool,
    ) -> None:
        self.handler = handler
        self.needs = needs
        self.audited = audited or needs not in _UNAUDITED_NEEDS
        self.is_form = is_form
        self._max_body = max_body
        self._errors = errors

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        request = Request(scope, _capped(receive, self._max_body))
        try:
            with one_look_at_files():
                response = await self._answer(request)
        except ClientDisconnect:
            return
        except Exception as error:
            scope["error"] = _for_caller(error)
            response = await error_response(request, scope["error"], self._errors)
        finally:
            await request.close()
        changes = self.audited and request.method not in _SAFE_METHODS
        await auditing.record(request, scope.get("error"), changes=changes, is_public=self.needs == "public")
        await response(scope, request.receive, send)

    async def _answer(self, request: Request) -> Response:
        if request.method not in _SAFE_METHODS:
            refuse_cross_site(request)
        grant = await self._admit(request)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            raise Invalid("The URL holds a NUL character.")
        if float(request.headers.get("content-length", 0)) > self._max_body:
            raise _too_large(self._max_body)
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise status_error(415, "A compressed body is not accepted. Send it without Content-Encoding.")
        return await self.handler(request, request.app, grant)

    async def _admit(self, request: Request) -> Grant | None:
        needs = self.needs
        if needs == "public" or needs == "own":
            return None
        grant = await authenticate(request, request.app)
        if self.is_form:
            grant = await in_project_of_form(request, request.app, grant)
        if needs == "operator":
            require_operator(grant, "open this, and only when signed in")
        elif needs == "clips":
            require_clipper(grant)
        elif needs == "signed-in":
            if grant.token_id:
                raise Forbidden("This is for a person who has signed in, not for a token.")
        else:
            grant.require(needs)
        return grant


def route(
    path: str,
    handler: Handler,
    methods: Collection[str] = ("GET",),
    *,
    needs: Need,
    max_body: int = MAX_BODY_BYTES,
    errors: ErrorRenderer | None = None,
    audited: bool = False,
    is_form: bool = False,
) -> Route:
    """`handler(request, app, grant)` returns a response or raises a `HeadwaterError`.

    Unless `errors` renders it, an error is a page for a browser and a problem for a program.
    """
    endpoint = Guarded(handler, needs, max_body, errors, audited, is_form)
    return Route(path, endpoint, methods=methods, name=handler.__name__)


async def error_response(
    request: Request, error: HeadwaterError, render: ErrorRenderer | None = None
) -> Response:
    rendered = (render or _renderer_for(request, error))(request, error)
    response = await rendered if isawaitable(rendered) else rendered
    if response.status_code == error.status:
        for name, value in error_headers(error).items():
            response.headers.setdefault(name, value)
    return response


def status_error(status: int, message: str) -> HeadwaterError:
    error = HeadwaterError(message)
    error.status = status
    return error


def _renderer_for(request: Request, error: HeadwaterError) -> ErrorRenderer:
    path = request.scope["path"]
    if f"{path}/".startswith(_FOR_PROGRAMS) or path.endswith((".atom", ".json")):
        return render_problem
    if error.status == 401 and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        return _to_sign_in
    # This import comes late because the pages import this module.
    from headwater.web.pages.errors import render_error

    return render_error


def _to_sign_in(request: Request, error: HeadwaterError) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    back = quote(request.scope["path"]) + (f"?{query}" if query else "")
    return RedirectResponse(f"/-/sign-in?{urlencode({'next': back})}", 303)


def _for_caller(error: Exception) -> HeadwaterError:
    if isinstance(error, HeadwaterError):
        return error
    if isinstance(error, HTTPException):
        return status_error(error.status_code, error.detail)
    log.error("A request failed", exc_info=error)
    return HeadwaterError("Something went wrong in Headwater. The server's log has the details.")


def _capped(receive: types.Receive, limit: int) -> types.Receive:
    received = 0

    async def counting() -> types.Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _too_large(limit)
        return message

    return counting


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request is larger than the limit of {limit / 2**20:.3g} MB.")
