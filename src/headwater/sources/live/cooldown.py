"""When a failing source may be asked again.

Every failure cools the request that failed, usually a stream. It also cools the whole source, unless it was
a refusal of that one request, or the source has answered something else since that request began to fail.
So a dead source is left alone, and one bad stream does not take the others with it.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from cachetools import LRUCache

from headwater import clock
from headwater.timeline.contract import NoteKind, SourceError

FIRST_SECONDS = 2
LONGEST_SECONDS = 300
_REMEMBERED_STREAMS = 2000
_ABOUT_ONE_STREAM: tuple[NoteKind, ...] = ("REFUSED", "INVALID_SELECTOR", "MISSING_FACET", "DELAYED")


@dataclass
class _Failing:
    # When the first failed request was sent, and when the last counted one failed.
    since: int
    counted_at: int = 0
    count: int = 0
    until: int = 0
    kind: NoteKind = "FAILED"
    message: str = ""

    def add(self, error: SourceError, started: int, now: int) -> None:
        # Requests that were under way together are one failure.
        if started >= self.counted_at:
            self.count, self.counted_at = self.count + 1, now
            seconds = min(FIRST_SECONDS * 2 ** min(self.count - 1, 20), LONGEST_SECONDS)
            self.until = now + seconds * clock.SECOND
        self.until = max(self.until, now + int((error.retry_after or 0) * clock.SECOND))
        self.kind, self.message = error.kind, error.message


class Cooldown:
    def __init__(self) -> None:
        self.succeeded_at: int | None = None
        self._source: _Failing | None = None
        self._streams: LRUCache[Hashable, _Failing] = LRUCache(_REMEMBERED_STREAMS)
        # What the source itself asked for with Retry-After. No success shortens it.
        self._held_until = 0

    def check(self, stream: Hashable = None) -> None:
        """Raises while the source, or this stream of it, is cooling down."""
        now = clock.now()
        failing = self._longest(stream)
        if failing and failing.counted_at > now + clock.MINUTE:
            # The clock ran ahead when it failed, so the wait counts as over.
            self._source, self._held_until = None, 0
            self._streams.clear()
        elif failing and failing.until > now:
            wait = _seconds(failing.until - now)
            if failing.kind in _ABOUT_ONE_STREAM:
                raise SourceError(failing.message, failing.kind, retry_after=wait)
            raise SourceError(f"{failing.message} The next try is in {wait} s.", "COOLDOWN", retry_after=wait)

    def succeeded(self, stream: Hashable, *, source_answered: bool = True) -> None:
        self._streams.pop(stream, None)
        if source_answered:
            self.succeeded_at = clock.now()
            if self.succeeded_at >= self._held_until:
                self._source = None

    def failed(
        self, stream: Hashable, error: SourceError, started: int, *, alone: bool = False
    ) -> SourceError:
        """Records the failure of a request sent at `started`, and returns it with its `retry_after`."""
        if error.kind == "STUCK":
            return SourceError(error.message, error.kind, retry_after=FIRST_SECONDS)
        now = clock.now()
        own = self._streams.setdefault(stream, _Failing(started))
        own.add(error, started, now)
        if error.kind not in _ABOUT_ONE_STREAM:
            if error.retry_after:
                self._held_until = max(self._held_until, now + int(error.retry_after * clock.SECOND))
            if error.retry_after or not (alone or (self.succeeded_at or 0) >= own.since):
                self._source = self._source or _Failing(started)
                self._source.add(error, started, now)
        until = (self._longest(stream) or own).until
        return SourceError(error.message, error.kind, retry_after=_seconds(until - now))

    def forget_refusals(self) -> None:
        self._streams.clear()

    def trouble(self) -> tuple[str, int] | None:
        """The source's failure, or else its latest stream's, with the time of the next try."""
        failing = self._source or max(self._streams.values(), key=lambda f: f.counted_at, default=None)
        if failing is None or (failing.until < clock.now() and failing.counted_at < (self.succeeded_at or 0)):
            return None
        return failing.message, failing.until

    def _longest(self, stream: Hashable) -> _Failing | None:
        own = self._streams.get(stream)
        return own if own and (not self._source or own.until >= self._source.until) else self._source


def _seconds(micros: int) -> int:
    return max(1, math.ceil(micros / clock.SECOND))
