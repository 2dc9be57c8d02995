"""Digests: code reads the window, a model summarises it in parts, and code writes the links."""

from headwater.runs.digest.digest import Digest

__all__ = ["Digest"]
