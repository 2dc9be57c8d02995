"""What a tool is, and what it is given for one call."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwater.access.grant import Grant, Scope
from headwater.config.feed import Feed
from headwater.config.subscription import without_addresses
from headwater.inference.completion import Completion, Message
from headwater.inference.model import Model
from headwater.timeline.entry import Entry
from headwater.tools.arguments import schema_of
from headwater.tools.memory import Memory
from headwater.tools.services import Services

RESULT_TOKENS = 2000

Fields = dict[str, Any]
Chat = Callable[[Model, list[Message], int], Awaitable[Completion]]


class Effects(Struct, omit_defaults=True):
    """What a call did, as code saw it. A run stores this, and writes its coverage from it."""

    read: list[Entry] = []
    # Item ids.
    picked: list[str] = []
    minted: list[str] = []
    # Streams, each with its title.
    unavailable: list[tuple[str, str]] = []
    # Requests that the tool itself sent to a model.
    turns: int = 0


class ToolResult(Struct, frozen=True, omit_defaults=True):
    # A JSON object. That of an error has `error`, and perhaps `field` and `retryAfter`.
    text: str
    is_error: bool = False
    effects: Effects = msgspec.field(default_factory=Effects)


@dataclass(frozen=True, kw_only=True)
class InRun:
    """What a run adds to a call."""

    feed: Feed
    # A question is about the feed's page; the feed's own run is about its streams.
    asking: bool
    # False when the arguments are a person's, such as the entry that they clicked.
    by_model: bool
    memory: Memory
    max_tokens: int
    turns_left: int
    # Asks a model as one of the run's turns.
    chat: Chat


@dataclass(kw_only=True)
class Invocation:
    services: Services
    grant: Grant
    memory: Memory
    run: InRun | None
    effects: Effects = field(default_factory=Effects)

    @property
    def viewer(self) -> Grant:
        """The grant to read with. Results go to a model, which never sees an address."""
        return without_addresses(self.grant)

    def saw(self, entries: Iterable[Entry]) -> None:
        """Notes entries as shown to the caller. The catalog has an item's text, so that is not kept."""
        self.effects.read += (replace(e, body=None, summary=None) if e.origin else e for e in entries)

    def room(self, asked: int = 0) -> int:
        """Tokens for the result. A caller may ask for more than usual, but a run's context sets its own."""
        usual = max(RESULT_TOKENS, asked)
        return min(usual, self.run.max_tokens) if self.run else usual


@dataclass(frozen=True)
class Tool:
    name: str
    scope: Scope
    description: str
    arguments: type[Struct]
    handler: Callable[[Invocation, Any], Awaitable[Fields]]
    # "changes" may replace or end something that exists.
    effect: Literal["reads", "adds", "changes"] = "reads"
    # It may contact a source or a model server.
    outbound: bool = False
    # It tells of one person's own state, so runs are not offered it.
    personal: bool = False
    # The arguments that a run is not offered, and cannot give.
    not_in_runs: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> Fields:
        return schema_of(self.arguments)

    def as_function(self) -> Fields:
        """The tool as a run declares it in a chat completion request."""
        offered = {
            name: one for name, one in self.schema["properties"].items() if name not in self.not_in_runs
        }
        parameters = self.schema | {"properties": offered}
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}
