"""The labelled stories. A case is one sentence with the stories that it is tried on."""

import html
import json
import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from headwater.timeline.entry import Entry

_OWN = Path(__file__).parent / "data"
_SHARED = Path(os.environ.get("HEADWATER_TEST_DATA") or Path(__file__).parents[2] / "shared")
NEWS = _SHARED / "data" / "labelled" / "reuters.json"
CREDIT = (
    "The news is from Reuters-21578, Distribution 1.0. "
    "Its topics were assigned by people at Reuters and Carnegie Group."
)

# For topics of the labelled news that come without a sentence. Model-written.
_OTHER_SENTENCES = {
    "earn": "Company earnings, profits and dividends",
    "money-fx": "Currency markets and exchange rates",
}


@dataclass(frozen=True)
class Case:
    name: str
    sentence: str
    entries: list[Entry]
    matches: list[bool]


def news(start: int = 0) -> list[Case]:
    batch = json.loads(NEWS.read_bytes())
    return _cases(batch["prompts"], batch["entries"][start:])


def other_news() -> list[Case]:
    return _cases(_OTHER_SENTENCES, json.loads(NEWS.read_bytes())["entries"])


def own(name: str) -> list[Case]:
    batches = json.loads((_OWN / f"{name}.json").read_bytes())["batches"]
    return [case for batch in batches for case in _cases(batch["prompts"], batch["entries"])]


def shortened(cases: list[Case], count: int | None) -> list[Case]:
    """With the first `count` stories. A sentence that none of them matches has no F1, and is left out."""
    cut = [replace(case, entries=case.entries[:count], matches=case.matches[:count]) for case in cases]
    return [case for case in cut if any(case.matches)]


def _cases(sentences: dict[str, str], stories: list[dict]) -> list[Case]:
    entries = [
        Entry(
            id=str(number),
            published_at=datetime(2000, 1, 1, tzinfo=UTC),
            title=html.unescape(story["title"]),
            summary=html.unescape(story["summary"]),
            url=f"https://example.org/{number}",
        )
        for number, story in enumerate(stories, 1)
    ]
    return [
        Case(topic, sentence, entries, [topic in story["topics"] for story in stories])
        for topic, sentence in sentences.items()
    ]
