import asyncio
import random

import pytest
from sqlalchemy import text

from headwater.catalog import chunks, synced
from headwater.catalog.selection import Clips, Everything, OfStreams, Picks
from headwater.errors import Invalid
from headwater.feeds.search import Wanted
from headwater.timeline.contract import Fetch, Pushdown
from headwater.timeline.filter import Filter
from tests.support.items import add_streams, entry, other_project, prompt_feed, store, titles


async def scroll(app, grant, selection, cursor=None, narrow=None, **fetch):
    entries = []
    while True:
        chunk = await app.catalog.chunk(grant.project_id, selection, Fetch(cursor=cursor, **fetch), narrow)
        entries += chunk.entries
        cursor = chunk.next_cursor
        if not chunk.has_more:
            return entries, cursor


async def pin_of(app, grant, selection):
    return (await app.catalog.chunk(grant.project_id, selection, Fetch(limit=1))).pin


@pytest.fixture
async def stocked(app, grant):
    """One loud stream above 59 quiet ones, with many ties. Gives (stream, entry) newest first."""
    chance, ids, rows = random.Random(7), await add_streams(app, grant, 60), []
    for stream in ids:
        count, floor = (420, 20) if stream == ids[30] else (chance.randrange(4), 0)
        for n in range(count):
            body = f"<p>{chance.choice(['Ca<b>fé</b>', 'STRASSE', 'tea & 100%', 'x_y'])}</p>"
            rows.append((stream, entry(f"{stream}-{n}", floor + chance.randrange(25), body=body)))
    chance.shuffle(rows)
    await app.db.write(
        lambda c: [synced.insert(c, grant.project_id, s, "rss", [(e.id, "", e)]) for s, e in rows]
    )
    return ids, sorted(rows, key=lambda row: row[1].published_at)[::-1]


async def test_every_plan_gives_the_plain_sort_in_both_directions(app, grant, stocked, monkeypatch):
    ids, rows = stocked
    for chosen in (ids[:1], ids[3:40:9], ids[:30], ids[31:], ids[1::2], ids):
        expected = [each.title for stream, each in rows if stream in chosen]
        selection = OfStreams(tuple(chosen))
        for limit in (1 if len(expected) < 60 else 37, 500):
            entries, _ = await scroll(app, grant, selection, limit=limit)
            assert titles(entries) == expected
        assert {each.selector for each in entries} <= set(map(str, chosen))
        assert titles((await scroll(app, grant, selection, "0", direction="NEWER"))[0]) == expected[::-1]
        if entries:
            middle = len(entries) // 2
            above, _ = await scroll(app, grant, selection, entries[middle].cursor, direction="NEWER")
            below, _ = await scroll(app, grant, selection, entries[middle].cursor)
            assert titles([*above[::-1], entries[middle], *below]) == expected
    for few in (0, 5000):
        monkeypatch.setattr(chunks, "_FEW_ARRIVALS", few)
        arrived, _ = await scroll(app, grant, OfStreams(tuple(ids[:40])), "100", direction="NEWER")
        everything, _ = await scroll(app, grant, OfStreams(tuple(ids[:40])), limit=500)
        assert titles(arrived) == titles(each for each in everything[::-1] if int(each.id) > 100)


@pytest.mark.parametrize("count", [3, 60])
async def test_narrowing_skips_exactly_what_the_filter_rejects(app, grant, stocked, count):
    ids, _ = stocked
    selection = OfStreams(tuple(ids[29:][:count]))
    everything, _ = await scroll(app, grant, selection, limit=500)
    await app.catalog.tidy()
    for narrow in (
        Filter(text="CAFÉ"),
        Filter(include=("straße", "& 100%")),
        Filter(text="-1", include=("_", "%"), exclude=("tea", "-10")),
        Filter(exclude="café"),
    ):
        expected = titles(filter(narrow.post_filter(Pushdown(), None), everything))
        assert 0 < len(expected) < len(everything)
        assert titles((await scroll(app, grant, selection, narrow=narrow, limit=100))[0]) == expected


async def test_narrowing_keeps_what_is_not_indexed_yet(app, grant):
    [stream] = await add_streams(app, grant)
    [edited] = await store(app, grant, stream, entry("old"))
    await app.catalog.tidy()
    await app.db.write(synced.update, int(edited), "old", "2", entry("now about tea"))
    await store(app, grant, stream, entry("new tea", 1))
    found, _ = await scroll(app, grant, OfStreams((stream,)), narrow=Filter(text="tea"))
    assert titles(found) == ["new tea", "now about tea"]
    assert await scroll(app, grant, OfStreams((stream,)), narrow=Filter(exclude="\0\ud800"))


async def test_a_pin_splits_the_scroll_from_arrivals_however_they_are_dated(app, grant):
    [stream] = await add_streams(app, grant)
    selection = OfStreams((stream,))
    empty = await pin_of(app, grant, selection)
    await store(app, grant, stream, entry("a", 1), entry("b", 2), entry("c", 3))
    first = await app.catalog.chunk(grant.project_id, selection, Fetch(limit=1))
    await store(app, grant, stream, entry("new", 9), entry("backdated", 0))

    assert titles((await scroll(app, grant, selection, empty))[0]) == []
    assert titles((await scroll(app, grant, selection, first.next_cursor))[0]) == ["b", "a"]
    assert titles((await scroll(app, grant, selection, first.pin))[0]) == ["c", "b", "a"]
    newer = await app.catalog.chunk(
        grant.project_id, selection, Fetch(cursor=first.pin, direction="NEWER", limit=1)
    )
    await store(app, grant, stream, entry("older still", -5))
    rest, pin = await scroll(app, grant, selection, newer.next_cursor, direction="NEWER")
    assert titles(newer.entries + rest) == ["backdated", "new"]
    for cursor in (pin, rest[-1].cursor):
        last, pin = await scroll(app, grant, selection, cursor, direction="NEWER")
        assert titles(last) == ["older still"]
    assert await scroll(app, grant, selection, pin, direction="NEWER") == ([], pin)


async def test_a_later_number_never_commits_before_an_earlier_one(app, grant):
    [stream] = await add_streams(app, grant)
    with app.db.writing() as slow:
        synced.insert(slow, grant.project_id, stream, "rss", [("slow", "", entry("slow", 1))])
        quick = asyncio.create_task(store(app, grant, stream, entry("quick", 2)))
        await asyncio.wait([quick], timeout=0.1)
        pin = await pin_of(app, grant, Everything())
    await quick
    assert titles((await scroll(app, grant, Everything(), pin, direction="NEWER"))[0]) == ["slow", "quick"]


async def test_picks_and_clips_are_pinned_by_when_they_were_made(app, grant):
    [stream] = await add_streams(app, grant)
    await store(app, grant, stream, entry("old", 1), entry("new", 2))
    new, old = (await app.search.find(grant, Wanted())).items
    feed, _ = await prompt_feed(app, grant)
    await app.catalog.pick(grant, feed.id, new)
    await app.catalog.clips.add(grant, new)
    pins = {selection: await pin_of(app, grant, selection) for selection in (Picks(feed.id), Clips())}
    await app.catalog.pick(grant, feed.id, old)
    await app.catalog.clips.add(grant, old)
    for selection, pin in pins.items():
        assert titles((await scroll(app, grant, selection, pin))[0]) == ["new"]
        assert titles((await scroll(app, grant, selection, pin, direction="NEWER"))[0]) == ["old"]
        entries, _ = await scroll(app, grant, selection, limit=1)
        assert [(each.title, each.stream_title) for each in entries] == [
            ("new", "Paper 0"),
            ("old", "Paper 0"),
        ]


async def test_since_and_projects_bound_a_selection(app, grant):
    [stream] = await add_streams(app, grant)
    await store(app, grant, stream, entry("a", 1), entry("b", 2), entry("c", 3))
    other = await other_project(app, grant)
    for selection in (Everything(), OfStreams((stream,))):
        recent, _ = await scroll(app, grant, selection, pushdown=Pushdown(since=entry("b", 2).published_at))
        assert titles(recent) == ["c", "b"]
        assert (await scroll(app, other, selection))[0] == []


async def test_a_body_is_sanitised_before_and_after_it_is_indexed(app, grant):
    [stream] = await add_streams(app, grant)
    hostile = entry(
        "a",
        title="a\0b\ud800",
        body='<script>x()</script><img src="i.png" onerror="x()">\0',
        image_url="javascript:x()",
        extras={"base": "https://cdn.example/p/", "modelSummary": "forged"},
        origin="minted",
    )
    await store(app, grant, stream, hostile)
    for _ in ("stale", "indexed"):
        [read], _ = await scroll(app, grant, Everything())
        for shown in (read, await app.catalog.get(grant, read.id)):
            assert shown.body == '<img src="https://cdn.example/p/i.png">'
            assert (shown.title, shown.image_url, shown.extras, shown.origin) == ("ab", None, {}, "synced")
        await app.catalog.tidy()
    assert await app.db.read(lambda c: c.scalar(text("SELECT count(*) FROM item_texts"))) == 1


@pytest.mark.parametrize("cursor", ["x", "1_2", "1_2_3_" + "9" * 30])
async def test_a_foreign_cursor_is_refused(app, grant, cursor):
    with pytest.raises(Invalid, match="cursor"):
        await scroll(app, grant, Everything(), cursor)
