"""The ways to pick. Each gives, for every case, whether it picked each story."""

import json

from evaluation.cases import Case
from evaluation.replies import Replies
from headwater.inference.errors import ContextOverflow, NoToolSupport
from headwater.runs.sift.judge import Judge
from headwater.runs.sift.learning import Correction
from headwater.runs.sift.questions import read_opinion
from headwater.runs.sift.stories import text_of
from headwater.runs.sift.verdicts import DEFAULT_THRESHOLD
from headwater.runs.sift.words import keywords

CORRECTIONS = 10
_TURNS = 6


async def ready(case: Case, replies: Replies, embedder):
    judge = Judge(case.sentence, replies.questions(), embedder)
    return judge, await judge.read([text_of(entry) for entry in case.entries])


def story_by_story(cases: list[Case]):
    """Sentences that share their stories take turns on each, so that the server reads it once."""
    pairs = [(c, n) for c, case in enumerate(cases) for n in range(len(case.entries))]
    first = {id(case.entries[0]): c for c, case in reversed(list(enumerate(cases)))}
    return sorted(pairs, key=lambda pair: (first[id(cases[pair[0]].entries[0])], pair[1]))


async def sift(cases: list[Case], replies: Replies, embedder) -> list[list[bool]]:
    judges = [await ready(case, replies, embedder) for case in cases]
    picks: list[list[bool]] = [[] for _ in cases]
    for c, n in story_by_story(cases):
        judge, stories = judges[c]
        picks[c].append((await judge.judge(stories[n])).score >= DEFAULT_THRESHOLD)
    return picks


async def corrected_sift(case: Case, replies: Replies, embedder) -> dict[int, bool]:
    """The picks among the remaining stories, after a reader has corrected ten in the first half.

    The reader marks the mistakes, and then confirms the verdicts that were closest to the threshold.
    """
    judge, stories = await ready(case, replies, embedder)
    seen = [await judge.judge(story) for story in stories[: len(stories) // 2]]

    def urgency(n: int):
        return (seen[n].score >= DEFAULT_THRESHOLD) == case.matches[n], abs(seen[n].prior)

    marked = sorted(range(len(seen)), key=urgency)[:CORRECTIONS]
    judge.learn([Correction(stories[n], case.matches[n], seen[n].prior) for n in marked])
    remaining = [n for n in range(len(stories)) if n not in marked]
    return {n: (await judge.judge(stories[n])).score >= DEFAULT_THRESHOLD for n in remaining}


async def keyword_search(cases: list[Case], replies: Replies) -> list[list[bool]]:
    """Any keyword of the sentence, stemmed."""
    return [
        [bool(keywords(case.sentence).keys() & keywords(text_of(entry)[0])) for entry in case.entries]
        for case in cases
    ]


async def yes_or_no(cases: list[Case], replies: Replies) -> list[list[bool]]:
    """The model's own answer to one bare question."""
    picks: list[list[bool]] = [[] for _ in cases]
    for c, n in story_by_story(cases):
        question = f"{text_of(cases[c].entries[n])[0]}\n\nDoes this match “{cases[c].sentence}”? Yes or No."
        messages = [{"role": "user", "content": question}]
        opinion = read_opinion(await replies.chat(messages, max_tokens=1, logprobs=True, thinking=False))
        picks[c].append(bool(opinion and opinion.yes))
    return picks


async def tool_loop(cases: list[Case], replies: Replies) -> list[list[bool]]:
    """The model searches the stories and adds what it wants, with no help."""
    return [await _loop(case, replies) for case in cases]


async def _loop(case: Case, replies: Replies) -> list[bool]:
    tools = [
        _tool("search_items", "Find stories by keywords.", "query"),
        _tool("add_item", "Add a story to the feed.", "id"),
    ]
    task = "You curate a news feed. Search for stories, then call add_item with the id of each that matches."
    messages = [{"role": "system", "content": task}, {"role": "user", "content": case.sentence}]
    added = set()
    for _ in range(_TURNS):
        try:
            completion = await replies.chat(messages, tools=tools, max_tokens=200, thinking=False)
        except (ContextOverflow, NoToolSupport):
            break
        if not completion.tool_calls:
            break
        messages = [*messages, completion.as_message()]
        for call in completion.tool_calls:
            arguments, result = call.arguments or {}, "error: no such tool or id"
            if call.name == "search_items":
                words = keywords(str(arguments.get("query"))).keys()
                hits = [entry for entry in case.entries if words & keywords(text_of(entry)[0])]
                result = json.dumps([{"id": entry.id, "title": entry.title} for entry in hits[:20]])
            elif call.name == "add_item" and any(e.id == str(arguments.get("id")) for e in case.entries):
                added.add(str(arguments["id"]))
                result = "added"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return [entry.id in added for entry in case.entries]


def _tool(name: str, description: str, parameter: str) -> dict:
    parameters = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }
