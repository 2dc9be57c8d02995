"""Each feed for feed readers: `/<slug>.atom` and `/<slug>.json`."""

import hashlib
import re
from collections.abc import Callable
from datetime import datetime
from html import escape
from typing import Any
from uuid import UUID

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater import clock
from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import Feed
from headwater.config.subscription import without_addresses
from headwater.errors import Forbidden
from headwater.feeds.paging.request import PageRequest
from headwater.timeline.entry import Entry
from headwater.web.auth import authenticate, base_url
from headwater.web.publish.published import content_of, provenance, published
from headwater.web.routing import route

# A document has this many entries, or the feed's page size if that is larger. A reader that polls seldom
# needs more than one page.
ENTRIES = 50
READ_SECONDS = 10.0

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Document(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    title: str
    notice: str | None
    page_url: str
    # None if it would have to hold a key.
    own_url: str | None
    updated: datetime
    entries: list[Entry]


def routes(app: App) -> list[BaseRoute]:
    return [route("/{slug}.atom", atom, needs="own"), route("/{slug}.json", json_feed, needs="own")]


async def atom(request: Request, app: App, _: None) -> Response:
    return await _respond(request, app, "atom", _write_atom, "application/atom+xml; charset=utf-8")


async def json_feed(request: Request, app: App, _: None) -> Response:
    return await _respond(request, app, "json", _write_json, "application/feed+json")


async def _respond(
    request: Request, app: App, suffix: str, write: Callable[[_Document], bytes], media_type: str
) -> Response:
    grant, feed = await _admit(request, app)
    limit = max(ENTRIES, feed.definition.page_size)
    reading = await app.pager.read(
        without_addresses(grant), PageRequest(feed=feed.slug), limit, seconds=READ_SECONDS
    )
    base, installation = base_url(request), app.access.keyring.derive("published ids")

    def urn(name: str) -> str:
        digest = hashlib.blake2s(name.encode(), key=installation[:32], digest_size=16).digest()
        return UUID(bytes=digest, version=4).urn

    entries = [published(entry, base) for entry in reading.entries]
    # Only the streams' names are given, since a note's wording changes by the second and would change the
    # ETag.
    missing = ", ".join(sorted({note.stream_title or note.source for note in reading.notes}))
    body = write(
        _Document(
            id=urn(f"feed-{feed.id}"),
            title=feed.title,
            notice=f"Unavailable or behind: {missing}." if missing else None,
            page_url=f"{base}/{feed.slug}",
            own_url=None if "key" in request.query_params else f"{base}/{feed.slug}.{suffix}",
            updated=max((e.published_at for e in entries), default=clock.from_micros(feed.updated_at)),
            entries=[msgspec.structs.replace(entry, id=urn(entry.id)) for entry in entries],
        )
    )
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    known = {each.strip().removeprefix("W/") for each in request.headers.get("If-None-Match", "").split(",")}
    if known & {tag, "*"}:
        return Response(None, 304, {"ETag": tag})
    return Response(body, headers={"ETag": tag}, media_type=media_type)


async def _admit(request: Request, app: App) -> tuple[Grant, Feed]:
    slug = request.path_params["slug"]
    if "key" not in request.query_params:
        grant = await authenticate(request, app)
        return grant, await app.feeds.get(grant, slug)
    grant, feed_id = await app.access.feed_keys.grant_for(request.query_params["key"].strip())
    request.scope["grant"] = grant
    await app.access.limiter.spend(grant)
    feed = await app.feeds.by_id(feed_id)
    if not feed or feed.slug != slug:
        raise Forbidden("This key is for another feed.")
    return grant, feed


def _element(name: str, text: str | None = None, /, **attributes: object) -> str:
    """Nothing at all, if there is nothing to say."""
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value)
    if text is None:
        return f"<{name}{written}/>" if attributes.get("href") or attributes.get("term") else ""
    return f"<{name}{written}>{escape(text, quote=False)}</{name}>"


def _atom_entry(entry: Entry) -> str:
    time = msgspec.to_builtins(entry.published_at)
    facts = provenance(entry)
    stream = facts.pop("stream", None)
    parts = [
        f'<entry xml:lang="{escape(entry.language)}">' if entry.language else "<entry>",
        _element("id", entry.id),
        _element("title", entry.title),
        _element("link", href=entry.url),
        _element("published", time),
        _element("updated", time),
        f"<author>{_element('name', entry.author)}</author>" if entry.author else "",
        *(
            _element("category", term=value, scheme=f"urn:headwater:{key}")
            for key, value in facts.items()
            if key == "origin" or entry.origin == "minted"
        ),
        *(_element("category", term=tag) for tag in entry.tags),
        *(
            _element("link", rel="enclosure", href=e.url, type=e.type, length=e.length)
            for e in entry.enclosures
        ),
        f'<media:thumbnail url="{escape(entry.image_url)}"/>' if entry.image_url else "",
        f"<source>{_element('title', stream)}</source>" if stream else "",
        _element("summary", entry.summary),
        _element("content", content_of(entry) or None, type="html"),
        "</entry>\n",
    ]
    return "".join(parts)


def _write_atom(document: _Document) -> bytes:
    parts = [
        '<?xml version="1.0" encoding="utf-8"?>\n',
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:media="http://search.yahoo.com/mrss/">',
        _element("id", document.id),
        _element("title", document.title),
        _element("subtitle", document.notice),
        _element("link", href=document.page_url),
        _element("link", rel="self", href=document.own_url),
        _element("updated", msgspec.to_builtins(document.updated)),
        "<author><name>Headwater</name></author>\n",
        *map(_atom_entry, document.entries),
        "</feed>\n",
    ]
    return _NOT_XML.sub("", "".join(parts)).encode()


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _json_item(entry: Entry) -> dict[str, Any]:
    attachments = [
        _filled(url=e.url, mime_type=e.type or "application/octet-stream", size_in_bytes=e.length)
        for e in entry.enclosures
    ]
    optional = _filled(
        summary=entry.summary,
        external_url=entry.shared_url,
        image=entry.image_url,
        authors=entry.author and [{"name": entry.author}],
        language=entry.language,
        tags=entry.tags,
        attachments=attachments,
        _headwater=provenance(entry),
    )
    return {
        "id": entry.id,
        "url": entry.url,
        "title": entry.title,
        "date_published": entry.published_at,
        "content_html": content_of(entry),
        **optional,
    }


def _write_json(document: _Document) -> bytes:
    return msgspec.json.encode(
        {
            "version": "https://jsonfeed.org/version/1.1",
            "title": document.title,
            **_filled(
                description=document.notice, home_page_url=document.page_url, feed_url=document.own_url
            ),
            "items": [_json_item(entry) for entry in document.entries],
        }
    )
