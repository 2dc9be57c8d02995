"""Conditions on numbers. Code finds them and compares; the model only says which number is meant."""

import math
import re

from msgspec import Struct

from headwater.runs.sift.quantities import CURRENCIES, Quantity, find_quantities

_MORE = "more|greater|higher|larger|bigger|longer|stronger|heavier|faster|taller|hotter|deeper|older|newer"
_LESS = "less|fewer|lower|smaller|shorter|weaker|lighter|slower|cheaper|colder|younger"
_ABOVE = rf"(?:over|above|exceed(?:s|ing)?|in excess of|(?:{_MORE}) than|(?<=built |.made )after)"
_BELOW = rf"(?:under|below|(?:{_LESS}) than|(?<=built |.made )before)"
_NOT = "(?:no|not|nothing) "
# Only these may stand between the comparison and its number: "a row over Windows 11" is no condition.
_MEASURE = (
    r"(?:an? )?(?:magnitude|mag|m|category|level|grade|version|age|cvss|score|rating|severity)(?: of)? ?"
)
_BEFORE = re.compile(
    rf"(?:\b(?P<at_most>{_NOT}{_ABOVE}|at most|up to|within|max(?:imum)?(?: of)?) "
    rf"|\b(?P<at_least>{_NOT}{_BELOW}|at least|min(?:imum)?(?: of)?) "
    rf"|\b(?P<above>{_ABOVE}) |\b(?P<below>{_BELOW}) |\b(?P<between>between|from) "
    rf"|(?P<sign>[<>]=?|[≤≥]) ?)(?P<measure>{_MEASURE})?\Z",
    re.I,
)
_AFTER = re.compile(
    rf"(?P<noun> \w+)??(?:(?P<at_least>\+| (?:or|and) (?:{_MORE}|above|over|up))"
    rf"|(?P<at_most> (?:or|and) (?:{_LESS}|below|under)))(?!\w| than| [\d{CURRENCIES}])",
    re.I,
)
_RANGE = re.compile(r" ?(?:and|to|-|–) ?", re.I)
_SIGNS = {"<": "below", "<=": "at_most", "≤": "at_most", ">": "above", ">=": "at_least", "≥": "at_least"}
_FIGURE = re.compile(r"\d[\d.,]*(?: ?(?:k|m|bn?|[mb]illion|thousand)\b)?|^\w+", re.I)
# Sums that stand beside the one that a story is about: a saving, an old price, a valuation.
_ASIDE_BEFORE = re.compile(
    r"\b(?:sav\w+(?: of| up to)?|(?<=[(,] )was|(?<=\()was|down from|(?:cut|down|reduced) by"
    r"|valu\w+(?: [\w-]+){0,5} (?:at|of)) \Z",
    re.I,
)
_ASIDE_AFTER = re.compile(r" (?:off|discount|less|cheaper|valuation)\b", re.I)
_ABOUT_ASIDES = re.compile(r"\b(?:sav|off\b|discount|cut|reduc|valu|worth|cheaper)", re.I)


class Condition(Struct, frozen=True):
    low: float
    high: float
    dimension: str | None
    # As the sentence has it, and with a blank for the number: "under $800" and "$___".
    text: str
    blank: str
    start: int
    end: int

    def holds(self, quantity: Quantity) -> bool:
        return self.low <= quantity.value <= self.high

    def candidates(self, text: str) -> list[Quantity]:
        """The numbers in `text` that can be compared with this condition's."""
        found = find_quantities(text)
        if self.blank == "___" and (money := [q for q in found if q.dimension in set(CURRENCIES)]):
            # "Laptops under 800" may well mean a price.
            return money + [quantity for quantity in found if quantity.dimension is None]
        return [quantity for quantity in found if quantity.dimension == self.dimension]


def find_conditions(sentence: str) -> list[Condition]:
    conditions: list[Condition] = []
    quantities = find_quantities(sentence)
    for quantity, following in zip(quantities, [*quantities[1:], None], strict=False):
        taken = conditions[-1].end if conditions else 0
        if quantity.start >= taken and (condition := _condition(sentence, taken, quantity, following)):
            conditions.append(condition)
    return conditions


def without_asides(candidates: list[Quantity], text: str, phrase: str) -> list[Quantity]:
    """A small model takes "$250 off" for the price. `phrase` may ask for just that, though."""

    def is_aside(one: Quantity) -> bool:
        before = _ASIDE_BEFORE.search(text, max(0, one.start - 80), one.start)
        return one.dimension in set(CURRENCIES) and bool(before or _ASIDE_AFTER.match(text, one.end))

    return candidates if _ABOUT_ASIDES.search(phrase) else [one for one in candidates if not is_aside(one)]


def named_in(answer: str, candidates: list[Quantity]) -> Quantity | None:
    """The candidate that a model's answer names. A number that it made up names none."""
    said = find_quantities(answer)[:1]
    exact = [candidate for candidate in candidates for one in said if candidate.value == one.value]
    # It may have left out "million" or the unit.
    loose = [candidate for candidate in candidates for one in said if candidate.figure == one.figure]
    return next(iter(exact + loose), None)


def _condition(sentence: str, taken: int, quantity: Quantity, following: Quantity | None) -> Condition | None:
    before = _BEFORE.search(sentence, max(taken, quantity.start - 60), quantity.start)
    start, end, value = before.start() if before else quantity.start, quantity.end, quantity.value
    kind = before and (_SIGNS.get(before["sign"]) or next(k for k, v in before.groupdict().items() if v))
    measure, noun = (before and before["measure"]) or "", ""
    if following and _RANGE.fullmatch(sentence, end, following.start) and (kind == "between" or not kind):
        if not (kind or quantity.dimension or following.dimension):
            return None
        # In "between 2 and 3 million", the first number borrows the scale and unit of the second.
        if value == quantity.figure <= following.figure and following.figure:
            value *= following.value / following.figure
        low, high = sorted((value, following.value))
        end, quantity = following.end, following if following.dimension else quantity
    else:
        if kind in (None, "between"):
            if not (after := _AFTER.match(sentence, end)):
                return None
            kind, noun = "at_least" if after["at_least"] else "at_most", after["noun"] or ""
            start, end, measure = quantity.start, after.end(), ""
        elif _is_a_name(sentence, start, quantity):
            return None
        low = {"above": math.nextafter(value, math.inf), "at_least": value}.get(kind or "", -math.inf)
        high = {"below": math.nextafter(value, -math.inf), "at_most": value}.get(kind or "", math.inf)
    blank = measure + _FIGURE.sub("___", quantity.text, count=1) + noun
    return Condition(low, high, quantity.dimension, sentence[start:end], blank, start, end)


def _is_a_name(sentence: str, start: int, quantity: Quantity) -> bool:
    """As in "worries over 5G" and "disputes over 2024 results"."""
    glued = sentence[quantity.end : quantity.end + 1].isalpha() or re.fullmatch(r"\dG|[48]K", quantity.text)
    year = re.fullmatch(r"(19|20)\d\d", quantity.text) and sentence[start:].lower().startswith("over")
    return bool(glued or year)
