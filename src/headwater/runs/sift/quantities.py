"""Numbers as people write them, with their units."""

import re

from msgspec import Struct

# For each dimension: spellings, and what one of them is in the dimension's base unit.
_DIMENSIONS: dict[str, dict[str, float]] = {
    "$": {"$|us$|usd|dollar|buck": 1},
    "€": {"€|eur|euro": 1},
    "£": {"£|gbp": 1},
    "¥": {"¥|jpy|yen|yuan": 1},
    "₹": {"₹|inr|rupee": 1},
    "percent": {"%|percent|per cent|pct|percentage point": 1, "basis point|bp": 0.01},
    "length": {
        "km|kilometre|kilometer": 1000,
        "m|metre|meter": 1,
        "cm": 0.01,
        "mm": 0.001,
        "mile|mi": 1609.344,
        "ft|feet|foot": 0.3048,
        "inch|inches": 0.0254,
    },
    "speed": {"km/h|kph": 1, "mph": 1.609344, "knot": 1.852},
    "weight": {
        "kg|kilo|kilogram": 1,
        "gram|g": 0.001,
        "lb": 0.45359237,
        "oz|ounce": 0.0283495,
        "tonne|ton": 1000,
    },
    "data": {"mb": 1 / 1024, "gb|gig": 1, "tb": 1024},
    "time": {
        "second|sec": 1,
        "minute|min": 60,
        "hour|hr|h": 3600,
        "day": 86400,
        "week": 604800,
        "month": 2629800,
        "year": 31557600,
    },
    "power": {"w|watt": 1, "kw|kilowatt": 1e3, "mw|megawatt": 1e6, "gw|gigawatt": 1e9},
    "temperature": {"°c|°f|°|degree|c": 1},
}
_UNITS = {
    name: (dimension, factor)
    for dimension, spellings in _DIMENSIONS.items()
    for names, factor in spellings.items()
    for name in names.split("|")
}
CURRENCIES = "$€£¥₹"

_SCALES = {
    "hundred": 1e2,
    "thousand": 1e3,
    "k": 1e3,
    "million": 1e6,
    "mln": 1e6,
    "mn": 1e6,
    "m": 1e6,
    "billion": 1e9,
    "bn": 1e9,
    "b": 1e9,
    "trillion": 1e12,
}
_ONES = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = (
    {word: n for n, word in enumerate(_ONES.split())}
    | {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
    | {"a": 1, "an": 1, "half an": 0.5, "half a": 0.5}
)

_GROUPED = r"\d{1,3}(?:[,\u00a0\u202f]\d{3}){1,4}(?:\.\d{1,6})?(?!\d)"
_GROUPED_BY_DOTS = r"\d{1,3}(?:\.\d{3}){1,4}(?:,\d\d|(?= ?€))"
_DIGITS = rf"(?<![\d.])(?:{_GROUPED_BY_DOTS}|{_GROUPED}|\d{{1,15}}(?:[.,]\d{{1,6}})?(?!\d))"
_SPELLED = rf"\b(?:(?:{_TENS.replace(' ', '|')})-)?(?:{f'{_ONES} {_TENS}'.replace(' ', '|')})\b"
_ARTICLE = r"\b(?:half )?an?(?= (?:hundred|thousand|[mb]illion|hour)\b)"
_LONG_SCALES = "|".join(name for name in _SCALES if name not in ("m", "b"))
_QUANTITY = re.compile(
    r"(?P<minus>(?<![\w%])[-−](?=\d)|\bminus )?"
    rf"(?P<currency>(?:\bus)?[{CURRENCIES}] ?|\b(?:usd|eur|gbp) ?)?"
    rf"(?P<number>{_DIGITS}|{_SPELLED}|{_ARTICLE})"
    # After a currency m is a million; otherwise it is metres.
    rf"(?: ?(?P<scale>{_LONG_SCALES}|(?(currency)[mb]|(?!)))\b)?"
    rf"(?:[ -]?(?P<unit>{'|'.join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))})s?(?!\w))?",
    re.I,
)


class Quantity(Struct, frozen=True):
    # As it is written, and with its scale and unit applied.
    figure: float
    value: float
    dimension: str | None
    text: str
    start: int
    end: int


def find_quantities(text: str) -> list[Quantity]:
    return [_quantity(match) for match in _QUANTITY.finditer(text)]


def _quantity(match: re.Match[str]) -> Quantity:
    number = match["number"].lower()
    if not number[0].isdigit():
        # Case-insensitive matching lets in a few letters, such as the long s, that lower() leaves alone.
        figure = sum(_WORDS.get(word, 0) for word in number.split("-"))
    elif re.fullmatch(_GROUPED, number):
        figure = float(re.sub(r"[^\d.]", "", number))
    elif re.match(_GROUPED_BY_DOTS, match.string[match.start("number") : match.end() + 2]):
        figure = float(number.replace(".", "").replace(",", "."))
    else:
        figure = float(number.replace(",", "."))
    figure = -figure if match["minus"] else figure
    dimension, factor = _UNITS.get((match["currency"] or match["unit"] or "").strip().lower(), (None, 1))
    value = round(figure * factor * _SCALES.get((match["scale"] or "").lower(), 1), 9)
    return Quantity(figure, value, dimension, match[0], match.start(), match.end())
