"""Holding back the remote pictures of sanitised HTML, since fetching one tells its host that it was read."""

import html
import re

from headwater.markup.pictures import PICTURE
from headwater.markup.tags import attributes, element, start_tag

_LINK_OR_PICTURE = re.compile(f"{element('a')}|{PICTURE.pattern}")
_POSTER = re.compile(r'(<video[^<>]*?) poster="[^"]*"')


def without_posters(markup: str) -> str:
    return _POSTER.sub(r"\1", markup)


def pictures_as_links(markup: str) -> str:
    """Each remote picture becomes a link to itself."""
    return _LINK_OR_PICTURE.sub(_held_back, without_posters(markup))


def _held_back(found: re.Match[str]) -> str:
    """A link cannot hold another, so the links to its pictures follow it."""
    is_link, links = found[0].startswith("<a"), []

    def in_its_place(picture: re.Match[str]) -> str:
        given = attributes(picture[0])
        if (address := given.get("src", "data:")).startswith("data:"):
            return picture[0]
        description = html.escape(given.get("alt", ""), quote=False)
        label = f"Picture: {description}" if description and not is_link else "Picture"
        links.append(
            f"{start_tag('a', {'href': address, 'rel': 'noopener noreferrer nofollow'})}[{label}]</a>"
        )
        return description or "Link" if is_link else ""

    rest = PICTURE.sub(in_its_place, found[0])
    return " ".join(filter(None, (rest, *links)))
