"""The one door for outbound requests: deadline, size cap, address guard and careful redirects."""

import asyncio
import io
import os
import platform
import re
import ssl
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import aiohttp
import msgspec
import truststore
from multidict import CIMultiDict
from yarl import URL

from headwater import __version__, clock
from headwater.errors import Unavailable
from headwater.net import urls
from headwater.net.budget import MemoryBudget, Share
from headwater.net.guard import PrivateAddress, is_named, public_socket

TIMEOUT = 20.0
MAX_BYTES = 16 * 1024 * 1024
MAX_REDIRECTS = 8
MAX_RETRY_AFTER = 24 * 3600.0

CHALLENGED = "answered with a bot challenge, which only a browser can pass."
# Cloudflare, Vercel, AWS WAF and SiteGround each mark their challenge with one of these headers.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action", "sg-captcha")
# Anubis sends its challenge as an ordinary page.
_CHALLENGE_PAGE = re.compile(rb'\s*<!doctype html>.{0,65536}?<script id="anubis_challenge"', re.I | re.S)

Params = Mapping[str, str | int] | Sequence[tuple[str, str | int]]
Cause = Literal["address", "private", "timeout", "size", "redirects", "connection"]


class NetError(Unavailable):
    """No reply. The message names at most the host, since the rest of a URL can hold a secret."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause: Cause = cause


class Reply(msgspec.Struct, frozen=True):
    status: int
    # Case-insensitive.
    headers: Mapping[str, str]
    body: bytes
    # Where the reply came from, after redirects.
    url: str
    # The address that an unbroken run of 301s and 308s led to.
    moved_to: str | None = None

    @property
    def retry_after(self) -> float | None:
        value = self.headers.get("Retry-After", "").strip()
        try:
            if value.isdecimal():
                return min(float(value), MAX_RETRY_AFTER)
            moment = parsedate_to_datetime(value)
        except ValueError:
            return None
        wait = clock.to_micros(moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - clock.now()
        return min(max(wait / clock.SECOND, 0.0), MAX_RETRY_AFTER)

    @property
    def fresh_for(self) -> int:
        """The seconds for which `Cache-Control` says that this reply stays current."""
        control, age = self.headers.get("Cache-Control", "").lower(), self.headers.get("Age", "")
        found = re.search(r'\bmax-age="?(\d{1,9})', control)
        if not found or "no-cache" in control or "no-store" in control:
            return 0
        return max(int(found[1]) - (int(age[:9]) if age.isdecimal() else 0), 0)

    @property
    def is_challenge(self) -> bool:
        """Whether a bot filter answered in the site's place."""
        marked = any(self.headers.get(name) in ("challenge", "captcha") for name in _CHALLENGE_HEADERS)
        return marked or bool(_CHALLENGE_PAGE.match(self.body))


class Http:
    def __init__(self, contact: str | None = None) -> None:
        # Wikimedia budgets requests by the contact, so it has to be the operator's.
        self._user_agent = f"Headwater/{__version__} ({contact or 'self-hosted feed server'})"
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self.budget = MemoryBudget()

    async def request(
        self,
        method: str,
        url: str,
        *,
        params: Params | None = None,
        headers: Mapping[str, str] | None = None,
        credentials: Mapping[str, str] | None = None,
        json: Any = None,
        form: Params | None = None,
        private_hosts: Collection[str] = (),
        timeout: float = TIMEOUT,
        max_bytes: int = MAX_BYTES,
        share: Share | None = None,
    ) -> Reply:
        """Returns a reply of any status, or raises `NetError`.

        `credentials` are headers that, like a request's body, never leave the first server.
        `timeout` covers everything but a wait for memory, and `max_bytes` counts after decompression.
        A caller that passes a `share` of `budget` keeps the body counted for as long as it holds that.
        """
        first = target = _parse(url).extend_query(params or ())
        headers = dict(headers or {})
        body: Any = form
        if json is not None:
            body, headers["Content-Type"] = msgspec.json.encode(json), "application/json"
        moved_to, permanent = None, True
        # Some sites set a cookie and redirect to see it. It lasts for this request alone.
        jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        try:
            async with asyncio.timeout(timeout) as deadline:
                for _ in range(MAX_REDIRECTS + 1):
                    at_home = urls.is_same_origin(first, target)
                    if body is not None and not at_home:
                        raise NetError(f"{first.host} redirected to another host. Use that one.", "redirects")
                    sent, address = CIMultiDict(headers), target
                    if at_home:
                        sent.update(credentials or {})
                        if "Authorization" in sent:
                            address = target.with_user(None)
                        elif first.user:
                            address = target.with_user(first.user).with_password(first.password)
                    _add_cookies(sent, jar, target)
                    async with self._session(is_named(target, private_hosts)).request(
                        method,
                        address,
                        headers=sent,
                        data=body,
                        allow_redirects=False,
                    ) as response:
                        location = response.headers.get("Location")
                        if response.status not in (301, 302, 303, 307, 308) or not location:
                            content = await self._read(response, max_bytes, share, deadline)
                            return Reply(
                                response.status, response.headers, content, str(response.url), moved_to
                            )
                    jar.update_cookies_from_headers(response.headers.getall("Set-Cookie", ()), target)
                    target = _parse(location, response.url)
                    permanent = permanent and response.status in (301, 308)
                    if permanent:
                        moved_to = str(target)
                    if response.status == 303:
                        method, body = "GET", None
        except TimeoutError:
            raise NetError(f"{target.host} did not answer within {timeout:g} s.", "timeout") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explain(error, target) from None
        raise NetError(f"{first.host} redirected more than {MAX_REDIRECTS} times.", "redirects")

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _read(
        self, response: aiohttp.ClientResponse, max_bytes: int, share: Share | None, deadline: asyncio.Timeout
    ) -> bytes:
        if response.status == 200 and (response.content_length or 0) > max_bytes:
            raise _too_large(response.url, max_bytes)
        loop = asyncio.get_running_loop()
        with ExitStack() as held:
            share = share or held.enter_context(self.budget.share())
            # It is closed on the way out, or an error's traceback would keep the bytes alive.
            body = held.enter_context(io.BytesIO())
            async for part in response.content.iter_any():
                if body.tell() + len(part) > max_bytes:
                    raise _too_large(response.url, max_bytes)
                body.write(part)
                if not self.budget.take(share, len(part)) and not deadline.expired():
                    # Waiting for memory is not the server's fault, so the request's deadline is suspended.
                    left = (deadline.when() or 0) - loop.time()
                    deadline.reschedule(None)
                    await self.budget.wait(share)
                    deadline.reschedule(loop.time() + left)
            return body.getvalue()

    def _session(self, may_be_private: bool) -> aiohttp.ClientSession:
        # There are two pools, so that a connection opened for a named host never serves a guarded request.
        if may_be_private not in self._sessions:
            self._sessions[may_be_private] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, ssl=_trusted(), socket_factory=None if may_be_private else public_socket
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": self._user_agent},
                timeout=aiohttp.ClientTimeout(),
                read_bufsize=64 * 1024,
                max_field_size=32 * 1024,
            )
        return self._sessions[may_be_private]


def _parse(url: str, base: URL | None = None) -> URL:
    if parsed := urls.parse(url, base):
        return parsed
    what = f"{base.host} redirected to something that" if base else "The address"
    raise NetError(f"{what} is not an http or https URL.", "address")


def _add_cookies(headers: CIMultiDict[str], jar: aiohttp.CookieJar, url: URL) -> None:
    """Adds the jar's cookies to those in `headers`. One that the server has set anew replaces the old."""
    if fresh := jar.filter_cookies(url):
        pairs = filter(None, map(str.strip, headers.get("Cookie", "").split(";")))
        kept = [pair for pair in pairs if pair.partition("=")[0] not in fresh]
        headers["Cookie"] = "; ".join(kept + [f"{name}={one.coded_value}" for name, one in fresh.items()])


def _too_large(url: URL, max_bytes: int) -> NetError:
    return NetError(f"{url.host} sent more than {max_bytes / 2**20:.3g} MB, the limit.", "size")


def _trusted() -> ssl.SSLContext | bool:
    """The system's own trust store. On Linux that is OpenSSL's default, which aiohttp loads just once."""
    return (
        truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if platform.system() in ("Darwin", "Windows") else True
    )


def _explain(error: Exception, url: URL) -> NetError:
    cause = getattr(error, "os_error", error)
    if isinstance(cause, PrivateAddress) or "private address" in str(cause):
        return NetError(
            f"{url.host} is a private address. The operator can allow it with allowPrivateHosts "
            "in the source's document.",
            "private",
        )
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        reason = "its name was not found"
    elif isinstance(error, aiohttp.ClientSSLError):
        reason = "its TLS certificate or handshake is not valid"
    elif isinstance(error, aiohttp.ClientPayloadError):
        reason = "its reply was cut off or garbled"
    elif isinstance(cause, OSError) and cause.errno:
        reason = os.strerror(cause.errno).lower()
    else:
        reason = "the connection ended without a valid reply"
    return NetError(f"Could not read from {url.host}: {reason}.", "connection")
