"""A reader's filter, and its split into what a source applies and what we check afterwards."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct

from headwater import clock
from headwater.clock import in_utc
from headwater.errors import Invalid
from headwater.timeline.contract import Capabilities, Pushdown
from headwater.timeline.entry import Entry
from headwater.timeline.query import ANYTHING, AllOf, any_term, both, is_plain, matches, parse_search

MAX_TERMS = 200
MAX_TERM_LENGTH = 500

_RELATIVE = re.compile(r"-?\s*(\d{1,9})\s*([smhdw])", re.I)
_TERM = re.compile(r'\s*+"([^",]*+,[^"]*+)"\s*+(?![^,])|([^,]++)')
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

Terms = tuple[str, ...] | str | None


def split_terms(value: Iterable[str] | str | None) -> tuple[str, ...]:
    """A list, given as a list or as comma-separated text. In that, a term that holds a comma is in quotes."""
    parts = map("".join, _TERM.findall(value)) if isinstance(value, str) else value or ()
    return tuple(dict.fromkeys(term for part in parts if (term := part.strip())))


def join_terms(value: Terms) -> str:
    """The text from which `split_terms` reads the list again."""
    if isinstance(value, str):
        return value
    # A quote is no part of any word, so a term means the same without.
    return ", ".join('"' + term.replace('"', " ") + '"' if "," in term else term for term in value or ())


def resolve_since(since: str, now: datetime, field: str = "filter.since") -> datetime:
    try:
        if relative := _RELATIVE.fullmatch(since.strip()):
            return now - timedelta(seconds=int(relative[1]) * _UNIT_SECONDS[relative[2].lower()])
        moment = datetime.fromisoformat(since.strip())
        return in_utc(moment)
    except (ValueError, OverflowError):
        raise Invalid.at(
            field, f"{since[:40]!r} is not a time. Use -30m, -12h, -7d or an ISO 8601 instant."
        ) from None


class Moment(Struct, frozen=True):
    """A time in microseconds: since 1970 or, if `relative`, from the start of a scroll."""

    micros: int
    relative: bool

    @classmethod
    def parse(cls, text: str | None, field: str) -> "Moment | None":
        if not text:
            return None
        micros = clock.to_micros(resolve_since(text, clock.from_micros(0), field))
        return cls(micros, bool(_RELATIVE.fullmatch(text.strip())))

    def at(self, start: int) -> int:
        return self.micros + start * self.relative


class Criteria(Struct, frozen=True, cache_hash=True):
    """A filter, parsed. `passes` tests a live entry, and `catalog.conditions` asks the same of items."""

    words: AllOf = ANYTHING
    languages: frozenset[str] = frozenset()
    since: Moment | None = None
    # It is exclusive.
    until: Moment | None = None

    def passes(self, entry: Entry, start: int) -> bool:
        at = clock.to_micros(entry.published_at)
        if (self.since and at < self.since.at(start)) or (self.until and at >= self.until.at(start)):
            return False
        # An entry without a language passes, or such a source would look broken.
        if self.languages and entry.language and primary_language(entry.language) not in self.languages:
            return False
        return matches(self.words, entry)


class Filter(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A filter as it is typed. `checked` gives the one spelling that is stored and compared."""

    text: str | None = None
    languages: Terms = ()
    include: Terms = ()
    exclude: Terms = ()
    since: str | None = None
    until: str | None = None
    facets: dict[str, tuple[str, ...] | str] | None = None

    def checked(self) -> "Filter":
        since, until = ((time or "").strip() or None for time in (self.since, self.until))
        Moment.parse(since, "filter.since")
        Moment.parse(until, "filter.until")
        text = _bounded("text", split_terms([self.text or ""]))
        facets: dict[str, tuple[str, ...] | str] = {
            key: values
            for key, given in sorted((self.facets or {}).items())
            if (values := _bounded("facets", split_terms([given] if isinstance(given, str) else given)))
        }
        _bounded("facets", tuple(facets))
        return Filter(
            text=text[0] if text else None,
            languages=_bounded("languages", split_terms(self.languages)),
            include=_bounded("include", split_terms(self.include)),
            exclude=_bounded("exclude", split_terms(self.exclude)),
            since=since,
            until=until,
            facets=facets or None,
        )

    def missing_facets(self, capabilities: Capabilities) -> list[str]:
        """Chosen facets that a source cannot apply. Nothing on an entry could stand in for them."""
        declared = {facet.key for facet in capabilities.facets}
        return [key for key in self.facets or () if key not in declared]

    def pushdown(self, capabilities: Capabilities, since: datetime | None) -> Pushdown:
        return Pushdown(
            text=self.text if capabilities.pushdown_text_search and is_plain(self.text or "") else None,
            languages=split_terms(self.languages) if capabilities.pushdown_language else (),
            since=since if capabilities.pushdown_since else None,
            facets=tuple(
                (key, v) for key, values in (self.facets or {}).items() for v in split_terms(values)
            ),
        )

    def criteria(self, sent: Pushdown | None = None) -> Criteria:
        """All that `sent` left open.

        Text and languages that were sent are not checked again: a source may have searched an
        original and delivered its translation.
        """
        sent, include = sent or Pushdown(), split_terms(self.include)
        listed = AllOf((any_term(include),) if include else (), any_term(split_terms(self.exclude)).parts)
        return Criteria(
            both(parse_search("" if sent.text else self.text or ""), listed),
            frozenset(() if sent.languages else map(primary_language, split_terms(self.languages))),
            Moment.parse(self.since, "filter.since"),
            Moment.parse(self.until, "filter.until"),
        )


NO_FILTER = Filter()


def left_out_for(facets: Iterable[str]) -> str:
    return f"Left out, because this source cannot filter by {', '.join(facets)}."


def sent_to_sources(filters: Iterable[Filter]) -> Filter:
    """What a source can be asked so as to lose nothing that passes all of `filters`. The last facet wins."""
    filters = list(filters)
    facets = {key: values for one in filters for key, values in (one.facets or {}).items()}
    return Filter(
        text=" ".join(one.text for one in filters if one.text) or None,
        languages=next((one.languages for one in reversed(filters) if one.languages), ()),
        facets=facets or None,
    )


def primary_language(code: str) -> str:
    return code.replace("_", "-").partition("-")[0].lower()


def _bounded(name: str, terms: tuple[str, ...]) -> tuple[str, ...]:
    if len(terms) > MAX_TERMS or any(len(term) > MAX_TERM_LENGTH for term in terms):
        raise Invalid(
            f"filter.{name}: at most {MAX_TERMS} terms of {MAX_TERM_LENGTH} characters each.",
            field=f"filter.{name}",
        )
    return terms
