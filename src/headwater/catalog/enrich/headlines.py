"""What two headlines say in words: how much they share, and whether they are form letters.

Vectors put two earthquakes, or two companies' results, closer together than two reports of one event.
What tells them apart is a figure or a name.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from headwater.timeline.words import terms_of

_FILLERS = frozenset(
    terms_of(
        "a about after an and are as at be by for from has have how in into is it its new of on or over s "
        "says that the this to up was what why will with you your co corp inc ltd plc nasdaq nyse"
    )
)
_WORD = re.compile(r"[^\W\d_]+")
# A match's score is one figure.
_FIGURE = re.compile(r"\b\d\d?-\d\d?\b(?![-.]\w)|\d+(?:\.\d+)*")
_TICKER = re.compile(r"<([A-Z.]{1,6})>|\((?i:nyse|nasdaq): ?([A-Z.]{1,6})\)|\$([A-Z]{1,6})\b")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ORDINALS = ("first", "second", "third", "fourth")
_STAGES = frozenset(terms_of("alpha beta rc candidate preview"))
_UP = frozenset(terms_of("rise rose higher gain climb jump rally surge raise increase"))
_DOWN = frozenset(terms_of("fall fell lower drop slide slip dip sink decline cut decrease"))
# Headlines that share this much of their words were filled into one form.
_SAME_FORM = 0.5


class Casing:
    """Which words are names, going by how some headlines write them in mid-sentence."""

    def __init__(self, titles: Iterable[str]) -> None:
        self._votes = Counter[str]()
        for words in (words for words in map(_WORD.findall, titles) if _in_sentence_case(words)):
            self._votes.update(word.lower() for word in words[1:] if not word.islower())
            self._votes.subtract(word for word in words if word.islower())

    def is_name(self, word: str) -> bool | None:
        """None if nothing tells."""
        votes = self._votes[word.lower()]
        return votes > 0 if votes else None


class Headline:
    def __init__(self, title: str, casing: Casing) -> None:
        self._title, self._casing = title, casing
        terms = [term for term in terms_of(title) if term not in _FILLERS]
        self.terms, self._in_order = frozenset(terms), terms

    def overlap(self, other: "Headline") -> float:
        """From 0 for no word in common to 1 for the same words."""
        return 2 * len(self.terms & other.terms) / (len(self.terms) + len(other.terms) or 1)

    def is_same_form(self, other: "Headline") -> bool:
        """Whether they are alike but for a figure, a name or a direction."""
        if self._tickers and other._tickers and self._tickers.isdisjoint(other._tickers):
            return True
        if self.overlap(other) < _SAME_FORM:
            return False
        mine, theirs = self.terms - other.terms, other.terms - self.terms
        swapped = mine & self._maybe_names and theirs & other._maybe_names
        little_else = len(mine) + len(theirs) <= 4 or self._in_order[-2:] == other._in_order[-2:]
        return (
            bool(swapped and little_else)
            or self._direction * other._direction < 0
            or self._differs_in_figures(other)
            or self._differs_in_names(other)
        )

    def contradicts(self, other: "Headline") -> bool:
        """It is stricter than `is_same_form`, and wrong more often."""
        one_word_swapped = len(self.terms - other.terms) == len(other.terms - self.terms) == 1
        no_name_shared = not (self._subjects & other.terms or other._subjects & self.terms)
        return (
            # A retelling moves its words about, and a form letter does not.
            (one_word_swapped and self._shared_with(other) == other._shared_with(self))
            or self._differs_in_figures(other)
            or (no_name_shared and bool(self._subjects and other._subjects))
            or self.is_same_form(other)
        )

    def _shared_with(self, other: "Headline") -> list[str]:
        return [term for term in self._in_order if term in other.terms]

    def _differs_in_figures(self, other: "Headline") -> bool:
        stages = (self.terms ^ other.terms) & _STAGES and self._figures and other._figures
        return bool(stages or (self._figures - other._figures and other._figures - self._figures))

    def _differs_in_names(self, other: "Headline") -> bool:
        return bool(self._names - other.terms and other._names - self.terms)

    @cached_property
    def _figures(self) -> set[str]:
        ordinals = {str(n) for n, word in enumerate(_ORDINALS, 1) if word in self.terms}
        figures = _FIGURE.findall(_THOUSANDS.sub("", self._title))
        return {"-".join(sorted(figure.split("-"))) for figure in figures} | ordinals

    @cached_property
    def _tickers(self) -> set[str]:
        return set(map("".join, _TICKER.findall(self._title)))

    @cached_property
    def _direction(self) -> int:
        """1 if it only tells of something going up, and -1 if down."""
        return bool(self.terms & _UP) - bool(self.terms & _DOWN)

    @cached_property
    def _capitalised(self) -> list[tuple[str, bool | None]]:
        words = _WORD.findall(self._title)
        return [
            (term, self._casing.is_name(word))
            for word in words
            if not word.islower()
            for term in terms_of(word)
            if term in self.terms
        ]

    @cached_property
    def _names(self) -> set[str]:
        return {term for term, is_name in self._capitalised if is_name}

    @cached_property
    def _subjects(self) -> set[str]:
        """A headline mostly begins with whom it is about, and a capital there proves nothing."""
        return self._names | {term for term, is_name in self._capitalised[:1] if is_name is None}

    @cached_property
    def _maybe_names(self) -> set[str]:
        return {term for term, is_name in self._capitalised if is_name is not False}


def _in_sentence_case(words: list[str]) -> bool:
    long = [word for word in words[1:] if len(word) > 3]
    return 3 * sum(map(str.islower, long)) > len(long)
