"""The one analyser: which words a text holds, for filters, mutes, search and sift's keywords.

Text is folded, split and stemmed here, into terms that both databases index as they are. So they find the
same items as `timeline.query.matches` does, and nothing that is typed is ever query syntax. A term that
starts with one of the marks below is not a word of the text, but says something about one.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, islice

import Stemmer

from headwater.markup import plain_text
from headwater.timeline.entry import MODEL_SUMMARY, Entry

# Raise the number when the terms of any text change, and the index is rebuilt.
VERSION = f"3 {Stemmer.version()} {unicodedata.unidata_version}"

# How prominent a term is, for ranking.
IN_TITLE, OFTEN, TWICE = "^", "=", "-"
# A word as it was written, for a prefix that is longer than its stem.
WRITTEN = "~"
# A term of the author or of a model's summary, which a search finds and a list of terms does not.
BESIDE = "@"
# It stands between fields, so that no phrase runs from one into the next.
_GAP = "|"

# PostgreSQL counts positions to 16,383 and holds 1 MB of terms for a row.
MAX_ORDERED_TERMS = 16_000
MAX_DISTINCT_TERMS = 30_000
_MAX_MARKS = 1000
_MAX_WRITTEN = 5000
_MAX_TERM_LENGTH = 32
_OFTEN_FROM = 4
_CACHED_RUNS = 60_000

# In scripts that are written without spaces, or with endings attached, each character is a word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
    "\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
# The vowel signs of Indic scripts are not letters to `\w`.
_WORD = re.compile(
    rf"[{UNSPACED}{_EMOJI}]|[a-z](?:\+\+|#)(?!\w)|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
)
# The query of a link that is spelt out may hold a key, which a reader could find letter by letter with `*`.
_LINK_QUERY = re.compile(r"\?[\w-]{1,40}=\S*")
_FOLD = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "\xad": None}
    | dict.fromkeys(map(chr, chain(range(0x300, 0x370), range(0x5B0, 0x5BE), range(0x64B, 0x653))))
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


class _ByRun(dict[str, str]):
    """The terms that `analyse` gives for each run of characters between spaces, worked out once."""

    def __init__(self, analyse: Callable[[str], str]) -> None:
        self._analyse = analyse

    def __missing__(self, run: str) -> str:
        found = self._analyse(run)
        if len(run) <= 40:
            if len(self) >= _CACHED_RUNS:
                self.clear()
            self[run] = found
        return found

    def of(self, runs: Iterable[str]) -> list[str]:
        return " ".join(map(self.__getitem__, runs)).split()


def words_of(text: str) -> list[str]:
    """Its words, in lower case and without accents, but not stemmed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(_FOLD))
    return [word[:_MAX_TERM_LENGTH] for word in _WORD.findall(_LINK_QUERY.sub("", text.lower()))]


def stem(word: str) -> str:
    if not word.isascii():
        return word
    with _stemming:
        stemmed: str = _stemmer.stemWord(word)
    return stemmed


def _terms(run: str) -> str:
    terms = " ".join(map(stem, words_of(run)))
    # Most runs are their own term, and need no second copy.
    return run if terms == run else terms


def _written(run: str) -> str:
    if _known_terms[run] == run:
        return ""
    # A prefix that is longer than the stem by one letter only is the whole word, which its stem finds.
    pairs = zip(words_of(run), terms_of(run), strict=True)
    return " ".join(WRITTEN + word for word, term in pairs if not term.startswith(word[:-1]))


_known_terms, _known_written = _ByRun(_terms), _ByRun(_written)


def forget() -> None:
    """Frees the runs that were worked out, which can be 10 MB."""
    _known_terms.clear()
    _known_written.clear()


def terms_of(text: str) -> list[str]:
    return _known_terms.of(text.split())


def index_terms(entry: Entry) -> list[str]:
    """All that a query can find in an entry."""
    body, summary = plain_text(entry.body or ""), entry.summary or ""
    if body.startswith(summary.removesuffix("…")):
        summary = ""
    fields = [field.split() for field in (entry.title, summary, body, *entry.tags) if field]
    terms: list[str] = []
    for runs in fields:
        terms += _known_terms.of(runs)
        terms.append(_GAP)
    counts = Counter(terms)
    del counts[_GAP]
    beside = terms_of(f"{entry.author or ''} {entry.extras.get(MODEL_SUMMARY, '')}")
    if len(terms) > MAX_ORDERED_TERMS:
        del terms[MAX_ORDERED_TERMS:]
        terms += islice(counts, len(set(terms) - {_GAP}), MAX_DISTINCT_TERMS)
    titled = dict.fromkeys(terms_of(entry.title))
    marks = [IN_TITLE + term for term in titled]
    marks += [
        (OFTEN if count >= _OFTEN_FROM else TWICE) + term
        for term, count in counts.items()
        if count > 1 and term not in titled
    ]
    written = dict.fromkeys(_known_written.of(chain.from_iterable(fields)))
    return [*(BESIDE + term for term in beside), *terms, *marks[:_MAX_MARKS], *islice(written, _MAX_WRITTEN)]
