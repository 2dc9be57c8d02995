"""Doubting a clock that has leapt ahead, since chores delete things by their age.

A wrong clock looks like a machine that was off, and only time tells them apart. So the believed time follows
the clock at a limited speed, and chores wait until it has caught up: a few minutes of running after a night,
and seven hours after a month. A clock that is put right before then has cost nothing.
"""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

from headwater import clock
from headwater.errors import Unavailable

# Its time of modification keeps the believed time over a restart, and setting that works on a full disk.
FILE = "believed-time"
LOOK_SECONDS = 60.0
_SPEED = 100
_TOLERANCE = 15 * clock.MINUTE


class BelievedTime:
    def __init__(self, home: Path) -> None:
        self._file = home / FILE
        self._looked_at = time.monotonic()
        self._believed = clock.now()
        with suppress(OSError):
            self._believed = self._file.stat().st_mtime_ns // 1000

    async def follow(self) -> None:
        before, self._looked_at = self._looked_at, time.monotonic()
        reach = self._believed + int((self._looked_at - before) * _SPEED * clock.SECOND)
        # It never goes back, or a clock that began at 1970 would be doubted for months.
        self._believed = max(self._believed, min(clock.now(), reach))
        with suppress(OSError):
            self._file.touch()
            os.utime(self._file, ns=(self._believed * 1000,) * 2)

    async def caught_up(self) -> None:
        while self._is_in_doubt():
            await asyncio.sleep(LOOK_SECONDS)

    def require_caught_up(self) -> None:
        if self._is_in_doubt():
            raise Unavailable("The clock has leapt ahead, so nothing is deleted by its age for now.")

    def _is_in_doubt(self) -> bool:
        return clock.now() > self._believed + _TOLERANCE
