"""Five years of archive beside a tenth of it, while polls and marks go on.

Each function of `PARTS` yields rows: the work, its figure, the unit and the target.
"""

import asyncio
import itertools
import random
from contextlib import asynccontextmanager
from functools import partial

from benchmarks import peers
from benchmarks.aged_home import SENTENCE_FEEDS, UNREAD, aged_home
from benchmarks.archive import FEEDS
from benchmarks.corpus import COMMON_WORD, RARE_WORD, WORDS
from benchmarks.harness import HEADWATER, serving, timed_command
from benchmarks.synced import SMALL, end_of, watching_memory

_ABSENT = [f"absent{letter}" for letter in "abcdefghij"]
_HTML, _UNREAD_PAGE = "HTML page with the sidebar's counts", "API page of 20, unread only"
_SEARCH = f"Search: {COMMON_WORD}, which half of the items have"
# The embedder, which stays the longest, ends after ten idle minutes.
_MODELS_END_SECONDS = 660


def _page(headwater, requests):
    requests = itertools.cycle(requests)
    return lambda: headwater.raw("POST", "/api/v1/page", next(requests))


async def _scroll(headwater, pages, **request):
    """The requests for its pages of 20, and the ids on them."""
    requests, ids, cursor = [], [], None
    while len(requests) < pages and (cursor or not requests):
        requests.append({**request, "cursor": cursor})
        page = await headwater.page(**requests[-1])
        cursor, ids = page["nextCursor"], ids + [entry["id"] for entry in page["items"]]
    return requests, ids


def _poll(headwater, feed):
    return headwater.tool("source_sync", feed=feed)


def _mark(headwater, id, read=True):
    return headwater.raw("POST", "/api/v1/read", {"items": [id], "read": read})


async def _run(headwater, slug):
    run = await headwater.api("POST", f"feeds/{slug}/runs")
    # Asking for its status costs the server time too.
    await asyncio.sleep(0.25)
    await end_of(headwater, run["id"])


async def pages(headwater, home):
    page = 2 if home.database else 1
    requests, ids = await _scroll(headwater, 100, feed="all")
    yield "API page of 20", await headwater.cost(_page(headwater, requests)), "ms", page
    oldest = (await headwater.page(feed="all", order="oldest", pageSize=200))["items"][-1]["publishedAt"]
    days = [{"feed": "all", "filter": {"until": until}} for until in (oldest, "-100d", "-30d")]
    yield "  at a date, back to the first", await headwater.cost(_page(headwater, days)), "ms", page
    for work, request in {
        _UNREAD_PAGE: {"feed": "all", "unread": True},
        "  of a folder of 50": {"feed": "folder-7"},
        "  of that folder, unread only": {"feed": "folder-7", "unread": True},
        "  of a sentence feed": {"feed": "sentence-1"},
        "  of that feed, unread only": {"feed": "sentence-1", "unread": True},
    }.items():
        scroll, _ = await _scroll(headwater, 100, **request)
        yield work, await headwater.cost(_page(headwater, scroll), 250), "ms", page
    behind = headwater.as_person(home.behind)
    scroll, _ = await _scroll(behind, 50, feed="all", unread=True)
    yield "  unread only, 100,000 behind", await behind.cost(_page(behind, scroll), 250), "ms", page
    first, some = _page(headwater, [{"feed": "all"}]), iter(ids)
    yield "API page from one caller", await headwater.cost_alone(first, 41), "ms", None
    for change, after in {
        "a poll": lambda: _poll(headwater, "largest"),
        "a clip": lambda: headwater.api("POST", "clip", {"sourceId": "catalog", "itemId": next(some)}),
        "a mark": lambda: _mark(headwater, next(some)),
    }.items():
        yield f"  right after {change}", await headwater.cost_alone(first, after=after), "ms", 2 * page


async def counts(headwater, home):
    yield _HTML, await headwater.cost(partial(headwater.raw, "GET", "/all"), 150), "ms", 3
    for work, token in (("100,000 behind", home.behind), ("with everything unread", home.newcomer)):
        person = headwater.as_person(token)
        yield f"  {work}", await person.cost_alone(partial(person.raw, "GET", "/all"), 5), "ms", None
    yield "GET unread", await headwater.cost_alone(partial(headwater.api, "GET", "unread")), "ms", None
    for work, call in {
        "Catch-up of 1,500 unread": partial(headwater.raw, "GET", "/api/v1/catch-up?feed=all"),
        "  as a page": partial(headwater.raw, "GET", "/-/feeds/all/catch-up"),
        "  through MCP": partial(headwater.tool, "catch_up", feed="all"),
    }.items():
        yield work, await headwater.cost_alone(call, 7), "ms", 50


async def apps(headwater, home):
    def send(path, **query):
        login = {"Authorization": f"GoogleLogin auth={headwater.token}"}
        return headwater.raw("GET", f"/reader/api/0/{path}", None, login, params={"output": "json", **query})

    unread = {"s": "user/-/state/com.google/reading-list", "xt": "user/-/state/com.google/read"}
    for work, call in {
        "Reader API: 20 unread articles": partial(send, "stream/contents", n=20, **unread),
        "  the ids of all that is unread": partial(send, "stream/items/ids", n=10_000, **unread),
        "  the unread counts": partial(send, "unread-count"),
    }.items():
        yield work, await headwater.cost_alone(call, 7), "ms", None


async def marking(headwater, home):
    behind, undo = headwater.as_person(home.behind), []
    ids = iter(random.sample((await _scroll(behind, 15, feed="all", unread=True))[1], 300))
    yield "Mark one read", await behind.cost(lambda: _mark(behind, next(ids)), 250), "ms", 1
    everything = {"feed": "all", "cursor": (await behind.page(feed="all"))["newerCursor"]}

    async def mark_all():
        marked = await behind.api("POST", "read", everything)
        assert marked["count"] > 90_000, marked
        undo.append(marked["undo"])

    async def take_back():
        if undo:
            await behind.api("POST", "read", {"undo": undo.pop()})

    yield "Mark 100,000 read", await behind.cost_alone(mark_all, 3, after=take_back), "ms", 50
    await take_back()


async def searching(headwater, home):
    for work, query in {
        "Search: the commonest word": {"q": WORDS[0]},
        _SEARCH: {"q": COMMON_WORD},
        "  a word of middling rank": {"q": WORDS[700]},
        "  a rare word": {"q": WORDS[45_000]},
        "  a phrase of the two commonest words": {"q": f'"{WORDS[0]} {WORDS[1]}"'},
        "  a rarer phrase": {"q": f'"{COMMON_WORD} {WORDS[40]}"'},
        "  a common word in one folder": {"q": COMMON_WORD, "feed": "folder-7"},
        "  a kind without a hit": {"kind": "digest"},
        "  a common word and that kind": {"q": COMMON_WORD, "kind": "digest"},
    }.items():
        call = partial(headwater.raw, "GET", "/api/v1/items", params=query)
        yield work, await headwater.cost_alone(call, 5), "ms", 60 if home.database else 30
    for work, call in {
        "  a common word, as a page": partial(headwater.raw, "GET", f"/-/search?q={COMMON_WORD}"),
        "  a common word, through MCP": partial(headwater.tool, "search_items", query=COMMON_WORD),
    }.items():
        yield work, await headwater.cost_alone(call, 5), "ms", 60 if home.database else 30


async def filtering(headwater, home):
    for work, filter in {
        "Page of a filter of ten terms that never match": {"include": _ABSENT},
        "  that excludes them": {"exclude": _ABSENT},
        "  that picks 1%": {"include": [RARE_WORD]},
        "  that excludes half": {"exclude": [COMMON_WORD]},
    }.items():
        scroll, _ = await _scroll(headwater, 9, feed="all", filter=filter)
        yield work, await headwater.cost_alone(_page(headwater, scroll), 9), "ms", 30
    mutes = [await headwater.api("POST", "mutes", {"kind": "words", "value": word}) for word in _ABSENT]
    yield "  with those ten muted", await headwater.cost_alone(_page(headwater, [{"feed": "all"}])), "ms", 30
    yield "  the same as HTML", await headwater.cost_alone(partial(headwater.raw, "GET", "/all")), "ms", 30
    for mute in mutes:
        await headwater.raw("DELETE", f"/api/v1/mutes/{mute['id']}")


async def managing(headwater, home):
    async def arrival():
        await _poll(headwater, "largest")
        await headwater.raw("GET", "/api/v1/items", params={"q": _ABSENT[0], "near": "false"})

    yield "One arrival in the largest feed, until searchable", await headwater.cost_alone(arrival), "ms", 20
    listing = partial(headwater.raw, "GET", "/-/subscriptions")
    yield "The page of 1,000 subscriptions and their health", len(await listing()) / 1000, "KB", 60
    yield "  its CPU", await headwater.cost_alone(listing, 5), "ms", None
    read = await timed_command(HEADWATER, "read", "all", times=3, env=headwater.environment)
    yield "headwater read, CPU", read.cpu, "s", None


async def running(headwater, home):
    """It is measured without the polls, which would bring something new."""
    await headwater.api("PUT", "feeds/daily", {"mode": "digest"})
    for name, slug in (("Sift", SENTENCE_FEEDS[0]), ("Digest", "daily")):
        await _run(headwater, slug)
        yield (
            f"{name} with nothing new",
            await headwater.cost_alone(partial(_run, headwater, slug), 5),
            "ms",
            20,
        )


PARTS = (pages, counts, apps, marking, searching, filtering, managing)


@asynccontextmanager
async def _lived_in(bench, headwater, home):
    """Someone marks an entry each second, and every third second a feed is polled and has a new one."""
    for slug, number in (("largest", 0), ("middling", FEEDS // 10)):
        await headwater.save(slug, "rss", [f"{bench.upstream}/growing/{number}"])
    newcomer = headwater.as_person(home.newcomer)
    _, ids = await _scroll(newcomer, 20, feed="all")

    async def live():
        for number, id in enumerate(itertools.cycle(ids)):
            await asyncio.sleep(1)
            await _mark(newcomer, id, number // len(ids) % 2 == 0)
            if number % 3 == 0:
                await _poll(headwater, "middling")

    async with asyncio.TaskGroup() as group:
        task = group.create_task(live())
        yield
        task.cancel()


async def _rows(bench, count):
    async with (
        aged_home(bench, count) as home,
        serving(bench, home.folder, home.database, models=False) as headwater,
    ):
        yield "Disk for an item, with index and vector", home.bytes_per_item / 1000, "KB", 3
        yield "serve, until /up answers, CPU", headwater.startup.cpu, "s", 1.5
        for slug in SENTENCE_FEEDS:
            await _run(headwater, slug)
        await headwater.settle()
        yield "Memory, idle after five sifts", headwater.megabytes(), "MB", 150
        yield (
            "CPU for an idle second",
            await headwater.cost_alone(partial(asyncio.sleep, 2), 3) / 2,
            "ms",
            None,
        )
        async with _lived_in(bench, headwater, home):
            for part in PARTS:
                async for row in part(headwater, home):
                    yield row
        async for row in running(headwater, home):
            yield row
        yield "Memory, after all that", headwater.megabytes(), "MB", None


async def aged(bench):
    """On PostgreSQL it measures only the tenth."""
    tenth, figures = {}, {}
    count = bench.aged_items // 10
    if not bench.postgres:
        tenth, count = {work: figure async for work, figure, *_ in _rows(bench, count)}, bench.aged_items
    print(f"With {count:,} items. Milliseconds are the server's CPU.")
    async for work, figures[work], unit, target in _rows(bench, count):
        bench.report(work, figures[work], unit, target, tenth=tenth.get(work))
    miniflux = await peers.miniflux(bench, SMALL, UNREAD)
    for work, name, target in ((_HTML, "html", 0.2), (_UNREAD_PAGE, "api", None), (_SEARCH, "search", None)):
        bench.report(work, figures[work], "ms", target, ("Miniflux", miniflux[name]))


async def models(bench):
    """The built-in models on the aged home. It takes a quarter of an hour, most of it waiting."""
    async with (
        aged_home(bench, bench.aged_items // (10 if bench.postgres else 1)) as home,
        serving(bench, home.folder, home.database, models=True) as headwater,
    ):
        # Without a model server, the built-in judge reads for the sentence.
        (home.folder / "models/instant.yaml").unlink()
        async with watching_memory(headwater, with_models=True) as peak:
            search = partial(headwater.raw, "GET", "/api/v1/items?q=sailing+boats")
            bench.report("Search by meaning, CPU", await headwater.cost_alone(search, 7), "ms", 100)
            await headwater.api("PUT", "feeds/boats", {"prompt": "Sailing boats", "includes": ["folder-7"]})
            await _run(headwater, "boats")
        bench.report("Memory with both models at work", peak[0], "MB", 1000)
        await asyncio.sleep(_MODELS_END_SECONDS)
        bench.report("  eleven idle minutes later", headwater.megabytes(with_models=True), "MB", 150)
