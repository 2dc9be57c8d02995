"""The labelled stories. A case is one sentence with the stories that it is tried on."""

import gzip
import html
import json
import os
from dataclasses import dataclass
from pathlib import Path

_OWN = Path(__file__).parent / "data"
_SHARED = Path(os.environ.get("HEADWATER_TEST_DATA") or Path(__file__).parents[2] / "shared")
NEWS = _SHARED / "data" / "labelled"

_REUTERS = "Reuters-21578, Distribution 1.0, labelled by people at Reuters and Carnegie Group"
_HUFFPOST = "Rishabh Misra's News Category Dataset, labelled by HuffPost's sections"
CREDITS = {
    "business": _REUTERS,
    "general": _HUFFPOST,
    "other": f"{_REUTERS}; {_HUFFPOST}",
    "held-out": f"{_REUTERS}; {_HUFFPOST}",
    "german": "Timo Block's 10kGNAD, labelled by Der Standard's sections",
}
OWN_SETS = ("conditions", "conditions-held-out", "topics")
# The weights are fitted on these.
FITTED = ("business", "general", "other")


@dataclass(frozen=True)
class Case:
    # It names the stories, which several cases share.
    batch: str
    sentence: str
    # Each is a title and a summary.
    stories: list[tuple[str, str]]
    # None for a story whose label does not say.
    matches: list[bool | None]


def of_set(name: str) -> list[Case]:
    if name in OWN_SETS:
        batches = json.loads((_OWN / f"{name}.json").read_bytes())["batches"]
        return [
            Case(
                f"{name}-{n}", sentence, _stories(batch), [topic in one["topics"] for one in batch["entries"]]
            )
            for n, batch in enumerate(batches)
            for topic, sentence in batch["prompts"].items()
        ]
    more = json.loads((_OWN / "other-sentences.json").read_bytes())
    if name == "german":
        return _news(name, None) + _news(name, more[name])
    if name not in ("other", "held-out"):
        return _news(name, None)
    return [
        case
        for batch in ("business", "general")
        for case in _news(
            batch, [one for one in more[batch] if one.get("heldOut", False) == (name == "held-out")]
        )
    ]


def _news(name: str, sentences: list[dict] | None) -> list[Case]:
    batch = json.loads(gzip.decompress((NEWS / f"{name}.json.gz").read_bytes()))
    stories = _stories(batch)
    return [
        Case(
            name, rule["sentence"], stories, [_matches(rule, set(one["labels"])) for one in batch["entries"]]
        )
        for rule in (batch["sentences"] if sentences is None else sentences)
    ]


def _matches(rule: dict, labels: set[str]) -> bool | None:
    if (
        labels & set(rule["any"])
        and labels >= set(rule.get("all", ()))
        and labels.isdisjoint(rule.get("none", ()))
    ):
        return True
    return None if labels & set(rule.get("unscored", ())) else False


def _stories(batch: dict) -> list[tuple[str, str]]:
    return [(html.unescape(one["title"]), html.unescape(one["summary"])) for one in batch["entries"]]
