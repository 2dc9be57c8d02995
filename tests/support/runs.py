"""Executing runs in the test's own loop, through the real context, without a worker."""

from headwater.runs.execution import execute


async def finish(app, grant, run, mode):
    """Executes a queued run with `mode`, such as `app.sift.run`, and returns it as it ended."""
    await execute(app.runs, {run.kind: mode}, run.id, "test")
    return await app.runs.get(grant, run.id)


async def run_to_end(app, grant, slug, mode, kind=None, input=None):
    """Starts a run of the feed and executes it with `mode`."""
    return await finish(app, grant, await app.runs.start(grant, slug, kind, input), mode)
