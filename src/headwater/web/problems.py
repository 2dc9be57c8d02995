"""JSON answers, and errors as RFC 9457 problems."""

import math
from http import HTTPStatus

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from headwater.errors import HeadwaterError
from headwater.markup import storable

PROBLEM_TYPE = "application/problem+json"

_encode = msgspec.json.Encoder().encode


class Problem(Struct, kw_only=True, omit_defaults=True):
    type: str
    title: str
    status: int
    detail: str
    field: str | None = None


def json_response(value: object, status: int = 200) -> Response:
    return Response(_encode(value), status, media_type="application/json")


def render_problem(request: Request, error: HeadwaterError) -> Response:
    problem = Problem(
        type="about:blank",
        title=HTTPStatus(error.status).phrase,
        status=error.status,
        detail=storable(error.message),
        field=error.field,
    )
    return Response(_encode(problem), error.status, error_headers(error), PROBLEM_TYPE)


def error_headers(error: HeadwaterError) -> dict[str, str]:
    headers = {"WWW-Authenticate": 'Bearer realm="headwater"'} if error.status == 401 else {}
    if error.retry_after is not None:
        headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    return headers
