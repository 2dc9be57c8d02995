"""Digests: the catch-up of a window, written down. A model may add sentences, and code writes the links."""

from headwater.runs.digest.digest import Digest

__all__ = ["Digest"]
