"""Sift: every new entry is scored against the feed's sentence."""
