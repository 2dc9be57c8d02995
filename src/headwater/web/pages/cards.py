"""An entry, with all that a page needs to show it to one reader."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote
from zlib import crc32

import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.highlights import Highlight
from headwater.catalog.safe import MODEL_SUMMARY, SUMMARY_MODEL
from headwater.markup import teaser, web_url
from headwater.protocols.posts import made_title
from headwater.timeline.contract import Capabilities, SourceError
from headwater.timeline.entry import Entry
from headwater.web.pages.images import Images
from headwater.web.pages.render import link
from headwater.web.pages.words import relative

# A live entry's body up to this length travels with the page, since not every source can send it again.
SHORT_BODY = 3000
_SUMMARY_LENGTH = 260
_PLAIN = Capabilities()


class Card:
    def __init__(self, entry: Entry, capabilities: Capabilities, images: Images, clip: str | None) -> None:
        self.entry = entry
        self.images = images
        # The item's id, if the reader has clipped it.
        self.clip = clip
        self.page = (
            f"/-/items/{entry.id}" if entry.origin else link("/-/entry", source=entry.source, id=entry.id)
        )
        self.url = web_url(entry.url)
        self.stream = entry.stream_title or (f"/{entry.feed}" if entry.feed else entry.source)
        self.hue = _hue(self.stream)
        self.by = entry.author if entry.author != self.stream else None
        self.published = entry.published_at.isoformat(timespec="seconds")
        self.age = relative(entry.published_at)
        summary = entry.summary or ""
        # A post has no title of its own: its source made one from its first words.
        self.post = bool(summary) and entry.title in (summary, made_title(summary))
        self.title = summary if self.post else entry.title or teaser(summary, 120) or "Untitled"
        self.summary = "" if self.post else teaser(summary, _SUMMARY_LENGTH)
        self.image = entry.image_url and images.address(entry.source, entry.image_url)
        extras = entry.extras
        self.warning = extras.get("contentWarning") or (
            "Sensitive content" if extras.get("sensitive") else None
        )
        self.facts = [
            (field.label, _fact(extras[field.key]))
            for field in capabilities.extra_fields
            if extras.get(field.key) not in (None, "", [])
        ]
        self.model_summary = extras.get(MODEL_SUMMARY)
        self.summary_model = extras.get(SUMMARY_MODEL)
        self.signals = capabilities.signals_accepted
        self.short = not entry.origin and len(entry.body or "") <= SHORT_BODY
        self.whole = self.short and capabilities.carries_full_body
        # Set on the pages of a sift feed.
        self.verdict: object = None

    def highlight(self, found: Highlight) -> None:
        self.title, self.summary = Markup(found.title) or self.title, Markup(found.snippet)

    @property
    def name(self) -> str:
        """The query string that tells a question's or a signal's form which entry it is about."""
        entry = self.entry
        return f"source={quote(entry.source)}&id={quote(entry.id)}&title={quote(entry.title[:80], ' ')}"

    @property
    def body(self) -> Markup:
        return self.images.body(self.entry.source, self.entry.body or "")

    @property
    def pictures(self) -> list[tuple[str | None, str]]:
        """The entry's images that its body does not show, each with its description."""
        entry = self.entry
        found = {e.url: e.description or "" for e in entry.enclosures if (e.type or "").startswith("image/")}
        if entry.image_url and not found and "<img" not in (entry.body or ""):
            found[entry.image_url] = ""
        return [
            (self.images.address(entry.source, url), description)
            for url, description in found.items()
            if url not in (entry.body or "")
        ]

    @property
    def fields(self) -> str:
        """What a form sends to clip a live entry."""
        body = self.entry.body if self.short else None
        return msgspec.json.encode(replace(self.entry, body=body, cursor=None, also_in=())).decode()


async def cards_of(app: App, grant: Grant, entries: Sequence[Entry]) -> list[Card]:
    sources, images = await app.sources.of(grant.project_id), Images(app, grant)
    declared = {}
    for id in {entry.source for entry in entries} & sources.keys():
        try:
            declared[id] = await sources[id].capabilities()
        except SourceError:
            # The page's notes name the trouble.
            continue
    clips = await app.catalog.clipped(grant, entries) if entries and grant.allows("catalog:write") else {}
    return [
        Card(entry, declared.get(entry.source, _PLAIN), images, clips.get((entry.source, entry.id)))
        for entry in entries
    ]


@lru_cache(maxsize=4096)
def _hue(name: str) -> int:
    return crc32(name.encode()) % 8


def _fact(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return teaser(", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value), 200)
