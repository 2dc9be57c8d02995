"""Calls to a Bluesky server, signed in with an app password if the source has one."""

import asyncio
from collections.abc import Collection

from msgspec import Struct

from headwater import clock
from headwater.net.client import Params, Reply
from headwater.protocols.base import NoOptions, SourceConfig
from headwater.protocols.service import Service, parse
from headwater.timeline.contract import SourceError

PUBLIC_HOST = "https://public.api.bsky.app"
LOGIN_HOST = "https://bsky.social"

# Logins have a tight budget, which the streams of one page would use up with a wrong password.
_PAUSE_AFTER_REFUSAL = clock.MINUTE


class BlueskyOptions(NoOptions, frozen=True):
    identifier: str = ""


class _Session(Struct, frozen=True):
    password: str
    access: str
    refresh: str


class Xrpc(Service):
    Options = BlueskyOptions
    needs_base_url = False
    access_cure = (
        "This needs a login: set identifier to your handle, and apiKey to an app password "
        "(Settings, Privacy and security, App passwords)."
    )

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        self._identifier: str = config.options.identifier.strip().removeprefix("@")
        self._signing_in = asyncio.Lock()
        self._session: _Session | None = None
        self._refusal: tuple[str, int, str] | None = None

    @property
    def signed_in(self) -> bool:
        return bool(self._identifier)

    @property
    def base_url(self) -> str:
        given = self.config.base_url or PUBLIC_HOST
        # The public host knows no accounts.
        return LOGIN_HOST if self.signed_in and given == PUBLIC_HOST else given

    async def secrets(self) -> Collection[str | None]:
        return [
            await self.api_key(),
            *((self._session.access, self._session.refresh) if self._session else ()),
        ]

    async def call(self, method: str, params: Params) -> Reply:
        password = await self.api_key()
        if not password and not self.signed_in:
            return await self.send(f"/xrpc/{method}", params, credentials={})
        if not password or not self.signed_in:
            missing = "identifier" if password else "apiKey"
            raise SourceError(f"The source's document lacks {missing}. {self.access_cure}", "REFUSED")
        expired = None
        for _ in range(2):
            session = await self._sign_in(password, expired)
            reply = await self.send(f"/xrpc/{method}", params, credentials=_bearer(session.access))
            error = parse(reply)["error"].text if reply.status == 400 else None
            if reply.status != 401 and error not in ("ExpiredToken", "InvalidToken"):
                break
            expired = session
        return reply

    async def _sign_in(self, password: str, expired: _Session | None) -> _Session:
        async with self._signing_in:
            session = self._session if self._session and self._session.password == password else None
            if session and session is not expired:
                return session
            reply = None
            if session:
                path = "/xrpc/com.atproto.server.refreshSession"
                reply = await self.send(path, method="POST", credentials=_bearer(session.refresh))
            if not reply or reply.status in (400, 401):
                reply = await self._log_in(password)
            body = await self.read(reply)
            access, refresh = body["accessJwt"].text, body["refreshJwt"].text
            if not access or not refresh:
                raise self.unexpected("a login without tokens")
            self._session = _Session(password, access, refresh)
            return self._session

    async def _log_in(self, password: str) -> Reply:
        if self._refusal and self._refusal[0] == password and clock.now() < self._refusal[1]:
            raise SourceError(self._refusal[2], "REFUSED")
        login = {"identifier": self._identifier, "password": password}
        reply = await self.send(
            "/xrpc/com.atproto.server.createSession", method="POST", credentials={}, json=login
        )
        if reply.status in (400, 401):
            error = await self.failure(reply, cure=self.access_cure)
            self._refusal = password, clock.now() + _PAUSE_AFTER_REFUSAL, error.message
            raise error
        return reply


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
