"""Calls per token, or per user in a browser. Counted in memory, so each process has its own count."""

from collections import Counter

from headwater import clock
from headwater.access.grant import Grant
from headwater.errors import TooMany


class Limiter:
    def __init__(self, calls_per_minute: int) -> None:
        self._limit = calls_per_minute
        self._ends_at = 0
        self._calls: Counter[tuple[int | None, int | None, str]] = Counter()

    async def spend(self, grant: Grant) -> None:
        now = clock.now()
        # A minute that a clock began while it ran ahead is over too.
        if not 0 < self._ends_at - now <= clock.MINUTE:
            self._ends_at, self._calls = now + clock.MINUTE, Counter()
        caller = (grant.token_id, grant.user_id, grant.actor)
        self._calls[caller] += 1
        if self._calls[caller] > self._limit:
            raise TooMany(
                f"{grant.actor} made more than {self._limit:,} calls in a minute. "
                "Wait, or ask the operator to raise HEADWATER_CALLS_PER_MINUTE.",
                retry_after=(self._ends_at - now) / clock.SECOND,
            )
