"""Errors in the form that RFC 6749 gives them."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.errors import Forbidden, HeadwaterError
from headwater.web.problems import json_response


class OAuthError(Forbidden):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = 401 if code == "invalid_client" else 400


def render_oauth_error(request: Request, error: HeadwaterError) -> Response:
    general = "invalid_request" if error.status < 500 else "temporarily_unavailable"
    code = error.code if isinstance(error, OAuthError) else general
    return json_response({"error": code, "error_description": error.message}, error.status)
