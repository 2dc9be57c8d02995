"""Which thread goes first: long work gives way to requests, and the event loop to short work.

Python runs one thread at a time, and a request gives up its turn at each row and each system call. Beside a
busy thread it has to wait for every one of those turns.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")

# A request that takes longer than this is waiting for something else, perhaps for that very work.
_QUICK_SECONDS = 0.03
# Work that ends within this time is not held up at all.
_SHORT_SECONDS = 0.0003
# A thread that has waited in vain works this long before it waits again, so requests never stop it.
_WORK_SECONDS = 0.01
_STILL_SECONDS = 0.003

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


async def in_thread(threads: Executor, work: Callable[[], T]) -> T:
    """The event loop stands still for a moment, or the two would pass the interpreter to and fro."""
    job = threads.submit(work)
    with suppress(TimeoutError):
        job.exception(_STILL_SECONDS)
    if not job.done():
        return await asyncio.wrap_future(job)
    # Other tasks get their turn, as they would have.
    await asyncio.sleep(0)
    return job.result()


def _is_clear() -> bool:
    return not _began or max(_began.values(), default=0) < time.monotonic() - _QUICK_SECONDS
