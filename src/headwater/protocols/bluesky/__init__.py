"""Bluesky: authors, lists, search and the home timeline."""

from headwater.protocols.bluesky.protocol import Bluesky

__all__ = ["Bluesky"]
