"""The two questions that sift asks a model, and how their answers are read."""

import math
import re
from collections.abc import Awaitable, Callable, Sequence
from hashlib import blake2b
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from headwater.inference.answers import read_json
from headwater.inference.completion import Completion, Message
from headwater.inference.endpoint import Refusal
from headwater.inference.errors import Filtered, ModelError
from headwater.inference.model import THINKING_TOKENS
from headwater.markup import teaser
from headwater.runs.sift.samples import EXAMPLES, NUMBER_EXAMPLES, QUIZ

Chat = Callable[..., Awaitable[Completion]]
Example = tuple[str, str, bool]

_SYSTEM = "You sort stories for a reader. Say whether the story is about the topic. Answer Yes or No."
_YES_OR_NO = re.compile(
    r"\W*(?:answer\W*)?(yes|no)\b|.*\b(?:answer(?: is)?\W+(yes|no)\b|(yes|no)\W*\Z)", re.I | re.S
)
# For each try. The last is for a model whose server passes its thinking off as the answer.
_CAPS = (1, 64, THINKING_TOKENS)
_ABOUT_THIS_REQUEST = (400, 413, 422)


class Unreadable(ModelError):
    """The model gave no answer to this question, though it may to others."""


class AnswerStore(Protocol):
    async def recall(self, key: str) -> str | None: ...

    async def keep(self, key: str, answer: str) -> None: ...


class Opinion(Struct, frozen=True, array_like=True):
    yes: bool
    # log P(yes) - log P(no), from a server that gives logprobs.
    odds: float | None = None


def hash_of(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


class Questions:
    """Asks each question once, ever: `memory` holds the answers by model and question."""

    def __init__(self, chat: Chat, memory: AnswerStore, model_id: str) -> None:
        self._chat = chat
        self._memory = memory
        self.model_id = model_id
        self._opening = opening()
        self._numbers = False
        self._least_tokens = 1

    def open_with(self, *, numbers: bool, corrections: Sequence[Example] = ()) -> None:
        """Both questions share one opening, so that the server's cached prefix serves both."""
        self._opening, self._numbers = opening(numbers=numbers, corrections=corrections), numbers

    async def is_about(self, story: str, topic: str) -> Opinion:
        stored = await self._remembered(_topic_question(story, topic), self._ask_opinion)
        return msgspec.json.decode(stored, type=Opinion)

    async def fill_in(self, story: str, phrase: str) -> str:
        return await self._remembered(_number_question(story, phrase), self._ask_number)

    async def check_model(self) -> None:
        """Raises if the model cannot answer even a harmless question now."""
        await self._ask_opinion(_topic_question(*QUIZ[0][:2]), None)

    async def _remembered(self, question: str, ask: Callable[[str, str], Awaitable[str]]) -> str:
        key = hash_of(self.model_id, self._numbers, question)
        answer = await self._memory.recall(key)
        if answer is None:
            answer = await ask(question, key)
            await self._memory.keep(key, answer)
        return answer

    async def _ask_opinion(self, question: str, key: str | None) -> str:
        for attempt, tokens in enumerate(max(cap, self._least_tokens) for cap in _CAPS):
            asked = f"{question} Answer Yes or No." if attempt else question
            completion = await self._turn(asked, key and f"{key}.{attempt}", max_tokens=tokens, logprobs=True)
            if opinion := read_opinion(completion):
                # A model that puts something before its answer will do so again.
                self._least_tokens = tokens
                return msgspec.json.encode(opinion).decode()
            if attempt and completion.finish_reason != "length":
                break
        raise Unreadable(f"The model answered a yes-or-no question with {_quoted(completion)}.")

    async def _ask_number(self, question: str, key: str) -> str:
        for attempt, tokens in enumerate(max(cap, self._least_tokens, 12) for cap in _CAPS[:2]):
            completion = await self._turn(question, f"{key}.{attempt}", max_tokens=tokens)
            cut_short = completion.finish_reason == "length" and not re.search(r"\d", completion.content)
            if completion.content and (attempt or not cut_short):
                return completion.content[:200]
        raise Unreadable(f"The model answered a question about a number with {_quoted(completion)}.")

    async def _turn(self, question: str, key: str | None, **options: Any) -> Completion:
        messages = [*self._opening, {"role": "user", "content": question}]
        try:
            return await self._chat(messages, key=key, thinking=False, **options)
        except Filtered as error:
            raise Unreadable(error.message) from None
        except Refusal as refusal:
            # A hosted endpoint's content filter refuses one story and takes the next.
            if refusal.http_status in _ABOUT_THIS_REQUEST:
                raise Unreadable(refusal.message) from None
            raise


def opening(*, numbers: bool = False, corrections: Sequence[Example] = ()) -> list[Message]:
    turns = [
        (_topic_question(s, topic), "Yes" if yes else "No") for s, topic, yes in (*EXAMPLES, *corrections)
    ]
    if numbers:
        turns += [(_number_question(story, phrase), answer) for story, phrase, answer in NUMBER_EXAMPLES]
    messages = [{"role": "system", "content": _SYSTEM}]
    for question, answer in turns:
        messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return messages


def read_opinion(completion: Completion) -> Opinion | None:
    said = _said(completion.content, completion.finish_reason == "length")
    mass = {"yes": 0.0, "no": 0.0}
    for token, logprob in completion.top_logprobs.items():
        if (word := token.strip(" \n*\"'▁Ġ").lower()) in mass:
            mass[word] += math.exp(min(logprob, 0))
    # Unless the first token was all but surely an answer, its odds are about something else.
    if sum(mass.values()) < 0.3:
        return None if said is None else Opinion(said)
    # An answer that is not listed is less likely than the last one that is.
    floor = math.exp(max(min(*completion.top_logprobs.values(), -5.0), -30.0))
    odds = math.log(mass["yes"] or floor) - math.log(mass["no"] or floor)
    return Opinion(odds > 0, round(odds, 4))


def _said(content: str, cut_short: bool) -> bool | None:
    data = read_json(content)
    for value in data.values() if isinstance(data, dict) else [content]:
        if isinstance(value, bool):
            return value
        # Text that was cut short may be a thought on its way to the opposite answer.
        if isinstance(value, str) and (match := _YES_OR_NO.match(value)) and (match[1] or not cut_short):
            return (match[1] or match[2] or match[3]).lower() == "yes"
    return None


def _topic_question(story: str, topic: str) -> str:
    # The story comes first: a small model ranks far better that way.
    return f"Story: {story}\n\nTopic: {topic}\nIs the story about this topic?"


def _number_question(story: str, phrase: str) -> str:
    ask = "Which number from the story fills the blank? If none does, say none."
    return f"Story: {story}\n\nPhrase: {phrase}\n{ask}"


def _quoted(completion: Completion) -> str:
    if completion.content:
        return repr(teaser(completion.content, 80))
    return "reasoning and nothing else" if completion.reasoning else "an empty reply"
