"""How often a stream is polled, and how many requests a host gets at once."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress

from headwater import clock

PER_HOST = 6
# Addresses whose last poll timed out get only this many of those.
HANGING_PER_HOST = 3
SHORTEST_INTERVAL = 5 * clock.MINUTE
LONGEST_INTERVAL = 4 * clock.HOUR
FIRST_RETRY = 5 * clock.SECOND
# A refusal, such as a 403, 404 or 410, is an answer, and asking again at once would get the same one.
FIRST_RETRY_AFTER_REFUSAL = 15 * clock.MINUTE
SHORTEST_MIRROR_INTERVAL = 30 * clock.SECOND
# A mirror spends at most one part in this many of the time on looking for changes.
_MIRROR_REST = 50
_POLLS_PER_ENTRY = 4
_PROBES = 3
_PROBE_SECONDS = 0.25


def interval_for(times: Sequence[int], now: int) -> int:
    """A few polls for each entry, at the rate of the last ten."""
    recent = heapq.nlargest(10, times)
    return _bounded((now - recent[-1]) // len(recent) // _POLLS_PER_ENTRY if recent else clock.HOUR)


def interval_after_no_change(interval: int) -> int:
    return _bounded(interval * 11 // 10)


def mirror_rest(cost: float) -> int:
    return int(cost * _MIRROR_REST * clock.SECOND)


def wait_after_success(interval: int, fresh_for: int) -> int:
    """A publisher's `Cache-Control` or `ttl` can lengthen the wait, up to the longest interval."""
    return max(interval, min(fresh_for * clock.SECOND, LONGEST_INTERVAL))


def back_off(failures: int, *, refused: bool = False) -> int:
    first = FIRST_RETRY_AFTER_REFUSAL if refused else FIRST_RETRY
    return min(first << min(failures - 1, 20), LONGEST_INTERVAL)


def _bounded(interval: int) -> int:
    return min(max(interval, SHORTEST_INTERVAL), LONGEST_INTERVAL)


class Host:
    """Admits requests in the order they came. The first few go singly, so that a 429 stops the rest."""

    def __init__(self) -> None:
        self.held_until = 0
        self._slots = asyncio.Semaphore(PER_HOST)
        self._hanging = asyncio.Semaphore(HANGING_PER_HOST)
        self._door = asyncio.Lock()
        self._admitted = 0
        self._answered = asyncio.Event()

    @asynccontextmanager
    async def turn(self, *, may_hang: bool) -> AsyncIterator[None]:
        async with self._hanging if may_hang else nullcontext(), self._slots:
            async with self._door:
                if 0 < self._admitted <= _PROBES:
                    # One slow address must not hold up its neighbours.
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_PROBE_SECONDS):
                            await self._answered.wait()
                self._admitted += 1
                answered = self._answered = asyncio.Event()
            try:
                yield
            finally:
                answered.set()
