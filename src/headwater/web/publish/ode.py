"""Headwater as an Ode source. Its selectors are the feeds of the token's project."""

from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import MAX_PAGE_SIZE
from headwater.config.subscription import without_addresses
from headwater.errors import Conflict, Invalid, NotFound, Unavailable
from headwater.feeds.paging.request import PageRequest
from headwater.ode import Call, Capabilities, Chunk, Entry, ExtraField, Fetch, Selector, Source
from headwater.ode.server import DEFAULT_PATH, Endpoint, Endpoints, error_reply
from headwater.timeline.contract import SETTLED, Note
from headwater.timeline.filter import Filter
from headwater.web.auth import base_url
from headwater.web.publish.published import locate, provenance, published
from headwater.web.routing import Handler, route

# An address that has never worked counts as dead after this many polls, and no longer as silent.
_FIRST_SYNC_TRIES = 4


class _Caller(Struct, frozen=True):
    grant: Grant
    base: str


class FeedsAsSource(Source):
    # A scroll's cursor serves one direction, so a client finds new entries by reading down from the head.
    capabilities = Capabilities(
        selector_mode="ENUMERABLE",
        selector_kinds=("CATEGORY",),
        pushdown_text_search=True,
        pushdown_language=True,
        pushdown_since=True,
        max_page_size=MAX_PAGE_SIZE,
        extra_fields=(ExtraField("origin", "Origin"), ExtraField("stream", "From")),
    )

    def __init__(self, app: App) -> None:
        self._app = app

    async def selectors(self, call: Call) -> list[Selector]:
        return [Selector(feed.slug, feed.title) for feed in await self._app.feeds.list(call.caller.grant)]

    async def items(self, request: Fetch, call: Call) -> Chunk:
        pushdown = request.pushdown
        asked = PageRequest(
            feed=request.selector,
            filter=Filter(text=pushdown.text, languages=pushdown.languages),
            page_size=request.limit,
            cursor=request.cursor,
        )
        try:
            page = await self._app.pager.page(call.caller.grant, asked, entry_cursors=True)
        except NotFound:
            # In Ode a 404 would mean a wrong feed path.
            return Chunk([])
        if silent := await self._silent(call.caller.grant, page.notes):
            name = silent[0].stream_title or silent[0].source
            raise Unavailable(
                f"{len(silent)} of the feed's streams did not answer. {name}: {silent[0].message}",
                retry_after=page.retry_after,
            )
        # `since` is not left to the pager, where it would replace the feed's own `since` and so could widen
        # the feed.
        since = pushdown.since
        entries = list(takewhile(lambda entry: not since or entry.published_at >= since, page.items))
        has_more = page.has_more and len(entries) == len(page.items)
        return Chunk(
            [_as_ode(e, call.caller) for e in entries], page.next_cursor if has_more else None, has_more
        )

    async def item(self, entry_id: str, call: Call) -> Entry | None:
        if not (location := locate(entry_id)):
            return None
        source, own_id = location
        if source not in await self._app.sources.of(call.caller.grant.project_id):
            return None
        try:
            entry = await self._app.sources.item(call.caller.grant, source, own_id)
        except (Invalid, NotFound):
            return None
        except Conflict as error:
            raise Unavailable(error.message, retry_after=error.retry_after) from None
        return replace(_as_ode(entry, call.caller), id=entry_id)

    async def _silent(self, grant: Grant, notes: list[Note]) -> list[Note]:
        """A synced stream whose last poll failed is behind, but it answers with all that is stored."""
        if not (troubled := [note for note in notes if note.kind not in SETTLED]):
            return []
        health = await self._app.sync.health(grant, activity=False)
        stored = {
            (stream.source, stream.selector)
            for stream in health
            if stream.last_success or stream.kind == "REFUSED" or stream.failures >= _FIRST_SYNC_TRIES
        }
        return [note for note in troubled if (note.source, note.selector) not in stored]


def _as_ode(entry: Entry, caller: _Caller) -> Entry:
    # A client would drop a control URL, which is on the first source's host.
    return replace(published(entry, caller.base), extras=entry.extras | provenance(entry), control_url=None)


def routes(app: App) -> list[BaseRoute]:
    return [
        route(
            DEFAULT_PATH + path,
            _handler(endpoint),
            (method,),
            needs="feeds:read",
            errors=error_reply,
            audited=True,
        )
        for method, path, endpoint in Endpoints(FeedsAsSource(app)).routes()
    ]


def _handler(endpoint: Endpoint) -> Handler:
    async def ode(request: Request, app: App, grant: Grant) -> Response:
        return await endpoint(request, _Caller(without_addresses(grant), base_url(request)))

    return ode
