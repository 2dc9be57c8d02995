"""Staying inside a server's rate limits, as its `X-RateLimit` headers report them.

Mastodon allows 300 requests in 5 minutes, and of those that page by id, 300 in 15 minutes. A reply reports
whichever of its limits is nearest.
"""

import math

from headwater import clock
from headwater.net.client import MAX_RETRY_AFTER, Reply
from headwater.protocols.foreign import Json
from headwater.protocols.service import seconds_to_reset
from headwater.timeline.contract import SourceError

# This part of a limit is left for requests that are under way, and for the account's own apps.
_RESERVE = 0.1


class Allowance:
    def __init__(self) -> None:
        self._any_from = 0
        self._paged_from = 0

    def check(self, host: str, *, paged: bool) -> None:
        now = clock.now()
        until = max(self._any_from, self._paged_from if paged else 0)
        # A longer wait was set by a clock that ran ahead.
        if now < until <= now + MAX_RETRY_AFTER * clock.SECOND:
            seconds = math.ceil((until - now) / clock.SECOND)
            message = f"{host}'s rate limit is nearly used up. It allows more in {seconds} s."
            if now < self._any_from:
                raise SourceError(message, retry_after=(self._any_from - now) / clock.SECOND)
            # The error has no `retry_after`, since that would hold back the stream's first page too.
            raise SourceError(message, "DELAYED")

    def note(self, reply: Reply, *, paged: bool) -> None:
        limit = Json(reply.headers.get("X-RateLimit-Limit")).integer or 0
        remaining = Json(reply.headers.get("X-RateLimit-Remaining")).integer
        if remaining is not None and remaining <= limit * _RESERVE:
            until = clock.now() + int((seconds_to_reset(reply) or 0) * clock.SECOND)
            if paged:
                self._paged_from = until
            else:
                self._any_from = until
