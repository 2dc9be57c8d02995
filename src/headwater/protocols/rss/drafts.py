"""What the formats have in common, and the one mapping from that to entries."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headwater.config.addresses import bare_address, private_folder, reveals
from headwater.errors import TooLarge
from headwater.markup import TEASER_LENGTH, plain_text, teaser, web_url
from headwater.markup.players import player_address, poster
from headwater.priority import giving_way
from headwater.protocols.rss.dates import is_day_first, parse_date
from headwater.protocols.rss.text import clean, with_line_breaks
from headwater.protocols.synced import UNDATED, stand_in_fragment
from headwater.timeline.entry import PRIVATE_FOLDER, Enclosure, Entry

MAX_ENTRIES = 20_000
MAX_TITLE = 1000
MAX_URL = 8000
_MAX_CATEGORIES = 30
_STAND_IN_TITLE = 120
# Earlier dates are the zero values of publishers' software.
_FIRST_YEAR = 1971
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,3}")
_TYPES = {
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".mp4": "video/mp4",
    ".m4v": "video/mp4",
    ".webm": "video/webm",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".png": "image/png",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


class EntryDraft(Struct, gc=False):
    """An entry's fields as its feed states them. `summary` and `content` are HTML; links may be relative."""

    id: str = ""
    title: str = ""
    link: str = ""
    # Used if there is no link.
    permalink: str = ""
    # From `xml:base`, absolute.
    base: str | None = None
    body_base: str | None = None
    published: str = ""
    updated: str = ""
    summary: str = ""
    content: str = ""
    author: str = ""
    language: str = ""
    image: str = ""
    sensitive: bool = False
    tags: tuple[str, ...] = ()
    enclosures: tuple[Enclosure, ...] = ()


class Channel(Struct):
    title: str
    site: str
    author: str
    language: str
    drafts: list[EntryDraft]
    icon: str = ""
    # RSS's `ttl`, in minutes.
    ttl: str = ""
    # Where a podcast says that it has moved.
    new_address: str = ""


def check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise TooLarge(f"It has more than {MAX_ENTRIES:,} entries, the limit.")


def enclosure(url: str, media_type: str | None, length: object, description: str = "") -> Enclosure:
    size = str(length).strip()
    if "/" not in (media_type or "") or media_type in ("application/octet-stream", "image/*"):
        # The type decides whether it gets a player.
        media_type = _TYPES.get("." + url.partition("?")[0].rpartition(".")[2].lower(), media_type)
    count = int(size) if size.isdecimal() and len(size) < 16 else 0
    return Enclosure(url, media_type or None, count or None, description[:MAX_TITLE] or None)


def to_entries(channel: Channel, address: str, asked: str) -> list[Entry]:
    """In the document's order. No entry may give away `address`, or `asked`, which redirected to it."""
    home = bare_address(address)
    folder = private_folder(address, web_url(channel.site) or "")
    site = (public_link(channel.site, channel, address, asked) or "").partition("#")[0]
    day_first = any(is_day_first(draft.published or draft.updated) for draft in channel.drafts)
    language = _language(channel.language)
    entries = []
    for draft in giving_way(channel.drafts):
        base = draft.base or home
        url = _url(draft.link, base) or _url(draft.permalink, base)
        if url and (url.partition("#")[0] in (address, asked) or (draft.link[:1] == "#" and base == home)):
            url = None
        body = draft.content or draft.summary
        summary = (draft.summary and _opening(draft.summary)) or _opening(draft.content)
        enclosures, image = _media(draft, base) if draft.enclosures or draft.image else ((), None)
        if not (url or draft.title or body or enclosures):
            continue
        if "\n" in body:
            body = with_line_breaks(body)
        # A channel's feed only links to each video.
        if url and "<iframe" not in body and player_address(url):
            body = poster(url) + body
        title = draft.title[:MAX_TITLE] or teaser(summary, _STAND_IN_TITLE) or "Untitled"
        extras: dict[str, Any] = {"sensitive": True} if draft.sensitive else {}
        if draft.body_base and draft.body_base != home:
            extras["base"] = draft.body_base
        links = (url, extras.get("base"), image, *(one.url for one in enclosures))
        if folder and _has_relative_link(draft) and any(folder in link for link in links if link):
            extras[PRIVATE_FOLDER] = folder
        if not url and site:
            # Without the fragment, entries of two feeds of one site would pass for the same story.
            url = site + stand_in_fragment(draft.id or draft.published or title)
        moment = parse_date(draft.published, day_first) if draft.published else None
        if draft.updated and (not moment or moment.year < _FIRST_YEAR):
            moment = parse_date(draft.updated, day_first)
        entries.append(
            Entry(
                id=draft.id,
                published_at=moment if moment and moment.year >= _FIRST_YEAR else UNDATED,
                title=title,
                url=url or "",
                summary=summary or None,
                body=body or None,
                author=(draft.author or channel.author)[:MAX_TITLE] or None,
                language=_language(draft.language) if draft.language else language,
                image_url=image,
                tags=tuple(filter(None, dict.fromkeys(draft.tags)))[:_MAX_CATEGORIES] if draft.tags else (),
                enclosures=enclosures,
                extras=extras,
            )
        )
    return entries


def public_link(link: str, channel: Channel, address: str, asked: str) -> str | None:
    """A link of the feed itself, such as its site's, unless it would give the address away."""
    url, folder = _url(link, bare_address(address)), private_folder(address, web_url(channel.site) or "")
    if not url or reveals(url, address) or reveals(url, asked):
        return None
    return None if folder and folder in url and not web_url(link) else url


def _has_relative_link(draft: EntryDraft) -> bool:
    links = (draft.link or draft.permalink, draft.image, *(one.url for one in draft.enclosures))
    return bool(draft.body_base) or any(
        link and not link.startswith(("http:", "https:", "/")) for link in links
    )


def _url(link: str, base: str) -> str | None:
    if link and not link.isprintable():
        link = clean("".join(line.strip() for line in link.splitlines()))
    if link.startswith("www."):
        link = "http://" + link
    url = web_url(link, base)
    return url.replace(" ", "%20").replace("&amp;", "&") if url and len(url) <= MAX_URL else None


def _media(draft: EntryDraft, base: str) -> tuple[tuple[Enclosure, ...], str | None]:
    found: dict[str, Enclosure] = {}
    for one in draft.enclosures:
        if url := _url(one.url, base):
            found.setdefault(url, replace(one, url=url))
    pictures = (url for url, one in found.items() if (one.type or "").startswith("image"))
    return tuple(found.values()), _url(draft.image, base) or next(pictures, None)


def _opening(markup: str) -> str:
    """The teaser, without reading more of a long body than that needs."""
    end = 2 * TEASER_LENGTH
    while end < len(markup):
        cut = markup.rfind("<", 0, end)
        text = plain_text(markup[: cut if markup.find(">", cut, end) < 0 <= cut else end])
        if len(text) > TEASER_LENGTH + 40:
            return _teaser(text)
        end *= 3
    return _teaser(plain_text(markup)) if markup else ""


def _teaser(text: str) -> str:
    text = teaser(text)
    return text if text.isprintable() else clean(text)


def _language(tag: str) -> str | None:
    found = _LANGUAGE.fullmatch(tag.strip())
    return found and found[0].replace("_", "-")
