"""Titles and names, from fields that may hold text, HTML or stray characters."""

import html
import re
from html.entities import html5

from headwater.markup import plain_text

_LONGEST_FIELD = 10_000
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z]\w{1,31}));")
_INLINE = "a|abbr|b|big|cite|code|del|div|em|font|h[1-6]|i|ins|kbd|mark|p|q|s|small|span|strong|sub|sup|tt|u"
_TAG = re.compile(rf"<(/?)({_INLINE}|br|img|script|style)(\s[^<>]*|/)?>", re.I)
_LAID_OUT = re.compile(r"<(?:p|br|div|li|pre|table|h[1-6]|blockquote|figure|math|video|audio|iframe)\b", re.I)
_TAG_OR_BREAK = re.compile(r"<[a-zA-Z/!][^<>]*+>|\n\s*+")
_CHAPTER = re.compile(r"(?<=[^>\s])[ \r]?\n(?=[(\[]?\d\d?:\d\d)")
# A line this long that goes on in lower case was wrapped by an editor, not ended by its writer.
_WRAPPED_LENGTH = 60


def clean(text: str) -> str:
    """On one line, without control characters."""
    text = " ".join(text.split())
    return text if text.isprintable() else _UNPRINTABLE.sub(_meant, text)


def unescape(text: str) -> str:
    """Unlike `html.unescape`, leaves the likes of "R&D" and "?a=1&copy=2" alone."""
    if "&" not in text:
        return text
    return clean(
        _REFERENCE.sub(
            lambda found: html5.get(f"{found[1]};", found[0]) if found[1] else html.unescape(found[0]), text
        )
    )


def loose_text(text: str) -> str:
    """The words of a field that may or may not be HTML: "a <b>c</b>" loses its tags, "Vec<T>" stays."""
    text = text[:_LONGEST_FIELD]
    if "<" in text:
        closed = {found[2].lower() for found in _TAG.finditer(text) if found[1]}
        if closed & {"script", "style"}:
            return clean(plain_text(text))

        def drop(found: re.Match[str]) -> str:
            if found[2].lower() in closed:
                return " " if found[2].lower() in ("p", "div") else ""
            return " " if found[2].lower() == "br" or "src=" in (found[3] or "") else found[0]

        text = _TAG.sub(drop, text)
    return unescape(clean(text))


def paragraphs(text: str) -> str:
    """Plain text as HTML."""
    parts = re.split(r"\n\s*\n", text.replace("\r\n", "\n").strip())
    return "".join(
        "<p>" + html.escape(part, quote=False).replace("\n", "<br>") + "</p>" for part in parts if part
    )


def with_line_breaks(markup: str) -> str:
    """HTML in which line breaks show, if nothing else lays it out. Podcast notes are often written so."""
    if _LAID_OUT.search(markup):
        return markup if "<pre" in markup else _CHAPTER.sub("<br>", markup)

    def shown(found: re.Match[str]) -> str:
        if found[0][0] == "<":
            return found[0]
        if found[0].count("\n") > 1:
            return "</p><p>"
        line = markup[max(found.start() - _WRAPPED_LENGTH, 0) : found.start()]
        following = markup[found.end() : found.end() + 4]
        goes_on = following[:1].islower() and following not in ("http", "www.")
        return " " if goes_on and len(line) == _WRAPPED_LENGTH and "\n" not in line else "<br>"

    return f"<p>{_TAG_OR_BREAK.sub(shown, markup)}</p>"


def _meant(found: re.Match[str]) -> str:
    # C1 controls are Windows-1252 quotes and dashes that were taken for Latin-1.
    return found[0].encode("latin-1").decode("cp1252", "ignore") if "\x80" <= found[0] <= "\x9f" else ""
