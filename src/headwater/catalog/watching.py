"""Telling background work that something has arrived, whichever process stored it."""

from collections.abc import Awaitable, Callable

from headwater import clock
from headwater.catalog.service import Catalog
from headwater.jobs.kinds import Routine

LOOK_SECONDS = 1
# The first pages of a new server need the processor more.
_FIRST_AFTER_SECONDS = 2
# The listeners are also called this often without an arrival, since a job may be lost or a model come back.
_ANYWAY = 10 * clock.MINUTE


def watch_arrivals(catalog: Catalog, *listeners: Callable[[], Awaitable[None]]) -> Routine:
    """Calls the listeners at the first look, and then whenever the last arrival number has risen."""
    seen: tuple[int, int] | None = None

    async def look() -> None:
        nonlocal seen
        if (latest := (await catalog.latest(), clock.now() // _ANYWAY)) != seen:
            for listener in listeners:
                await listener()
            seen = latest

    return Routine(look, LOOK_SECONDS, first_after_seconds=_FIRST_AFTER_SECONDS)
