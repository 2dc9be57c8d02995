"""What every call shares: its password, its parameters, and plain text for its errors."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import unquote_plus

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import HeadwaterError, Invalid, TooLarge, Unauthenticated
from headwater.feeds.apps.service import AppView
from headwater.markup import storable
from headwater.web.auditing import audit_as
from headwater.web.auth import bearer_of
from headwater.web.routing import route

PREFIX = "/api/greader.php"
MAX_FIELDS = 20_000


class Parameters:
    """Of the query and the form together, since apps differ in where they put them. The form's come first."""

    def __init__(self, *encoded: bytes) -> None:
        self._values: dict[str, list[str]] = {}
        text = b"&".join(encoded).decode(errors="replace")
        if "\0" in text or "%00" in text:
            raise Invalid("A parameter holds a NUL character.")
        if text.count("&") >= MAX_FIELDS:
            raise TooLarge(f"A call takes at most {MAX_FIELDS:,} parameters.")
        # Most of a form is ids, which `parse_qsl` takes several times as long to read.
        for field in text.replace("%3A", ":").replace("%2C", ",").replace("%2F", "/").split("&"):
            name, _, value = field.partition("=")
            if value:
                plain = unquote_plus(value) if "%" in value or "+" in value else value
                self._values.setdefault(name, []).append(plain)

    @classmethod
    async def of(cls, request: Request) -> "Parameters":
        return cls(await request.body(), request.scope["query_string"])

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "").strip()

    def number(self, name: str) -> int:
        """0 if it is absent or negative. A fraction is dropped."""
        text = self.text(name)
        whole = text.removeprefix("-").partition(".")[0] or "0"
        if not (whole.isascii() and whole.isdecimal() and len(whole) < 20):
            raise Invalid.at(name, f"{text[:40]!r} is not a number.")
        return 0 if text.startswith("-") else int(whole)


@dataclass
class AppCall:
    request: Request
    app: App
    grant: Grant
    view: AppView
    parameters: Parameters


def call(
    methods: str,
    name: str,
    handler: Callable[[AppCall], Awaitable[Response]],
    *,
    changes: bool = False,
    is_form: bool = True,
) -> BaseRoute:
    """A call that `changes` subscriptions or folders needs `feeds:write`, and enters the audit trail."""

    async def answer(request: Request, app: App, _: None) -> Response:
        grant = await admit(request, app, bearer_of(request) or "")
        # Some apps take a refused list of ids for an empty one, and mark everything read.
        if name != "stream/items/ids":
            await app.access.limiter.spend(grant)
        if changes:
            audit_as(request, grant)
            grant.require("feeds:write")
        parameters = await Parameters.of(request) if is_form else Parameters()
        return await handler(AppCall(request, app, grant, await app.apps.of(grant), parameters))

    answer.__name__ = handler.__name__
    return route(f"{PREFIX}/reader/api/0/{name}", answer, methods.split(","), needs="own", errors=plain_error)


async def admit(request: Request, app: App, password: str) -> Grant:
    try:
        grant = await app.access.grants.for_token(password)
    except Unauthenticated:
        raise Unauthenticated(
            "This password is wrong, has expired or was revoked. An app needs a password of its own, "
            "which you make in Headwater under Settings, Apps."
        ) from None
    request.scope["grant"] = grant
    return grant


def ok() -> Response:
    return PlainTextResponse("OK")


def plain_error(request: Request, error: HeadwaterError) -> Response:
    # Apps look for one or the other of these before they sign in again.
    bad_token = {"Google-Bad-Token": "true", "X-Reader-Google-Bad-Token": "true"}
    return PlainTextResponse(
        storable(error.message), error.status, bad_token if error.status == 401 else None
    )
