"""Links from one place in a body to another. Only their targets keep an id."""

import html
import re
from urllib.parse import unquote

from headwater.markup.tags import REST
from headwater.markup.text import join_url

# No id of a page around the body starts like this, so a body cannot take the place of one.
PREFIX = "in-"

_LINK = re.compile(r"""href=(["'])([^"'<>#]*+)#([^"'<>]++)\1""")
_TAG = re.compile(rf"<[a-zA-Z]\w*+{REST}")
_TARGET = re.compile(r"""\s(id|name)=(["'])([^"'<>]++)\2""")


def link_footnotes(markup: str, base: str | None) -> str | None:
    """With those links and ids prefixed and the other ids gone. None if the body has no such link."""
    page = (base or "").partition("#")[0]

    def wanted_by(link: re.Match[str]) -> str | None:
        is_here = not link[2] or join_url(page, html.unescape(link[2])).rstrip("/") == page.rstrip("/")
        return _id(link[3]) if is_here else None

    if not ((" id=" in markup or " name=" in markup) and (with_fragment := _LINK.findall(markup))):
        return None
    targets = {_id(name) for _, _, name in _TARGET.findall(markup)}
    if targets.isdisjoint(_id(name) for _, _, name in with_fragment):
        return None
    linked = targets.intersection(map(wanted_by, _LINK.finditer(markup)))

    def link(found: re.Match[str]) -> str:
        return f'href="#{id}"' if (id := wanted_by(found)) in linked else found[0]

    def target(found: re.Match[str]) -> str:
        return f' id="{id}"' if (id := _id(found[3])) in linked else ""

    return _TAG.sub(lambda tag: _TARGET.sub(target, _LINK.sub(link, tag[0])), markup) if linked else None


def links(markup: str) -> set[str]:
    """Those that lead to a target, in what `link_footnotes` gave."""
    return {"#" + name for _, _, name in _TARGET.findall(markup) if name.startswith(PREFIX)}


def _id(name: str) -> str:
    return PREFIX + re.sub(r"[^\w:.-]", "_", unquote(html.unescape(name))).removeprefix(PREFIX)
