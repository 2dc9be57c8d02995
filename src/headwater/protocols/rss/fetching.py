"""Asking for a feed or a web page, and finding a page's feeds. The parsers are imported on first use."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from headwater.config import addresses
from headwater.errors import Invalid, TooLarge, Unavailable
from headwater.net.budget import Share
from headwater.net.client import TIMEOUT, NetError, Reply
from headwater.net.urls import is_same_origin
from headwater.protocols.base import SourceConfig
from headwater.protocols.rss.refusals import answered, refusal
from headwater.protocols.synced import NO_HEADERS, Headers, NotAsked
from headwater.timeline.contract import NoteKind, SourceError
from headwater.timeline.entry import Entry

if TYPE_CHECKING:
    from headwater.protocols.rss.parsing import About

MAX_FEED_BYTES = 20 * 1024 * 1024
MAX_PAGE_BYTES = 5 * 1024 * 1024
# An address that is only tried, in case it is a feed, gets this long to answer.
PROBE_SECONDS = 8
_DISCOVERY_SECONDS = 25

_ACCEPT_PAGE = "text/html, application/xhtml+xml"
_ACCEPT = "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, */*;q=0.5"
# One thread parses, since more would only take the interpreter from the event loop, and hold more trees in
# memory.
_PARSER = ThreadPoolExecutor(1, "parse")


class NoFeed(SourceError):
    """The reply is another kind of document."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


class Fetcher:
    """`own` holds the subscription's own headers, which follow no redirect to another host."""

    def __init__(self, config: SourceConfig) -> None:
        self._config = config

    async def feed(
        self,
        url: str,
        own: Headers = NO_HEADERS,
        *,
        validators: Headers = NO_HEADERS,
        timeout: float = TIMEOUT,
        share: Share | None = None,
    ) -> Reply:
        headers = {"Accept": _ACCEPT, **validators}
        return await self._get(
            url, own, headers=headers, max_bytes=MAX_FEED_BYTES, timeout=timeout, share=share
        )

    async def page(self, url: str, own: Headers) -> Reply:
        reply = await self._get(url, own, headers={"Accept": _ACCEPT_PAGE}, max_bytes=MAX_PAGE_BYTES)
        if reply.status != 200 or reply.is_challenge:
            raise Unavailable(
                f"{answered(reply)} Open the page instead.", retry_after=refusal(reply).retry_after
            )
        return reply

    async def feeds_of(
        self, page: Reply, asked: str, *, guess: bool, own: Headers = NO_HEADERS
    ) -> list[tuple[str, str]]:
        """The address and title of each feed that the page declares or, with `guess`, likely has."""
        from headwater.protocols.rss.discovery import candidates

        found: list[tuple[str, str]] = []
        deadline = asyncio.get_running_loop().time() + _DISCOVERY_SECONDS
        for group in await asyncio.to_thread(candidates, page):
            tries = (
                self._try(
                    addresses.with_login_of(asked, address),
                    own if is_same_origin(asked, address) else NO_HEADERS,
                )
                for address in group
            )
            found = [one for one in await asyncio.gather(*tries) if one]
            if found or not guess or asyncio.get_running_loop().time() > deadline:
                break
        return found

    async def _try(self, address: str, own: Headers) -> tuple[str, str] | None:
        try:
            about, _ = await read_feed(await self.feed(address, own, timeout=PROBE_SECONDS))
        except SourceError:
            return None
        return address, about.title or addresses.host_of(address)

    async def _get(self, url: str, own: Headers, **options: Any) -> Reply:
        try:
            return await self._config.http.request(
                "GET",
                url,
                credentials=own,
                private_hosts=self._config.private_hosts,
                **options,
            )
        except NetError as error:
            if error.cause in ("timeout", "connection"):
                kind: NoteKind = "TIMEOUT" if error.cause == "timeout" else "FAILED"
                raise SourceError(f"{error.message} If this lasts, check the address.", kind) from None
            raise (NotAsked if error.cause == "private" else SourceError)(error.message, "REFUSED") from None


async def read_feed(reply: Reply, asked: str = "") -> tuple["About", list[Entry]]:
    """`asked` is the address that redirected to the reply's. No entry may give either away."""
    from headwater.protocols.rss.parsing import parse_feed
    from headwater.protocols.rss.xml import NotRecognised

    host = addresses.host_of(reply.url)
    if reply.status not in (200, 203) or reply.is_challenge:
        raise refusal(reply)
    try:
        return await asyncio.get_running_loop().run_in_executor(
            _PARSER, parse_feed, reply.body, reply.url, reply.headers.get("Content-Type", ""), asked
        )
    except NotRecognised as error:
        cure = "Check the address, or paste the site's address to find its feed."
        raise NoFeed(f"{host} sent no feed. {error.message} {cure}", reply) from None
    except (Invalid, TooLarge) as error:
        cure = "It will be tried again; if this lasts, tell the publisher."
        raise SourceError(f"The feed from {host} cannot be read. {error.message} {cure}") from None
