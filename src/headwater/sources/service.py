"""A project's sources, and what can be asked of them besides a page."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.catalog.service import Catalog
from headwater.config import cascade
from headwater.config.documents import Document, Documents
from headwater.config.feed import CATALOG, picks_of
from headwater.errors import Conflict, HeadwaterError, Invalid, NotFound
from headwater.markup import storable
from headwater.net.client import Http
from headwater.protocols import registry
from headwater.protocols.base import LiveProtocol
from headwater.protocols.catalog import CatalogProtocol
from headwater.protocols.synced import SyncedProtocol
from headwater.settings import Settings
from headwater.sources import descriptions, metrics, templates
from headwater.sources.checking import check_document
from headwater.sources.descriptions import Description, Health, SourceCheck
from headwater.sources.source import Source
from headwater.timeline.contract import FacetValue, Selector, Signal, SignalOutcome, SourceError
from headwater.timeline.entry import Entry

log = logging.getLogger(__name__)

MAX_NOTE_LENGTH = 2000
MAX_ID_LENGTH = 2000


@dataclass
class _Built:
    documents: list[Document]
    sources: dict[str, Source] = field(default_factory=dict)
    broken: dict[str, Description] = field(default_factory=dict)
    # What each source was built from. While that stays, so do its caches and cooldowns.
    origins: dict[str, tuple[Document, bool]] = field(default_factory=dict)


class Sources:
    def __init__(
        self,
        settings: Settings,
        access: Access,
        documents: Documents,
        http: Http,
        catalog: Catalog,
    ) -> None:
        self._home = settings.home
        self._access = access
        self._documents = documents
        self._http = http
        self._catalog = catalog
        self._built: dict[int, _Built] = {}

    async def of(self, project_id: int, refresh: bool = False) -> Mapping[str, Source]:
        """All but the broken ones. While nothing changes, this is the same object."""
        return (await self._current(project_id, refresh)).sources

    async def get(self, project_id: int, id: str) -> Source:
        built = await self._current(project_id)
        if broken := built.broken.get(id):
            raise SourceError(f"The source's document is broken. {broken.error}", "UNKNOWN_SOURCE")
        if (source := built.sources.get(id)) is None:
            known = ", ".join(sorted(built.sources)[:30])
            raise SourceError(f"There is no source {id[:80]!r}. This project has: {known}.", "UNKNOWN_SOURCE")
        if not source.enabled:
            raise SourceError(
                f"{id} is switched off by `enabled` in {source.checked.document.label}.", "DISABLED"
            )
        return source

    async def synced_protocol(self, project_id: int, id: str) -> SyncedProtocol:
        protocol = (await self.get(project_id, id)).protocol
        if not isinstance(protocol, SyncedProtocol):
            raise Invalid(f"{id!r} is not a synced source.", field="source")
        return protocol

    async def describe(self, grant: Grant, refresh: bool = False, *, ask: bool = True) -> list[Description]:
        """Every source, by id. Without `ask` nothing is contacted, and capabilities are left out."""
        grant.require("feeds:read")
        built = await self._current(grant.project_id, refresh)
        described = await asyncio.gather(*(descriptions.describe(s, ask) for s in built.sources.values()))
        feeds = (await self._catalog.readers.of(grant)).project.feeds.values()
        picks = [Selector(picks_of(feed.slug).selector, feed.title) for feed in feeds if feed.mode]
        described = [
            replace(d, selectors=(*d.selectors, *picks))
            if d.selectors and isinstance(built.sources[d.id].protocol, CatalogProtocol)
            else d
            for d in described
        ]
        return sorted([*described, *built.broken.values()], key=lambda description: description.id)

    async def health(self, grant: Grant) -> list[Health]:
        """Of live and broken sources. `Sync.health` has the synced streams."""
        grant.require("feeds:read")
        built = await self._current(grant.project_id)
        live = [
            descriptions.health(s) for s in built.sources.values() if isinstance(s.protocol, LiveProtocol)
        ]
        broken = [Health(id=d.id, title=d.title, error=d.error) for d in built.broken.values()]
        return sorted(live + broken, key=lambda health: health.id)

    async def check(self, grant: Grant, id: str, selector: str | None = None) -> SourceCheck:
        """Asks the source for the newest entry of a stream, by default the first it offers."""
        grant.require("admin")
        warnings: tuple[str, ...] = ()
        try:
            source = await self.get(grant.project_id, id)
            warnings = tuple(source.checked.warnings)
            return SourceCheck(id, True, await descriptions.try_out(source, selector), warnings)
        except HeadwaterError as error:
            return SourceCheck(id, False, error.message, warnings)

    async def facet_values(
        self, grant: Grant, source: str, key: str, parent: str | None = None
    ) -> list[FacetValue]:
        """One level of a facet. "We did not ask" is a refusal, never an empty list."""
        grant.require("feeds:read")
        parent = _checked_text(parent, "parent") if parent else None
        try:
            asked = await self.get(grant.project_id, source)
            asked.cooldown.check()
            facet = next((f for f in (await asked.capabilities()).facets if f.key == key), None)
            if facet is None:
                raise Invalid.at("key", f"{source} declares no facet {key[:80]!r}.")
            if facet.lazy_children:
                return await asked.facet_values(key, parent)
        except SourceError as error:
            raise _refusal(error) from None
        return [value for value in facet.values if (value.parent_id or None) == parent]

    async def item(self, grant: Grant, source: str, id: str) -> Entry:
        """One entry in full, from a live source or from the catalog."""
        grant.require("feeds:read")
        _checked_text(id, "itemId")
        try:
            asked = await self.get(grant.project_id, source)
        except SourceError as error:
            raise _refusal(error) from None
        reader = await self._catalog.readers.of(grant)
        # A live source has items too, where a subscription keeps a copy.
        entry = await self._catalog.of_source(reader, id, CATALOG if asked.kind == "catalog" else source)
        if entry is None and asked.kind == "live":
            entry = await asked.load(id, asked.pseudonym(grant))
        if entry is None or not reader.allows(entry):
            raise NotFound(f"{source} has no entry {id[:80]!r}; it may have aged out.", field="itemId")
        return entry

    async def signal(self, grant: Grant, source: str, signal: Signal) -> SignalOutcome:
        """The source's answer. If the signal did not reach it, that is a `Conflict` and not an outcome."""
        grant.require("signals:write")
        signal = _checked_signal(signal)
        try:
            asked = await self.get(grant.project_id, source)
            asked.cooldown.check()
            outcome: SignalOutcome = "UNSUPPORTED"
            if signal.signal in (await asked.capabilities()).signals_accepted:
                outcome = await asked.send_signal(signal, asked.pseudonym(grant))
        except SourceError as error:
            raise _refusal(error) from None
        metrics.SIGNALS.labels(source, outcome.lower()).inc()
        return outcome

    def templates(self) -> list[templates.Template]:
        return templates.templates()

    async def _current(self, project_id: int, refresh: bool = False) -> _Built:
        documents = await self._documents.list("source", project_id)
        built = self._built.get(project_id)
        if built and built.documents is documents and not refresh:
            return built
        is_default = await self._access.projects.name_of(project_id) == "default"
        before = self._built.get(project_id, _Built([]))
        if refresh:
            if before.broken or before.documents is not documents:
                registry.rescan()
            for source in before.sources.values():
                source.forget()
        elif before.documents is documents:
            return before
        built = _Built(documents)
        for origin in cascade.winners(documents, is_default):
            self._place(project_id, origin, built, before)
        self._built[project_id] = built
        return built

    def _place(self, project_id: int, origin: tuple[Document, bool], built: _Built, before: _Built) -> None:
        document, may_send_reader = origin
        unchanged = before.origins.get(document.id) == origin
        built.origins[document.id] = origin
        try:
            source = before.sources.get(document.id) if unchanged else None
            source = source or Source(
                project_id, check_document(document), may_send_reader, self._access, self._http, self._home
            )
        except HeadwaterError as error:
            built.broken[document.id] = descriptions.of_document(document, error.message)
            problems = [error.message]
        else:
            built.sources[document.id] = source
            problems = source.checked.warnings
        for problem in () if unchanged else problems:
            log.warning("%s", problem)


def _refusal(error: SourceError) -> Conflict:
    return Conflict(error.message, field="sourceId", retry_after=error.retry_after)


def _checked_text(text: str, name: str) -> str:
    if not 0 < len(text) <= MAX_ID_LENGTH or text != storable(text):
        raise Invalid.at(name, f"expected text of 1 to {MAX_ID_LENGTH:,} characters.")
    return text


def _checked_signal(signal: Signal) -> Signal:
    _checked_text(signal.item_id, "itemId")
    note = storable(signal.note or "").strip() or None
    if len((note or "").encode("utf-16-le")) // 2 > MAX_NOTE_LENGTH:
        raise Invalid.at("note", f"at most {MAX_NOTE_LENGTH:,} characters.")
    if signal.signal == "REPORT":
        if signal.reason is None:
            raise Invalid.at("reason", "a REPORT needs one.")
        return replace(signal, request_kind=None, note=note)
    if signal.request_kind is None:
        raise Invalid.at("requestKind", "a REQUEST needs one.")
    return replace(signal, reason=None, note=note)
