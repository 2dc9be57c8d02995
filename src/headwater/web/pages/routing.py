"""Routes for pages and for the forms on them."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.app import App
from headwater.config.feed import MAX_STREAMS
from headwater.errors import HeadwaterError
from headwater.web.pages.forms import Failure, Typed
from headwater.web.problems import error_headers
from headwater.web.routing import MAX_BODY_BYTES, Handler, Need, route

Action = Callable[[Request, App, Any, Typed], Awaitable[Response]]

# Room for a feed's streams in the editor, with all else on that form.
MAX_FORM_FIELDS = 2 * MAX_STREAMS

FEED = "/-/feeds/{slug}"


def page_route(path: str, needs: Need, handler: Handler) -> BaseRoute:
    return route(path, handler, needs=needs)


def form_route(
    path: str, needs: Need, action: Action, back: Handler, max_body: int = MAX_BODY_BYTES
) -> BaseRoute:
    """If `action` fails, the page `back` is shown with the cause and with what was typed."""

    async def submit(request: Request, app: App, grant: Any) -> Response:
        typed = Typed(await request.form(max_files=1, max_fields=MAX_FORM_FIELDS))
        try:
            return await action(request, app, grant, typed)
        except HeadwaterError as error:
            request.scope["failure"] = Failure(request.scope["path"], typed, error.message, error.field)
            try:
                response = await back(request, app, grant)
            except HeadwaterError:
                raise error from None
            response.status_code = error.status
            response.headers.update(error_headers(error))
            return response

    submit.__name__ = action.__name__
    return route(path, submit, ("POST",), needs=needs, max_body=max_body)
