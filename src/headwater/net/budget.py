"""A bound on the bytes of large replies that are in memory at once, however many requests are under way.

Replies draw on one pool as they grow. When it is empty, one of them at a time may overdraw it and finish,
so they cannot all wait for each other. The others stop reading, which holds their senders back.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

POOL_BYTES = 24 * 1024 * 1024
# A reply of up to this size never waits.
FREE_BYTES = 256 * 1024


class Share:
    """What one reply holds."""

    size = 0


class MemoryBudget:
    def __init__(self) -> None:
        self._used = 0
        self._overdrawn: Share | None = None
        self._released = asyncio.Event()

    @contextmanager
    def share(self) -> Iterator[Share]:
        share = Share()
        try:
            yield share
        finally:
            self._used -= share.size
            if self._overdrawn is share:
                self._overdrawn = None
            self._released.set()

    def take(self, share: Share, size: int) -> bool:
        """Counts bytes that have been read, and says whether more may be read at once."""
        share.size += size
        self._used += size
        return self._may_grow(share)

    async def wait(self, share: Share) -> None:
        while not self._may_grow(share):
            self._released.clear()
            await self._released.wait()

    def _may_grow(self, share: Share) -> bool:
        if share.size <= FREE_BYTES or self._used <= POOL_BYTES:
            return True
        self._overdrawn = self._overdrawn or share
        return self._overdrawn is share
