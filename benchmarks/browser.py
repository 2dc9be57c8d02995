"""The weight of a first page, and the longest task in a long scroll.

The feed has the corpus's 200 addresses, and the sidebar 40 feeds. It needs `chromium` on the PATH.
"""

import asyncio
import gzip
import json
import shutil
import sys

from playwright.async_api import async_playwright

from benchmarks.harness import server
from tests.support.browser import chromium

ADDRESSES, FEEDS, ENTRIES = 200, 40, 2000


async def first_page(page):
    """KB of HTML, CSS and JS, each compressed with gzip at its fastest level."""
    responses = []
    page.on("response", lambda response: responses.append(response))
    await page.goto("/all")
    counted = [r for r in responses if r.request.resource_type in ("document", "stylesheet", "script")]
    return sum([len(gzip.compress(await response.body(), 1)) for response in counted]) / 1000


async def appears(page, selector):
    """Playwright's own locators walk the whole document, which would count as a task of the page."""
    while not await page.evaluate("(selector) => !!document.querySelector(selector)", selector):
        await asyncio.sleep(0.02)


async def scroll_to(page, count):
    while await page.evaluate("document.getElementsByClassName('entry').length") < count:
        await page.evaluate("scrollTo(0, document.body.scrollHeight)")
        await asyncio.sleep(0.02)


async def read_on(page):
    """Scrolls further, jumps about, and uses the keys."""
    await scroll_to(page, ENTRIES + 100)
    for share in (0, 0.5, 0.95):
        await page.evaluate(f"scrollTo(0, document.body.scrollHeight * {share})")
        for key in "jjjkos":
            await asyncio.sleep(0.1)
            await page.keyboard.press(key)
        await appears(page, ".entry.current.open [data-clip][aria-pressed=true]")


def renderer_tasks(trace):
    events = json.loads(trace)["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    return [e for e in events if (e["pid"], e["tid"]) in main and "RunTask" in e["name"] and "tdur" in e]


async def measure(bench, headwater, browser):
    await headwater.save("all", "rss", bench.addresses(ADDRESSES))
    for number in range(1, FEEDS):
        await headwater.save(f"folder-{number}", "rss", bench.addresses(number)[-5:])
    await headwater.page(feed="all")
    await headwater.settle()
    page = await browser.new_page(
        base_url=headwater.base, extra_http_headers={"Authorization": f"Bearer {headwater.token}"}
    )
    bench.report("First page: HTML, CSS and JS, compressed", await first_page(page), "KB", 60)

    await scroll_to(page, ENTRIES)
    await browser.start_tracing(page=page, categories=["toplevel"])
    await read_on(page)
    tasks = renderer_tasks(await browser.stop_tracing())
    for name, field in (("CPU", "tdur"), ("wall clock", "dur")):
        longest = max(task[field] for task in tasks) / 1000
        bench.report(f"Longest task after {ENTRIES:,} entries, {name}", longest, "ms", 100)


async def budget(bench):
    with chromium(shutil.which("chromium") or sys.exit("This needs chromium on the PATH.")) as address:
        async with async_playwright() as playwright, server(bench) as headwater:
            await measure(bench, headwater, await playwright.chromium.connect_over_cdp(address))
