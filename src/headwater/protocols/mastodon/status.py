"""A status as an entry."""

import html
import mimetypes
import re

import lxml.html
from yarl import URL

from headwater import clock
from headwater.markup import plain_text, teaser, web_url
from headwater.protocols.foreign import Json, present
from headwater.protocols.posts import authored_at, made_title
from headwater.timeline.entry import Enclosure, Entry

_LINK = re.compile(r"""<a\s[^<>]*?href=["']([^"'<>]+)["'][^<>]*>((?:(?!</?a\b).){0,500})""", re.I | re.S)
_PARSER = lxml.html.HTMLParser(encoding="utf-8")
_MEDIA_TYPES = {"image": "image/jpeg", "gifv": "video/mp4", "video": "video/mp4", "audio": "audio/mpeg"}


def to_entry(row: Json, time: int, host: str, cursor: str | None) -> Entry | None:
    """A boost keeps its own id and time, and shows the post it boosts."""
    boost = row["reblog"].is_object
    status = row["reblog"] if boost else row
    status_id, url = row["id"].text, status["url"].url or status["uri"].url
    if not status_id or not url:
        return None
    author = _handle(status["account"], host)
    content, warning, card = status["content"].text or "", status["spoiler_text"].text, status["card"]
    own_content, quote = _without_fallback(content), _quote(status["quote"], host)
    is_quote = status["quote"].is_object or own_content != content
    words = plain_text(own_content)
    media = list(status["media_attachments"])
    images = (each["preview_url"].url or (each["type"].text == "image" and each["url"].url) for each in media)
    return Entry(
        id=status_id,
        published_at=clock.from_micros(time),
        # The title is always in view, so it must not give away what a warning covers.
        title=made_title(warning or words or card["title"].text or f"Post by {author or 'someone'}"),
        url=url,
        summary=teaser(words) or None,
        # Where the quoted post is pending or gone, the fallback is the only link to it.
        body=(own_content if quote else content) + _poll(status["poll"]) + quote or None,
        author=author,
        language=status["language"].text,
        image_url=next(filter(None, images), None) or card["image"].url,
        shared_url=None if is_quote else card["url"].url or _first_link(content),
        tags=tuple(name for tag in status["tags"] if (name := tag["name"].text)),
        enclosures=tuple(filter(None, map(_enclosure, media))),
        extras=present(
            sensitive=status["sensitive"].flag or bool(warning),
            contentWarning=warning,
            authorName=status["account"]["display_name"].text,
            boostedBy=_handle(row["account"], host) if boost else None,
            authoredAt=authored_at(status["created_at"].time, time),
            linkTitle=card["title"].text,
            replies=status["replies_count"].integer or None,
            boosts=status["reblogs_count"].integer or None,
            favourites=status["favourites_count"].integer or None,
        ),
        cursor=cursor,
    )


def _handle(account: Json, host: str) -> str | None:
    """`@user@host`, also for the server's own users, whose `acct` has no host."""
    name = account["acct"].text
    if not name:
        return None
    if "@" in name:
        return f"@{name}"
    try:
        return f"@{name}@{URL(account['url'].url or '').host or host}"
    except ValueError:
        return f"@{name}@{host}"


def _without_fallback(content: str) -> str:
    """Servers add "RE: " and a link to a quote, in an element that a client which shows quotes removes."""
    if "quote-inline" not in content:
        return content
    body = lxml.html.document_fromstring(b"<html><body>" + content.encode(), _PARSER)[0]
    if not (fallbacks := body.xpath(".//*[contains(@class, 'quote-inline')]")):
        return content
    for fallback in fallbacks:
        fallback.drop_tree()
    return lxml.html.tostring(body, encoding="unicode").partition(">")[2].removesuffix("</body>")


def _first_link(content: str) -> str | None:
    for link in _LINK.finditer(content):
        is_name = plain_text(link[2]).startswith(("@", "#")) or content[: link.start()].endswith(("@", "#"))
        if not is_name and (url := web_url(html.unescape(link[1]))):
            return url
    return None


def _enclosure(media: Json) -> Enclosure | None:
    url = media["url"].url or media["remote_url"].url
    if not url:
        return None
    guess = mimetypes.types_map.get("." + url.partition("?")[0].rpartition(".")[2].lower())
    return Enclosure(
        url, guess or _MEDIA_TYPES.get(media["type"].text or ""), None, media["description"].text
    )


def _poll(poll: Json) -> str:
    options = "".join(f"<li>{html.escape(option['title'].text or '')}</li>" for option in poll["options"])
    return f"<ul>{options}</ul>" if options else ""


def _quote(quote: Json, host: str) -> str:
    status = quote["quoted_status"] or quote
    url = status["url"].url
    if not url:
        return ""
    # What the quoted author put behind a warning stays behind the link.
    shown = html.escape(status["spoiler_text"].text or "") or _without_fallback(status["content"].text or "")
    author = html.escape(_handle(status["account"], host) or "Quoted post")
    return f'<blockquote><p><a href="{html.escape(url)}">{author}</a></p>{shown}</blockquote>'
