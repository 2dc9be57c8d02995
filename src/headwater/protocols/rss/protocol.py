"""Polling a feed's address: validators, moves, and the article behind an entry."""

import asyncio
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from headwater import clock
from headwater.config import addresses
from headwater.errors import Invalid, NotFound
from headwater.net.budget import Share
from headwater.net.client import Reply
from headwater.net.urls import is_same_origin
from headwater.protocols.rss.dates import parse_date
from headwater.protocols.rss.fetching import PROBE_SECONDS, Fetcher, NoFeed, read_feed
from headwater.protocols.synced import NO_HEADERS, Headers, Snapshot, SyncedProtocol
from headwater.timeline.contract import Capabilities, SourceError
from headwater.timeline.entry import Entry

if TYPE_CHECKING:
    from headwater.protocols.rss.parsing import About

# A server can answer 304 for ever, so validators are left out once they have gone unchecked this long.
TRUST_VALIDATORS = 16 * clock.HOUR


class Rss(SyncedProtocol):
    title = "RSS, Atom and JSON Feed"
    template = """\
protocol: rss
# Addresses on a private network are refused unless their host is named here.
# allowPrivateHosts: 127.0.0.1, nas.lan
# Entries are kept for ever unless this is set. Clipped and picked ones always are.
# keepDays: 90
"""
    needs_base_url = False
    selector_help = "The address of a feed, such as https://example.org/feed.xml"

    @cached_property
    def _fetcher(self) -> Fetcher:
        return Fetcher(self.config)

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="FREEFORM",
            pushdown_since=True,
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=200,
        )

    def check_selector(self, selector: str) -> str | None:
        return addresses.problem(selector)

    def host(self, selector: str) -> str:
        return addresses.host_of(selector)

    async def poll(
        self, selector: str, state: Mapping[str, Any], *, forced: bool = False, headers: Headers = NO_HEADERS
    ) -> Snapshot:
        try:
            return await self._poll(selector, state, forced, headers)
        except NoFeed as error:
            # Where a feed has been, a page is an outage. Elsewhere it may be a site that someone pasted.
            is_home_page = not urlsplit(selector).path.strip("/")
            found = [] if state else await self._fetcher.feeds_of(error.reply, selector, guess=is_home_page)
            if not found or not (address := _moved(selector, found[0][0], headers)):
                raise
        snapshot = await self._poll(address, state, forced, headers)
        return replace(snapshot, moved_to=snapshot.moved_to or address)

    async def _poll(self, selector: str, state: Mapping[str, Any], forced: bool, own: Headers) -> Snapshot:
        # A large reply counts against the memory budget until it has been parsed.
        with self.config.http.budget.share() as share:
            return await self._snapshot(selector, state, forced, own, share)

    async def _snapshot(
        self, selector: str, state: Mapping[str, Any], forced: bool, own: Headers, share: Share
    ) -> Snapshot:
        now = clock.now()
        sent = state["validators"] if not forced and now < state.get("trustedUntil", 0) else {}
        reply = await self._fetcher.feed(selector, own, validators=sent, share=share)
        snapshot, ttl, announced = Snapshot(entries=None), state.get("ttl", 0), None
        if not (reply.status == 304 and sent):
            digest = f"{len(reply.body)}:{zlib.crc32(reply.body)}"
            unchanged = reply.status == 200 and digest == state.get("digest")
            if not unchanged:
                about, entries = await read_feed(reply, selector)
                ttl, announced = about.ttl_seconds, await self._announced(selector, about, entries, own)
                snapshot = Snapshot(
                    entries=entries, title=about.title, site_url=about.site_url, icon_url=about.icon_url
                )
            validators = _validators(reply, now)
            # Validators that stay the same while the bytes change are stuck, and would hide later changes.
            stuck = validators == state.get("validators") and (state.get("stuck") or not unchanged)
            state = {"digest": digest, "validators": validators, "ttl": ttl}
            if validators:
                state |= {"stuck": True} if stuck else {"trustedUntil": now + TRUST_VALIDATORS}
        if announced:
            return replace(snapshot, entries=announced[1], moved_to=announced[0])
        moved_to = _moved(selector, reply.moved_to, own)
        fresh_for, error = max(ttl, reply.fresh_for), _clock_error(reply, now)
        return replace(snapshot, state=state, moved_to=moved_to, fresh_for=fresh_for, clock_error=error)

    async def _announced(
        self, selector: str, about: "About", entries: list[Entry], own: Headers
    ) -> tuple[str, list[Entry]] | None:
        """The address that a podcast says it has moved to, and its entries, if the same show is there."""
        address = _moved(selector, about.new_address, own)
        # A paid feed's address has a key, and the feed often names its free twin.
        if not address or address == selector or addresses.bare_address(selector) != selector:
            return None
        try:
            reply = await self._fetcher.feed(address, own, timeout=PROBE_SECONDS)
            there, episodes = await read_feed(reply, address)
        except SourceError:
            return None
        titles = {entry.title for entry in episodes}
        is_same_show = all(entry.title in titles for entry in entries[:10])
        return (
            (address, episodes)
            if is_same_show and there.new_address in (None, address) and reply.url != selector
            else None
        )

    async def discover(self, address: str, *, headers: Headers = NO_HEADERS) -> list[tuple[str, str]]:
        pasted, address = address, addresses.complete(address)
        if problem := addresses.problem(address):
            raise Invalid(problem, field="address")
        try:
            reply = await self._fetcher.feed(address, headers)
        except SourceError:
            if "//" in pasted:
                raise
            address = address.replace("https:", "http:", 1)
            reply = await self._fetcher.feed(address)
        try:
            return [(address, (await read_feed(reply))[0].title or self.host(address))]
        except SourceError:
            if reply.status != 200:
                raise
        if not (found := await self._fetcher.feeds_of(reply, address, guess=True, own=headers)):
            raise NotFound(f"No feed was found at {self.host(address)}. Paste the feed's own address.")
        return found

    async def leads_to(self, selector: str, *, headers: Headers = NO_HEADERS) -> str:
        return (await self._fetcher.feed(selector, headers, timeout=PROBE_SECONDS)).url

    async def full_text(self, entry: Entry, *, headers: Headers = NO_HEADERS) -> str:
        from headwater.protocols.rss.article import extract

        if not entry.url:
            raise Invalid("This entry links to no page.")
        # The feed chooses the link, so it can lead anywhere.
        own = headers if is_same_origin(entry.selector, entry.url) else NO_HEADERS
        url = addresses.with_login_of(entry.selector, entry.url)
        return await asyncio.to_thread(extract, await self._fetcher.page(url, own), entry)

    async def read_page(self, link: Entry) -> Entry:
        from headwater.protocols.rss.article import as_entry

        return await asyncio.to_thread(as_entry, await self._fetcher.page(link.url, NO_HEADERS), link)


def _moved(address: str, to: str | None, own: Headers) -> str | None:
    """The address to poll from now on. It would get the subscription's own headers too."""
    if not to or addresses.problem(to) or (own and not is_same_origin(address, to)):
        return None
    # No password is stored with an address, so one that needs its own has to be reached by the redirect.
    return (
        None
        if addresses.split_password(to)[1] not in (None, addresses.split_password(address)[1])
        else addresses.with_login_of(address, to)
    )


def _clock_error(reply: Reply, now: int) -> int | None:
    date, age = reply.headers.get("Date", ""), reply.headers.get("Age", "")
    if not (date and (sent := parse_date(date))):
        return None
    # A cache repeats the date of the reply that it keeps.
    return clock.to_micros(sent) + (int(age[:9]) if age.isdecimal() else 0) * clock.SECOND - now


def _validators(reply: Reply, now: int) -> dict[str, str]:
    etag, modified = reply.headers.get("ETag", ""), reply.headers.get("Last-Modified", "")
    if modified and (moment := parse_date(modified)) and clock.to_micros(moment) > now + clock.HOUR:
        return {}
    offered = {"If-None-Match": etag, "If-Modified-Since": modified}
    return {name: value for name, value in offered.items() if 0 < len(value) < 500 and value.isprintable()}
