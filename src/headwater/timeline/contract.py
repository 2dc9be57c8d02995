"""What a source declares, what it is asked, and how it answers or fails."""

from datetime import datetime, timedelta
from typing import Literal, get_args

from msgspec import Struct

from headwater.errors import Unavailable
from headwater.timeline.entry import Entry

Direction = Literal["OLDER", "NEWER"]
SelectorMode = Literal["ENUMERABLE", "FREEFORM", "NONE"]
SelectorKind = Literal["CATEGORY", "HASHTAG", "ACCOUNT", "PUBLIC"]
SignalKind = Literal["REPORT", "REQUEST"]
ReportReason = Literal["WRONG_CATEGORY", "WRONG_LANGUAGE", "BROKEN_LINK", "DUPLICATE", "SPAM"]
RequestKind = Literal["TRANSLATION", "FULL_TEXT"]
SignalOutcome = Literal["ACCEPTED", "REJECTED", "UNSUPPORTED"]

# The stream was not asked, and asking again changes nothing.
Settled = Literal["UNKNOWN_SOURCE", "DISABLED", "INVALID_SELECTOR", "MISSING_FACET", "NO_OLDEST", "STUCK"]
# With any other kind, the stream may have more.
NoteKind = Literal[Settled, "TIMEOUT", "FAILED", "REFUSED", "COOLDOWN", "DELAYED"]
SETTLED: frozenset[NoteKind] = frozenset(get_args(Settled))

MAX_INLINE_FACET_VALUES = 500


class Selector(Struct, frozen=True):
    value: str
    label: str
    kind: SelectorKind = "CATEGORY"
    language: str | None = None


class FacetValue(Struct, frozen=True, rename="camel"):
    id: str
    label: str
    parent_id: str | None = None


class Facet(Struct, frozen=True, rename="camel"):
    key: str
    label: str
    hierarchical: bool = False
    values: tuple[FacetValue, ...] = ()
    lazy_children: bool = False


class ExtraField(Struct, frozen=True):
    key: str
    label: str


class Capabilities(Struct, frozen=True, kw_only=True, rename="camel"):
    selector_mode: SelectorMode = "NONE"
    selector_kinds: tuple[SelectorKind, ...] = ()
    pushdown_text_search: bool = False
    pushdown_language: bool = False
    pushdown_since: bool = False
    # True promises that an entry's cursor resumes in both directions.
    supports_newer_direction: bool = False
    carries_full_body: bool = False
    max_page_size: int = 40
    signals_accepted: tuple[SignalKind, ...] = ()
    carries_control_url: bool = False
    capabilities_ttl: timedelta = timedelta(minutes=30)
    facets: tuple[Facet, ...] = ()
    extra_fields: tuple[ExtraField, ...] = ()


class Pushdown(Struct, frozen=True, kw_only=True):
    """The part of a filter that a source declared it applies."""

    text: str | None = None
    languages: tuple[str, ...] = ()
    since: datetime | None = None
    # (key, value) pairs: any value within a key, and every key.
    facets: tuple[tuple[str, str], ...] = ()


class Fetch(Struct, frozen=True, kw_only=True):
    selector: str = ""
    # Exclusive. None is the head of the stream; `NEWER` always has one.
    cursor: str | None = None
    direction: Direction = "OLDER"
    limit: int = 40
    pushdown: Pushdown = Pushdown()
    # The reader's pseudonym, if the source's document asks for one.
    reader: str | None = None


class Chunk(Struct, frozen=True):
    """One answer of a stream, in the source's own order: newest first, or oldest first for `NEWER`.

    `next_cursor` and `has_more` describe the raw reply, so rows that could not be shown are passed too.
    """

    entries: list[Entry]
    next_cursor: str | None = None
    has_more: bool = False
    # Only from a stream that numbers its arrivals, for its head: a cursor from which `OLDER` gives
    # just what exists now, and `NEWER` all that arrives later, however it is dated.
    pin: str | None = None


class Signal(Struct, frozen=True, kw_only=True, rename="camel"):
    item_id: str
    signal: SignalKind
    reason: ReportReason | None = None
    request_kind: RequestKind | None = None
    note: str | None = None


class Note(Struct, frozen=True, rename="camel"):
    """Why a stream is missing from a page, or is behind."""

    kind: NoteKind
    source: str
    selector: str
    message: str
    stream_title: str | None = None


class SourceError(Unavailable):
    """A source gave no usable answer. The message names cause and cure, and holds no URL or credential.

    `REFUSED` and `INVALID_SELECTOR` concern one stream; the other kinds concern the whole source.
    """

    def __init__(self, message: str, kind: NoteKind = "FAILED", *, retry_after: float | None = None) -> None:
        super().__init__(message, retry_after=retry_after)
        self.kind: NoteKind = kind
