"""Video, audio and embedded frames, in forms that load nothing until they are pressed.

A frame becomes a *poster*: a link of the class `embed`. Any reader can follow it; our pages open it in place.
"""

import html
import re
from urllib.parse import urlsplit

from headwater.markup.pictures import lazy_address
from headwater.markup.tags import REST, attributes, is_hidden, start_tag
from headwater.markup.text import web_url

_YOUTUBE = re.compile(
    r"https?://(?:(?:www\.|m\.)?youtube(?:-nocookie)?\.com/(?:embed/|v/|shorts/|watch\?v=)|youtu\.be/)"
    r"(?!videoseries|live_stream)([\w-]{11})(?![\w-])(?:.*?[?&](?:start|t)=(\d+))?",
    re.A,
)
_VIMEO = re.compile(r"https?://(?:player\.vimeo\.com/video|vimeo\.com)/(\d+)(?:(?:/|.*?[?&]h=)(\w+))?", re.A)
_INNER = re.compile(rf"<(?:source|embed|param){REST}", re.I)
_MAX_SOURCES = 8


def repair_player(name: str, markup: str, base: str | None) -> str:
    """A `video` or `audio` element. It holds a link, for the readers that drop players."""
    given = attributes(markup)
    sources: dict[str, str | None] = {}
    for one in (given, *map(attributes, _INNER.findall(markup)[:_MAX_SOURCES])):
        if address := _address(one, base):
            sources.setdefault(address, one.get("type"))
    if not sources:
        return f"<em>[{name.title()} on the original page]</em>"
    first, several = next(iter(sources)), len(sources) > 1
    picture = web_url(given.get("poster") or given.get("data-poster"), base) if name == "video" else None
    start = start_tag(name, {"src": None if several else first, "poster": picture, "controls": ""})
    choices = "".join(start_tag("source", {"src": url, "type": kind}) for url, kind in sources.items())
    return f"{start}{choices if several else ''}{start_tag('a', {'href': first})}{name.title()}</a></{name}>"


def repair_frame(markup: str, base: str | None) -> str:
    """An `iframe`, `object` or `embed`, or one of the custom elements that stand for a video."""
    given = attributes(markup)
    if video := given.get("videoid") or given.get("data-videoid"):
        given["src"] = f"https://vimeo.com/{video}" if "vimeo" in markup[:12] else f"https://youtu.be/{video}"
    inner = (attributes(tag) for tag in _INNER.findall(markup)[:_MAX_SOURCES])
    address = _address(given, base) or next(filter(None, (_address(one, base) for one in inner)), None)
    if not address or is_hidden(given):
        return ""
    if given.get("type", "").startswith("image/"):
        return start_tag("img", {"src": address, "alt": given.get("title")})
    return poster(address, given.get("title", ""))


def poster(address: str, title: str = "") -> str:
    picture = ""
    if video := _YOUTUBE.match(address):
        address = f"https://www.youtube.com/watch?v={video[1]}" + (f"&t={video[2]}" if video[2] else "")
        picture = f'<img src="https://i.ytimg.com/vi/{video[1]}/hqdefault.jpg" alt="">'
        label = "Watch on YouTube"
    elif video := _VIMEO.match(address):
        address, label = "/".join(filter(None, ("https://vimeo.com", *video.groups()))), "Watch on Vimeo"
    else:
        try:
            label = f"Open from {(urlsplit(address).hostname or '').removeprefix('www.')}"
        except ValueError:
            return ""
    if title and "video player" not in title.lower():
        label += f": {title[:200]}"
    return (
        f"{start_tag('a', {'href': address, 'class': 'embed'})}{picture}<span>{html.escape(label)}</span></a>"
    )


def player_address(link: str) -> str | None:
    """The player of a video's page, for the sites whose players are known."""
    if video := _YOUTUBE.match(link):
        return f"https://www.youtube-nocookie.com/embed/{video[1]}?autoplay=1&start={video[2] or 0}"
    if video := _VIMEO.match(link):
        key = f"&h={video[2]}" if video[2] else ""
        return f"https://player.vimeo.com/video/{video[1]}?autoplay=1&dnt=1{key}"
    return None


def _address(given: dict[str, str], base: str | None) -> str | None:
    stated = given.get("value") if given.get("name") == "movie" else given.get("src") or given.get("data")
    address = lazy_address(given) or stated or ""
    return web_url(address, base or ("https:" if address.startswith("//") else None))
