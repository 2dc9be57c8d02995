"""A post as an entry."""

import html
import re

from headwater import clock
from headwater.markup import teaser
from headwater.protocols.foreign import Json, present
from headwater.protocols.posts import authored_at, made_title
from headwater.timeline.entry import Enclosure, Entry

POST_URI = re.compile(r"at://(did:[\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)")

_WARNINGS = {
    "porn": "Adult content",
    "sexual": "Sexually suggestive",
    "nudity": "Nudity",
    "graphic-media": "Graphic media",
    "gore": "Graphic media",
    "!warn": "Content warning",
    "!hide": "Hidden by moderators",
}


def sort_time(post: Json) -> int | None:
    """What lists are sorted by: the earlier of two times, to the millisecond."""
    times = [time for time in (post["record"]["createdAt"].time, post["indexedAt"].time) if time is not None]
    return min(times) // 1000 * 1000 if times else None


def entry_id(post: Json, reposter: Json) -> str | None:
    """A post can appear as itself and as several reposts."""
    uri, by = post["uri"].text, reposter["did"].text
    return f"{uri}|{by}" if uri and by else uri


def wants_login(post: Json) -> bool:
    return "!no-unauthenticated" in _labels(post)


def to_entry(post: Json, reposter: Json, time: int, *, signed_in: bool) -> Entry | None:
    identity, url = entry_id(post, reposter), _web_link(post)
    if not identity or not url or (wants_login(post) and not signed_in):
        return None
    record, embed = post["record"], post["embed"]
    media = embed["media"] or embed
    card, author = media["external"], _handle(post["author"])
    words = " ".join((record["text"].text or "").split())
    warning = _warning(post)
    features = [feature for facet in record["facets"] for feature in facet["features"]]
    shared = card["uri"].url or next(filter(None, (feature["uri"].url for feature in features)), None)
    # A gallery holds more pictures than the older embed, under other names.
    images = [*media["images"], *media["items"]]
    thumbnails = (image["thumb"].url or image["thumbnail"].url for image in images)
    enclosures = [
        Enclosure(address, "image/jpeg", None, image["alt"].text)
        for image in images
        if (address := image["fullsize"].url)
    ]
    if playlist := media["playlist"].url:
        enclosures.append(Enclosure(playlist, "application/x-mpegURL", None, media["alt"].text))
    tags = (*record["tags"].texts, *(tag for feature in features if (tag := feature["tag"].text)))
    return Entry(
        id=identity,
        published_at=clock.from_micros(time),
        title=made_title(words or card["title"].text or f"Post by {author or 'someone'}"),
        url=url,
        summary=teaser(words) or None,
        body=_rich_text(record) + _card(card) + _quote(embed, signed_in) or None,
        author=author,
        language=record["langs"][0].text,
        image_url=next(thumbnails, None) or media["thumbnail"].url or card["thumb"].url,
        shared_url=None if embed["record"].is_object else shared,
        tags=tuple(dict.fromkeys(tags)),
        enclosures=tuple(enclosures),
        extras=present(
            sensitive=bool(warning),
            contentWarning=warning,
            authorName=post["author"]["displayName"].text,
            repostedBy=_handle(reposter),
            authoredAt=authored_at(record["createdAt"].time, time),
            replies=post["replyCount"].integer or None,
            reposts=post["repostCount"].integer or None,
            likes=post["likeCount"].integer or None,
        ),
    )


def _labels(post: Json) -> list[str | None]:
    labels = (*post["labels"], *post["author"]["labels"])
    return [label["val"].text for label in labels if not label["neg"].flag]


def _warning(post: Json) -> str | None:
    return ", ".join(dict.fromkeys(_WARNINGS[name] for name in _labels(post) if name in _WARNINGS)) or None


def _handle(profile: Json) -> str | None:
    return f"@{handle}" if (handle := profile["handle"].text) else None


def _web_link(post: Json) -> str | None:
    found = POST_URI.fullmatch(post["uri"].text or "")
    return f"https://bsky.app/profile/{found[1]}/post/{found[2]}" if found else None


def _link(url: str, text: str) -> str:
    return f'<a href="{html.escape(url)}">{html.escape(text)}</a>'


def _rich_text(record: Json) -> str:
    """The text with its links, which are located by UTF-8 offsets."""
    if not record["text"].text:
        return ""
    raw = str(record["text"].plain()).encode()
    links = sorted(
        (facet["index"]["byteStart"].integer or 0, facet["index"]["byteEnd"].integer or 0, url)
        for facet in record["facets"]
        for feature in facet["features"]
        if (url := feature["uri"].url)
    )
    parts, done = [], 0
    for start, end, url in links:
        if done <= start < end <= len(raw):
            parts += [
                html.escape(raw[done:start].decode(errors="ignore")),
                _link(url, raw[start:end].decode(errors="ignore")),
            ]
            done = end
    parts.append(html.escape(raw[done:].decode(errors="ignore")))
    return "<p>" + "".join(parts).replace("\n", "<br>") + "</p>"


def _card(card: Json) -> str:
    url = card["uri"].url
    if not url:
        return ""
    description = html.escape(card["description"].text or "")
    return f"<p>{_link(url, card['title'].text or url)}{'<br>' if description else ''}{description}</p>"


def _quote(embed: Json, signed_in: bool) -> str:
    quoted = embed["record"]["record"] or embed["record"]
    url = _web_link(quoted)
    if not url or not quoted["value"] or (wants_login(quoted) and not signed_in):
        return ""
    shown = _warning(quoted) or _rich_text(quoted["value"])
    return f"<blockquote><p>{_link(url, _handle(quoted['author']) or 'Quoted post')}</p>{shown}</blockquote>"
