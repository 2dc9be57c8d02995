"""Plain text, teasers, counts and URLs."""

import html
import re
from urllib.parse import urljoin

from headwater.markup.formulas import as_text

TEASER_LENGTH = 400

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_BREAK = re.compile(
    r"</?(?:p|br|hr|div|[uod]l|li|d[td]|t[rdh]|h[1-6]|blockquote|pre|figure|figcaption|section|article)\b[^<>]*>",
    re.I,
)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which neither PostgreSQL nor JSON can hold."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("", text)


def plain_text(markup: str) -> str:
    """The words of some HTML on one line. The result is text: escape it wherever it is shown."""
    if "<" in markup:
        if "math" in markup:
            markup = as_text(markup)
        markup = _TAG.sub("", _BREAK.sub(" ", _UNSEEN.sub(" ", markup)))
    return " ".join(html.unescape(markup).split())


def teaser(text: str, length: int = TEASER_LENGTH) -> str:
    """`text` cut to `length` characters, at a word where there is one."""
    if len(text) <= length:
        return text
    cut = text.rfind(" ", length // 2, length)
    return text[: cut if cut > 0 else length - 1] + "…"


def blanked(text: str, *secrets: str | None) -> str:
    """With "…" for each of these secrets, which a server may echo in its error."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "…")
    return text


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def web_url(url: str | None, base: str | None = None) -> str | None:
    """An absolute http(s) URL, or None: the only kind that may become a link."""
    url = (url or "").strip()
    if url and base and not url.startswith(("http://", "https://")):
        url = join_url(base, url)
    return url if url[:8].lower().startswith(("http://", "https://")) else None


def join_url(base: str, url: str) -> str:
    try:
        return urljoin(base, url)
    except ValueError:
        return ""
