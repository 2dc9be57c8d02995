"""One source of one project: its protocol, behind cooldowns, caches and checks of what it answers."""

import asyncio
import hashlib
import hmac
import logging
import traceback
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cachetools import LRUCache
from msgspec.structs import replace
from yarl import URL

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.catalog.enrich.sanitise import safe_entry, without_claims
from headwater.config.subscription import SubscriptionKind
from headwater.errors import HeadwaterError, Invalid
from headwater.markup import blanked
from headwater.net.client import Http
from headwater.net.logins import HttpWithLogin
from headwater.protocols.base import LiveProtocol, SourceConfig
from headwater.protocols.synced import SyncedProtocol
from headwater.sources import metrics
from headwater.sources.checking import Checked
from headwater.sources.expiring import Expiring
from headwater.sources.live.cooldown import Cooldown
from headwater.timeline.contract import (
    MAX_INLINE_FACET_VALUES,
    Capabilities,
    Chunk,
    FacetValue,
    Fetch,
    Selector,
    Signal,
    SignalOutcome,
    SourceError,
)
from headwater.timeline.entry import Entry

T = TypeVar("T")
log = logging.getLogger(__name__)

REQUEST_SECONDS = 15.0
# A selector that is not listed may be new, so the list is read again: at once, and then this often.
_RELIST_AFTER = 5 * clock.SECOND
# More HTML than this is sanitised off the event loop.
_INLINE_CHARACTERS = 20_000


class Source:
    def __init__(
        self, project_id: int, checked: Checked, may_send_reader: bool, access: Access, http: Http, home: Path
    ) -> None:
        document, fields = checked.document, checked.fields
        self.id = document.id
        self.project_id = project_id
        self.checked = checked
        self.title = (fields.title or "").strip() or document.id
        self.enabled = fields.enabled
        self.keep_days = fields.keep_days
        self.private_hosts = checked.private_hosts
        self.sends_reader = may_send_reader and fields.reader_identity == "pseudonym"
        self.cooldown = Cooldown()
        self._access = access
        self._document_hash = hashlib.sha256(ascii((document.level, document.text)).encode()).digest()
        self._credential_hash = b""
        self._capabilities = Expiring(self._ask_capabilities)
        self._selectors = Expiring(self._ask_selectors)
        self._unlisted: LRUCache[str, bool] = LRUCache(100)
        self._lifetime = 0
        config = SourceConfig(
            id=self.id,
            base_url=checked.base_url,
            http=HttpWithLogin(http, checked.base_url, self._login) if checked.login else http,
            credential=self.credential,
            private_hosts=checked.private_hosts,
            options=checked.options,
            home=home,
        )
        try:
            self.protocol = checked.protocol(config)
        except HeadwaterError as error:
            raise Invalid(f"{document.label}: {error.message}", field=error.field) from None
        except Exception as error:
            raise Invalid(f"{document.label}: {self._crash(error).message}", field="protocol") from None

    @cached_property
    def kind(self) -> SubscriptionKind:
        if isinstance(self.protocol, LiveProtocol):
            return "live"
        return "synced" if isinstance(self.protocol, SyncedProtocol) else "catalog"

    @property
    def base_url(self) -> str:
        """Where the protocol sends its requests, without any user and password."""
        url = getattr(self.protocol, "base_url", None) or self.checked.base_url
        return str(URL(str(url)).with_user(None)) if url else ""

    async def credential(self) -> str | None:
        """`apiKey`, resolved now."""
        return await self._resolved("apiKey", (self.checked.fields.api_key or "").strip()) or None

    async def _login(self) -> str:
        return await self._resolved("baseUrl", self.checked.login)

    async def _resolved(self, field: str, text: str) -> str:
        document = self.checked.document
        try:
            return await self._access.secrets.resolve(text, document.level)
        except HeadwaterError as error:
            raise SourceError(f"{document.label}: {field}: {error.message}", "REFUSED") from None

    async def identity(self) -> Hashable:
        """All that shapes this source's answers, for keying a cache."""
        try:
            digest = hashlib.sha256(ascii((await self.credential(), await self._login())).encode()).digest()
        except SourceError:
            digest = b""
        if digest != self._credential_hash:
            self._credential_hash = digest
            self.cooldown.forget_refusals()
        return self.project_id, self.id, self._document_hash, digest

    def pseudonym(self, grant: Grant) -> str | None:
        """No other source can match it. A run has no person behind it, so it has none."""
        if not self.sends_reader or grant.run_id or not (grant.user_id or grant.token_id):
            return None
        person = f"user:{grant.user_id}" if grant.user_id else f"token:{grant.token_id}"
        message = repr((self.project_id, self.id, self.checked.base_url, person)).encode()
        return hmac.new(self._access.keyring.derive("pseudonyms"), message, "sha256").hexdigest()[:32]

    async def capabilities(self) -> Capabilities:
        return await self._capabilities.get(self._lifetime)

    async def selectors(self) -> list[Selector]:
        await self.capabilities()
        return await self._selectors.get(self._lifetime)

    def forget(self) -> None:
        """Drops what the source declared. A cooldown stays: the source may have asked for it."""
        self._capabilities.forget()
        self._selectors.forget()

    async def check_selector(self, selector: str) -> str | None:
        """What is wrong with a selector, if anything."""
        mode = (await self.capabilities()).selector_mode
        if mode == "NONE":
            return None
        try:
            problem = self.protocol.check_selector(selector)
        except Exception as error:
            raise self._crash(error) from None
        if problem or mode == "FREEFORM" or not selector.strip():
            return problem
        # A list that cannot be had says nothing against the selector.
        with suppress(SourceError):
            for max_age in (self._lifetime, _RELIST_AFTER if selector in self._unlisted else 0):
                values = [offered.value for offered in await self._selectors.get(max_age)]
                if selector.strip() in values:
                    return None
            self._unlisted[selector] = True
            offer = ", ".join(values[:20]) + (", …" if len(values) > 20 else "")
            return f"{self.id} has no stream {selector[:80]!r}. It offers: {offer or 'none'}."
        return None

    async def fetch(self, request: Fetch) -> Chunk:
        async def ask() -> Chunk:
            chunk = await self._live().fetch(request)
            return replace(chunk, entries=await self._safe(chunk.entries))

        sent = request.pushdown
        # A source can refuse a filter as well as a selector.
        stream = (request.selector, sent.text, sent.languages, sent.facets)
        chunk = await self._call(stream, ask)
        metrics.FETCHES.labels(self.id, "success").inc()
        return chunk

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        async def ask() -> Entry | None:
            entry = await self._live().load(entry_id, reader)
            return next(iter(await self._safe([entry] if entry else [])), None)

        return await self._call(("item", entry_id), ask, may_be_local=True)

    async def facet_values(self, key: str, parent: str | None) -> list[FacetValue]:
        return await self._call(("facet", key, parent), lambda: self._live().facet_values(key, parent))

    async def send_signal(self, signal: Signal, reader: str | None) -> SignalOutcome:
        return await self._call(("signal", signal.item_id), lambda: self._live().send_signal(signal, reader))

    def _live(self) -> LiveProtocol:
        if not isinstance(self.protocol, LiveProtocol):
            raise SourceError(f"{self.id} is read from the catalog.", "REFUSED")
        return self.protocol

    async def _ask_capabilities(self) -> Capabilities:
        async def ask() -> Capabilities:
            declared = await self.protocol.capabilities()
            for facet in declared.facets:
                if len(facet.values) > MAX_INLINE_FACET_VALUES:
                    log.warning("%s declares too many values for %r; the first are used.", self.id, facet.key)
            facets = tuple(replace(f, values=f.values[:MAX_INLINE_FACET_VALUES]) for f in declared.facets)
            self._lifetime = int(max(declared.capabilities_ttl.total_seconds(), 1) * clock.SECOND)
            return replace(declared, facets=facets, max_page_size=max(declared.max_page_size, 1))

        return await self._call("capabilities", ask, may_be_local=True)

    async def _ask_selectors(self) -> list[Selector]:
        return await self._call("selectors", self.protocol.selectors, may_be_local=True, alone=True)

    async def _call(
        self,
        what: Hashable,
        ask: Callable[[], Awaitable[T]],
        *,
        may_be_local: bool = False,
        alone: bool = False,
    ) -> T:
        """The one way into the protocol. An answer that `may_be_local` is no sign that the source is up."""
        self.cooldown.check(what)
        started = clock.now()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                answer = await ask()
        except TimeoutError:
            failure = SourceError(f"{self.id} did not answer within {REQUEST_SECONDS:g} s.", "TIMEOUT")
        except HeadwaterError as error:
            kind = error.kind if isinstance(error, SourceError) else "FAILED"
            failure = SourceError(await self._redacted(error.message), kind, retry_after=error.retry_after)
        except Exception as error:
            failure = self._crash(error)
        else:
            self.cooldown.succeeded(what, source_answered=not may_be_local)
            return answer
        metrics.FETCHES.labels(self.id, "timeout" if failure.kind == "TIMEOUT" else "failed").inc()
        raise self.cooldown.failed(what, failure, started, alone=alone)

    async def _redacted(self, message: str) -> str:
        with suppress(SourceError):
            password = URL(self.checked.base_url).password or (await self._login()).partition(":")[2]
            return blanked(message, await self.credential(), password)
        return message

    def _crash(self, error: Exception) -> SourceError:
        # The exception's own text is left out, since it may quote a credential.
        name, protocol = type(error).__name__, self.checked.fields.protocol
        log.error("%s raised %s at\n%s", self.id, name, "".join(traceback.format_tb(error.__traceback__)))
        return SourceError(
            f"The protocol {protocol} failed with {name}. Report this to its author, with the log."
        )

    async def _safe(self, entries: list[Entry]) -> list[Entry]:
        host = URL(self.base_url).host

        def clean() -> list[Entry]:
            safe = (safe_entry(without_claims(entry)) for entry in entries)
            return [
                replace(
                    entry, source=self.id, kind="entry", control_url=_control_url(entry.control_url, host)
                )
                for entry in safe
                if entry.url
            ]

        small = sum(len(entry.body or "") for entry in entries) <= _INLINE_CHARACTERS
        return clean() if small else await asyncio.to_thread(clean)


def _control_url(link: str | None, host: str | None) -> str | None:
    """Only https on the source's own host, so that a compromised source cannot send a reader elsewhere."""
    with suppress(ValueError):
        if link and "\\" not in link:
            url = URL(link)
            if url.scheme == "https" and url.host == host and "@" not in url.raw_authority:
                return link
    return None
