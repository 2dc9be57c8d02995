"""What happens around every request: security headers, compression, the access log and its metrics."""

import logging
import time
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headwater import priority

# A response that sets one of these itself keeps its own.
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'",
    # Other sites get no referrer. With `no-referrer`, our own forms would send `Origin: null`.
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
    b"x-frame-options": b"DENY",
    b"cache-control": b"private, no-cache",
}
_TLS_HEADERS = {**_HEADERS, b"strict-transport-security": b"max-age=31536000"}
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_LOOPBACK = ("127.0.0.1", "::1")

_REQUESTS = Counter("headwater_http_requests", "HTTP requests answered.", ("method", "route", "status"))
_SECONDS = Histogram(
    "headwater_http_request_seconds",
    "Time taken to answer HTTP requests.",
    ("route",),
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
)

log = logging.getLogger("headwater.requests")


class Envelope:
    def __init__(self, inner: ASGIApp) -> None:
        self._plain = inner
        self._compressing = GZipMiddleware(inner, minimum_size=1024, compresslevel=3)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        # This is the status that proxies log when the caller left before the answer.
        status = 499

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                missing = dict(_TLS_HEADERS if scope["scheme"] == "https" else _HEADERS)
                for name, _ in (own := message.get("headers", ())):
                    missing.pop(name, None)
                message["headers"] = [*own, *missing.items()]
            await send(message)

        # For a client on the same machine, compressing takes longer than sending.
        local = (scope.get("client") or ("",))[0] in _LOOPBACK
        try:
            with priority.request():
                await (self._plain if local else self._compressing)(scope, receive, send_with_headers)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Only the route's pattern is kept: a path or a query can hold a key or a private address."""
    pattern = getattr(scope.get("route"), "path", "unmatched")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    requests, durations = _series(method, pattern, status)
    requests.inc()
    durations.observe(seconds)
    level = logging.DEBUG if pattern == "/up" else logging.INFO
    if log.isEnabledFor(level):
        fields = {"method": method, "route": pattern, "status": status, "ms": round(seconds * 1000, 1)}
        if grant := scope.get("grant"):
            fields |= {"actor": grant.actor, "project": grant.project}
        # Unlike `log.info`, this does not search the stack for its caller.
        log.handle(log.makeRecord(log.name, level, "", 0, "request", (), None, extra=fields))


@cache
def _series(method: str, pattern: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, pattern, status), _SECONDS.labels(pattern)
