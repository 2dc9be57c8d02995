"""An error as a page."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.errors import HeadwaterError
from headwater.web.pages.render import is_part, render

_HEADINGS = {
    401: "You are not signed in",
    403: "That is not open to you",
    404: "Nothing here",
    429: "Too much at once",
    500: "Something went wrong",
    503: "No answer just now",
}


def render_error(request: Request, error: HeadwaterError) -> Response:
    heading = _HEADINGS.get(error.status, "That did not work")
    # These come from a browser, whose reader has no use for advice about tokens.
    signed_out = error.status == 401 and (is_part(request) or "origin" in request.headers)
    message = "Sign in again to go on." if signed_out else error.message
    response = render(request, "error.html", heading=heading, message=message)
    response.status_code = error.status
    return response
