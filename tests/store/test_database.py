import asyncio
import threading

from sqlalchemy import insert, select

from headwater.store.tables.runs import workers
from tests.support.runs import until


async def test_a_cancelled_write_that_has_begun_is_committed_before_its_caller_goes_on(app):
    begun, go_on = threading.Event(), threading.Event()

    def slow(connection):
        begun.set()
        go_on.wait(60)
        connection.execute(insert(workers).values(id="late", serves=True, seen_at=0))

    writing = asyncio.create_task(app.db.write(slow))
    await until(begun.is_set)
    for _ in range(2):
        writing.cancel()
        ended_early, _ = await asyncio.wait([writing], timeout=0.01)
    go_on.set()
    await asyncio.wait([writing])
    assert writing.cancelled() and not ended_early
    assert await app.db.read(lambda connection: connection.scalar(select(workers.c.id))) == "late"
