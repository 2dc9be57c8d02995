"""Which thread goes first: long work gives way to requests, and short work takes turns.

Python runs one thread at a time, and a request gives up its turn at each row and each system call. Beside a
busy thread it has to wait for every one of those turns.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# A request that takes longer than this is waiting for something else, perhaps for that very work.
_QUICK_SECONDS = 0.03
# Work that ends within this time is not held up at all.
_SHORT_SECONDS = 0.0003
# A thread that has waited in vain works this long before it waits again, so requests never stop it.
_WORK_SECONDS = 0.01
_TURN_SECONDS = 0.002

_began: dict[object, float] = {}
_ended = threading.Condition()


@contextmanager
def request() -> Iterator[None]:
    _began[key := object()] = time.monotonic()
    try:
        yield
    finally:
        del _began[key]
        if _is_clear():
            with _ended:
                _ended.notify_all()


def giving_way(steps: Iterable[T]) -> Iterator[T]:
    """It may wait before each step, so it is never for the event loop."""
    until = time.monotonic() + _SHORT_SECONDS
    for step in steps:
        if time.monotonic() > until and not _is_clear():
            with _ended:
                if not _ended.wait_for(_is_clear, _QUICK_SECONDS):
                    until = time.monotonic() + _WORK_SECONDS
        yield step


class Turns:
    """Threads that take turns do not pass the interpreter to and fro. One that overruns is not waited for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ends = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        while not (is_mine := self._lock.acquire(timeout=max(self._ends - time.monotonic(), 0))):
            if time.monotonic() > self._ends:
                break
        if is_mine:
            self._ends = time.monotonic() + _TURN_SECONDS
        try:
            yield
        finally:
            if is_mine:
                self._lock.release()


def _is_clear() -> bool:
    return not _began or max(_began.values(), default=0) < time.monotonic() - _QUICK_SECONDS
