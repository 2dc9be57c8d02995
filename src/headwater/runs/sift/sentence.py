"""A sentence taken apart: what it asks for, what it rules out, and its conditions on numbers.

    Laptops under $800 or phones under $300, but nothing refurbished
    └─────── wanted ──┘    └──── wanted ───┘              └ excluded ┘

A small model reads past "not" and cannot compare numbers, so it is asked about each bare topic alone.
"""

import re

from msgspec import Struct

from headwater.runs.sift.conditions import Condition, find_conditions
from headwater.runs.sift.words import keywords

# Each part costs a model call for every entry. Past this, a sentence is judged whole.
MAX_PARTS = 8

# Stands in for a condition while the rest is split. No sentence can hold a NUL.
_SLOT = re.compile(r"\0(\d+)\0")
_BREAK = r"(?:^|[,;:.(—–]|\s-|\b(?:but|and|though|just)\b)\s*(?:please\s+)?(?:i(?:'m| am)?\s+)?"
# These rule something out only where a clause begins; the next ones do anywhere.
_AT_A_BREAK = (
    r"(?:do not|don't|never)\s+(?:want|show|include|care)(?:\s+me)?|not(?! (?:only|just|least))"
    r"|(?-i:no(?=\s)|No(?=\s+[a-z]))|nothing|none|never|skip|ignore|exclude|leave out|avoid"
)
_ANYWHERE = (
    r"except|excluding|other than|apart from|unless|rather than|(?-i:without)|not(?:hing)?(?= about)"
    r"|(?:(?<=anything )|(?<=everything ))but(?! no)|(?:that|which)\s+(?:is|are|do|does)(?: not|n't)"
)
_FILLER = (
    "if|when|for|it's|it is|they are|any|anything|those|ones|news|stories|interested in|about|on|from"
    "|involving|involve|related to|to do with|mentioning|mention"
)
_EXCLUSION = re.compile(
    rf"(?:{_BREAK}(?:{_AT_A_BREAK})|\b(?:{_ANYWHERE}))\s+(?:(?:{_FILLER})\s+)*"
    # It runs to the end of its clause.
    r"(?P<what>.+?)(?=[;)]|[.!?](?:\s|$)|,?\s+(?:and |but )?(?:no|not|nothing)\s|,?\s+(?:but|only)\s|$)",
    re.I,
)
# After a condition: "or" starts another wish, and so does "and" before a topic with a condition of its own.
_ALTERNATIVE = re.compile(r"(?:,?\s+or\s|;|(?:,|,?\s+and)\s(?!with|for|that|and|but)(?=[^\0,]+\s\0\d))", re.I)
# Words that only tie a condition to its topic, before it and after it.
_TIES = (
    "of|for|at|by|to|with|worth|costs?|costing|priced|that|which|is|are|and|but|only|if|in|takes?|taking"
    "|made|built|magnitude|m"
)
_DANGLING = re.compile(rf"(?:\s?\b(?:{_TIES})\b|\s?,){{0,6}}\s?\0\d+\0", re.I)
_TRAILING = re.compile(r"(?<=\0) (?:(?:a|per|of) )?[^\W\d]+(?=\W*$| and | for )", re.I)
# What people put before the topic. The classifier would take it for a part of the topic.
_LEAD_IN = re.compile(
    r"(?:I\b[^:]{0,60}: )?(?:please )?"
    r"(?:(?:show|give|find|tell|send|alert) me (?:about |when(?:ever)? there(?: is| are|'s) )?"
    r"|keep me (?:posted|updated|informed|up to date) (?:on|about) "
    r"|I(?:'m| am) interested in |I care about "
    r"|I(?: want| need|'d like| would like| like)(?: to (?:read|know|hear|see|follow))?(?: about)? )?"
    r"(?:(?:all |any |the latest )?"
    r"(?:anything|everything|news|stories|articles|posts|updates|what(?:'s| is) happening)"
    r" (?:about|on|to do with|related to|in) "
    r"|(?:alles|nachrichten|neues) (?:über|zum thema|zu) |tout sur |todo sobre )?",
    re.I,
)
# What they put after it, unless it is the point.
_GENRE = re.compile(r"(?<!good)(?<!bad)(?<!fake) (?:news|stories|articles|posts)$", re.I)


class Clause(Struct, frozen=True):
    # Empty when anything will do.
    topic: str
    # Each with the phrase whose blank the model fills in.
    conditions: tuple[tuple[Condition, str], ...] = ()

    @property
    def subject(self) -> str:
        """The topic without its lead-in. A list asks for any of its members, so its "and" becomes "or"."""
        bare = _GENRE.sub("", _LEAD_IN.sub("", self.topic, count=1).rstrip(".")) or self.topic
        return re.sub(r"(,[^,]*?),? and ", r"\1 or ", bare)


class Sentence(Struct, frozen=True):
    text: str
    wanted: tuple[Clause, ...]
    excluded: tuple[Clause, ...] = ()

    @property
    def subject(self) -> str:
        """What entries are ranked by. It is empty if some part takes anything."""
        subjects = dict.fromkeys(part.subject for part in self.wanted)
        return " or ".join(subjects) if all(subjects) else ""

    @property
    def is_strict(self) -> bool:
        return bool(self.excluded) or self.has_conditions

    @property
    def has_conditions(self) -> bool:
        return any(part.conditions for part in (*self.wanted, *self.excluded))


def read_sentence(text: str) -> Sentence:
    text = " ".join(text.replace("\0", " ").replace("’", "'").split())
    conditions = find_conditions(text)
    masked = text
    for number, condition in reversed(list(enumerate(conditions))):
        masked = f"{masked[: condition.start]}\0{number}\0{masked[condition.end :]}"

    def part(words: str, context: str = "") -> Clause:
        bare = (_trimmed(_DANGLING.sub("", version)) for version in (_TRAILING.sub("", words), words))
        topic = next(filter(keywords, bare), "")
        filled = []
        for slot in _SLOT.finditer(words):
            condition = conditions[int(slot[1])]
            phrase = _DANGLING.sub("", words[: slot.start()] + condition.blank + words[slot.end() :])
            filled.append((condition, _trimmed(phrase if topic else f"{context} {phrase}")))
        return Clause(topic, tuple(filled))

    wanted: list[Clause] = []
    for words in _alternatives(_EXCLUSION.sub("", masked)):
        found = part(words, wanted[-1].topic if wanted else "")
        # In "under $5 or over $50", the second shares the topic of the first.
        wanted.append(found if found.topic or not wanted else Clause(wanted[-1].topic, found.conditions))
    ruled_out = (part(match["what"], wanted[0].topic) for match in _EXCLUSION.finditer(masked))
    excluded = [found for found in ruled_out if found.topic or found.conditions]
    nothing_left = not (excluded or conditions)
    if nothing_left or len(wanted) + len(excluded) + len(conditions) > MAX_PARTS:
        return Sentence(text, (Clause(text),))
    return Sentence(text, tuple(wanted), tuple(excluded))


def _alternatives(masked: str) -> list[str]:
    parts, start = [], 0
    for match in _ALTERNATIVE.finditer(masked):
        before = masked[start : match.start()]
        if re.search(r"\0\d+\0(?: \w+)?$", before) and masked[match.end() :].strip():
            parts.append(before)
            start = match.end()
    return [*parts, masked[start:]]


def _trimmed(words: str) -> str:
    words = re.sub(r"\(\s*\)|(?<!\S)\)", "", " ".join(words.split())).strip(" ,;:.!-—–")
    words = re.sub(r"(?:,? (?:but|and|please|only))+$", "", words, flags=re.I)
    return words.rstrip(")") if "(" not in words else words
