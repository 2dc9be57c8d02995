"""An entry as sift reads it: its lead, and the passages further down."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from headwater.catalog.enrich.leads import LEAD_LENGTH, lead_of, text_of, title_and_start
from headwater.markup import teaser
from headwater.runs.sift.words import keywords, stems_of
from headwater.timeline.entry import Entry

# How much of an entry is searched for keywords and numbers.
TEXT_LENGTH = 8000
_REASON_LENGTH = 240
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
        stems = keywords(subject).keys()
        passage = self._best_sentence(stems)
        if len(stems & stems_of(passage)) <= len(stems & stems_of(self.lead)):
            return None
        return teaser(self.text[self.text.index(passage) :], LEAD_LENGTH)

    def for_model(self, subject: str) -> str:
        """With the title on a line of its own, as in the examples that a chat model is shown."""
        lead = "\n".join(title_and_start(self._entry)).strip()
        return " … ".join(filter(None, (lead, self.further_down(subject))))

    def reason(self, subject: str) -> str:
        """The sentence that has most of the subject's words, or else the first."""
        stems = keywords(subject).keys()
        words = self._best_sentence(stems).split() or self.lead.split()
        first = next((n for n, word in enumerate(words) if stems & stems_of(word)), 0)
        start = 0 if len(" ".join(words[: first + 4])) < _REASON_LENGTH else first - 8
        return teaser("… " * (start > 0) + " ".join(words[max(start, 0) :]), _REASON_LENGTH)

    def _best_sentence(self, stems: Collection[str]) -> str:
        return max(self._sentences(), key=lambda one: len(stems_of(one).intersection(stems)), default="")

    def _sentences(self) -> Iterator[str]:
        return filter(None, _SENTENCE_END.split(self.text))
