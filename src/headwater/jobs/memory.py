"""Giving memory back to the system, once a busy spell such as an import is over."""

import asyncio
import ctypes
import sys
import time

from headwater.jobs.kinds import Routine
from headwater.store.database import Database
from headwater.timeline import words

_LOOK_SECONDS = 2
# In processor time: what a quiet process uses between two looks, and what counts as a busy spell.
_QUIET_SECONDS, _BUSY_SECONDS = 0.1, 1.0
_M_ARENA_MAX = -8


class MemoryReturn:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.routine = Routine(self._look, _LOOK_SECONDS)
        self._at_look = self._at_return = 0.0
        # By default glibc gives each thread a heap of its own, and none uses what another has freed.
        _call_glibc("mallopt", _M_ARENA_MAX, 2)

    async def _look(self) -> None:
        used = time.process_time()
        if used < self._at_look + _QUIET_SECONDS and used > self._at_return + _BUSY_SECONDS:
            await asyncio.to_thread(_give_back, self._db)
            self._at_return = used
        self._at_look = used


def _give_back(db: Database) -> None:
    words.forget()
    db.empty_caches()
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
