"""JSON Feed. A field of the wrong type is read if its meaning is plain, and otherwise left out."""

import json
from typing import Any

from headwater.errors import Invalid, TooLarge
from headwater.markup import storable
from headwater.protocols.rss.drafts import Channel, EntryDraft, check_count, enclosure
from headwater.protocols.rss.text import loose_text, paragraphs
from headwater.protocols.rss.xml import MAX_TAGS, NotRecognised


def read_json_feed(text: str) -> Channel:
    if len(text) > MAX_TAGS and text.count("{") + text.count("[") > MAX_TAGS:
        raise TooLarge(f"It has more than {MAX_TAGS:,} objects and lists, the limit.")
    try:
        # The parser is not strict, since publishers put raw line breaks in strings. Numbers stay as they are
        # written.
        feed = json.JSONDecoder(strict=False, parse_int=str, parse_float=str).raw_decode(text)[0]
    except RecursionError:
        raise TooLarge("Its JSON is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise Invalid(f"Its JSON is cut off or damaged at line {error.lineno}.") from None
    if not isinstance(feed, dict) or not (
        "jsonfeed" in _text(feed, "version") or _objects(feed.get("items"))
    ):
        raise NotRecognised("This is JSON, but not a JSON Feed: perhaps an error that was sent as a success.")
    items = _objects(feed.get("items"))
    check_count(len(items))
    title = loose_text(_text(feed, "title"))
    return Channel(
        title,
        _text(feed, "home_page_url"),
        _authors(feed),
        _text(feed, "language"),
        list(map(_read, items)),
        icon=_text(feed, "favicon") or _text(feed, "icon"),
    )


def _read(item: dict[str, Any]) -> EntryDraft:
    entry_id = _text(item, "id")
    return EntryDraft(
        id=entry_id,
        title=loose_text(_text(item, "title")),
        link=_text(item, "url") or _text(item, "external_url"),
        permalink=entry_id if entry_id.startswith("http") else "",
        published=_text(item, "date_published"),
        updated=_text(item, "date_modified"),
        summary=paragraphs(_text(item, "summary")),
        content=_text(item, "content_html") or paragraphs(_text(item, "content_text")),
        author=_authors(item),
        language=_text(item, "language"),
        image=_text(item, "image") or _text(item, "banner_image"),
        tags=tuple(_names(item.get("tags"))),
        enclosures=tuple(
            enclosure(_text(one, "url"), _text(one, "mime_type"), one.get("size_in_bytes"))
            for one in _objects(item.get("attachments"))
        ),
    )


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if isinstance(value, list) and value:
        value = value[0]
    return storable(value).strip() if isinstance(value, str) else ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _objects(value: Any) -> list[dict[str, Any]]:
    # PHP writes a list with gaps as an object with numbers for keys.
    if isinstance(value, dict) and all(key.isdecimal() for key in value):
        value = list(value.values())
    return [one for one in _listed(value) if isinstance(one, dict)]


def _names(value: Any) -> list[str]:
    names = (_text(one if isinstance(one, dict) else {"name": one}, "name") for one in _listed(value)[:100])
    return [loose_text(name) for name in names if name]


def _authors(fields: dict[str, Any]) -> str:
    return ", ".join(_names(fields.get("authors")) or _names(fields.get("author")))
