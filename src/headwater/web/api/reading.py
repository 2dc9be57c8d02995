"""Calls for the timeline and its sources."""

from msgspec import Struct

from headwater.access.grant import Grant
from headwater.app import App
from headwater.feeds.paging.request import Page, PageRequest
from headwater.sources.descriptions import Description, Health
from headwater.sources.sync.health import StreamHealth
from headwater.timeline.contract import FacetValue, RequestKind, Signal, SignalOutcome
from headwater.timeline.entry import Entry
from headwater.web.api.calls import Calls

call = Calls("Reading")


class SourceQuery(Struct):
    refresh: bool = False


class SourceList(Struct):
    sources: list[Description]


class HealthReport(Struct):
    sources: list[Health]
    streams: list[StreamHealth]


class FacetQuery(Struct, rename="camel"):
    source_id: str
    key: str
    parent: str | None = None


class FacetLevel(Struct):
    values: list[FacetValue]


class EntryQuery(Struct, rename="camel"):
    source_id: str
    item_id: str


class SignalRequest(Signal, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source_id: str
    # The short spelling of `requestKind`.
    kind: RequestKind | None = None


class SignalAnswer(Struct):
    outcome: SignalOutcome


@call("POST", "page", "feeds:read")
async def read_page(app: App, grant: Grant, body: PageRequest) -> Page:
    """A page of a saved `feed` or of `streams`. A source that fails becomes a note."""
    return await app.pager.page(grant, body)


@call("GET", "item", "feeds:read")
async def get_entry(app: App, grant: Grant, query: EntryQuery) -> Entry:
    """One entry in full; for an `rss` teaser, with its page's article. 404 if its source no longer has it."""
    return await app.articles.in_full(grant, await app.sources.item(grant, query.source_id, query.item_id))


@call("GET", "sources", "feeds:read")
async def list_sources(app: App, grant: Grant, query: SourceQuery) -> SourceList:
    """Every source, with its capabilities and selectors or else an `error`. `refresh` asks anew."""
    return SourceList(await app.sources.describe(grant, query.refresh))


@call("GET", "health", "feeds:read")
async def source_health(app: App, grant: Grant) -> HealthReport:
    """The last success, error and next try of each live source and each synced stream."""
    return HealthReport(await app.sources.health(grant), await app.sync.health(grant))


@call("GET", "facet-values", "feeds:read")
async def facet_values(app: App, grant: Grant, query: FacetQuery) -> FacetLevel:
    """One level of a facet's tree. 409 if the source is unknown or cooling down."""
    return FacetLevel(await app.sources.facet_values(grant, query.source_id, query.key, query.parent))


@call("POST", "signal", "signals:write")
async def send_signal(app: App, grant: Grant, body: SignalRequest) -> SignalAnswer:
    """Sends a report or a request about an entry to its source. 409 if it did not get there."""
    signal = Signal(
        item_id=body.item_id,
        signal=body.signal,
        reason=body.reason,
        request_kind=body.request_kind or body.kind,
        note=body.note,
    )
    return SignalAnswer(await app.sources.signal(grant, body.source_id, signal))
