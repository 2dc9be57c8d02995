"""Whether a story meets a condition on a number. Code compares, and a chat model says which is meant."""

from headwater.runs.sift.conditions import Condition, named_in, without_asides
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.quantities import Quantity
from headwater.runs.sift.questions import Questions
from headwater.runs.sift.words import keywords

_MAX_PASSAGES = 5


async def compare(
    story: EntryText, condition: Condition, phrase: str, questions: Questions | None
) -> tuple[bool, str]:
    """With the reason, in a reader's words."""
    later = condition.candidates(story.rest)[:_MAX_PASSAGES]
    text = " … ".join((story.for_model(""), *(_around(story.rest, found, 14, 7) for found in later)))
    every = condition.candidates(text)
    candidates = without_asides(every, text, phrase)
    if not any(map(condition.holds, candidates)):
        return False, f"no number in it is {condition.text}"
    if questions:
        named = named_in(await questions.fill_in(text, phrase), every)
        if named is None:
            return False, f"the model found no number to compare with “{condition.text}”"
        named = named if named in candidates else candidates[0]
    else:
        # The first number that stands among the words of the blank, as "magnitude" or "points" do.
        words = keywords(condition.blank).keys()
        named = max(candidates, key=lambda one: len(words & keywords(_around(text, one, 3, 3)).keys()))
    holds = condition.holds(named)
    return holds, f"{named.text} is {'' if holds else 'not '}{condition.text}"


def _around(text: str, found: Quantity, words_before: int, words_after: int) -> str:
    """Whole words, so that no number is cut into another."""
    before = text[max(0, found.start - 200) : found.start].split(" ")[-words_before:]
    after = text[found.end : found.end + 100].split(" ")[:words_after]
    return " ".join(before) + text[found.start : found.end] + " ".join(after)
