"""An entry, with all that a page needs to show it to one reader."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote
from zlib import crc32

from markupsafe import Markup
from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.search.highlights import Highlight
from headwater.config.feed import CATALOG
from headwater.config.project import Project
from headwater.feeds.paging.scrolls import StoryMember
from headwater.json_text import to_json
from headwater.markup import teaser, web_url
from headwater.protocols.posts import made_title
from headwater.runs.sift.verdicts import Verdict
from headwater.sources.source import Source
from headwater.timeline.contract import Capabilities, SourceError
from headwater.timeline.entry import ENTRY_ID, MODEL_SUMMARY, SUMMARY_MODEL, Entry
from headwater.timeline.policy import host_name
from headwater.web.pages.reading.images import Images
from headwater.web.pages.render import link, templates
from headwater.web.pages.words import relative

# A live entry's body up to this length travels with the page, since not every source can send it again.
SHORT_BODY = 3000
_SUMMARY_LENGTH = 260
_FOLD_NAMES = 3
_CAPABILITIES_SECONDS = 0.5
_PLAIN = Capabilities()


class Fold(NamedTuple):
    """The other entries of a card's story."""

    ids: list[str]
    # The first few subscriptions that carry them.
    names: list[str]


class Card:
    """`source` is where the entry first came from, even when a stream of the catalog shows it."""

    def __init__(self, entry: Entry, source: str, declared: Capabilities, images: Images) -> None:
        self.entry = entry
        self._source = source
        self._images = images
        self.page = f"/-/items/{entry.id}" if entry.origin else f"/-/entry?{_naming(source, entry.id)}"
        self.url = web_url(entry.url)
        self.stream = entry.stream_title or source
        if entry.origin == "minted":
            self.stream = f"/{entry.feed}" if entry.feed else "Note"
        self.by = entry.author if entry.author != self.stream else None
        self.published = entry.published_at.isoformat(timespec="seconds")
        self.age = relative(entry.published_at)
        summary = entry.summary or ""
        # A post has no title of its own: its source made one from its first words.
        self.post = bool(summary) and entry.origin != "synced" and entry.title == made_title(summary)
        self.title = summary if self.post else entry.title or made_title(summary) or "Untitled"
        self.summary = "" if summary == self.title else teaser(summary, _SUMMARY_LENGTH)
        self.image = entry.image_url and images.address(source, entry.image_url)
        extras = entry.extras
        self.warning = "Sensitive content" if extras.get("sensitive") else None
        if warning := extras.get("contentWarning"):
            self.warning = f"Content warning: {warning}"
        self.facts = [
            (field.label, _fact(extras[field.key]))
            for field in declared.extra_fields
            if extras.get(field.key) not in (None, "", [])
        ]
        self.model_summary = extras.get(MODEL_SUMMARY)
        self.summary_model = extras.get(SUMMARY_MODEL)
        self.signals = declared.signals_accepted
        self.short = not entry.origin and len(entry.body or "") <= SHORT_BODY
        # Whether its body is on the page, open or not.
        self.whole = self.short and declared.carries_full_body
        self.opened = False
        # The item's id, if the reader has clipped it.
        self.clip: str | None = None
        self.verdict: Verdict | None = None
        # The id of its element.
        self.anchor = f"e{entry.id}" if entry.origin else f"live{crc32(self.page.encode()):x}"
        # The ids that marking it marks. A live entry has no read state of its own.
        self.marks = entry.id if entry.origin else ""
        self.fold: Fold | None = None

    def highlight(self, found: Highlight) -> None:
        self.title, self.summary = Markup(found.title) or self.title, Markup(found.snippet)

    def fold_in(self, others: Sequence[tuple[str, str | None]], *, read_together: bool) -> None:
        """Each of the other entries of its story comes as an id and its subscription's title."""
        if others:
            names = dict.fromkeys(title for _, title in others if title)
            self.fold = Fold([id for id, _ in others], list(names)[:_FOLD_NAMES])
            if read_together:
                self.marks = " ".join([self.entry.id, *self.fold.ids])

    def open(self) -> None:
        self.whole = self.opened = True

    @property
    def label(self) -> Markup:
        return _label(self.stream, self.entry.subscription)

    @property
    def naming(self) -> str:
        """The query string that tells a question which entry it is about."""
        return _naming(self.entry.source, self.entry.id)

    @property
    def opening(self) -> str:
        """Its page, and what else opening that marks as read."""
        return link(self.page, story=self.marks) if " " in self.marks else self.page

    @property
    def mute_page(self) -> str:
        return _mute_page(self.by, host_name(self.url or ""))

    @property
    def signal_page(self) -> str:
        return link("/-/signal", source=self._source, id=self.entry.extras.get(ENTRY_ID, self.entry.id))

    @property
    def body(self) -> Markup:
        return self._images.body(self._source, self.entry.body or "")

    @property
    def pictures(self) -> list[tuple[str | None, str]]:
        """The entry's images that its body does not show, each with its description."""
        entry, body = self.entry, self.entry.body or ""
        found = {e.url: e.description or "" for e in entry.enclosures if (e.type or "").startswith("image")}
        has_video = any((e.type or "").startswith("video/") for e in entry.enclosures)
        if entry.image_url and not (found or has_video) and "<img" not in body:
            found[entry.image_url] = ""
        return [
            (self._images.address(self._source, url), alt) for url, alt in found.items() if url not in body
        ]

    @property
    def fields(self) -> str:
        """What a form sends to clip a live entry."""
        body = self.entry.body if self.short else None
        return to_json(replace(self.entry, body=body, cursor=None, also_in=()))


async def cards_of(app: App, grant: Grant, entries: Sequence[Entry]) -> list[Card]:
    if not entries:
        return []
    reader = await app.catalog.readers.of(grant)
    loose = [entry.id for entry in entries if entry.source == CATALOG and not entry.subscription]
    firsts = {item.id: item.source for item in await app.catalog.get_many(reader, loose)}

    def first_source(entry: Entry) -> str:
        if entry.source != CATALOG:
            return entry.source
        subscription = reader.project.subscriptions.get(int(entry.subscription or 0))
        return subscription.source if subscription else firsts.get(entry.id, CATALOG)

    names = list(map(first_source, entries))
    declared = await _declared(await app.sources.of(grant.project_id), set(names))
    clips = await app.catalog.clips.of_live(grant, [entry for entry in entries if not entry.origin])
    images, cards = Images(app, grant), []
    for entry, name in zip(entries, names, strict=True):
        card = Card(entry, name, declared.get(name, _PLAIN), images)
        card.clip = entry.id if entry.clipped else clips.get((entry.source, entry.id))
        cards.append(card)
    return cards


def fold_stories(
    cards: Sequence[Card],
    stories: Mapping[str, Sequence[StoryMember]],
    project: Project,
    *,
    read_together: bool,
) -> list[Card]:
    """A story's first entry stands for the rest, whichever page of the scroll those fall on."""
    shown = []
    for card in cards:
        if members := stories.get(card.entry.story or ""):
            first, *rest = members
            if str(first.id) != card.entry.id:
                continue
            known = ((str(one.id), project.subscriptions.get(one.subscription_id)) for one in rest)
            card.fold_in([(id, one.title if one else None) for id, one in known], read_together=read_together)
        shown.append(card)
    return shown


async def _declared(sources: Mapping[str, Source], ids: set[str]) -> dict[str, Capabilities]:
    found = {}
    for id in ids & sources.keys():
        try:
            async with asyncio.timeout(_CAPABILITIES_SECONDS):
                found[id] = await sources[id].capabilities() if sources[id].enabled else _PLAIN
        except (SourceError, TimeoutError):
            # Its entries do without their extra fields and signals.
            continue
    return found


def _naming(source: str, id: str) -> str:
    return f"source={_quoted(source)}&id={id if id.isdecimal() else quote(id)}"


_quoted = lru_cache(maxsize=256)(quote)


@lru_cache(maxsize=4096)
def _mute_page(author: str | None, host: str) -> str:
    return link("/-/mute", author=author, host=host.removeprefix("www."))


@lru_cache(maxsize=4096)
def _label(stream: str, id: str | None) -> Markup:
    """A stream's name with its colour. It is the same for many entries, so it is rendered once."""
    hue = crc32(stream.encode()) % 8
    return Markup(templates.get_template("label.html").render(stream=stream, id=id, hue=hue))


def _fact(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
