"""An entry, and the stream that yields it."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Origin = Literal["synced", "clipped", "minted"]
Kind = Literal["entry", "text", "html", "pdf", "email", "image", "note", "digest"]

# Extras that only the catalog sets.
MODEL_SUMMARY = "modelSummary"
SUMMARY_MODEL = "summaryModel"
FULL_TEXT = "fullText"
ENTRY_ID = "entryId"
# The terms that an item is indexed by, if they are not those of its text. It never leaves `catalog.rows`.
INDEXED_TERMS = "indexedTerms"
# The start of the feed's address, if the entry's relative links took it over and it may hold a key.
PRIVATE_FOLDER = "privateFolder"
# Of a mail whose remote pictures were made into links.
PICTURES_HELD = "picturesHeld"
# Of a minted item: the entries that it draws on, and whether code alone wrote it.
CITED = "cited"
WITHOUT_MODEL = "withoutModel"


class Stream(Struct, frozen=True, order=True):
    source: str
    selector: str = ""

    def __str__(self) -> str:
        return f"{self.source}:{self.selector}"


class Enclosure(Struct, frozen=True):
    url: str
    type: str | None = None
    length: int | None = None
    description: str | None = None


class Sighting(Struct, frozen=True, rename="camel"):
    """Another stream that carried the same story."""

    source: str
    selector: str
    stream_title: str | None
    url: str


class Pick(Struct, frozen=True):
    """Why a prompt feed holds an item."""

    feed: str
    # The passage that matched.
    reason: str | None = None
    score: float | None = None


class Entry(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """`title` and `summary` are plain text. `body` is HTML, sanitised before it leaves `sources`."""

    id: str
    published_at: datetime
    title: str
    url: str
    summary: str | None = None
    body: str | None = None
    author: str | None = None
    language: str | None = None
    image_url: str | None = None
    control_url: str | None = None
    # The link that a post shares. It stands in for `url` when duplicates are compared.
    shared_url: str | None = None
    tags: tuple[str, ...] = ()
    enclosures: tuple[Enclosure, ...] = ()
    # For display only. `sensitive` (bool) and `contentWarning` (text) mean the same for every source.
    extras: dict[str, Any] = {}
    # Resumes the stream right after this entry, even once the entry is deleted.
    cursor: str | None = None

    # Set by the catalog, on entries that are items.
    origin: Origin | None = None
    kind: Kind = "entry"
    feed: str | None = None
    run: str | None = None

    # Set for the one who reads it. A live entry is `read` if it lies at or below their position.
    subscription: str | None = None
    read: bool | None = None
    clipped: bool = False
    story: str | None = None
    pick: Pick | None = None

    # Set by the timeline.
    source: str = ""
    selector: str = ""
    stream_title: str | None = None
    late: bool = False
    also_in: tuple[Sighting, ...] = ()

    @property
    def by_model(self) -> bool:
        return self.origin == "minted" and not self.extras.get(WITHOUT_MODEL)
