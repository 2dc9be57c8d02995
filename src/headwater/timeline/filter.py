"""A reader's filter, and its split into what a source applies and what we check afterwards."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from headwater.errors import Invalid
from headwater.markup import plain_text
from headwater.timeline.contract import Capabilities, Pushdown
from headwater.timeline.entry import Entry

MAX_TERMS = 200
MAX_TERM_LENGTH = 500

_RELATIVE = re.compile(r"-?\s*(\d{1,9})\s*([smhdw])", re.I)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

Terms = tuple[str, ...] | str | None


def split_terms(value: Iterable[str] | str | None) -> tuple[str, ...]:
    """A list, given as a list or as comma-separated text."""
    parts = value.split(",") if isinstance(value, str) else value or ()
    return tuple(dict.fromkeys(term for part in parts if (term := part.strip())))


def resolve_since(since: str, now: datetime, field: str = "filter.since") -> datetime:
    try:
        if relative := _RELATIVE.fullmatch(since.strip()):
            return now - timedelta(seconds=int(relative[1]) * _UNIT_SECONDS[relative[2].lower()])
        moment = datetime.fromisoformat(since.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(
            f"{field}: {since[:40]!r} is not a time. Use -30m, -12h, -7d or an ISO 8601 instant.", field=field
        ) from None


class Filter(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A filter as it is typed. `checked` gives the one spelling that is stored and compared."""

    text: str | None = None
    languages: Terms = ()
    include: Terms = ()
    exclude: Terms = ()
    since: str | None = None
    facets: dict[str, tuple[str, ...] | str] | None = None

    def checked(self) -> "Filter":
        since = (self.since or "").strip() or None
        if since:
            resolve_since(since, datetime(2000, 1, 1, tzinfo=UTC))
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
            facets=facets or None,
        )

    def narrowed_by(self, other: "Filter") -> tuple["Filter", ...]:
        """Checked filters that together ask for both. Only `since` and a facet's values are replaced."""
        if other == NO_FILTER:
            return (self,)
        both = Filter(
            text=" ".join(filter(None, (self.text, other.text))) or None,
            languages=other.languages or self.languages,
            include=other.include or self.include,
            exclude=split_terms(self.exclude) + split_terms(other.exclude),
            since=other.since or self.since,
            facets={**(self.facets or {}), **(other.facets or {})} or None,
        )
        # "Any of these" twice over does not fit in one list.
        rest = Filter(languages=other.languages and self.languages, include=other.include and self.include)
        return (both,) if rest == NO_FILTER else (both, rest)

    def missing_facets(self, capabilities: Capabilities) -> list[str]:
        """Chosen facets that a source cannot apply. Nothing on an entry could stand in for them."""
        declared = {facet.key for facet in capabilities.facets}
        return [key for key in self.facets or () if key not in declared]

    def pushdown(self, capabilities: Capabilities, since: datetime | None) -> Pushdown:
        return Pushdown(
            text=self.text if capabilities.pushdown_text_search else None,
            languages=split_terms(self.languages) if capabilities.pushdown_language else (),
            since=since if capabilities.pushdown_since else None,
            facets=tuple(
                (key, v) for key, values in (self.facets or {}).items() for v in split_terms(values)
            ),
        )

    def post_filter(self, sent: Pushdown, since: datetime | None) -> Callable[[Entry], bool]:
        """Checks all that `sent` left open.

        Text and languages that were sent are not checked again: a source may have searched an
        original and delivered its translation.
        """
        words = () if sent.text or not self.text else tuple(self.text.casefold().split())
        languages = () if sent.languages else {_language(code) for code in split_terms(self.languages)}
        include = [term.casefold() for term in split_terms(self.include)]
        exclude = [term.casefold() for term in split_terms(self.exclude)]

        def passes(entry: Entry) -> bool:
            if since and entry.published_at < since:
                return False
            # An entry without a language passes, or such a source would look broken.
            if languages and entry.language and _language(entry.language) not in languages:
                return False
            if not (words or include or exclude):
                return True
            text = filter_text(entry)
            return (
                all(word in text for word in words)
                and (not include or any(term in text for term in include))
                and not any(term in text for term in exclude)
            )

        return passes


NO_FILTER = Filter()


def left_out_for(facets: Iterable[str]) -> str:
    return f"Left out, because this source cannot filter by {', '.join(facets)}."


def filter_text(entry: Entry) -> str:
    """What `text`, `include` and `exclude` are compared with."""
    return "\n".join((entry.title, entry.summary or "", plain_text(entry.body or ""), *entry.tags)).casefold()


def _language(code: str) -> str:
    return code.replace("_", "-").partition("-")[0].lower()


def _bounded(name: str, terms: tuple[str, ...]) -> tuple[str, ...]:
    if len(terms) > MAX_TERMS or any(len(term) > MAX_TERM_LENGTH for term in terms):
        raise Invalid(
            f"filter.{name}: at most {MAX_TERMS} terms of {MAX_TERM_LENGTH} characters each.",
            field=f"filter.{name}",
        )
    return terms
