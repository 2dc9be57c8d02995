"""Reading and writing single tags. This is only for repairs, whose result the sanitiser still checks."""

import html
import re

# What follows a tag's name. It never passes a "<", so a search takes linear time whatever the input.
REST = r"""(?=[\s/>])(?:[^<>"']++|"[^"<]*+"|'[^'<]*+'|["'])*+>"""

_ATTRIBUTE = re.compile(r"""([^\s=/<>"']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]++)))?""")
# Unlike `html.unescape` alone, this leaves the "&copy" of "?a=1&copy=2" as a browser does.
_REFERENCE = re.compile(r"&#?\w{1,32};")
_HIDDEN = re.compile(r"display:none|visibility:hidden|(?<![\w-])(?:max-)?(?:width|height):[0-3]px")


def element(names: str) -> str:
    """A pattern for an element that holds no other of these names. One left open is its start tag alone."""
    return rf"<(?:{names}){REST}(?:(?:[^<]++|<(?!/?(?:{names})\b))*+</(?:{names})\s*>)?"


def attributes(markup: str) -> dict[str, str]:
    """Those of the tag that `markup` starts with."""
    start = re.match(rf"<[\w:-]++({REST})", markup)
    return {
        name.lower(): _REFERENCE.sub(lambda found: html.unescape(found[0]), "".join(value)).strip()
        for name, *value in reversed(_ATTRIBUTE.findall(start[1] if start else ""))
    }


def start_tag(name: str, values: dict[str, str | None]) -> str:
    written = (f' {key}="{html.escape(value)}"' for key, value in values.items() if value is not None)
    return f"<{name}{''.join(written)}>"


def is_hidden(values: dict[str, str]) -> bool:
    """Whether an element with these attributes is too small to see, as trackers are."""
    sizes = {values.get(side, "").removesuffix("px") for side in ("width", "height")}
    style = values.get("style", "").lower().replace(" ", "")
    return "hidden" in values or not sizes.isdisjoint("0123") or bool(_HIDDEN.search(style))
