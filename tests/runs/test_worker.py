import asyncio

from headwater.config.feed import Definition
from headwater.runs.context import Result
from headwater.runs.worker import RunWorker
from tests.support.runs import ended, until


async def test_runs_are_executed_in_turn_and_resumed_by_the_next_worker(app, grant):
    await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))
    events, go_on = [], asyncio.Event()

    async def slow(run):
        events.append(("start", run.id))
        try:
            await go_on.wait()
        finally:
            await asyncio.sleep(0.1)
            events.append(("stop", run.id))
        return Result("Fine.", "")

    async def quick(run):
        return Result("Answered.", "")

    worker = RunWorker(app.run_services, app.runs, app.jobs, {"agent": slow, "ask": quick})
    async with app.jobs.working(worker.kinds, [worker.routine]):
        first = await app.runs.start(grant, "buy")
        await until(lambda: events)
        assert (await ended(app, grant, await app.runs.start(grant, "buy", "ask"))).status == "done"
        await app.runs.cancel(grant, first.id)
        second = await app.runs.start(grant, "buy")
        await until(lambda: len(events) == 3)
    assert events == [("start", first.id), ("stop", first.id), ("start", second.id), ("stop", second.id)]
    assert (await app.runs.get(grant, second.id)).status == "running"

    go_on.set()
    async with app.jobs.working(worker.kinds, [worker.routine]):
        assert (await ended(app, grant, second)).status == "done"
