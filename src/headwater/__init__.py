"""Headwater: one exact timeline, and feeds written as sentences."""

__version__ = "0.1.0"
