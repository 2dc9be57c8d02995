"""Formulas: kept as MathML, which browsers draw themselves, and written on one line for plain text."""

import html
import re

from headwater.markup.tags import REST, attributes, element

TAGS = frozenset(
    """math menclose merror mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow ms
    mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover none semantics""".split()  # noqa: SIM905
)
ATTRIBUTES = {
    "math": {"display"},
    "mfrac": {"linethickness"},
    "mi": {"mathvariant"},
    "mo": {"fence", "form", "largeop", "movablelimits", "separator", "stretchy"},
    "mover": {"accent"},
    "mspace": {"width"},
    "mstyle": {"displaystyle", "scriptlevel"},
    "mtd": {"columnspan", "rowspan"},
    "munder": {"accentunder"},
}

_PREFIX = re.compile(r"(</?)(?:m|mml|math):")
_FORMULA = re.compile(element("math"))
_TEX = re.compile(rf"""<script(?=[^<>]*math/tex){REST}((?:[^<]++|<(?!/?script))*+)</script>""")
_COMMENTED = re.compile(r"%\s*<!\[CDATA\[|%\s*\]\]>")
# Beside the MathML, KaTeX draws each formula again with spans, and MediaWiki with a picture.
_SPANS = re.compile(rf"</?span{REST}")
_PICTURE = re.compile(rf"<img(?=[^<>]*mwe-math-fallback){REST}")
_TOKEN = re.compile(r"<(/?)([\w-]++)[^<>]*+>|([^<]+)")
_FENCED = re.compile(element("mfenced"))
_SIGNS = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "munder": "_", "munderover": "_^"}
_MAX_DEPTH = 50


def repair(markup: str) -> str:
    """With each formula once, in a form that survives the sanitiser."""
    markup = _TEX.sub(lambda tex: f"<code>{html.escape(_COMMENTED.sub('', tex[1]).strip())}</code>", markup)
    markup = _PREFIX.sub(r"\1", markup)
    if "<math" not in markup:
        return markup
    return _without_katex_copies(_PICTURE.sub("", _FENCED.sub(_fenced, markup)))


def as_text(markup: str) -> str:
    """With formulas such as 1/2 and 10^3, which would read 12 and 103 if their tags were just removed."""
    return _FORMULA.sub(lambda formula: _on_one_line(formula[0]), repair(markup))


def _fenced(found: re.Match[str]) -> str:
    """Browsers no longer draw the brackets of `mfenced`."""
    given, inner = attributes(found[0]), found[0].partition(">")[2].rpartition("</")[0]
    left, right = html.escape(given.get("open", "(")), html.escape(given.get("close", ")"))
    return f"<mrow><mo>{left}</mo>{inner}<mo>{right}</mo></mrow>" if inner else found[0]


def _without_katex_copies(markup: str) -> str:
    kept, start, depth = [], 0, 0
    for span in _SPANS.finditer(markup) if "katex-html" in markup else ():
        if depth:
            depth += -1 if span[0][1] == "/" else 1
            start = span.end()
        elif "katex-html" in span[0]:
            kept.append(markup[start : span.start()])
            start, depth = span.end(), 1
    return "".join(kept) + markup[start:]


def _on_one_line(formula: str) -> str:
    open_elements: list[tuple[str, list[str]]] = [("", [])]
    for token in _TOKEN.finditer(formula):
        closing, name, text = token.groups()
        if text:
            open_elements[-1][1].extend(text.split() and [text.strip()])
        elif closing and len(open_elements) > 1:
            written = _written(*open_elements.pop())
            open_elements[-1][1].append(written)
        elif not closing and not token[0].endswith("/>") and len(open_elements) < _MAX_DEPTH:
            open_elements.append((name, []))
    return "".join(part for _, parts in open_elements for part in parts)


def _written(name: str, parts: list[str]) -> str:
    if name.startswith("annotation"):
        return ""
    if name == "msqrt":
        return "√" + _grouped("".join(parts))
    if name == "mroot" and len(parts) == 2:
        return f"{_grouped(parts[0])}^(1/{_grouped(parts[1])})"
    if (signs := _SIGNS.get(name)) and parts:
        return "".join(sign + _grouped(part) for sign, part in zip(("", *signs), parts, strict=False))
    return {"mtr": ", ", "mtable": "; "}.get(name, "").join(parts)


def _grouped(part: str) -> str:
    return part if len(part) < 2 or part.isdecimal() or part.isalpha() else f"({part})"
