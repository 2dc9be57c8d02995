"""Where a search's words stand in an item."""

import re
from collections.abc import Callable
from html import escape

from msgspec import Struct

from headwater.markup import plain_text, teaser
from headwater.timeline.entry import Entry
from headwater.timeline.query import Query, wanted_phrases
from headwater.timeline.words import BESIDE, UNSPACED, WRITTEN, terms_of, words_of

_BEFORE = 60
_SNIPPET_LENGTH = 240
_PIECE = re.compile(rf"([{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+(?:\+\+|#)?)")


class Highlight(Struct, frozen=True):
    """Escaped HTML, with `<mark>` around the hits."""

    title: str
    snippet: str


def highlight(entry: Entry, query: Query) -> Highlight:
    phrases = [
        phrase for phrase in wanted_phrases(query) if not phrase.terms[0].startswith((BESIDE, WRITTEN))
    ]
    terms = {term for phrase in phrases for term in phrase.terms}
    prefixes = tuple(phrase.terms[-1] for phrase in phrases if phrase.prefix)

    def wanted(run: str) -> bool:
        if prefixes and any(word.startswith(prefixes) for word in words_of(run)):
            return True
        return not terms.isdisjoint(terms_of(run))

    snippet = _around_hit(entry.summary or "", wanted)
    if snippet is None:
        body = plain_text(entry.body or "")
        snippet = _around_hit(body, wanted) or entry.summary or body
    return Highlight(_marked(entry.title, wanted), _marked(teaser(snippet, _SNIPPET_LENGTH), wanted))


def _around_hit(text: str, wanted: Callable[[str], bool]) -> str | None:
    """The text from a little before its first hit."""
    start = 0
    for run in text.split():
        start = text.index(run, start)
        if wanted(run):
            hits = (p.start() for p in _PIECE.finditer(run) if wanted(p[0]))
            start += next(hits, 0)
            if start <= _BEFORE:
                return text
            space = text.find(" ", start - _BEFORE, start)
            return "…" + text[space + 1 if space >= 0 else start - _BEFORE // 3 :]
        start += len(run)
    return None


def _marked(text: str, wanted: Callable[[str], bool]) -> str:
    pieces = _PIECE.split(text)
    for n, piece in enumerate(pieces):
        if n % 2 == 0:
            pieces[n] = piece if piece == " " else escape(piece)
        elif wanted(piece):
            pieces[n] = f"<mark>{piece}</mark>"
    return "".join(pieces).replace("</mark><mark>", "")
