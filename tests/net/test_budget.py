import asyncio
import tracemalloc

from aiohttp import web

from headwater.net import budget
from headwater.net.client import NetError

MB = 2**20
LOOPBACK = {"127.0.0.1"}


async def sends_megabytes(request):
    response, part = web.StreamResponse(), bytes(MB // 16)
    await response.prepare(request)
    for _ in range(16 * int(request.path[1:])):
        await response.write(part)
    return response


async def test_many_large_replies_are_not_in_memory_at_once(http, serve, monkeypatch):
    monkeypatch.setattr(budget, "POOL_BYTES", 4 * MB)
    base = await serve(sends_megabytes)

    async def size(megabytes):
        reply = await http.request("GET", f"{base}/{megabytes}", private_hosts=LOOPBACK, max_bytes=10 * MB)
        return len(reply.body)

    tracemalloc.start()
    try:
        results = await asyncio.gather(*map(size, [9, 11] * 6), return_exceptions=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert results[::2] == [9 * MB] * 6
    assert all(isinstance(error, NetError) and error.cause == "size" for error in results[1::2])
    assert peak < 50 * MB


async def test_a_small_reply_passes_a_large_one_that_waits(http, serve, monkeypatch):
    monkeypatch.setattr(budget, "POOL_BYTES", 0)
    base = await serve(sends_megabytes)
    with http.budget.share() as held:
        await http.request("GET", f"{base}/1", private_hosts=LOOPBACK, share=held)
        large = asyncio.create_task(http.request("GET", f"{base}/2", private_hosts=LOOPBACK))
        assert (await http.request("GET", f"{base}/0", private_hosts=LOOPBACK)).status == 200
        assert not (await asyncio.wait([large], timeout=0.1))[0]
    assert len((await large).body) == 2 * MB
