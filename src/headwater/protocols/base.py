"""What a protocol implements. Built-ins and plugins register alike, under `headwater.protocols`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from headwater.net.client import Http
from headwater.timeline.contract import (
    Capabilities,
    Chunk,
    FacetValue,
    Fetch,
    Selector,
    Signal,
    SignalOutcome,
)
from headwater.timeline.entry import Entry


class NoOptions(Struct, frozen=True, rename="camel"):
    """A protocol's own fields of a source document. Subclass it to declare some."""


class SourceConfig(Struct, frozen=True, kw_only=True):
    """One source document, as its protocol sees it. It never learns of projects or people."""

    id: str
    # Without a trailing slash; empty if the protocol needs none.
    base_url: str
    http: Http
    # Resolves `apiKey` at each call, so that a rotated secret takes effect at once.
    credential: Callable[[], Awaitable[str | None]]
    # What the operator allowed. Pass it to every request.
    private_hosts: frozenset[str] = frozenset()
    # Headwater's own folder, which no source may read.
    home: Path | None = None
    # An instance of the protocol's `Options`.
    options: Any = NoOptions()


class Protocol(ABC):
    """One instance serves one source, on one event loop. Failures are `SourceError`s."""

    title: ClassVar[str]
    # The commented YAML document that `headwater source add` starts from.
    template: ClassVar[str]
    Options: ClassVar[type[NoOptions]] = NoOptions
    needs_base_url: ClassVar[bool] = True
    # How to write a free-form selector, for forms and for models.
    selector_help: ClassVar[str] = ""

    def __init__(self, config: SourceConfig) -> None:
        self.config = config

    @abstractmethod
    async def capabilities(self) -> Capabilities: ...

    async def selectors(self) -> list[Selector]:
        """Every selector if the mode is `ENUMERABLE`; otherwise suggestions."""
        return []

    def check_selector(self, selector: str) -> str | None:
        """What is wrong with a selector, as far as can be told without a request."""
        return None


class LiveProtocol(Protocol):
    """A protocol that can page, so its entries are read from the source for each scroll."""

    @abstractmethod
    async def fetch(self, request: Fetch) -> Chunk: ...

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        """One entry in full, or None if the source does not know the id."""
        return None

    async def facet_values(self, key: str, parent: str | None) -> list[FacetValue]:
        """One level of a facet with `lazy_children`."""
        return []

    async def send_signal(self, signal: Signal, reader: str | None) -> SignalOutcome:
        return "UNSUPPORTED"
