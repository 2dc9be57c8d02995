"""The corpus of synced feeds: importing it, reading it through each interface, and polling it."""

import asyncio
import itertools
import sys
import time
from contextlib import asynccontextmanager

from benchmarks import peers
from benchmarks.corpus import COMMON_WORD, RARE_WORD
from benchmarks.harness import Took, output, seconds, server
from benchmarks.poll_again import POLLS
from benchmarks.upstream import ENTRIES

SMALL, LARGE = 200, 2000


@asynccontextmanager
async def watching_memory(headwater, *, with_models=False):
    """Gives a list whose one item is the most megabytes seen."""
    peak = [0]

    async def watch():
        while True:
            peak[0] = max(peak[0], headwater.megabytes(with_models=with_models))
            await asyncio.sleep(0.1)

    task = asyncio.create_task(watch())
    try:
        yield peak
    finally:
        task.cancel()


async def import_corpus(bench, headwater, count, slug="all"):
    """What it took from saving the feed to a first page with every address in it, and to a full index."""
    began, spent = time.perf_counter(), headwater.cpu()

    def took():
        return Took(time.perf_counter() - began, headwater.cpu() - spent)

    await headwater.save(slug, "rss", bench.addresses(count))
    while (page := await headwater.page(feed=slug))["notes"]:
        assert {note["kind"] for note in page["notes"]} == {"DELAYED"}, page["notes"][0]
    paged = took()
    while (await headwater.api("GET", f"items?q={COMMON_WORD}&limit=1&near=false")).get("indexing"):
        await asyncio.sleep(0.1)
    return paged, took()


async def cursors_of(headwater, count):
    """Scrolls to the end, checks that nothing is missing, and returns cursors from all along the way."""
    cursors, seen = [None], set()
    while True:
        page = await headwater.page(feed="all", cursor=cursors[-1], pageSize=200)
        seen.update(entry["url"] for entry in page["items"])
        if not page["hasMore"]:
            assert len(seen) == count * ENTRIES
            return cursors
        cursors.append(page["nextCursor"])


async def page_cost(headwater, count):
    cursors = itertools.cycle(await cursors_of(headwater, count))
    await headwater.settle()
    return await headwater.cost(
        lambda: headwater.raw("POST", "/api/v1/page", {"feed": "all", "cursor": next(cursors)}), 1500
    )


async def small(bench):
    reload, unchanged = await peers.newsboat(bench, SMALL)
    reader = await peers.reader(bench, SMALL)
    name = f"reader {reader['version']}"
    async with server(bench, models=True) as headwater:
        paged, indexed = await import_corpus(bench, headwater, SMALL)
        bench.report_both("200 new addresses to a first page", paged, 0.5, ("newsboat", reload))
        bench.report_both("To everything searchable", indexed, 0.2, (name, reader["searchable"]))
    async with server(bench) as headwater:
        await import_corpus(bench, headwater, SMALL)
        bench.report("API page of 20, CPU", await page_cost(headwater, SMALL), "ms", 1)
        search = await headwater.cost_alone(
            lambda: headwater.raw("GET", f"/api/v1/items?q={COMMON_WORD}&limit=20")
        )
        bench.report(
            "Ranked search for a common word, CPU", search, "ms", 0.1, (name, reader["search"] * 1000)
        )
        for work, call in {
            "Atom feed, CPU": lambda: headwater.raw("GET", "/all.atom"),
            "JSON Feed, CPU": lambda: headwater.raw("GET", "/all.json"),
            "Ode page of 20, CPU": lambda: headwater.raw("GET", "/ode/feed/items?selector=all"),
            "MCP feed_read, CPU": lambda: headwater.tool("feed_read", feed="all"),
            "MCP search_items, CPU": lambda: headwater.tool("search_items", query=COMMON_WORD),
        }.items():
            bench.report(work, await headwater.cost(call, 100), "ms")
        headwater.process.terminate()
        before = await bench.upstream_requests("unchanged")
        polling = float(
            await output(sys.executable, "-m", "benchmarks.poll_again", env=headwater.environment)
        )
        assert await bench.upstream_requests("unchanged") - before == SMALL * POLLS
        bench.report("Polling 200 unchanged feeds, CPU", polling, "s", 0.25, ("newsboat", unchanged.cpu))


async def start_sift(bench, headwater):
    fields = {"prompt": f"Anything about a {RARE_WORD}", "filter": {"since": "-60d"}}
    await headwater.save("sifted", "rss", bench.addresses(SMALL), **fields)
    await headwater.api("POST", "feeds/sifted/runs")


async def end_of(headwater, run):
    while (found := await headwater.api("GET", f"runs/{run}"))["status"] in ("queued", "running"):
        await asyncio.sleep(0.25)
    assert found["status"] == "done", found


async def large(bench):
    async with server(bench, models=True) as headwater:
        small_import, _ = await import_corpus(bench, headwater, SMALL)
    async with server(bench, models=True) as headwater:
        async with watching_memory(headwater) as peak:
            paged, indexed = await import_corpus(bench, headwater, LARGE)
        bench.report_both("2,000 new addresses to a first page", paged, 11, ("200", small_import))
        bench.report_both("To everything searchable", indexed)
        bench.report("Most memory meanwhile", peak[0], "MB", 250)


async def opml(bench):
    folders = "".join(
        f'<outline text="Folder {folder}">'
        + "".join(
            f'<outline text="Site" xmlUrl="{address}"/>' for address in bench.addresses(LARGE)[folder:300:10]
        )
        + "</outline>"
        for folder in range(10)
    )
    async with server(bench) as headwater:
        took = await seconds(
            headwater.api("POST", "opml", data=f"<opml><body>{folders}</body></opml>".encode())
        )
        bench.report("OPML import of 300 addresses in 10 folders, to its answer", took * 1000, "ms")
