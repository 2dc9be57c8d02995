"""Pictures that a site's script would have loaded. No such script runs in a reader."""

import html
import re

from headwater.markup.tags import REST, attributes, is_hidden, start_tag
from headwater.markup.text import plain_text, teaser

PICTURE = re.compile(rf"<(?:amp-)?img{REST}", re.I)

# The names that lazy loaders use for the real address, such as `data-src` and `data-lazy-srcset`.
_LAZY = r"data-(?:[a-z-]{0,16}src(?:-?set)?|original(?:-set)?|lazy(?:-?load)?|echo|url|image|img(?:-url)?)"
_LAZY_NAME = re.compile(_LAZY)
_MAYBE_LAZY = re.compile(rf"{_LAZY}\s*=")
_PLACEHOLDER = re.compile(
    r"^(?:data:|about:|#|$)|(?:blank|spacer|spinner|loading|loader|placeholder|lazy|transparent|pixel|1x1|gr[ae]y)"
    r"[\w-]{0,12}\.(?:gif|png|svg)",
    re.I,
)
_ADDRESS = re.compile(r"(?!data:)\S*[./]\S*")
_SOURCE = re.compile(rf"<source{REST}", re.I)
# A candidate's address may hold commas, so only a space ends it.
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|\s*+(?:(\d{1,5}(?:\.\d{1,3})?)[wx])?[^,]*+)")
_ENOUGH_WIDTH = 1400
_DRAWING_TITLE = re.compile(r"<title>([^<]*+)")


def repair_picture(tag: str, sources: str = "") -> str:
    """`sources` is the markup of the `picture` element around it."""
    has_address = ' src="http' in tag and not (
        ".gif" in tag or ("srcset" in tag and _PLACEHOLDER.search(tag))
    )
    if has_address and tag[1] != "a" and not ("data-" in tag and _MAYBE_LAZY.search(tag)):
        return tag
    given = attributes(tag)
    stated = given.get("src", "")
    address = lazy_address(given)
    if not address and _PLACEHOLDER.search(stated):
        offers = [given, *(attributes(source) for source in _SOURCE.findall(sources))]
        address = next(
            filter(None, (lazy_address(one) or _widest(one.get("srcset", "")) for one in offers)), ""
        )
    # The size of a placeholder says nothing about the picture.
    sizes = () if address and is_hidden(given) else ("width", "height")
    return start_tag("img", {"src": address or stated} | {key: given.get(key) for key in ("alt", *sizes)})


def repair_picture_element(markup: str) -> str:
    return _SOURCE.sub("", PICTURE.sub(lambda found: repair_picture(found[0], markup[:10_000]), markup, 1))


def repair_drawing(markup: str) -> str:
    """SVG can hold script, so a drawing leaves only a note. One the size of an icon leaves nothing."""
    given = attributes(markup)
    width = given.get("width") or ("100%" if "<text" in markup else "")
    if not re.fullmatch(r"\d{3,}(?:\.\d+)?(?:px|pt|%)?", width) or given.get("aria-hidden") == "true":
        return ""
    title = plain_text(found[1]) if (found := _DRAWING_TITLE.search(markup)) else given.get("aria-label")
    return f"<em>[Drawing on the original page{': ' + html.escape(teaser(title)) if title else ''}]</em>"


def is_placeholder(tag: str) -> bool:
    return bool(_PLACEHOLDER.search(attributes(tag).get("src", "")))


def lazy_address(given: dict[str, str]) -> str:
    """The address that a script would move into `src`, if there is one."""
    wanted = _PLACEHOLDER.search(given.get("src", ""))
    for name in sorted(filter(_LAZY_NAME.fullmatch, given), key=lambda name: ("set" in name, len(name))):
        address = _widest(given[name]) if name.endswith("set") else given[name]
        # The vaguer names also hold other things, such as a page to share.
        is_sure = "src" in name or "lazy" in name or "original" in name
        if (wanted or is_sure) and _ADDRESS.fullmatch(address[:2000].replace(" ", "%20")):
            return address
    return ""


def _widest(srcset: str) -> str:
    """The widest candidate, up to what a column of text can show on a sharp screen."""
    found = [(float(size or 1), url.rstrip(",")) for url, size in _CANDIDATE.findall(srcset[:10_000])]
    found = sorted(one for one in found if not one[1].startswith("data:"))
    return next((url for size, url in found if size >= _ENOUGH_WIDTH), found[-1][1] if found else "")
