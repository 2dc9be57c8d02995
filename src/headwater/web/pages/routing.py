"""Routes for pages and for the forms on them."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import msgpack
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.app import App
from headwater.errors import HeadwaterError
from headwater.web.bodies import read_form
from headwater.web.pages.forms import FormFailure, Typed
from headwater.web.pages.words import without_commands
from headwater.web.problems import error_headers
from headwater.web.routing import MAX_BODY_BYTES, Handler, Need, route

Action = Callable[[Request, App, Any, Typed], Awaitable[Response]]

_Reply = tuple[int, list[tuple[bytes, bytes]], bytes]

# A form that has this field acts only once. `ui.form(…, once=true)` adds it.
ONCE_FIELD = "_once"
FEED = "/-/feeds/{slug}"


def page_route(path: str, needs: Need, handler: Handler) -> BaseRoute:
    return route(path, handler, needs=needs)


def form_route(
    path: str,
    needs: Need,
    action: Action,
    back: Handler,
    max_body: int = MAX_BODY_BYTES,
    *,
    audited: bool = False,
) -> BaseRoute:
    """If `action` fails, the page `back` is shown with the cause and with what was typed."""

    async def submit(request: Request, app: App, grant: Any) -> Response:
        typed = Typed(await read_form(request))
        request.scope["fields"] = typed.as_dict()
        try:
            if typed.has(ONCE_FIELD):
                return await _once(request, app, typed, lambda: action(request, app, grant, typed))
            return await action(request, app, grant, typed)
        except HeadwaterError as error:
            request.scope["error"] = error
            request.scope["failure"] = FormFailure(
                request.scope["path"], typed, without_commands(error.message), error.field
            )
            try:
                response = await back(request, app, grant)
            except HeadwaterError:
                raise error from None
            response.status_code = error.status
            response.headers.update(error_headers(error))
            return response

    submit.__name__ = action.__name__
    return route(path, submit, ("POST",), needs=needs, max_body=max_body, audited=audited, is_form=True)


async def _once(request: Request, app: App, typed: Typed, act: Callable[[], Awaitable[Response]]) -> Response:
    async def packed() -> bytes:
        first = await act()
        return msgpack.encode((first.status_code, first.raw_headers, first.body))

    # The session is no part of it, since a sign-in changes that between two clicks.
    user_id = getattr(request.scope.get("grant"), "user_id", None)
    submission = ascii((request.scope["path"], user_id, typed.text(ONCE_FIELD), typed.as_dict()))
    reply = await app.access.submissions.once(submission, packed)
    response = Response()
    response.status_code, response.raw_headers, response.body = msgpack.decode(reply, type=_Reply)
    return response
