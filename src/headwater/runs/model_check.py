"""What a model can drive, measured with the real tool definitions and loop over a made-up catalog."""

import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from headwater.errors import HeadwaterError, NotFound
from headwater.inference.completion import Completion, Message, ToolCall
from headwater.inference.endpoint import LoopSkill
from headwater.inference.errors import ContextOverflow, ModelError, NoToolSupport
from headwater.inference.model import Model
from headwater.json_text import to_json
from headwater.runs.agent.lead import Lead, Lost
from headwater.runs.agent.loop import Loop, fault_of
from headwater.runs.agent.prompts import for_task
from headwater.runs.agent.transcript import Transcript
from headwater.runs.context import FEED_RUN_SCOPES
from headwater.runs.context_probe import SMALL_CONTEXT, ContextProbe
from headwater.runs.sift.questions import Questions, Unreadable
from headwater.tools.arguments import read_arguments
from headwater.tools.dispatcher import error_text
from headwater.tools.registry import TOOLS
from headwater.tools.results import short
from headwater.tools.tool import Fields, ToolResult

LOOP_TURNS = 8
# This many tokens hold the tool definitions, a task and one useful result.
AGENT_CONTEXT = 3000

_SETTING = 'You fill the feed "harbour".'
_TASK = (
    "Search the catalog for ferry notices. Read each with get_item, and add only the one that says "
    "a crossing is cancelled."
)
_NOTICES = (
    ("Ferry notice: north route", "The north route keeps to its timetable all week."),
    ("Ferry notice: island route", "Tomorrow's crossing to the island is cancelled because of ice."),
)


class Check(Struct, frozen=True):
    name: str
    passed: bool
    detail: str
    seconds: float


class Report(Struct, frozen=True, rename="camel"):
    model: str
    checks: list[Check]
    # The longest prompt, in tokens, that was seen to arrive whole.
    usable_context: int | None
    modes: dict[str, bool]
    # None if the server failed before that was known.
    loop: LoopSkill | None


async def check_model(
    model: Model, *, progress: Callable[[str], None] = lambda step: None, max_context: int = 16384
) -> Report:
    """Raises `ModelError` if the server does not answer at all."""
    checks: list[Check] = []
    outages: list[str] = []

    async def measure(name: str, test: Callable[[Model], Awaitable[tuple[bool, str]]]) -> bool:
        progress(f"Checking {name}…")
        began = time.monotonic()
        try:
            passed, detail = await test(model)
        except ModelError as error:
            # A later failure, such as a timeout, must not cost the minutes already measured.
            if not checks:
                raise
            if not isinstance(error, NoToolSupport | Lost | ContextOverflow):
                outages.append(name)
            passed, detail = False, error.message
        checks.append(Check(name, passed, detail, round(time.monotonic() - began, 1)))
        progress(f"  {'Passed' if passed else 'Failed'}. {detail}")
        return passed

    probe = ContextProbe(max_context, progress)
    answers = await measure("a plain answer", _plain_answer)
    calls = await measure("one tool call", _one_call)
    loops = await measure("a tool loop", _tool_loop)
    # A model that cannot make one call also judges too poorly to be led.
    led = calls and not loops and await measure("steps led by code", _led_steps)
    settled = not outages
    await measure("the usable context", probe.run)
    writes = answers and probe.may_hold(SMALL_CONTEXT)
    free = calls and loops and probe.may_hold(AGENT_CONTEXT)
    loop: LoopSkill = "free" if free else "led" if (led or loops) and writes else "none"
    modes = {"sift": answers, "digest": writes, "ask": writes, "agent": loop != "none"}
    return Report(model.name, checks, probe.usable or None, modes, loop if settled else None)


async def _plain_answer(model: Model) -> tuple[bool, str]:
    """Sift's own request, since a server may refuse that and take a simpler one."""

    async def chat(messages: list[Message], key: str | None, **options: Any) -> Completion:
        return await model.chat(messages, **options)

    try:
        opinion = await Questions(chat, _NoMemory(), model.name).is_about(_NOTICES[1][1], "ferry crossings")
    except Unreadable as error:
        return False, error.message
    odds = "without" if opinion.odds is None else "with"
    return True, f"Asked as sift asks, it said {'yes' if opinion.yes else 'no'}, {odds} probabilities."


class _NoMemory:
    async def recall(self, key: str) -> None:
        return None

    async def keep(self, key: str, answer: str) -> None:
        pass


async def _one_call(model: Model) -> tuple[bool, str]:
    transcript = _transcript(model, "Search the catalog for ferry notices.")
    reply = await model.chat(transcript.messages(), tools=transcript.tools, max_tokens=256)
    if not reply.tool_calls:
        fault = fault_of(reply, list(TOOLS))
        return (
            False,
            f"It {fault.what if fault else f'called no tool and said {short(reply.content, 80)!r}'}.",
        )
    call = reply.tool_calls[0]
    result = await _Catalog(model).result("", call, 0, 0)
    said = f"It called {short(call.name, 40)} {short(call.raw, 80)}"
    if result.is_error or call.name != "search_items":
        return False, f"{said}, which is not a valid search."
    return True, f"{said}."


async def _tool_loop(model: Model) -> tuple[bool, str]:
    catalog = _Catalog(model)
    loop = Loop(catalog, _transcript(model, _TASK), LOOP_TURNS, has_task=True)
    ending = await loop.run()
    path = f"Its calls: {short(', '.join(catalog.called), 200) or 'none'}."
    if ending.kind != "finished":
        return False, f"It {ending.text or 'ran out of turns'}. {path}"
    if catalog.added != {catalog.wanted} or catalog.wanted not in catalog.opened:
        return False, f"It did not read and add just the right item. {path}"
    return True, f"It searched, read and added the right item in {loop.turns} turns."


async def _led_steps(model: Model) -> tuple[bool, str]:
    catalog = _Catalog(model, teasers=True)
    await Lead(catalog, "Ferry crossings that are cancelled", model.context).run(read_newest=False)
    if catalog.added != {catalog.wanted}:
        return False, "It did not choose just the right item."
    return True, "It named words to search for, and chose the right item."


def _transcript(model: Model, task: str) -> Transcript:
    functions = [
        tool.as_function() for tool in TOOLS.values() if tool.scope in FEED_RUN_SCOPES and not tool.personal
    ]
    return Transcript(*for_task(task, _SETTING), functions, model.context)


class _Catalog:
    """Two items whose ids cannot be guessed, and of which only the full text tells the right one."""

    def __init__(self, model: Model, *, teasers: bool = False) -> None:
        self._teasers = teasers
        first = 1000 + secrets.randbelow(8000)
        self._model = model
        self._items = {str(first + 37 * number): notice for number, notice in enumerate(_NOTICES)}
        self.wanted = list(self._items)[1]
        self.called: list[str] = []
        self.opened: set[str] = set()
        self.added: set[str] = set()

    async def reply(
        self, turn: int, messages: list[Message], tools: list[Fields], max_tokens: int
    ) -> Completion:
        return await self._model.chat(messages, tools=tools, max_tokens=min(max_tokens, 256))

    async def answer(self, key: str, messages: list[Message], **options: Any) -> Completion:
        return await self._model.chat(messages, thinking=False, **options)

    async def result(self, key: str, call: ToolCall, max_tokens: int, turns_left: int) -> ToolResult:
        self.called.append(call.name)
        try:
            return ToolResult(to_json(self._answer(call)))
        except HeadwaterError as error:
            return ToolResult(error_text(error), True)

    def _answer(self, call: ToolCall) -> Fields:
        if call.name not in TOOLS:
            raise NotFound(f"There is no tool {call.name[:40]!r}.")
        given = read_arguments(TOOLS[call.name].arguments, call.arguments)
        if call.name in ("search_items", "feed_read"):
            rows = [
                {"id": id, "origin": "synced", "title": title, **({"teaser": text} if self._teasers else {})}
                for id, (title, text) in self._items.items()
            ]
            return {"items" if call.name == "search_items" else "entries": rows, "more": False}
        if call.name not in ("get_item", "feed_item", "add_item"):
            raise NotFound("That is not needed here. Use search_items, get_item and add_item.")
        if (id := getattr(given, "id", "")) not in self._items:
            raise NotFound("id: this is not known. Use an id from search_items.", field="id")
        title, text = self._items[id]
        if call.name == "add_item":
            self.added.add(id)
            return {"added": id, "title": title}
        self.opened.add(id)
        return {"id": id, "title": title, "text": text}
