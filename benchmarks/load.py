"""The server as a whole: starting, idling, under load, and over time."""

import asyncio
import random
import statistics
import time
from contextlib import asynccontextmanager

from benchmarks.corpus import COMMON_WORD
from benchmarks.harness import HEADWATER, percentile, server, timed_command
from benchmarks.synced import LARGE, SMALL, import_corpus, start_sift

READERS = 100


async def start(bench):
    bench.report_both("headwater --help", await timed_command(HEADWATER, "--help", times=5), 0.2)
    async with server(bench, models=True) as headwater:
        bench.report_both("serve, until /up answers", headwater.startup, 1.5)
    async with server(bench) as headwater:
        await import_corpus(bench, headwater, SMALL)
        await headwater.raw("GET", "/all")
        await headwater.settle()
        bench.report("Memory, idle with 200 addresses", headwater.megabytes(), "MB", 150)
        read = await timed_command(HEADWATER, "read", "all", times=3, env=headwater.environment)
        bench.report_both("headwater read", read)


@asynccontextmanager
async def readers(headwater, feeds):
    """Each scrolls a page a second, from the top again after 30. Gives the list of their waits in ms."""
    waits = []

    async def scroll(feed, chance):
        await asyncio.sleep(chance.random())
        while True:
            cursor = None
            for _ in range(30):
                began = time.perf_counter()
                page = await headwater.page(feed=feed, cursor=cursor)
                waits.append((time.perf_counter() - began) * 1000)
                assert page["items"] and not page["notes"], page["notes"]
                cursor = page["nextCursor"]
                await asyncio.sleep(0.5 + chance.random())

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(scroll(feeds[n % len(feeds)], random.Random(n))) for n in range(READERS)]
        yield waits
        for task in tasks:
            task.cancel()


async def busy(bench):
    async with server(bench, models=True) as headwater:
        await import_corpus(bench, headwater, SMALL)
        async with readers(headwater, ["all"]) as waits:
            await start_sift(bench, headwater)
            await import_corpus(bench, headwater, LARGE, "large")
        work = "100 readers during a large import and a sift: 99th percentile"
        bench.report(work, percentile(waits, 0.99), "ms", 100)
        bench.report(f"  median of {len(waits):,} pages, none failed", statistics.median(waits), "ms")


async def soak(bench):
    async with server(bench) as headwater:
        await import_corpus(bench, headwater, SMALL)
        await headwater.save("live", "live", range(1, 6))
        samples, until = [], time.monotonic() + bench.soak_minutes * 60
        async with readers(headwater, ["all", "all", "all", "live"]):
            while time.monotonic() < until:
                for path in ("/all", "/all.atom", f"/api/v1/items?q={COMMON_WORD}"):
                    await headwater.raw("GET", path)
                samples.append(headwater.megabytes())
                await asyncio.sleep(1)
        fifth = len(samples) // 5
        early, late = statistics.mean(samples[fifth : 2 * fifth]), statistics.mean(samples[-fifth:])
        work = f"Memory in the last fifth of a {bench.soak_minutes:g}-minute soak"
        bench.report(work, late, "MB", 1.05, ("the second fifth", early))
