"""Ode's six endpoints."""

import hmac
import logging
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from itertools import pairwise
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from headwater.errors import Forbidden, HeadwaterError, Invalid, Unauthenticated
from headwater.ode import wire
from headwater.ode.source import Call, Source

DEFAULT_PATH = "/ode/feed"
MAX_LIMIT = 200
MAX_SIGNAL_BYTES = 64 * 1024

_SIGNAL_STATUS = {"ACCEPTED": 202, "REJECTED": 409, "UNSUPPORTED": 501}

log = logging.getLogger(__name__)

Endpoint = Callable[[Request, Any], Awaitable[Response]]


class Endpoints:
    """Answers for a caller who is already known. `OdeApp` adds the routing and the check of the token."""

    def __init__(self, source: Source, max_limit: int = MAX_LIMIT) -> None:
        self._source, self._max_limit = source, max_limit
        self._capabilities = wire.checked(source.capabilities)

    def routes(self) -> list[tuple[str, str, Endpoint]]:
        return [
            ("GET", "/capabilities", self._describe),
            ("GET", "/selectors", self._selectors),
            ("GET", "/facets", self._facets),
            ("GET", "/items", self._items),
            ("GET", "/item/{id:path}", self._item),
            ("POST", "/signal", self._signal),
        ]

    async def _describe(self, request: Request, caller: Any) -> Response:
        return _json(wire.write_capabilities(self._capabilities))

    async def _selectors(self, request: Request, caller: Any) -> Response:
        enumerable = self._capabilities.selector_mode == "ENUMERABLE"
        return _json(await self._source.selectors(Call(caller)) if enumerable else [])

    async def _facets(self, request: Request, caller: Any) -> Response:
        key, parent = (request.query_params.get(name, "").strip() for name in ("key", "parent"))
        if not key:
            raise Invalid("key is required")
        declared = any(facet.key == key for facet in self._capabilities.facets)
        return _json(await self._source.facet_values(key, parent or None, Call(caller)) if declared else [])

    async def _items(self, request: Request, caller: Any) -> Response:
        call = _call(request, caller)
        fetch = wire.read_fetch(request.query_params, self._capabilities, self._max_limit, call.reader)
        chunk = await self._source.items(fetch, call)
        entries, cursor, has_more = chunk.entries[: fetch.limit], chunk.next_cursor, chunk.has_more
        if len(entries) < len(chunk.entries):
            cursor, has_more = None, True
        if entries and has_more and not cursor:
            cursor = entries[-1].cursor or entries[-1].id
        items = [wire.write_entry(entry) for entry in entries]
        times = [item["publishedAt"] for item in items][:: 1 if fetch.direction == "NEWER" else -1]
        if any(earlier > later for earlier, later in pairwise(times)):
            log.warning("A page of %s is out of time order.", type(self._source).__name__)
        return _json({"items": items, "nextCursor": cursor, "hasMore": has_more})

    async def _item(self, request: Request, caller: Any) -> Response:
        entry = await self._source.item(request.path_params["id"], _call(request, caller))
        return _json(wire.write_entry(entry)) if entry else Response(status_code=404)

    async def _signal(self, request: Request, caller: Any) -> Response:
        body = b""
        async for part in request.stream():
            body += part
            if len(body) > MAX_SIGNAL_BYTES:
                raise Invalid(f"a signal must be at most {MAX_SIGNAL_BYTES} bytes")
        signal = wire.read_signal(body)
        declared = signal.signal in self._capabilities.signals_accepted
        outcome = await self._source.signal(signal, _call(request, caller)) if declared else "UNSUPPORTED"
        return _json({"outcome": outcome, "detail": ""}, _SIGNAL_STATUS[outcome])


class OdeApp:
    """An ASGI application.

    With `key`, callers must send it as their bearer token. `check_token` replaces the key: it is given
    the token, and returns the caller, returns None for a token it does not know, or raises `Forbidden`.
    """

    def __init__(
        self,
        source: Source,
        *,
        key: str | None = None,
        check_token: Callable[[str], Any] | None = None,
        path: str = DEFAULT_PATH,
        max_limit: int = MAX_LIMIT,
    ) -> None:
        self._key, self._check_token = key, check_token
        prefix = f"/{path.strip('/')}".rstrip("/")
        self._router = Router(
            [
                Route(prefix + end, self._guarded(endpoint), methods=[method])
                for method, end, endpoint in Endpoints(source, max_limit).routes()
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _guarded(self, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                return await endpoint(request, await self._caller(request))
            except HeadwaterError as error:
                return error_reply(request, error)
            except Exception:
                log.exception("The source failed")
                return error_reply(request, HeadwaterError("the source failed; its log has the details"))

        return answer

    async def _caller(self, request: Request) -> Any:
        header = request.headers.get("Authorization", "")
        token = header.removeprefix("Bearer ").strip() if header.startswith("Bearer ") else ""
        if not self._check_token:
            if self._key and not hmac.compare_digest(token.encode("latin-1"), self._key.encode()):
                raise Unauthenticated("")
            return None
        try:
            caller = self._check_token(token) if token else None
            caller = await caller if isawaitable(caller) else caller
        except Forbidden:
            raise
        except Exception as error:
            # Its message could quote the token.
            log.error("check_token raised %s", type(error).__name__)
            caller = None
        if caller is None or caller is False:
            raise Unauthenticated("")
        return caller


def error_reply(request: Request, error: HeadwaterError) -> Response:
    if error.status in (401, 403, 404):
        return Response(None, error.status, {"WWW-Authenticate": "Bearer"} if error.status == 401 else None)
    if error.status < 500:
        return _json({"error": "bad_request", "message": error.message}, error.status)
    response = _json({"error": "source_failed", "message": error.message}, 500)
    if error.retry_after:
        response.headers["Retry-After"] = f"{max(error.retry_after, 1):.0f}"
    return response


def _call(request: Request, caller: Any) -> Call:
    return Call(caller, request.headers.get("X-Vance-Reader", "").strip() or None)


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
