"""A first look at what a sentence finds in the archive. No judge reads it, so it takes a moment."""

from headwater.access.grant import Grant
from headwater.catalog.enrich.vectors import Vectors
from headwater.catalog.service import Catalog
from headwater.config.feed import MAX_PROMPT_LENGTH, Feed
from headwater.feeds.contents import inputs_of
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.intake import passes_filter
from headwater.runs.sift.sentence import read_sentence
from headwater.runs.sift.words import keywords, stems_of
from headwater.store.tables.catalog import items
from headwater.timeline.entry import Entry

# An entry, and its passage that comes closest.
Likely = tuple[Entry, str]

SHOWN = 6
_CONSIDERED = 60
# What holding all of the sentence's words adds to a cosine.
_KEYWORDS = 0.15


async def likeliest(
    catalog: Catalog, vectors: Vectors, grant: Grant, prompt: str, feed: Feed | None = None
) -> list[Likely]:
    """With a feed, only from the subscriptions that it reads."""
    grant.require("feeds:read" if feed else "catalog:read")
    sentence, reader = read_sentence(prompt[:MAX_PROMPT_LENGTH]), await catalog.readers.of(grant)
    if not sentence.subject:
        return []
    where = []
    if feed and (feed.definition.has_inputs or not grant.allows("catalog:read")):
        where = [items.c.subscription_id.in_(inputs_of(reader.project, feed).stored)]
    cosines = dict(await vectors.nearest(grant.project_id, sentence.subject, _CONSIDERED, *where))
    words = keywords(sentence.subject).keys()
    unwanted = [named for part in sentence.excluded if (named := keywords(part.subject).keys())]
    ranked: dict[str, tuple[float, Entry, EntryText]] = {}
    for entry in await catalog.get_many(reader, cosines):
        story = EntryText(entry)
        stems = stems_of(story.lead)
        if not (
            reader.mutes(entry)
            or any(one <= stems for one in unwanted)
            or (feed and not passes_filter(feed, entry))
        ):
            closeness = cosines[int(entry.id)] + _KEYWORDS * len(words & stems) / (len(words) or 1)
            ranked.setdefault(story.lead, (closeness, entry, story))
    best = sorted(ranked.values(), key=lambda one: -one[0])[:SHOWN]
    return [(entry, story.reason(sentence.subject)) for _, entry, story in best]
