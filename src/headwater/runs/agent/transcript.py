"""The messages of a tool loop, kept inside the model's context.

A server that cuts a long prompt drops the oldest messages, and with them the task. So the task stands in the
system message, and the cutting is done here first: the oldest results go, then the oldest calls, which leave
one line each.
"""

from dataclasses import dataclass, field

from headwater.inference.completion import Completion, Message
from headwater.inference.errors import ContextOverflow
from headwater.json_text import to_json
from headwater.tools.results import cost, short
from headwater.tools.tool import RESULT_TOKENS, Fields

MAX_REPLY_TOKENS = 4096
MIN_RESULT_TOKENS = 150
_RECALLED_CALLS = 12
# What a chat template puts around the messages and tools.
_TEMPLATE_TOKENS = 100
_DROPPED = to_json({"dropped": "Removed to make room. Call again if you need it."})


@dataclass
class Exchange:
    reply: Completion
    # One for each of the reply's calls.
    results: list[str] = field(default_factory=list)
    failed: list[bool] = field(default_factory=list)

    def messages(self, *, signed: bool = True) -> list[Message]:
        answers = zip(self.reply.tool_calls, self.results, strict=True)
        return [
            self.reply.as_message(signed=signed),
            *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in answers),
        ]

    def recalled(self) -> list[str]:
        return [
            f"{short(call.name, 40)} {short(call.raw, 80)}: {'failed' if failed else 'done'}"
            for call, failed in zip(self.reply.tool_calls, self.failed, strict=True)
        ]


class Transcript:
    def __init__(self, system: str, opening: str, tools: list[Fields], context: int) -> None:
        self.tools = tools
        self.context = context
        # This counts every removal, so that a prompt that did not grow can be told from one that was cut.
        self.removals = 0
        self._system, self._opening = system, opening
        self._exchanges: list[Exchange] = []
        self._recalled: list[str] = []
        self._fixed = cost(tools) + cost(system) + cost(opening) + _TEMPLATE_TOKENS

    @property
    def reply_tokens(self) -> int:
        return min(MAX_REPLY_TOKENS, self.context // 6)

    @property
    def room(self) -> int:
        """For calls and their results."""
        return self.context - self.reply_tokens - self._fixed

    @property
    def has_room(self) -> bool:
        return self.room >= 2 * MIN_RESULT_TOKENS

    def result_tokens(self, calls: int) -> int:
        """For each result of a turn. Some room stays for the turn before it."""
        return max(MIN_RESULT_TOKENS, min(self.room * 2 // 3 // calls, 2 * RESULT_TOKENS))

    def add(self, exchange: Exchange) -> None:
        self._exchanges.append(exchange)

    def messages(self, remark: str = "") -> list[Message]:
        """The next prompt. `remark` tells the model what was wrong with a reply that is not replayed."""
        if not self.has_room:
            raise ContextOverflow(
                f"The model's context size of about {self.context:,} tokens leaves no room beside the "
                "task and the tools. Raise it on the server, and as `context` in the model's document."
            )
        while self._used() + cost(remark) > self.room and self._remove():
            self.removals += 1
        opening = self._opening
        if self._recalled:
            opening += "\n\nYour earlier calls, removed to make room:\n" + "\n".join(self._recalled)
        history = [message for exchange in self._exchanges for message in exchange.messages()]
        messages = [
            {"role": "system", "content": self._system},
            {"role": "user", "content": opening},
            *history,
        ]
        if remark:
            # Several chat templates refuse a user message after a user's or a tool's.
            messages[-1] = {**messages[-1], "content": f"{messages[-1]['content']}\n\n{remark}"}
        return messages

    def _used(self) -> int:
        # A signature of the model's thoughts is long, but it is no part of the prompt's text.
        return cost([exchange.messages(signed=False) for exchange in self._exchanges]) + cost(self._recalled)

    def _remove(self) -> bool:
        *older, latest = self._exchanges or [Exchange(Completion())]
        if any(map(_drop_a_result, older)):
            return True
        if not older and _drop_a_result(latest):
            return True
        if self._exchanges:
            self._recalled = [*self._recalled, *self._exchanges.pop(0).recalled()][-_RECALLED_CALLS:]
            return True
        return False


def _drop_a_result(exchange: Exchange) -> bool:
    for number, text in enumerate(exchange.results):
        if len(text) > 2 * len(_DROPPED):
            exchange.results[number] = _DROPPED
            return True
    return False
