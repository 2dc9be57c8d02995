"""The two sorts of background work that a part can hand to `Jobs.working`."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct


class JobKind(Struct, frozen=True):
    """Work that one process does for each argument enqueued. After a crash it starts again from the top."""

    name: str
    run: Callable[[str], Awaitable[object]]
    # How many jobs of this kind one process does at a time.
    at_once: int = 4
    # The seconds before each new try after `Unavailable` or `TooMany`. The error's `retry_after` may ask
    # for longer. A job keeps its place and its partition while it waits.
    retry_waits: Sequence[float] = ()


class Routine(Struct, frozen=True):
    """Work that every process repeats, with a pause between. No failure ends it."""

    run: Callable[[], Awaitable[object]]
    pause_seconds: float
    first_after_seconds: float = 0
    # It deletes things by their age, so it waits while the clock is in doubt.
    goes_by_age: bool = False


def chore(run: Callable[[], Awaitable[object]]) -> Routine:
    """Hourly tidying, which begins late enough not to compete with the first pages."""
    return Routine(run, 3600, first_after_seconds=5, goes_by_age=True)
