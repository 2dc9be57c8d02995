"""A loop's turns and calls inside a run. Each is stored, so a resumed run repeats none of them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headwater.inference.completion import Completion, Message, ToolCall
from headwater.inference.errors import ContextOverflow, NoToolSupport
from headwater.inference.model import Model
from headwater.markup import counted
from headwater.runs.context import RunContext
from headwater.runs.provenance import Quoted
from headwater.tools.dispatcher import Dispatcher
from headwater.tools.memory import Memory, key_of
from headwater.tools.results import short
from headwater.tools.tool import Fields, InRun, ToolResult

_RUN_MEMORY = 32_000_000
_NAMED_STREAMS = 5


class _Turn(Struct, frozen=True, omit_defaults=True):
    """A reply, or a refusal that the run goes on from."""

    reply: Completion | None = None
    overflow: str | None = None
    context: int | None = None
    no_tools: str | None = None


class RunDriver:
    def __init__(self, run: RunContext, tools: Dispatcher, model: Model) -> None:
        self.memory = Memory(_RUN_MEMORY)
        self._run, self._tools, self._model = run, tools, model
        # The title of each entry that was read.
        self._read: dict[tuple[str, str], str] = {}
        self._origins: set[Quoted | None] = set()
        self._picked: set[str] = set()
        self._minted: set[str] = set()
        self._unavailable: dict[str, str] = {}

    @property
    def added(self) -> bool:
        return bool(self._picked or self._minted)

    @property
    def titles(self) -> list[str]:
        return list(self._read.values())

    async def reply(
        self, turn: int, messages: list[Message], tools: list[Fields], max_tokens: int
    ) -> Completion:
        key = f"turn {turn}"

        async def ask() -> _Turn:
            try:
                reply = await self._run.chat(
                    self._model, messages, key=key, quoted=self._quoted(), tools=tools, max_tokens=max_tokens
                )
            except ContextOverflow as error:
                return _Turn(overflow=error.message, context=error.context)
            except NoToolSupport as error:
                return _Turn(no_tools=error.message)
            # The turn's own row keeps the rest. Without the reasoning here, nothing can publish it.
            return _Turn(replace(reply, reasoning="", request={}, response={}))

        stored = await self._run.once(key, ask, _Turn)
        if stored.reply:
            return stored.reply
        if stored.overflow:
            raise ContextOverflow(stored.overflow, stored.context)
        raise NoToolSupport(stored.no_tools or "")

    async def answer(self, key: str, messages: list[Message], **options: Any) -> Completion:
        """A turn without tools or thinking."""
        return await self._run.chat(
            self._model, messages, key=key, quoted=self._quoted(), thinking=False, **options
        )

    async def first(self, name: str, arguments: Fields, max_tokens: int) -> ToolResult:
        """A call that code makes before the model has said anything, so its arguments are no model's."""
        return await self.result(
            "first", ToolCall("first", name, arguments, ""), max_tokens, 0, by_model=False
        )

    async def result(
        self, key: str, call: ToolCall, max_tokens: int, turns_left: int, *, by_model: bool = True
    ) -> ToolResult:
        key = f"call {key}"

        async def chat(model: Model, messages: list[Message], max_tokens: int) -> Completion:
            return await self._run.chat(model, messages, key=key, max_tokens=max_tokens)

        async def perform() -> ToolResult:
            run = self._run
            inside = InRun(
                feed=run.feed,
                asking=run.kind == "ask",
                by_model=by_model,
                memory=self.memory,
                max_tokens=max_tokens,
                turns_left=turns_left,
                chat=chat,
            )
            given = call.raw if call.arguments is None else call.arguments
            return await self._tools.call(await run.grant(), call.name, given, inside)

        result = await self._run.once(key, perform, ToolResult)
        effects = result.effects
        # A result that is replayed did not pass the dispatcher.
        self.memory.note(effects.read)
        foreign = [entry for entry in effects.read if entry.origin != "minted" or entry.run != self._run.id]
        self._origins.update(map(Quoted.of, foreign))
        self._read.update((key_of(entry), entry.title) for entry in effects.read if entry.run != self._run.id)
        self._picked.update(effects.picked)
        self._minted.update(effects.minted)
        self._unavailable |= effects.unavailable
        await self._run.report(self.coverage())
        return result

    def _quoted(self) -> list[Quoted] | None:
        return None if None in self._origins else list(filter(None, self._origins))

    def coverage(self) -> str:
        parts = [f"read {counted(len(self._read), 'entry', 'entries')}"]
        if self._run.kind != "ask":
            parts += [f"added {len(self._picked):,}", f"wrote {len(self._minted):,}"]
        if titles := [short(title, 60) for title in self._unavailable.values()]:
            names = ", ".join(titles[:_NAMED_STREAMS]) + (", …" if titles[_NAMED_STREAMS:] else "")
            parts.append(f"{counted(len(titles), 'stream')} unavailable ({names})")
        return "; ".join(parts)
