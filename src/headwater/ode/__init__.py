"""Makes any Python program an Ode source: subclass `Source`, and serve `OdeApp(source)` over ASGI."""

from headwater.errors import Forbidden, Invalid
from headwater.ode.server import OdeApp
from headwater.ode.source import Call, Source
from headwater.timeline.contract import (
    Capabilities,
    Chunk,
    ExtraField,
    Facet,
    FacetValue,
    Fetch,
    Selector,
    Signal,
)
from headwater.timeline.entry import Entry

__all__ = [
    "Call",
    "Capabilities",
    "Chunk",
    "Entry",
    "ExtraField",
    "Facet",
    "FacetValue",
    "Fetch",
    "Forbidden",
    "Invalid",
    "OdeApp",
    "Selector",
    "Signal",
    "Source",
]
