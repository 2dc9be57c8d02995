"""Clips in Google Reader's style, which other readers import."""

from html import escape
from typing import Any

from headwater import clock
from headwater.catalog.reader import Reader
from headwater.config.subscription import sees_addresses
from headwater.subscriptions.stars.reading import ORIGIN_FIELD
from headwater.timeline.entry import Entry

STARRED = "user/-/state/com.google/starred"


def as_record(reader: Reader, item: Entry, clipped_at: int) -> dict[str, Any]:
    published, origin = (
        clock.to_micros(item.published_at),
        {"title": escape(item.stream_title or "", quote=False)},
    )
    subscription = reader.project.subscriptions.get(int(item.subscription or 0))
    if subscription and subscription.has_address and not subscription.erased and sees_addresses(reader.grant):
        origin |= {"streamId": f"feed/{subscription.address}", "htmlUrl": subscription.site_url or ""}
    links = [{"href": item.url, "type": "text/html"}] if item.url else []
    return {
        "id": f"tag:google.com,2005:reader/item/{int(item.id):016x}",
        "title": escape(item.title, quote=False),
        "author": escape(item.author or "", quote=False),
        "published": published // clock.SECOND,
        "timestampUsec": str(published),
        "crawlTimeMsec": str(published // 1000),
        "starred": clipped_at // clock.SECOND,
        "canonical": links,
        "alternate": links,
        "content": {"content": item.body or escape(item.summary or "")},
        "categories": [STARRED, *(f"user/-/label/{tag}" for tag in item.tags)],
        "enclosure": [{"href": one.url, "type": one.type} for one in item.enclosures],
        "origin": origin,
        ORIGIN_FIELD: item.origin,
    }
