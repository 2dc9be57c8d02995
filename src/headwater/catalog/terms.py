"""Words as the search index holds them.

Text is folded, split and stemmed here, into terms of ASCII letters and digits that FTS5 and PostgreSQL
both take as they are. So both databases find the same items, and nothing typed is ever query syntax.

Terms that start with `z` and a digit are our own: `z0` escapes a word, `z9` starts the hash of a long or
non-ASCII one, and `z1` to `z3` mark how prominent a term is in its item.
"""

import re
import threading
import unicodedata
from collections import Counter
from hashlib import blake2b
from itertools import chain, islice

import Stemmer

TWICE, OFTEN, IN_TITLE = "z1", "z2", "z3"

# PostgreSQL counts positions to 16,383 and holds 1 MB of terms for a row.
MAX_ORDERED_TERMS = 16_000
MAX_DISTINCT_TERMS = 30_000
_MAX_MARKS = 1000
_MAX_TERM_LENGTH = 16
_OFTEN_FROM = 4
_CACHED_WORDS = 60_000

# In scripts that are written without spaces, or with endings attached, each character is a word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
    "\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
# The vowel signs of Indic scripts are not letters to `\w`.
_WORD = re.compile(rf"[{UNSPACED}]|[a-z](?:\+\+|#)(?!\w)|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_FOLD = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "\xad": None}
    | dict.fromkeys(map(chr, chain(range(0x300, 0x370), range(0x5B0, 0x5BE), range(0x64B, 0x653))))
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


class _Terms(dict[str, tuple[str, ...]]):
    """The terms of each run of characters between spaces, worked out once."""

    def __missing__(self, run: str) -> tuple[str, ...]:
        folded = run
        if not run.isascii():
            folded = unicodedata.normalize(
                "NFC", unicodedata.normalize("NFKD", run).casefold().translate(_FOLD)
            )
        words = _WORD.findall(folded.lower())
        terms = (_term(run),) if words == [run] else tuple(chain.from_iterable(map(self._of_word, words)))
        if len(run) <= 40:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[run] = terms
        return terms

    def _of_word(self, word: str) -> tuple[str, ...]:
        return self.get(word) or (_term(word),)


terms_of_run = _Terms().__getitem__


def terms_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(terms_of_run, text.split())))


def index_terms(title: str, text: str) -> str:
    """The row of the index for an item whose whole text, title included, is `text`."""
    terms = terms_of(text)
    counts = Counter(terms)
    if len(terms) > MAX_ORDERED_TERMS:
        del terms[MAX_ORDERED_TERMS:]
        terms += islice(counts, len(set(terms)), MAX_DISTINCT_TERMS)
    titled = dict.fromkeys(terms_of(title))
    marks = [IN_TITLE + term for term in titled]
    marks += [
        (OFTEN if count >= _OFTEN_FROM else TWICE) + term
        for term, count in counts.items()
        if count > 1 and term not in titled
    ]
    return " ".join(terms + marks[:_MAX_MARKS])


def _term(word: str) -> str:
    if word.isascii() and word.isalnum():
        with _stemming:
            word = _stemmer.stemWord(word)
        if len(word) <= _MAX_TERM_LENGTH:
            return word if "a" <= word < "z" else "z0" + word
    return "z9" + blake2b(word.encode(), digest_size=6).hexdigest()
