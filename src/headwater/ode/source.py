"""What a program implements to be an Ode source."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import Struct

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


class Call(Struct, frozen=True):
    """Who is asking."""

    # What `check_token` returned: an installation, never a person.
    caller: Any = None
    # A reader's pseudonym. It may shape which entries are shown, but neither their order nor access.
    reader: str | None = None


class Source(ABC):
    """Raise `Invalid` for a bad selector or cursor (400). Any other exception is a 500."""

    # A request is cut down to what these declare before `items` sees it.
    capabilities = Capabilities()

    @abstractmethod
    async def items(self, request: Fetch, call: Call) -> Chunk:
        """The entries after `request.cursor`. Give each its own `cursor`, unless its id serves as one."""

    async def selectors(self, call: Call) -> list[Selector]:
        """Asked only if the selector mode is `ENUMERABLE`."""
        return []

    async def item(self, entry_id: str, call: Call) -> Entry | None:
        return None

    async def facet_values(self, key: str, parent: str | None, call: Call) -> list[FacetValue]:
        """One level of a declared facet. Override it for a facet with `lazy_children`."""
        values = (value for facet in self.capabilities.facets if facet.key == key for value in facet.values)
        return [value for value in values if value.parent_id == parent]

    async def signal(self, signal: Signal, call: Call) -> SignalOutcome:
        """Asked only for a signal that is valid and declared."""
        return "UNSUPPORTED"
