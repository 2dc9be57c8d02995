"""Where a search's words stand in an item."""

import re
from collections.abc import Collection, Sequence
from html import escape

from msgspec import Struct

from headwater.catalog.terms import UNSPACED, terms_of_run
from headwater.markup import plain_text, teaser
from headwater.timeline.entry import Entry

_BEFORE = 60
_SNIPPET_LENGTH = 240
_PIECE = re.compile(rf"([{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+(?:\+\+|#)?)")


class Highlight(Struct, frozen=True):
    """Escaped HTML, with `<mark>` around the hits."""

    title: str
    snippet: str


def highlight(entry: Entry, phrases: Sequence[tuple[str, ...]]) -> Highlight:
    wanted = {term for phrase in phrases for term in phrase}
    snippet = _around_hit(entry.summary or "", wanted)
    if snippet is None:
        body = plain_text(entry.body or "")
        snippet = _around_hit(body, wanted) or entry.summary or body
    return Highlight(_marked(entry.title, wanted), _marked(teaser(snippet, _SNIPPET_LENGTH), wanted))


def _around_hit(text: str, wanted: set[str]) -> str | None:
    """The text from a little before its first hit."""
    start = 0
    for run in text.split():
        start = text.index(run, start)
        if not wanted.isdisjoint(terms_of_run(run)):
            hits = (p.start() for p in _PIECE.finditer(run) if not wanted.isdisjoint(terms_of_run(p[0])))
            start += next(hits, 0)
            if start <= _BEFORE:
                return text
            space = text.find(" ", start - _BEFORE, start)
            return "…" + text[space + 1 if space >= 0 else start - _BEFORE // 3 :]
        start += len(run)
    return None


def _marked(text: str, wanted: Collection[str]) -> str:
    pieces = _PIECE.split(text)
    for n, piece in enumerate(pieces):
        if n % 2 == 0:
            pieces[n] = piece if piece == " " else escape(piece)
        elif any(term in wanted for term in terms_of_run(piece)):
            pieces[n] = f"<mark>{piece}</mark>"
    return "".join(pieces).replace("</mark><mark>", "")
