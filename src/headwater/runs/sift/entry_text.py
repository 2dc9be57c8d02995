"""An entry as sift reads it: its lead, and the passages further down."""

import re
from collections.abc import Mapping
from functools import cached_property

from headwater.catalog.enrich.leads import LEAD_LENGTH, lead_of, text_of, title_and_start
from headwater.markup import teaser
from headwater.runs.sift.words import keywords, stems_of
from headwater.timeline.entry import Entry

# How much of an entry is searched for keywords and numbers.
TEXT_LENGTH = 8000
_REASON_LENGTH = 240
_PASSAGES = 3
# A shorter sentence, such as "The goal?", explains nothing.
_LEAST_PASSAGE = 30
_SENTENCE_END = re.compile(r"(?<=[a-z\d)”\"]{2}[.!?]) (?=[^a-z])|(?<=[。！？])")


class EntryText:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        # The title and the start of the text.
        self.lead = lead_of(entry)

    @cached_property
    def text(self) -> str:
        return text_of(self._entry, TEXT_LENGTH)

    @cached_property
    def rest(self) -> str:
        """What the lead leaves out."""
        return self.text[len(teaser(self.text, LEAD_LENGTH).rstrip("…")) :].strip()

    def hits(self, words: Mapping[str, str]) -> bytes:
        """As `Candidate.hits`, for the result of `keywords`."""
        in_lead = stems_of(self.lead)
        # Every arrival comes through here, so the body is only searched for how a word starts, not parsed.
        body = (self._entry.body or self._entry.summary or "")[: 4 * TEXT_LENGTH].lower()
        return bytes(
            2 if stem in in_lead else f" {word[: len(stem)]}" in body for stem, word in words.items()
        )

    def further_down(self, subject: str) -> str | None:
        """The passage past the lead that has most of the subject's words, if it has more than the lead."""
        stems, passage = keywords(subject).keys(), self.passages(subject)[0]
        if len(stems & stems_of(passage)) <= len(stems & stems_of(self.lead)):
            return None
        return teaser(self.text[self.text.index(passage) :], LEAD_LENGTH)

    def for_model(self, subject: str) -> str:
        """With the title on a line of its own, as in the examples that a chat model is shown."""
        lead = "\n".join(title_and_start(self._entry)).strip()
        return " … ".join(filter(None, (lead, self.further_down(subject))))

    def passages(self, subject: str) -> list[str]:
        """The sentence that has most of the subject's words or, if none has any, the first few."""
        stems = keywords(subject).keys()
        sentences = list(filter(None, _SENTENCE_END.split(self.text))) or [self.lead]
        best = max(sentences, key=lambda one: len(stems & stems_of(one)))
        if stems & stems_of(best):
            return [best]
        return [one for one in sentences if len(one) >= _LEAST_PASSAGE][:_PASSAGES] or [best]

    def reason(self, subject: str, passage: int = 0) -> str:
        """One of the `passages`, cut to the length of a card."""
        stems, passages = keywords(subject).keys(), self.passages(subject)
        # The entry may have been edited since the passage was chosen.
        words = passages[passage if passage < len(passages) else 0].split()
        first = next((n for n, word in enumerate(words) if stems & stems_of(word)), 0)
        start = 0 if len(" ".join(words[: first + 4])) < _REASON_LENGTH else first - 8
        return teaser("… " * (start > 0) + " ".join(words[max(start, 0) :]), _REASON_LENGTH)
