"""Live streams: how few requests a scroll takes, and how little it waits for slow ones."""

import asyncio
import time

from benchmarks.harness import percentile, server


async def requests(bench):
    async with server(bench) as headwater:
        await headwater.save("live", "live", range(1, 51))
        before, cursor, entries = await bench.upstream_requests("items"), None, []
        while len(entries) < 1000:
            page = await headwater.page(feed="live", cursor=cursor)
            cursor, entries = page["nextCursor"], entries + page["items"]
        times = [entry["publishedAt"] for entry in entries]
        assert times == sorted(times, reverse=True) and len({entry["id"] for entry in entries}) == len(
            entries
        )
        await headwater.settle()
        made = await bench.upstream_requests("items") - before
        bench.report("1,000 entries from 50 live streams: upstream requests", made, "", 100)


async def slow(bench):
    async with server(bench) as headwater:
        await headwater.save("slow", "slow", range(1, 21))
        cursor, waits = None, []
        for _ in range(41):
            began = time.perf_counter()
            page = await headwater.page(feed="slow", cursor=cursor)
            waits.append((time.perf_counter() - began) * 1000)
            assert len(page["items"]) == 20 and not page["notes"]
            cursor = page["nextCursor"]
            await asyncio.sleep(1)
        bench.report("20 streams that answer in 200 ms: first page", waits[0], "ms", 300)
        bench.report("  later pages, 95th percentile", percentile(waits[1:], 0.95), "ms", 20)
