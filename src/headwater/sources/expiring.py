"""What a source has declared, kept until it is too old for whoever asks."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from headwater import clock
from headwater.shared_call import SharedCall

T = TypeVar("T")


class Expiring(Generic[T]):
    def __init__(self, ask: Callable[[], Awaitable[T]]) -> None:
        self._ask = ask
        self._renewal: SharedCall[T] | None = None
        self._value: T | None = None
        self._answered_at = 0

    async def get(self, max_age: int) -> T:
        if self._value is not None and 0 <= clock.now() - self._answered_at < max_age:
            return self._value
        if self._renewal is None or self._renewal.done:
            self._renewal = SharedCall(self._renew())
        return await self._renewal.result()

    def forget(self) -> None:
        self._value = None

    async def _renew(self) -> T:
        value = await self._ask()
        self._value, self._answered_at = value, clock.now()
        return value
