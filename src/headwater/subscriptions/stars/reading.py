"""Other readers' exports of starred entries.

The top level tells them apart: `items` is Google Reader's style, `entries` Miniflux and a bare list Feedbin.
An entry's fields have different names in each, and those never clash.
"""

import json
import re
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from headwater import clock
from headwater.config.addresses import host_of
from headwater.config.feed import RSS
from headwater.errors import Invalid
from headwater.markup import counted, plain_text, storable, teaser, web_url
from headwater.protocols.rss.dates import parse_date
from headwater.protocols.rss.text import unescape
from headwater.timeline.entry import Enclosure, Entry

# An export of Headwater's own says here where an item came from.
ORIGIN_FIELD = "headwaterOrigin"

_MAX_NAME_LENGTH = 1000
_MAX_TAGS = 50
_NUMBER = re.compile(r"(\d{1,16})(?:\.\d*)?")
_STARRED = re.compile(r"user/[^/]*/state/com\.google/starred")
_LABEL = re.compile(r"user/[^/]*/label/(.+)")
_STREAM = re.compile(r"feed/|user/[^/]*/(?:state|label)/")

Record = dict[str, Any]


class ExportedStar(Struct, frozen=True):
    entry: Entry
    starred_at: int
    # It only helps to find the subscription, and is never stored.
    feed_address: str


class Export(Struct, frozen=True):
    stars: list[ExportedStar]
    # What the file holds or lacks that its owner should know of.
    notes: list[str]


def read_export(data: bytes) -> Export:
    try:
        top = json.loads(data)
    except json.JSONDecodeError as error:
        raise Invalid(f"It is not valid JSON: see line {error.lineno}, column {error.colno}.") from None
    except (ValueError, RecursionError):
        raise Invalid("It is not valid JSON in UTF-8.") from None
    lists = [top.get(name) for name in ("items", "entries")] if isinstance(top, dict) else [top]
    listed = next((one for one in lists if isinstance(one, list)), None)
    if "jsonfeed.org" in _text(top, "version"):
        raise Invalid("This is a feed, not an export. Follow its address instead.")
    records = [one for one in listed or () if _link(one) or _title(one) or _body(one)]
    if listed is None or (listed and not records):
        raise Invalid("It is JSON, but not an export of starred entries.")
    starred, notes = _starred(_text(top, "id"), records), []
    if unusable := len(listed) - len(records):
        notes.append(f"{counted(unusable, 'entry', 'entries')} had no link, title or text.")
    if others := len(records) - len(starred):
        notes.append(f"Left out {counted(others, 'entry', 'entries')} without a star.")
    if (stated := _NUMBER.fullmatch(str(_at(top, "total")))) and (total := int(stated[1])) > len(listed):
        notes.append(
            f"It holds only {len(listed):,} of {total:,} entries. Export the rest, and import them too."
        )
    return Export(list(map(_star, starred)), notes)


def _starred(stream_id: str, records: list[Record]) -> list[Record]:
    def has_star(record: Record) -> bool:
        is_flagged = str(record.get("starred")).lower() not in ("none", "false", "0", "")
        return is_flagged or any(map(_STARRED.fullmatch, _texts(record, "categories")))

    if _STARRED.fullmatch(stream_id):
        return records
    # A file of a whole feed, or of shared entries, has the same shape as one of stars.
    is_other_list = _STREAM.match(stream_id) and not stream_id.endswith("/starred")
    if is_other_list or any("starred" in record or has_star(record) for record in records):
        return list(filter(has_star, records))
    return [record for record in records if not any(map(_LABEL.fullmatch, _texts(record, "categories")))]


def _star(record: Record) -> ExportedStar:
    starred_at = _time(record, "starred", "actionTimestamp")
    dates = ("published", "published_at", "created_at", "crawlTimeMsec", "timestampUsec")
    now = clock.from_micros(clock.now())
    published_at, body = min(_time(record, *dates) or starred_at or now, now), _body(record)
    labels = [label[1] for label in map(_LABEL.fullmatch, _texts(record, "categories")) if label]
    tags = [*labels, *_texts(record, "tags")]
    if record.get(ORIGIN_FIELD) == "minted":
        tags.insert(0, "Written by a model")
    entry = Entry(
        id="",
        source=RSS,
        url=_link(record),
        title=_title(record),
        published_at=published_at,
        body=body or None,
        summary=teaser(plain_text(body[:20_000])) or None,
        author=_name(record, "author") or None,
        stream_title=_name(record, "origin.title", "feed.title") or host_of(_link(record)) or "Imported",
        tags=tuple(dict.fromkeys(tag[:_MAX_NAME_LENGTH] for tag in tags[:_MAX_TAGS])),
        enclosures=_enclosures(record),
    )
    feed = _text(record, "origin.feedUrl", "feed.feed_url", "origin.streamId").removeprefix("feed/")
    return ExportedStar(entry, clock.to_micros(min(starred_at or published_at, now)), feed)


def _link(record: object) -> str:
    paths = ("canonical.0.href", "alternate.0.href", "url", "canonicalUrl")
    return next(filter(None, (web_url(_text(record, path)) for path in paths)), "")


def _title(record: object) -> str:
    return _name(record, "title")


def _body(record: object) -> str:
    return _text(record, "content.content", "content", "summary.content")


def _enclosures(record: Record) -> tuple[Enclosure, ...]:
    listed = record.get("enclosure") or record.get("enclosures")
    return tuple(
        Enclosure(url, _name(one, "type", "mime_type") or None)
        for one in (listed[:_MAX_TAGS] if isinstance(listed, list) else ())
        if (url := web_url(_text(one, "href", "url")))
    )


def _time(record: Record, *names: str) -> datetime | None:
    for value in (str(record.get(name) or "").strip() for name in names):
        if number := _NUMBER.fullmatch(value):
            # Seconds, milliseconds and microseconds all occur.
            seconds = int(number[1])
            while seconds > 10**11:
                seconds //= 1000
            if seconds:
                return datetime.fromtimestamp(seconds, UTC)
        elif value and (moment := parse_date(value)) and moment.year > 1:
            return moment
    return None


def _name(record: object, *paths: str) -> str:
    return " ".join(unescape(_text(record, *paths)[:_MAX_NAME_LENGTH]).split())


def _texts(record: Record, name: str) -> list[str]:
    listed = record.get(name)
    return [one for one in listed if isinstance(one, str)] if isinstance(listed, list) else []


def _text(record: object, *paths: str) -> str:
    values = (_at(record, path) for path in paths)
    return next((storable(value).strip() for value in values if isinstance(value, str) and value.strip()), "")


def _at(value: object, path: str) -> object:
    for step in path.split("."):
        if step == "0":
            value = value[0] if isinstance(value, list) and value else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
