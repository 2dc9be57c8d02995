"""A file's bytes as an entry."""

import re
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from lxml import etree

from headwater.markup import plain_text, storable, teaser, web_url
from headwater.protocols.decoding import decode
from headwater.protocols.rss.dates import parse_date
from headwater.protocols.rss.text import clean, paragraphs
from headwater.timeline.entry import Entry, Kind

MAX_TEXT = 1_000_000

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,20000}?\n)---[ \t]*(?:\n|\Z)", re.S)
_HEADING = re.compile(r"\s*<h1>(.*?)</h1>", re.S)


def read_entry(id: str, name: str, kind: Kind, media_type: str, data: bytes, modified: datetime) -> Entry:
    """`name` is the path within the folder. Raises `Invalid` for a file that is not what its name says."""
    fields = _READERS[media_type](data) if kind != "image" else {}
    body = storable(fields.get("body") or "")[:MAX_TEXT]
    return Entry(
        id=id,
        kind=kind,
        published_at=fields.get("date") or modified,
        title=clean(str(fields.get("title") or ""))[:500] or clean(PurePosixPath(name).stem),
        url=web_url(clean(str(fields.get("url") or ""))) or "",
        summary=clean(teaser(plain_text(body[:20_000]))) or None,
        body=body or None,
        author=clean(str(fields.get("author") or ""))[:500] or None,
        extras={"path": name},
    )


def _text(data: bytes) -> dict[str, Any]:
    return {"body": paragraphs(decode(data)[:MAX_TEXT])}


def _markdown(data: bytes) -> dict[str, Any]:
    from markdown_it import MarkdownIt

    text, fields = re.sub(r"\r\n?", "\n", decode(data)[:MAX_TEXT]), {}
    if (front := _FRONT_MATTER.match(text)) and (fields := _front_matter(front[1])):
        text = text[front.end() :]
    body = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    if not fields.get("title") and (heading := _HEADING.match(body)):
        fields["title"], body = plain_text(heading[1]), body[heading.end() :]
    return {**fields, "body": body, "date": parse_date(fields.get("date", ""))}


def _front_matter(text: str) -> dict[str, str]:
    import yaml

    try:
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}
    if not isinstance(fields, dict):
        return {}
    return {str(name).lower(): value if isinstance(value, str) else "" for name, value in fields.items()}


def _html(data: bytes) -> dict[str, Any]:
    page = etree.fromstring(b"<html>" + storable(decode(data)).encode(), etree.HTMLParser(encoding="utf-8"))
    body = page.find("body")
    return {
        "title": page.xpath("string(//title)") or page.xpath("string(//h1)"),
        "author": page.xpath("string(//meta[@name='author']/@content)"),
        "body": "" if body is None else etree.tostring(body, encoding="unicode", method="html"),
    }


def _pdf(data: bytes) -> dict[str, Any]:
    from headwater.protocols.pdf import read_pdf

    return read_pdf(data, MAX_TEXT)


def _mail(data: bytes) -> dict[str, Any]:
    from headwater.protocols.mail.message import fields_of, parse

    return dict(fields_of(parse(data)))


_READERS = {
    "text/plain": _text,
    "text/markdown": _markdown,
    "text/html": _html,
    "application/pdf": _pdf,
    "message/rfc822": _mail,
}
