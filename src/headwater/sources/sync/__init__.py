"""Synced streams: polling, matching entries to items, and retention."""
