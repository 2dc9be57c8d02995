"""The sets of items that can be read as one stream."""

from msgspec import Struct


class OfStreams(Struct, frozen=True, cache_hash=True):
    ids: tuple[int, ...]


class Everything(Struct, frozen=True):
    pass


class Clips(Struct, frozen=True):
    """What anyone in the project clipped."""


class Picks(Struct, frozen=True):
    feed_id: int


Selection = OfStreams | Everything | Clips | Picks
