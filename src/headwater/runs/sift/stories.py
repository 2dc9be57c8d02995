"""An entry as sift sees it: a short text, its keywords and, where there are embeddings, its vector."""

import asyncio
import math
import operator
import statistics
from array import array
from collections.abc import Sequence

from msgspec import Struct

from headwater.inference.embedding import Embedder
from headwater.markup import plain_text, teaser
from headwater.runs.sift.samples import EXAMPLES, QUIZ
from headwater.runs.sift.words import keywords
from headwater.timeline.entry import Entry

TITLE_LENGTH = 200
LEAD_LENGTH = 400
# How much of an entry is searched for the number that a condition is about.
TEXT_LENGTH = 4000

_BATCH = 32
_LEAST_UNIT = 0.02


class Story(Struct, frozen=True):
    lead: str
    # What follows the lead.
    rest: str = ""
    stems: frozenset[str] = frozenset()
    # Of length 1.
    vector: Sequence[float] | None = None


def text_of(entry: Entry) -> tuple[str, str]:
    """The lead and the rest."""
    title = teaser(" ".join(entry.title.split()), TITLE_LENGTH)
    summary = " ".join((entry.summary or "")[:TEXT_LENGTH].split())
    body = plain_text((entry.body or "")[: 5 * TEXT_LENGTH])[:TEXT_LENGTH]
    text = body if body.startswith(summary.rstrip("…")) else f"{summary} {body}".strip()
    lead = teaser(summary or body, LEAD_LENGTH)
    # Capitals cost several tokens a word, and a small model reads them badly.
    title = title.capitalize() if title.isupper() else title
    # A post's title is only the start of its text.
    shown = lead if lead.startswith(title.rstrip("…")) else f"{title}\n{lead}".strip()
    return shown, text[len(lead.rstrip("…")) :].strip()


async def read_stories(texts: Sequence[tuple[str, str]], embedder: Embedder | None) -> list[Story]:
    stories: list[Story] = []
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        vectors = (
            await embedder.embed([lead or "-" for lead, _ in batch]) if embedder else [None] * len(batch)
        )
        stories += await asyncio.to_thread(_stories, batch, vectors)
    return stories


async def similarity_unit(embedder: Embedder | None) -> float:
    """How much closer a story is to its own topic than to others. Embedding models differ fivefold in it."""
    pairs = [(story, topic) for story, topic, meets in (*EXAMPLES, *QUIZ) if meets]
    stories, topics = [
        await read_stories([(t, "") for t in texts], embedder) for texts in zip(*pairs, strict=True)
    ]
    table = [[cosine(story, topic) or 0 for topic in topics] for story in stories]
    return max(statistics.fmean(row[n] - statistics.fmean(row) for n, row in enumerate(table)), _LEAST_UNIT)


def cosine(one: Story, other: Story) -> float | None:
    if one.vector is None or other.vector is None:
        return None
    total: float = sum(map(operator.mul, one.vector, other.vector))
    return total


def _stories(texts: Sequence[tuple[str, str]], vectors: Sequence[Sequence[float] | None]) -> list[Story]:
    return [
        Story(lead, rest, frozenset(keywords(lead)), None if vector is None else _unit(vector))
        for (lead, rest), vector in zip(texts, vectors, strict=True)
    ]


def _unit(vector: Sequence[float]) -> Sequence[float]:
    length = math.hypot(*vector) or 1
    return array("f", [value / length for value in vector])
