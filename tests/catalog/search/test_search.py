import asyncio
import random

import pytest
from msgspec.structs import replace

from headwater.app import open_app
from headwater.catalog import changes, rows
from headwater.catalog.enrich import indexer
from headwater.catalog.enrich.indexer import Indexer
from headwater.catalog.numbers import lock_catalog
from headwater.config.feed import Definition
from headwater.errors import Forbidden, Invalid, NotFound
from headwater.feeds.search import Wanted
from headwater.timeline.entry import Stream
from tests.support.items import add_streams, address, block, entry, other_project, prompt_feed, store, titles


@pytest.fixture
async def stream(app, grant):
    return (await add_streams(app, grant))[0]


async def search(app, grant, query=None, limit=20, cursor=None, **options):
    return titles((await app.search.find(grant, Wanted(q=query, **options), limit, cursor)).items)


async def test_anything_typed_finds_what_it_says(app, grant, stream):
    bodies = {
        "cpp": "Why C++ is hard",
        "c": "The C language",
        "sharp": "C# it's fine",
        "runner": "She was <em>running</em> shoes to Zürich",
        "cafe": "Un cafe\u0301 à Łódź, STRASSE",
        "tokyo": "明日東京都で会議",
        "kyoto": "京都の東",
        "russian": "Новости Москвы",
        "hindi": "किताब पढ़ो",
        "operators": "this AND that NEAR x86-64 1e5 z1zebra",
        "long": "pneumonoultramicroscopicsilicovolcanoconiosis",
        "hidden": '<script>secretword</script><a href="https://x.example/hrefword">link</a>',
    }
    await store(
        app,
        grant,
        stream,
        *(entry(f"n{n}", body=body, id=name) for n, (name, body) in enumerate(bodies.items())),
    )
    names = {f"n{n}": name for n, name in enumerate(bodies)}
    for query, expected in {
        "c++": "cpp",
        "C#": "sharp",
        "c": "c",
        "it's": "sharp",
        "it’s": "sharp",
        "runs SHOE zurich": "runner",
        '"running shoes"': "runner",
        "“running shoes”": "runner",
        '"shoes running"': "",
        '"running': "runner",
        "café lodz straße": "cafe",
        "東京": "tokyo",
        "京都": "kyoto tokyo",
        "москвы": "russian",
        "किताब": "hindi",
        "कातिब": "",
        "AND NEAR(": "operators",
        "x86-64 1e5 z1zebra": "operators",
        "z3n1": "",
        "Pneumonoultramicroscopicsilicovolcanoconiosis": "long",
        "secretword": "",
        "hrefword": "",
        "hard\0\ud800": "cpp",
        "terms:* & | ! ' \\ %s :x": "",
        "???": "",
        "東" * 500: "",
        " ".join(f"{n:x}" for n in range(160)): "",
    }.items():
        assert sorted(names[title] for title in await search(app, grant, query)) == expected.split(), query


async def test_prominent_words_rank_first_and_then_the_newest(app, grant, stream):
    await store(
        app,
        grant,
        stream,
        entry("Solar panels", 1),
        entry("often", 2, body="solar panel " * 4),
        entry("twice", 3, body="solar panel " * 2),
        entry("Solar news", 4, body="a panel"),
        entry("newer mention", 6, body="solar panel"),
        entry("mention", 5, body="solar panel"),
        entry("Solar only", 7),
    )
    expected = ["Solar panels", "often", "twice", "Solar news", "newer mention", "mention"]
    assert await search(app, grant, "solar panel") == expected


@pytest.mark.parametrize("query", ["tea", None])
async def test_a_cursor_neither_loses_nor_repeats_under_arrivals_and_policy(app, grant, stream, query):
    chance = random.Random(3)

    def some(name, author=None):
        return entry(name, chance.randrange(4), body="tea " * chance.randint(1, 5), author=author)

    await store(app, grant, stream, *(some(f"e{n}", "spam" if n % 8 else None) for n in range(160)))
    block(app, blockedAuthors="spam")
    expected = await search(app, grant, query, limit=200)
    assert sorted(expected) == sorted(f"e{n}" for n in range(0, 160, 8))
    seen, cursor = [], None
    while True:
        found = await app.search.find(grant, Wanted(q=query), 4, cursor)
        seen += titles(found.items)
        if not (cursor := found.next_cursor):
            break
        assert len(found.items) == 4
        await store(app, grant, stream, some(f"arrival{len(seen)}"))
    assert [title for title in seen if title.startswith("e")] == expected
    assert len(seen) == len(set(seen))


async def test_bad_arguments_name_their_field(app, grant, stream):
    await store(app, grant, stream, entry("tea 1"), entry("tea 2"))
    cursor = (await app.search.find(grant, Wanted(q="tea"), limit=1)).next_cursor
    for field, query, options in [
        *(
            ("cursor", "tea", {"cursor": bad})
            for bad in ("é", "x", cursor[:-2], "B" + cursor[1:], cursor + "!")
        ),
        ("cursor", "coffee", {"cursor": cursor}),
        ("origin", None, {"origin": "mine"}),
        ("kind", None, {"kind": "invoices"}),
        ("limit", None, {"limit": 0}),
        ("q", "x" * 501, {}),
    ]:
        with pytest.raises(Invalid) as refusal:
            await search(app, grant, query, **options)
        assert refusal.value.field == field
    with pytest.raises(NotFound):
        await search(app, grant, feed="no\0such")
    with pytest.raises(Forbidden):
        await search(app, replace(grant, scopes=frozenset({"feeds:read"})))
    assert await search(app, await other_project(app, grant), "tea") == []


async def test_filters_by_origin_kind_and_feed(app, grant):
    first, second = await add_streams(app, grant, 2)
    await store(app, grant, first, entry("tea one", 1))
    [picked] = await store(app, grant, second, entry("tea two", 2, kind="pdf"))
    feed, run = await prompt_feed(app, grant)
    await app.catalog.pick(run, feed.id, await app.catalog.get(grant, picked))
    await app.catalog.clips.add(grant, entry("tea three", 3, source="news"))
    await app.feeds.put(grant, "plain", Definition(streams=(address(0),)))
    built = (Stream("catalog", "clips"), Stream("catalog", "feed:buy"))
    await app.feeds.put(grant, "built", Definition(streams=built))
    for query in ("tea", None):
        assert await search(app, grant, query, origin="clipped") == ["tea three"]
        assert await search(app, grant, query, clipped=True) == ["tea three"]
        assert await search(app, grant, query, kind="pdf") == ["tea two"]
        assert await search(app, grant, query, feed="plain") == ["tea one"]
        assert await search(app, grant, query, feed="built") == ["tea three", "tea two"]
        [item] = (await app.search.find(grant, Wanted(q=query, feed="buy"))).items
        assert (item.title, item.origin, item.feed, item.run) == ("tea two", "synced", "buy", run.run_id)


async def test_highlights_are_escaped_and_start_near_the_hit(app, grant, stream):
    body = f"<p>{'filler ' * 80}the &lt;b&gt; runner's Café 東京都</p>"
    [id] = await store(app, grant, stream, entry("<i>Cafés</i> & co", summary="filler", body=body))
    highlight = (await app.search.find(grant, Wanted(q="cafe 東京"))).highlights[id]
    assert highlight.title == "&lt;i&gt;<mark>Cafés</mark>&lt;/i&gt; &amp; co"
    assert highlight.snippet.startswith("…filler")
    assert highlight.snippet.endswith("&lt;b&gt; runner&#x27;s <mark>Café</mark> <mark>東京</mark>都")


async def test_the_index_follows_edits_summaries_and_removal(app, grant, stream):
    [id] = await store(app, grant, stream, entry("apples"))
    assert await search(app, grant, "apple") == ["apples"]
    await app.catalog.set_summary(grant, id, "About orchards.", "small")
    await app.db.write(changes.update, grant.project_id, {int(id): rows.NewItem(entry("pears"), "key")})
    assert await search(app, grant, "apple") == []
    assert await search(app, grant, "pear orchard") == ["pears"]
    await app.catalog.set_full_text(grant, id, "<p onclick='x()'>Quinces</p>")
    [item] = (await app.search.find(grant, Wanted(q="quince"))).items
    assert (item.body, item.summary, item.extras["summaryModel"]) == ("<p>Quinces</p>", None, "small")
    await app.db.write(rows.delete_items, [int(id)])
    assert await search(app, grant, "pear") == []


async def test_an_edit_during_indexing_wins(app, grant, stream):
    [id] = await store(app, grant, stream, entry("before"))
    prepared = await Indexer(app.db, app.config)._prepare(rows.texts_of, [int(id)])
    await app.db.write(changes.update, grant.project_id, {int(id): rows.NewItem(entry("after"), "key")})
    await app.db.write(indexer._store, prepared)
    assert await search(app, grant, "after") == ["after"]


async def test_another_process_indexes_what_one_left(app, grant, stream, settings):
    await store(app, grant, stream, *(entry(f"tea {n}") for n in range(450)))
    async with open_app(settings) as restarted:
        assert await search(restarted, grant, "tea 449") == ["tea 449"]


async def test_words_at_the_end_of_a_long_text_are_found(app, grant, stream):
    body = " ".join(f"w{n}" for n in range(20_000))
    await store(app, grant, stream, entry("book", body=body))
    assert await search(app, grant, 'w19999 "w15000 w15001"') == ["book"]


async def test_a_search_says_so_when_it_does_not_wait_for_a_large_backlog(app, grant, stream, monkeypatch):
    monkeypatch.setattr(indexer, "CATCH_UP_ITEMS", 10)
    other = await other_project(app, grant)
    await store(app, grant, stream, *(entry(f"tea {n}") for n in range(30)))
    # While this holds the catalog, nothing can be indexed.
    with app.db.writing() as connection:
        lock_catalog(connection)
        assert (await app.search.find(grant, Wanted(q="tea"))).indexing
        assert not (await app.search.find(other, Wanted(q="tea"))).indexing
    await app.catalog.index()
    found = await app.search.find(grant, Wanted(q="tea"), limit=50)
    assert (len(found.items), found.indexing) == (30, False)


@pytest.mark.parametrize("turns", range(3))
async def test_closing_stops_an_indexer_that_was_just_hurried(app, turns, monkeypatch):
    indexer = Indexer(app.db, app.config)
    monkeypatch.setattr(indexer, "_prepare", lambda *_: asyncio.sleep(30, []))
    indexer.after_arrivals()
    for _ in range(3):
        await asyncio.sleep(0)
    task = indexer.now()
    for _ in range(turns):
        await asyncio.sleep(0)
    await indexer.close()
    assert task.cancelled()
