"""Counters by source. A label for the project or the user would grow without bound."""

from prometheus_client import Counter

FETCHES = Counter(
    "headwater_fetch", "Chunks fetched from a source, and requests to it that failed.", ("source", "outcome")
)
SIGNALS = Counter("headwater_signal", "Signals for a source.", ("source", "outcome"))
