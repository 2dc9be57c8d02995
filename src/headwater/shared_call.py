"""Work that is done once, however many wait for it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class SharedCall(Generic[T]):
    """It starts at once. A waiter that is cancelled leaves it running for the others."""

    def __init__(self, call: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.create_task(call)
        # Everyone who waited may have left by the time it fails, and asyncio logs an error that nobody read.
        self._task.add_done_callback(_has_failed)

    @property
    def done(self) -> bool:
        return self._task.done()

    @property
    def failed(self) -> bool:
        return _has_failed(self._task)

    async def result(self) -> T:
        return self._task.result() if self._task.done() else await asyncio.shield(self._task)


def _has_failed(task: asyncio.Task[Any]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
