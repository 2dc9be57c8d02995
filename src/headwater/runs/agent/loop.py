"""The tool loop: ask, run the calls, ask again, and know when to stop.

Only one thing means "done": plain text, complete, from a model that saw the whole prompt. The loop decides
from the replies and results alone, with no clock or chance, so replaying the stored ones brings a resumed run
back to where it was.
"""

import re
from typing import Literal, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwater.inference.completion import Completion, Message, ToolCall
from headwater.inference.errors import ContextOverflow
from headwater.json_text import to_json
from headwater.runs.agent.transcript import Exchange, Transcript
from headwater.tools.results import cost, short
from headwater.tools.tool import Fields, ToolResult

MAX_CALLS_PER_TURN = 25
# Turns in a row whose calls all failed, or were all made before.
MAX_IDLE_TURNS = 4
# Replies in a row that are no use: empty, cut off, or a call written as text.
MAX_UNUSABLE_REPLIES = 3
MAX_OVERFLOWS = 3

# A server that counts fewer tokens than this has not filled any context.
_FULL_PROMPT = 1024
_SMALL_WINDOW = 512
_CALL_MARKUP = re.compile(
    r"</?(?:tool_|function)\w*[ =>]|\[TOOL_CALLS\]|<\|\w+\|>"
    r'|"(?:name|tool)"\s*:.{0,200}"(?:arguments|parameters|args)"\s*:',
    re.S,
)
_DENIES_TOOLS = re.compile(
    r"(?:(?:\bnot|n['’]t) (?:have|support)|\b(?:can(?:not|['’]t)|unable to) (?:use|call|access)|\bno access)"
    r"\b[^.]{0,40}\b(?:tool|function)s?\b"
    r"|\b(?:lacks?|none of)\b[^.]{0,60}\bfunctions?\b"
    r"|\b(?:function|tool)s?\b[^.]{0,40}(?:\bnot |n['’]t |\bun)(?:available|supported)"
    r"|\bno (?:\w+ )?(?:function|tool)s? (?:\w+ )?(?:available|provided)",
    re.I,
)
# After a call, these words may well be about its result.
_DECLINES = re.compile(
    r"\b(?:cannot|can not|(?:ca|wo)n['’]t|unable|not able)\b(?! (?:to )?(?:find|see|think)\b)"
    r"|(?:\bno|\bnot have|n['’]t have) (?:[\w-]+ )?(?:access|(?:cap)?abilit)"
    r"|\bas an? (?:AI|language model)\b",
    re.I,
)
_REPEATED = '{"repeated":"You made this call before. Once you have what you need, go on or finish.",'


class Fault(Struct, frozen=True):
    # This completes "The model …".
    what: str
    remark: str


EMPTY = Fault("gave an empty reply", "Your last reply was empty. Call a tool, or answer in plain text.")
CUT_OFF = Fault("gave a reply that was cut off", "Your last reply was cut off. Be much briefer.")
WRITTEN = Fault(
    "wrote a tool call as text", "You wrote a tool call as text, so it did not run. Make a real tool call."
)
_USE_TOOLS = "You do have tools. Call one to go on with the task."
REFUSED = Fault("declined to use its tools", _USE_TOOLS)
CUT_PROMPT = Fault("answered a prompt that the server had cut to its context size", _USE_TOOLS)


class Ending(Struct, frozen=True):
    kind: Literal["finished", "out of turns", "stuck", "unusable"]
    # The model's last words if it finished. Otherwise the cause, which completes "The model …".
    text: str = ""


class Driver(Protocol):
    async def reply(
        self, turn: int, messages: list[Message], tools: list[Fields], max_tokens: int
    ) -> Completion: ...

    async def result(self, key: str, call: ToolCall, max_tokens: int, turns_left: int) -> ToolResult: ...


class Loop:
    def __init__(self, driver: Driver, transcript: Transcript, max_turns: int, *, has_task: bool) -> None:
        """A loop that `has_task` must act. One that has a question may answer from what it was given."""
        self.turns = self.calls = self.failed_calls = 0
        self._driver, self._transcript = driver, transcript
        self._max_turns, self._has_task = max_turns, has_task
        self._made: set[tuple[str, bytes]] = set()
        self._last_error = ""
        self._overflows = 0
        # The transcript's removals and size when the server last counted it, and that count.
        self._counted = (0, 0, 0)

    async def run(self) -> Ending:
        fault, unusable, idle = None, 0, 0
        while self.turns < self._max_turns:
            reply = await self._ask(fault.remark if fault else "")
            if reply is None:
                continue
            if not reply.tool_calls:
                if (fault := self._fault(reply)) is None:
                    return Ending("finished", reply.content)
                if (unusable := unusable + 1) >= MAX_UNUSABLE_REPLIES:
                    break
                continue
            fault, unusable = None, 0
            idle = 0 if await self._act(reply) else idle + 1
            if idle >= MAX_IDLE_TURNS:
                failing = f"kept making calls that failed ({self._last_error})"
                return Ending("stuck", failing if self._last_error else "kept repeating the same calls")
        return Ending("unusable", fault.what) if fault else Ending("out of turns")

    async def _ask(self, remark: str) -> Completion | None:
        """The reply, or None if the prompt did not fit and a shorter one is worth a try."""
        transcript = self._transcript
        messages = transcript.messages(remark)
        self.turns += 1
        try:
            reply = await self._driver.reply(self.turns, messages, transcript.tools, transcript.reply_tokens)
            self._check_growth(cost(messages), reply.prompt_tokens)
        except ContextOverflow as error:
            self._overflows += 1
            sent = cost(messages) + cost(transcript.tools) + transcript.reply_tokens
            transcript.context = min(error.context or sent, sent * 3 // 4)
            if not transcript.has_room or self._overflows >= MAX_OVERFLOWS or self.turns >= self._max_turns:
                raise
            return None
        return reply

    def _check_growth(self, size: int, counted: int) -> None:
        """A prompt that grew while the server's count of it did not was cut."""
        removals, last_size, last_counted = self._counted
        self._counted = (self._transcript.removals, size, counted)
        grew = removals == self._transcript.removals and size > last_size + 100
        if grew and _FULL_PROMPT <= counted <= last_counted:
            raise ContextOverflow(
                f"The model server silently cut the prompt to {counted:,} tokens. Raise its context size "
                "(OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp).",
                last_counted,
            )

    def _fault(self, reply: Completion) -> Fault | None:
        names = [tool["function"]["name"] for tool in self._transcript.tools]
        if fault := fault_of(reply, names):
            return fault
        if not self._has_task:
            return None
        if _DENIES_TOOLS.search(reply.content):
            return REFUSED
        if self.calls:
            return None
        if reply.content.startswith(("{", "[", "```")) or any(name in reply.content for name in names):
            return WRITTEN
        if _DECLINES.search(reply.content):
            return REFUSED
        # A first prompt has no earlier count to compare with, but a cut one is counted at a usual context
        # size: just over a power of two. If the count is that size by chance, adding the remark changes it.
        counted = reply.prompt_tokens
        return CUT_PROMPT if counted >= _SMALL_WINDOW and (counted & ~7).bit_count() == 1 else None

    async def _act(self, reply: Completion) -> bool:
        """Runs the reply's calls. True if any was new and worked."""
        calls = reply.tool_calls[:MAX_CALLS_PER_TURN]
        exchange = Exchange(replace(reply, tool_calls=calls))
        room, turn = self._transcript.result_tokens(len(calls)), self.turns
        progress, self._last_error = False, ""
        for number, call in enumerate(calls):
            result = await self._driver.result(f"{turn}.{number}", call, room, self._max_turns - self.turns)
            self.turns += result.effects.turns
            self.calls += 1
            text, signature = result.text, (call.name, msgspec.json.encode(call.arguments, order="sorted"))
            if result.is_error:
                self.failed_calls += 1
                self._last_error = f"{short(call.name, 40)}: {short(msgspec.json.decode(text)['error'], 200)}"
            elif signature in self._made:
                text = _REPEATED + text[1:]
            else:
                self._made.add(signature)
                progress = True
            exchange.results.append(text)
            exchange.failed.append(result.is_error)
        if skipped := len(reply.tool_calls) - len(calls):
            remark = to_json(
                {"notRun": f"{skipped} further calls: a turn makes at most {MAX_CALLS_PER_TURN}."}
            )
            exchange.results[-1] = f"{remark[:-1]},{exchange.results[-1][1:]}"
        self._transcript.add(exchange)
        return progress


def fault_of(reply: Completion, tool_names: list[str]) -> Fault | None:
    """Why a reply without calls is no answer."""
    if not reply.content:
        return EMPTY
    as_code = (
        rf"\b(?:{'|'.join(tool_names)})\s*[({{]\s*(?:[\"'{{)]|\w+\s*[=:])|\"(?:{'|'.join(tool_names)})\""
    )
    if _CALL_MARKUP.search(reply.content[:20_000]) or re.search(as_code, reply.content):
        return WRITTEN
    return CUT_OFF if reply.finish_reason == "length" else None
