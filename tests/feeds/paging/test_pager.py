import asyncio
from datetime import timedelta

import pytest
from msgspec.structs import replace

from headwater import clock
from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.errors import Forbidden, Invalid, NotFound
from headwater.feeds.paging.request import PageRequest
from headwater.subscriptions.service import Changes
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.ode_source import START, OdeSource

MINUTE = timedelta(minutes=1)


def of(*selectors, **fields):
    return PageRequest(
        streams=tuple(s if isinstance(s, Stream) else Stream("ode", s) for s in selectors), **fields
    )


def titles(entries):
    return [entry.title.removeprefix("Entry ") for entry in entries]


async def whole(app, grant, request):
    entries = []
    while True:
        page = await app.pager.page(grant, request)
        entries += page.items
        assert not page.retry_after
        if not page.has_more:
            return entries
        request = replace(request, cursor=page.next_cursor)


def newer(request, page):
    return replace(request, cursor=page.newer_cursor, direction="NEWER")


async def test_live_and_synced_streams_merge_alike_at_every_page_size(ode, site, app, grant):
    ode.fill("a", 50, step=30)
    ode.fill("b", 45, step=0)
    for n in range(30):
        site.post("blog", f"p{n}", START - n * MINUTE)
    listings = [(item["publishedAt"], item["id"]) for selector in "ab" for item in ode.items(selector)]
    listings += [(f"{START - n * MINUTE:%Y-%m-%dT%H:%M:%SZ}", f"p{n}") for n in range(30)]
    expected = [title for _, title in sorted(listings, key=lambda pair: pair[0], reverse=True)]
    for size in (1, 7, 200):
        assert titles(await whole(app, grant, of("b", site.stream("blog"), "a", page_size=size))) == expected


async def test_a_cold_process_continues_the_scroll_past_arrivals(ode, site, settings, app, grant):
    ode.fill("a", 6)
    ode.fill("b", 3, newest=START - 10 * MINUTE)
    site.post("blog", "old", START - 20 * MINUTE)
    request = of("a", "b", site.stream("blog"), page_size=4)
    page = first = await app.pager.page(grant, request)
    ode.add("b", "tied", START - 10 * MINUTE)
    site.post("blog", "backdated", START - 30 * MINUTE)
    await app.sync.refresh(grant, [(await app.config.of(grant.project_id)).find(site.stream("blog")).id])
    seen = list(page.items)
    while page.has_more:
        async with open_app(settings) as cold:
            page = await cold.pager.page(grant, replace(request, cursor=page.next_cursor))
        seen += page.items
    assert titles(seen) == [*(f"a-{n}" for n in range(6)), "b-0", "b-1", "b-2", "old"]
    above = await app.pager.page(grant, newer(request, first))
    assert titles(above.items) == ["backdated", "tied"]
    assert (await app.pager.page(grant, newer(request, above))).items == []


async def test_newer_from_a_source_that_only_lists_downwards(serve, settings, app, grant):
    ode = (await OdeSource(supportsNewerDirection=False, maxPageSize=4).start(serve)).install(settings)
    ode.fill("a", 3)
    first = await app.pager.page(grant, of("a"))
    for n in range(70):
        ode.add("a", f"new-{n}", START + (n // 5) * MINUTE)
    assert titles(await whole(app, grant, newer(of("a"), first))) == [f"new-{n}" for n in range(70)]


async def test_a_failing_stream_is_a_note_and_catches_up_late(ode, app, grant, advance, still_clock):
    ode.fill("up", 3, newest=START - 10 * MINUTE)
    ode.fill("down", 2)
    ode.fail("down", status=403)
    page = await app.pager.page(grant, of("up", "down"))
    assert titles(page.items) == ["up-0", "up-1", "up-2"]
    assert [(note.source, note.selector) for note in page.notes] == [("ode", "down")]
    assert page.has_more and 1 <= page.retry_after <= 5
    reading = await app.pager.read(grant, of("up", "down"), 100)
    assert (len(reading.entries), len(reading.notes), reading.complete) == (3, 1, False)
    ode.heal()
    advance(page.retry_after)
    page = await app.pager.page(grant, of("up", "down", cursor=page.next_cursor))
    assert [(entry.id, entry.late) for entry in page.items] == [("down-0", True), ("down-1", True)]
    assert (page.has_more, page.next_cursor, page.notes) == (False, None, [])


async def test_a_slow_stream_is_left_at_the_deadline_and_asked_only_once(ode, settings, grant):
    ode.fill("quick", 2, newest=START - MINUTE)
    ode.fill("slow", 1)
    async with open_app(replace(settings, page_deadline=2)) as app:
        await app.pager.page(grant, of("quick"), patient=True)
        ode.hang("slow")
        page = await app.pager.page(grant, of("quick", "slow"))
        assert (titles(page.items), [note.kind for note in page.notes]) == (
            ["quick-0", "quick-1"],
            ["TIMEOUT"],
        )
        ode.heal()
        page = await app.pager.page(grant, of("quick", "slow", cursor=page.next_cursor), patient=True)
    assert [(entry.id, entry.late) for entry in page.items] == [("slow-0", True)]
    assert [query["selector"] for query in ode.requests].count("slow") == 1


async def test_streams_that_cannot_be_read_end_the_scroll_with_notes(ode, site, settings, app, grant):
    (settings.home / "sources" / "off.yaml").write_text("protocol: usgs\nenabled: false\n")
    (settings.home / "sources" / "broken.yaml").write_text("protocol: ode\nbaseUrl: [1]\n")
    ode.fill("a", 1)
    unreadable = [Stream("nowhere"), Stream("off", "all"), Stream("broken"), Stream("rss", "no address")]
    page = await app.pager.page(grant, of("a", *unreadable))
    notes = {note.source: note for note in page.notes}
    assert (titles(page.items), page.has_more) == (["a-0"], False)
    assert [notes[stream.source].kind for stream in unreadable] == [
        "UNKNOWN_SOURCE",
        "DISABLED",
        "UNKNOWN_SOURCE",
        "INVALID_SELECTOR",
    ]
    assert "broken.yaml" in notes["broken"].message and "baseUrl" in notes["broken"].message
    site.post("blog", "p", START)
    page = await app.pager.page(
        grant, of("a", site.stream("blog"), filter=Filter(facets={"place": "iso:NO"}))
    )
    assert (page.items, page.has_more, [note.kind for note in page.notes]) == (
        [],
        False,
        ["MISSING_FACET"] * 2,
    )


async def test_readers_share_requests_but_a_new_scroll_is_fresh(ode, app, grant):
    ode.delay = 0.3
    ode.fill("a", 30)
    pages = await asyncio.gather(*(app.pager.page(grant, of("a")) for _ in range(5)))
    for page in pages:
        assert len((await app.pager.page(grant, of("a", cursor=page.next_cursor))).items) == 10
    assert len(ode.requests) == 1
    ode.delay = 0
    ode.add("a", "backdated", START - 25.5 * MINUTE)
    assert "backdated" in titles(await whole(app, grant, of("a")))


async def test_a_thousand_entries_from_fifty_streams_take_few_requests(ode, app, grant):
    for rank in range(1, 51):
        ode.fill(f"s{rank}", 400 // rank + 45, step=10 * rank)
    request, seen = of(*(f"s{rank}" for rank in range(1, 51))), 0
    while seen < 1000:
        page = await app.pager.page(grant, request)
        request, seen = replace(request, cursor=page.next_cursor), seen + len(page.items)
    assert len(ode.requests) <= 100


async def test_the_survivor_names_where_else_a_story_is(ode, site, app, grant):
    ode.add("a", "story", url="https://www.news.example/story?utm_source=ode")
    site.post("blog", "copy", START - MINUTE, "https://news.example/story/")
    (entry,) = (await app.pager.page(grant, of("a", site.stream("blog")))).items
    assert [(other.source, other.stream_title) for other in entry.also_in] == [("rss", "The blog")]


async def test_policy_applies_as_it_stands_even_to_what_is_cached(ode, settings, app, grant):
    ode.fill("a", 3)
    ode.add("a", "spam", START - 9 * MINUTE, url="https://spam.example/")
    page = await app.pager.page(grant, of("a", page_size=1))
    ode.install(settings, blockedHosts="spam.example")
    assert titles(await whole(app, grant, of("a", cursor=page.next_cursor))) == ["a-1", "a-2"]


async def test_a_request_narrows_a_feed_and_since_is_resolved_once(ode, app, grant, advance):
    now = clock.from_micros(clock.now())
    for age, title in enumerate(["rust async", "rust", "rust async ad", "go async", "rust async io"]):
        ode.add("a", title, now - age * MINUTE)
    ode.add("a", "old rust async", now - 90 * MINUTE)
    filter = Filter(include="rust", exclude=" ad")
    await app.feeds.put(grant, "news", Definition(streams=(Stream("ode", "a"),), filter=filter, page_size=1))
    request = PageRequest(feed="news", filter=Filter(include="async", since="-1h"))
    page = await app.pager.page(grant, request)
    advance(7200)
    rest = await whole(app, grant, replace(request, cursor=page.next_cursor))
    assert titles(page.items + rest) == ["rust async", "rust async io"]


async def test_only_a_writer_sees_or_names_an_address(site, app, grant):
    site.post("blog", "p", START)
    await app.feeds.put(grant, "news", Definition(streams=(site.stream("blog"), site.stream("gone"))))
    reader = replace(grant, scopes=frozenset({"feeds:read"}))
    assert "hush" in (await app.pager.page(grant, PageRequest(feed="news"))).items[0].selector
    page = await app.pager.page(reader, PageRequest(feed="news"))
    assert page.notes and "hush" not in repr(page)
    assert "hush" not in repr(await app.feeds.shown(reader, await app.feeds.get(reader, "news")))
    assert titles((await app.pager.page(reader, of(Stream("rss", page.items[0].selector)))).items) == ["p"]
    with pytest.raises(Forbidden, match="feeds:write"):
        await app.pager.page(reader, of(site.stream("new")))
    with pytest.raises(Forbidden, match="catalog:read"):
        await app.pager.page(reader, of(Stream("catalog", "all")))


async def test_a_run_reads_only_streams_that_feeds_use(ode, app, grant):
    ode.fill("used", 1)
    await app.feeds.put(grant, "news", Definition(streams=(Stream("ode", "used"),)))
    run = replace(grant, run_id="r")
    assert titles((await app.pager.page(run, of("used"))).items) == ["used-0"]
    with pytest.raises(Forbidden):
        await app.pager.page(run, of("used", "other"))
    assert {query["selector"] for query in ode.requests} == {"used"}


async def test_bad_requests_say_why(ode, app, grant):
    ode.fill("a", 30)
    page = await app.pager.page(grant, of("a"))
    for request, why in [
        (of("a", "b", cursor=page.next_cursor), "other streams"),
        (of("a", cursor=page.next_cursor, filter=Filter(text="x")), "another filter"),
        (of("a", cursor=page.newer_cursor), "direction NEWER"),
        (of("a", cursor=""), "cut short"),
        (of("a", direction="NEWER"), "newerCursor"),
        (of("a", page_size=201), "pageSize"),
        (of("a", filter=Filter(since="soon")), "filter.since"),
        (of("a", feed="news"), "either"),
        (of(*map(str, range(5001))), "limit of 5,000"),
    ]:
        with pytest.raises(Invalid, match=why):
            await app.pager.page(grant, request)
    with pytest.raises(NotFound):
        await app.pager.page(grant, PageRequest(feed="nowhere"))


async def test_after_a_large_import_every_stream_has_its_title_and_its_note(site, app, grant):
    names = [f"blog{n}" for n in range(120)]
    for name in names:
        site.post(name, f"from-{name}", START)
    await app.feeds.put(grant, "all", Definition(streams=tuple(map(site.stream, ["gone", *names]))))
    page = await app.pager.page(grant, PageRequest(feed="all", page_size=200), patient=True)
    assert {entry.stream_title for entry in page.items} == {f"The {name}" for name in names}
    assert [note.selector for note in page.notes] == [site.stream("gone").selector]


@pytest.mark.parametrize("view", [PageRequest(feed="all"), of("a", "b")], ids=["feed", "streams"])
async def test_a_scroll_outlives_a_copy_being_kept(ode, app, grant, view):
    ode.fill("a", 5, step=120)
    ode.fill("b", 5, step=120, newest=START - MINUTE)
    followed = [await app.subscriptions.follow(grant, Stream("ode", name), Changes()) for name in "ab"]
    request = replace(view, page_size=3)
    first = await app.pager.page(grant, request)
    await app.subscriptions.update(grant, followed[0].id, Changes(keep=True))
    await app.sync.refresh(grant, [int(followed[0].id)])
    assert (await app.pager.page(grant, request)).items[0].origin == "synced"
    rest = await whole(app, grant, replace(request, cursor=first.next_cursor))
    assert titles(first.items + rest) == [f"{name}-{n}" for n in range(5) for name in "ab"]
    assert not (await app.pager.page(grant, newer(request, first))).items


@pytest.mark.parametrize("view", [PageRequest(feed="all"), of("a")], ids=["feed", "streams"])
async def test_a_scroll_outlives_a_copy_being_kept_no_more(ode, app, grant, view, advance):
    async def arrives(name):
        advance(10 * clock.SECOND)
        ode.add("a", name, clock.from_micros(clock.now()).replace(microsecond=0))
        advance(10 * clock.SECOND)

    ode.fill("a", 5)
    one = await app.subscriptions.follow(grant, Stream("ode", "a"), Changes(keep=True))
    await app.sync.refresh(grant, [int(one.id)])
    request, upwards = replace(view, page_size=3), replace(view, page_size=3, order="oldest")
    first, lowest = await app.pager.page(grant, request), await app.pager.page(grant, upwards)
    await arrives("copied")
    await app.sync.refresh(grant, [int(one.id)])
    news = await app.pager.page(grant, newer(request, first))
    await app.subscriptions.update(grant, one.id, Changes(keep=False))
    await arrives("live")

    older = await whole(app, grant, replace(request, cursor=first.next_cursor))
    assert titles(first.items + older) == [f"a-{n}" for n in range(5)]
    higher = await whole(app, grant, replace(upwards, cursor=lowest.next_cursor))
    assert titles(lowest.items + higher) == [f"a-{n}" for n in reversed(range(5))]
    assert titles(news.items + await whole(app, grant, newer(request, news))) == ["copied", "live"]
    assert titles(await whole(app, grant, newer(request, first))) == ["copied", "live"]
