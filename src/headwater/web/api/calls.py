"""Declaring a call. Its route, its OpenAPI operation and its reference entry all come from one function.

The function takes `app` and `grant`, its path parameters by name, and any of `query` (a Struct),
`body` (a Struct, or bytes) and `request`. Its return type is the answer, and its docstring the summary.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headwater.access.grant import Grant
from headwater.app import App
from headwater.web.bodies import read_json, read_query
from headwater.web.problems import json_response
from headwater.web.routing import MAX_BODY_BYTES, Need, route

Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

PREFIX = "/api/v1/"
# The only bodies and answers that are not JSON, and so are declared as bytes.
OPML_TYPE = "text/x-opml"


class ApiCall(Struct, frozen=True):
    method: str
    path: str
    needs: Need
    function: Callable[..., Awaitable[Any]]
    status: int
    max_body: int
    query: Any
    body: Any
    answer: Any
    takes_request: bool
    audited: bool

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def route(self) -> Route:
        return route(
            PREFIX + self.path,
            self.handle,
            [self.method],
            needs=self.needs,
            max_body=self.max_body,
            audited=self.audited,
        )

    async def handle(self, request: Request, app: App, grant: Grant) -> Response:
        arguments = dict(request.path_params)
        if self.query:
            arguments["query"] = read_query(request, self.query)
        if self.body:
            arguments["body"] = await (
                request.body() if self.body is bytes else read_json(request, self.body)
            )
        if self.takes_request:
            arguments["request"] = request
        answer = await self.function(app, grant, **arguments)
        if self.answer is None:
            return Response(status_code=self.status)
        if self.answer is bytes:
            return Response(answer, self.status, media_type=OPML_TYPE)
        return json_response(answer, self.status)


class Calls:
    """A group of calls, under one heading."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.declared: list[ApiCall] = []

    def __call__(
        self,
        method: str,
        path: str,
        needs: Need,
        *,
        status: int = 200,
        max_body: int = MAX_BODY_BYTES,
        audited: bool = False,
    ) -> Callable[[Function], Function]:
        def declare(function: Function) -> Function:
            types = inspect.get_annotations(function)
            self.declared.append(
                ApiCall(
                    method,
                    path,
                    needs,
                    function,
                    status=204 if types["return"] is None else status,
                    max_body=max_body,
                    query=types.get("query"),
                    body=types.get("body"),
                    answer=types["return"],
                    takes_request="request" in types,
                    audited=audited,
                )
            )
            return function

        return declare
