"""Executing runs in the test's own loop, through the real context, without a worker."""

import asyncio
import inspect

from headwater.runs.execution import execute


async def finish(app, grant, run, mode):
    """Executes a queued run with `mode`, such as `app.sift.run`, and returns it as it ended."""
    await execute(app.run_services, {run.kind: mode}, run.id, "test")
    return await app.runs.get(grant, run.id)


async def run_to_end(app, grant, slug, mode, kind=None, input=None):
    """Starts a run of the feed and executes it with `mode`."""
    return await finish(app, grant, await app.runs.start(grant, slug, kind, input), mode)


async def until(check, seconds=60, every=0.05):
    """Waits for `check`, which may be async, to give something true, and returns that."""
    async with asyncio.timeout(seconds):
        while True:
            found = check()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(every)


async def ended(app, grant, run):
    """Waits for a worker to end the run."""

    async def check():
        now = await app.runs.get(grant, run.id)
        return None if now.active else now

    return await until(check)
