"""Foreign HTML made safe, without losing what it showed.

Repairs come first, and rewrite what needs a script or a frame into what does not. They are never trusted: the
allow-list has the last word. The result is a fixed point, since a stored body may be sanitised again.
"""

import html
import re
from collections.abc import Callable, Container
from typing import Any

import nh3

from headwater.markup import footnotes, formulas
from headwater.markup.pictures import (
    PICTURE,
    is_placeholder,
    repair_drawing,
    repair_picture,
    repair_picture_element,
)
from headwater.markup.players import repair_frame, repair_player
from headwater.markup.tags import REST, attributes, element, is_hidden
from headwater.markup.text import join_url, plain_text

# Parsing takes time by the square of the nesting, and only a parser can tell how deep that is.
MAX_TAGS = 10_000
# SVG is left out because it can hold script.
INLINE_PICTURE = re.compile(r"data:image/(?:png|jpe?g|gif|webp|avif);base64,[\w+/=\s]+\Z", re.A)

_TAGS = (nh3.ALLOWED_TAGS - {"area", "map", "nav"}) | {"tfoot", "section", "video", "audio", "source"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    "video": {"src", "poster", "controls"},
    "audio": {"src", "controls"},
    "source": {"src", "type"},
}
_UNSEEN = {
    "script",
    "style",
    "iframe",
    "noscript",
    "svg",
    "template",
    "title",
    "annotation",
    "annotation-xml",
}
_SET = {"video": {"preload": "none"}, "audio": {"preload": "none"}}


def cleaner(
    keep: Callable[[str, str, str], str | None] | None = None, **set_values: dict[str, str]
) -> nh3.Cleaner:
    """`keep` decides on each attribute. It also gets ids, and `data:` and relative addresses."""
    options: dict[str, Any] = {
        "tags": _TAGS | formulas.TAGS,
        "clean_content_tags": _UNSEEN,
        "attributes": _ATTRIBUTES | formulas.ATTRIBUTES | ({"*": {"id", "lang", "title"}} if keep else {}),
        "tag_attribute_values": {"a": {"class": {"embed"}}},
        "set_tag_attribute_values": _SET | set_values,
        "url_schemes": {"http", "https", "mailto"} | ({"data"} if keep else set()),
        "url_relative": "pass_through" if keep else "deny",
        "link_rel": "noopener noreferrer nofollow",
    }
    return nh3.Cleaner(attribute_filter=keep, **options)


def _keep(tag: str, attribute: str, value: str) -> str | None:
    if attribute == "id":
        return value if value.startswith(footnotes.PREFIX) else None
    if attribute not in ("href", "src", "poster") or _ABSOLUTE.match(value):
        return value
    if attribute == "href":
        return value if value.startswith("#" + footnotes.PREFIX) else None
    return value if tag == "img" and INLINE_PICTURE.match(value) else None


# The second cleaner calls back into Python for each attribute, so only the bodies that need it get it.
_ORDINARY, _WITH_NOTES_AND_INLINE_PICTURES = cleaner(), cleaner(_keep)

_ABSOLUTE = re.compile(r"\s*(?:https?|mailto):", re.I)
_RELATIVE = re.compile(r"""(<[^<>]*?\s(?:href|src)\s*=\s*["'])(?!https?://|data:)([^"'<>]+)""", re.I)
# This pattern starts with a plain character, which makes it several times quicker than the one above.
_MAYBE_RELATIVE = re.compile(r"""=(?<=[fFcC\s]=)\s*+["'](?!https?://)""")
_FRAMES = ("iframe|amp-iframe", "object", "lite-youtube|lite-vimeo|amp-youtube|amp-vimeo")
_UNUSUAL = re.compile(
    r"<(?=\w[^ >/])(?:(?:amp|lite)-|video|audio|iframe|object|embed|picture|svg|(?:no)?script|(?:\w+:)?math)",
    re.I,
)
_FRAME = re.compile("|".join((*map(element, _FRAMES), f"<embed{REST}")), re.I)
_PLAYER = re.compile(element("(?:amp-)?(?:video|audio)") + rf"(?:\s*<source{REST})*+", re.I)
_DRAWING = re.compile(element("svg"), re.I)
_PICTURE_ELEMENT = re.compile(element("picture"), re.I)
_MEDIA = re.compile(r"""\s(?:src|href(?=[^<>]{0,2000} class="embed"))=["']([^"'<>]*+)""")
_NOSCRIPT = re.compile(rf"(?:(<img{REST})\s*+)?({element('noscript')})", re.I)


def sanitize(markup: str, base: str | None = None) -> str:
    """Allow-listed HTML, with relative links resolved against `base` or dropped."""
    clean, is_settled = _clean(markup, base)
    return clean if is_settled else _clean(clean, base)[0]


def repair(markup: str, base: str | None) -> str:
    """With lazy pictures filled in, frames as posters and formulas as MathML. The result is not safe yet."""
    markup = _PICTURE_ELEMENT.sub(lambda found: repair_picture_element(found[0]), formulas.repair(markup))
    markup = PICTURE.sub(lambda found: repair_picture(found[0]), markup)
    markup = _DRAWING.sub(lambda found: repair_drawing(found[0]) + found[0], markup)
    markup = _PLAYER.sub(lambda found: repair_player(_player_name(found[0]), found[0], base), markup)
    return _without_noscript(_FRAME.sub(lambda found: repair_frame(found[0], base), markup))


def _clean(markup: str, base: str | None) -> tuple[str, bool]:
    """One pass, and whether it is sure to be the last. It may drop a footnote's target or close a player."""
    tags, is_unusual = markup.count("<"), False
    # A repair can remove most tags: those of a formula that is drawn twice.
    if 0 < tags <= 5 * MAX_TAGS:
        if is_unusual := bool(_UNUSUAL.search(markup)):
            tags = (markup := repair(markup, base)).count("<")
        else:
            markup = PICTURE.sub(lambda found: repair_picture(found[0]), markup)
    if tags > MAX_TAGS:
        return f"<p>{html.escape(plain_text(markup), quote=False)}</p>", True
    with_notes = footnotes.link_footnotes(markup, base) if "#" in markup else None
    markup, chosen = with_notes or markup, _ORDINARY
    if _MAYBE_RELATIVE.search(markup):
        markup = _resolved(markup, base, footnotes.links(markup) if with_notes else ())
        if with_notes or "data:image" in markup:
            chosen = _WITH_NOTES_AND_INLINE_PICTURES
    return chosen.clean(markup), chosen is _ORDINARY and not is_unusual


def _resolved(markup: str, base: str | None, inner_links: Container[str]) -> str:
    def resolve(found: re.Match[str]) -> str:
        if found[2] in inner_links:
            return found[0]
        return found[1] + html.escape(join_url(base, html.unescape(found[2])) if base else "")

    return _RELATIVE.sub(resolve, markup)


def _player_name(markup: str) -> str:
    return "video" if "video" in markup[:10].lower() else "audio"


def _without_noscript(markup: str) -> str:
    """A `noscript` holds what lazy loading stands in for. It is shown, unless a repair has done so."""
    shown = set(_MEDIA.findall(_NOSCRIPT.sub(r"\1", markup)))

    def unwrap(found: re.Match[str]) -> str:
        before, inner = found[1] or "", found[2].partition(">")[2].rpartition("</")[0]
        addresses = _MEDIA.findall(inner)
        picture = PICTURE.search(inner)
        if (
            not addresses
            or not shown.isdisjoint(addresses)
            or (picture and is_hidden(attributes(picture[0])))
        ):
            return before
        return inner if is_placeholder(before) else before + inner

    return _NOSCRIPT.sub(unwrap, markup)
