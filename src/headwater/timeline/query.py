"""What is asked of an entry's words: parsed from what people type, and tested on an entry in hand.

`catalog.search.index` turns the same values into each database's query.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from headwater.timeline.entry import Entry
from headwater.timeline.words import BESIDE, WRITTEN, index_terms, stem, words_of

_PART = re.compile(r'(-?)(?:["“”„]([^"“”„]*)["“”](\*?)|([^\s"“”„]+))')


class Phrase(Struct, frozen=True):
    """Terms that follow one another. With `prefix`, the last has only to begin a term."""

    terms: tuple[str, ...]
    prefix: bool = False


class AnyOf(Struct, frozen=True):
    """With no parts, nothing matches it."""

    parts: tuple["Query", ...]


class AllOf(Struct, frozen=True):
    parts: tuple["Query", ...]
    # None of these may match. An `AllOf` that is a part of another query always has some `parts`.
    unless: tuple["Query", ...] = ()


Query = Phrase | AnyOf | AllOf

ANYTHING = AllOf(())
NOTHING = AnyOf(())


def parse_term(text: str, *, beside: bool = False) -> AnyOf:
    """A word in any of its forms, a phrase, or with `*` a prefix. `beside` looks at the author too."""
    if not (words := words_of(text)):
        return NOTHING
    terms = tuple(map(stem, words))
    ways = [Phrase(terms)]
    if text.rstrip().endswith("*"):
        ways.append(Phrase((*terms[:-1], words[-1]), prefix=True))
    if beside:
        ways += [Phrase(tuple(BESIDE + term for term in way.terms), way.prefix) for way in ways]
    if text.rstrip().endswith("*") and len(words) == 1:
        ways.append(Phrase((WRITTEN + words[0],), prefix=True))
    return AnyOf(tuple(ways))


def any_term(texts: Iterable[str]) -> AnyOf:
    return AnyOf(tuple(way for text in texts for way in parse_term(text).parts))


def parse_search(text: str) -> AllOf:
    """All words and "phrases". `OR` offers a choice, `-word` excludes, and `word*` is a prefix."""
    groups: list[tuple[Query, ...]] = []
    unless: list[Query] = []
    choice = False
    for minus, quoted, star, run in _PART.findall(text):
        if run == "OR" and groups and not minus:
            choice = True
        elif ways := parse_term(quoted + star or run, beside=True).parts:
            if minus:
                unless += ways
            else:
                groups.append((*groups.pop(), *ways) if choice else ways)
            choice = False
    if text.strip() and not (groups or unless):
        return AllOf((NOTHING,))
    return AllOf(tuple(dict.fromkeys(map(AnyOf, groups))), tuple(unless))


def wanted_text(text: str) -> str:
    """A search's words, without its syntax and without what it excludes."""
    parts = (quoted or run for minus, quoted, _, run in _PART.findall(text) if not minus and run != "OR")
    return " ".join(part.rstrip("*") for part in parts)


def is_plain(text: str) -> bool:
    """Whether a search has none of our syntax, so that a source reads it as we do."""
    return not any(minus or star or run == "OR" or "*" in run for minus, _, star, run in _PART.findall(text))


def both(*queries: AllOf) -> AllOf:
    return AllOf(
        tuple(part for query in queries for part in query.parts),
        tuple(part for query in queries for part in query.unless),
    )


def wanted_phrases(query: Query) -> Iterator[Phrase]:
    """The phrases that count towards a match."""
    if isinstance(query, Phrase):
        yield query
    else:
        for part in query.parts:
            yield from wanted_phrases(part)


def matches(query: Query, entry: Entry) -> bool:
    return query == ANYTHING or _found(query, f" {' '.join(index_terms(entry))} ")


def _found(query: Query, text: str) -> bool:
    if isinstance(query, Phrase):
        return f" {' '.join(query.terms)}{'' if query.prefix else ' '}" in text
    if isinstance(query, AnyOf):
        return any(_found(part, text) for part in query.parts)
    return all(_found(part, text) for part in query.parts) and not _found(AnyOf(query.unless), text)
