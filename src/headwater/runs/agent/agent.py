"""The two runs that give a model tools: a feed's agent, and a question asked on a page."""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from headwater.catalog.minted import render
from headwater.errors import Invalid, NotFound, Unavailable
from headwater.inference.completion import Message
from headwater.inference.errors import ContextOverflow, ModelError, NoToolSupport
from headwater.inference.service import Models
from headwater.markup import counted
from headwater.runs.agent import prompts
from headwater.runs.agent.driver import RunDriver
from headwater.runs.agent.lead import Lead, Lost
from headwater.runs.agent.loop import CUT_OFF, Ending, Loop, fault_of
from headwater.runs.agent.transcript import MAX_REPLY_TOKENS, MIN_RESULT_TOKENS, Transcript
from headwater.runs.context import Result, RunContext
from headwater.tools.dispatcher import Dispatcher
from headwater.tools.registry import TOOLS
from headwater.tools.results import cost, fitting
from headwater.tools.tool import Fields

MAX_TURNS = 16
MAX_ASK_TURNS = 6
PLAIN_TRIES = 2

# Given tools that it cannot use, a small model talks about them instead of answering.
_ABOUT_TOOLS = re.compile(r"\b(?:function|tool)s?\b", re.I)
_ONE_SENTENCE = 200
_CHECK = "Try a larger model, or make this feed a sift, which needs no tool calls."


class Question(Struct, frozen=True):
    question: str = ""
    source: str | None = None
    entry_id: str | int | None = None
    # The questions and answers that this one follows, oldest first.
    earlier: list[tuple[str, str]] = []


class Agent:
    def __init__(self, tools: Dispatcher, models: Models) -> None:
        self._tools, self._models = tools, models

    async def run(self, run: RunContext) -> Result:
        model = await self._models.for_role("agent")
        driver = RunDriver(run, self._tools, model)
        await run.report(driver.coverage())
        previous = await run.previous()

        async def lead() -> Result:
            led = Lead(driver, run.feed.definition.prompt or "", model.context)
            # A search gives the same best matches each time, so later runs also read what is new.
            await led.run(read_newest=run.feed.definition.has_inputs or bool(previous))
            outcome = (
                f"Headwater searched, and {model.name} judged {counted(led.judged, 'entry', 'entries')}."
            )
            if led.declined:
                outcome += f" It declined to read {led.declined:,}."
            return Result(outcome, driver.coverage())

        if model.loop == "led":
            return await lead()
        system, opening = prompts.for_feed(
            run.feed, run.started_at, previous.started_at if previous else None
        )
        transcript = Transcript(system, opening, await self._functions(run), model.context)
        loop = Loop(driver, transcript, MAX_TURNS, has_task=True)
        ending = await loop.run()
        if model.loop is None and _stalled(loop, ending, driver):
            # If it cannot be led either, the loop's own ending says best what is wrong.
            with suppress(Lost):
                return await lead()

        turns = counted(loop.turns, "turn")
        if ending.kind == "unusable" or (ending.kind == "stuck" and not driver.added):
            raise ModelError(f"Stopped after {turns}: {model.name} {ending.text}. {_CHECK}")
        outcome = {
            "finished": f"Finished after {turns}.",
            "out of turns": f"Ran out of turns after {loop.turns}.",
            "stuck": f"Stopped after {turns}: {model.name} {ending.text}.",
        }[ending.kind]
        if not loop.calls:
            outcome += f" {model.name} called no tool, so nothing was read or added. {_CHECK}"
        if loop.failed_calls:
            outcome += f" {loop.failed_calls} of {counted(loop.calls, 'tool call')} failed."
        return Result(outcome, driver.coverage())

    async def ask(self, run: RunContext) -> Result:
        asked = _question(run.input)
        model = await self._models.for_role("agent")
        driver = RunDriver(run, self._tools, model)
        functions = await self._functions(run)

        # Code reads first, so that a model which calls no tool still has something to answer from.
        name, arguments = "feed_read", dict[str, object]()
        if asked.entry_id:
            name, arguments = "feed_item", {"source": asked.source, "id": asked.entry_id}
        newest_first = asked.earlier[::-1]
        earlier = newest_first[: fitting(newest_first, model.context // 4)][::-1]
        room = max((model.context - cost([asked.question, earlier])) // 3, MIN_RESULT_TOKENS)
        material = await driver.first(name, arguments, room)
        if material.is_error:
            gone = NotFound("That entry is no longer there.")
            error = msgspec.json.decode(material.text)
            raise gone if error.get("field") == "id" else Unavailable(error["error"])
        opening = prompts.question(asked.question, material.text, earlier, clicked=bool(asked.entry_id))

        system = prompts.for_question(run.feed, run.started_at, asked.question, tools=True)
        loop = Loop(
            driver, Transcript(system, opening, functions, model.context), MAX_ASK_TURNS, has_task=False
        )
        answer, outcome = await _answer_with_tools(loop), "Answered."
        if answer is None:
            system = prompts.for_question(run.feed, run.started_at, asked.question, tools=False)
            messages = [{"role": "system", "content": system}, {"role": "user", "content": opening}]
            answer = await _answer_plainly(driver, messages, min(MAX_REPLY_TOKENS, model.context // 4))
            outcome = f"Answered without tools, from the {'entry' if asked.entry_id else 'newest entries'}."
        return Result(outcome, driver.coverage(), {"answer": render(answer, driver.memory.urls())})

    async def _functions(self, run: RunContext) -> list[Fields]:
        return [tool.as_function() for tool in self._tools.tools_for(await run.grant())]


def _stalled(loop: Loop, ending: Ending, driver: RunDriver) -> bool:
    """Whether the model added nothing because it lost its way, and not because nothing fits."""
    if driver.added or ending.kind == "out of turns":
        return False
    if ending.kind != "finished" or loop.calls == loop.failed_calls:
        return True
    words, titles = ending.text.lower(), driver.titles
    told_instead = len(words) > _ONE_SENTENCE or any(title and title.lower() in words for title in titles)
    return loop.turns <= 2 and (told_instead or not titles)


def _question(given: Fields) -> Question:
    try:
        asked = msgspec.convert(given, Question)
    except msgspec.ValidationError as error:
        raise Invalid.at("input", f"{error}") from None
    if not asked.question.strip():
        raise Invalid.at("question", "there is no question to answer.")
    return asked


async def _answer_with_tools(loop: Loop) -> str | None:
    try:
        ending = await loop.run()
    except (NoToolSupport, ContextOverflow):
        return None
    confused = loop.calls == loop.failed_calls and _ABOUT_TOOLS.search(ending.text)
    return ending.text if ending.kind == "finished" and not confused else None


async def _answer_plainly(driver: RunDriver, messages: list[Message], max_tokens: int) -> str:
    for attempt in range(1, PLAIN_TRIES + 1):
        reply = await driver.reply(MAX_ASK_TURNS + attempt, messages, [], max_tokens)
        fault = fault_of(reply, list(TOOLS))
        if fault is None:
            return reply.content
        if fault is CUT_OFF:
            return f"{reply.content} …\n\n*The answer was cut off here.*"
        messages = [
            messages[0],
            {"role": "user", "content": f"{messages[1]['content']}\nAnswer in plain words."},
        ]
    raise ModelError(f"The model {fault.what if fault else ''} instead of an answer. {_CHECK}")
