"""What is left to read, without the script."""

import asyncio
from datetime import timedelta

import pytest
from aiohttp import web
from sqlalchemy import Connection, select

from headwater.config.feed import Definition
from headwater.feeds.mutes import NewMute
from headwater.store.tables.reading import last_visits
from headwater.timeline.filter import Filter
from headwater.web.pages.words import without_commands
from tests.support.items import address, entry, follow_streams, prompt_feed, store, tell_one_story
from tests.support.ode_source import START
from tests.support.people import member_session
from tests.support.publisher import post, rss
from tests.support.runs import until


def counts(visitor):
    links = visitor.all("//*[@id='feeds']//a[b]")
    return {link.findtext("span"): int(link.findtext("b") or 0) for link in links}


async def follow(visitor, text):
    return await visitor.open(visitor.all(f"//main//a[contains(., '{text}')]/@href")[0])


async def scroll(visitor, path):
    """Each entry's title, followed by the link to its story if it has one."""
    seen, following = [], [path]
    while following:
        await visitor.open(following[0])
        seen += visitor.all("//a[@data-open or @data-story]/text()")
        following = visitor.all("//a[@rel='next']/@href")
    return seen


@pytest.fixture
async def papers(app, grant):
    """Three subscriptions. The feed `two` holds the first two, and has pages of two entries."""
    ids = await follow_streams(app, grant, 3)
    await app.feeds.put(grant, "two", Definition(streams=(address(0), address(1)), page_size=2))
    return ids


async def test_marking_one_then_all_and_undoing_it(app, grant, operator, visitor, papers):
    await store(app, grant, papers[0], entry("a", 1), entry("b", 2))
    await store(app, grant, papers[2], entry("c", 3))
    assert counts(await operator.open("/two")) == {"Everything": 3, "two": 2, "Paper 0": 2, "Paper 1": 0}

    await follow(operator, "b")
    assert counts(operator)["Everything"] == 2
    await operator.open(
        "/-/read", {"unread": operator.all("//@value[../@name='unread']")[0], "back": operator.path}
    )
    assert (counts(operator)["Everything"], "Mark read" in operator.text) == (3, True)

    await operator.open("/two")
    await store(app, grant, papers[1], entry("unseen", 0))
    await operator.press("Mark all read")
    assert ("Marked 2 entries read." in operator.text, operator.titles) == (True, ["unseen"])
    assert counts(await visitor(await member_session(app, "guest", "reader")).open("/two"))["two"] == 3
    undoing = operator.path
    assert await scroll(operator, (await operator.press("Undo")).path) == ["b", "a", "unseen"]
    assert "undone already" in (await (await operator.open(undoing)).press("Undo")).problem

    await (await operator.open(f"/-/streams/{papers[0]}")).press("Mark all read")
    assert "Nothing unread" in operator.text and "Go on to Everything" in operator.text
    assert (await follow(operator, "Show read entries")).titles == ["b", "a"]
    assert (await operator.open("/-/read", {"read": "1", "back": "//elsewhere.example"})).path == "/all"


async def test_choices_are_each_person_s_and_leave_an_open_scroll_alone(
    app, grant, operator, visitor, papers
):
    day = 24 * 60
    ids = await store(app, grant, papers[0], *(entry(f"day {n + 1}", n * day) for n in range(4)))
    await app.read_state.mark(grant, ids[:1])
    (more,) = (await operator.open("/two")).all("//a[@rel='next']/@href")
    await (await operator.press("All")).press("Oldest first")
    await operator.press("When I open")
    assert await scroll(operator, "/two") == ["day 1", "day 2", "day 3", "day 4"]
    assert await scroll(operator, more) == ["day 2"]
    assert counts(await follow(operator, "day 2"))["two"] == 3
    guest = visitor(await member_session(app, "guest", "reader"))
    assert (await guest.open("/two")).titles == ["day 4", "day 3"]

    assert await scroll(operator, "/two?date=2026-03-03") == ["day 3", "day 4"]
    # At noon in Greenwich, the next day has begun in Auckland.
    assert await scroll(guest, "/two?date=2026-03-03&zone=Pacific/Auckland") == ["day 2", "day 1"]
    await guest.press("Mark these read")
    assert await scroll(guest, "/two") == ["day 4", "day 3"]
    for query in ("date=soon", "date=9999-12-31", "date=2026-03-01&zone=Mars", "show=some", "again=x"):
        assert (await guest.open(f"/two?{query}")).status == 400
    assert (await guest.open("/-/preferences", {"compact": "maybe"})).status == 400


async def test_backdated_arrivals_are_new_on_return(app, grant, operator, papers):
    async def is_remembered():
        """The server stores a visit after it has sent the page."""
        return (
            await app.db.read(Connection.scalar, select(last_visits.c.number)) == await app.catalog.latest()
        )

    await store(app, grant, papers[0], entry("top", 60), entry("below", 50))
    assert "last visit" not in (await operator.open("/two")).text
    await until(is_remembered)
    await store(app, grant, papers[1], *(entry(f"late {n}", n) for n in range(5)))
    await store(app, grant, papers[2], entry("elsewhere"))
    await follow(await operator.open("/two"), "5 new since your last visit")
    assert operator.titles == [f"late {n}" for n in (4, 3, 2, 1, 0)]
    await until(is_remembered)
    assert "last visit" not in (await operator.open("/two")).text


@pytest.mark.parametrize("order", ["newest", "oldest"])
async def test_a_first_page_comes_again_as_it_was(app, grant, operator, ode, save, order):
    (paper,) = await follow_streams(app, grant)
    ode.add("quay", "live", START, title="live")
    ids = await store(app, grant, paper, entry("a", 1), entry("b", 2))
    await save("port", str(address(0)), "news:quay", "news:empty")
    before = (await operator.open(f"/port?order={order}")).titles
    (view,), (cursor,) = operator.all("//@data-view"), operator.all("//@data-cursor")
    await app.read_state.mark(grant, ids[:1])
    await store(app, grant, paper, entry("later", 3))
    ode.add("quay", "newer", START + timedelta(hours=1))
    assert len(before) >= 2
    assert (await operator.open(f"{view}&again={cursor}&kept={ids[0]}")).titles == before
    await app.mutes.add(grant, NewMute("words", "a"))
    assert "a" not in (await operator.open(f"{view}&again={cursor}&kept={ids[0]}")).titles


async def test_a_story_folds_across_pages_in_either_order(app, grant, operator, papers):
    told = await store(app, grant, papers[0], entry("storm 1", 1), entry("storm 3", 9))
    told += await store(app, grant, papers[1], entry("storm 2", 5))
    told += await store(app, grant, papers[2], entry("storm in another feed", 20))
    await store(app, grant, papers[1], entry("x", 2), entry("y", 7), entry("z", 8))
    await tell_one_story(app, grant, "storm 1", "storm 2", "storm 3", "storm in another feed")

    assert await scroll(operator, "/two?order=oldest") == ["storm 1", "and 2 more", "x", "y", "z"]
    assert await scroll(operator, "/two") == ["storm 3", "and 2 more", "z", "y", "x"]
    assert (await follow(await operator.open("/two"), "and 2 more")).titles == ["storm 2", "storm 1"]

    async def marked_by_the_first():
        return (await operator.open("/two")).all("//button[@name='read']/@value")[0].split()

    assert sorted(await marked_by_the_first()) == told[:3]
    await operator.press("The rest of its story")
    assert await marked_by_the_first() == [told[1]]
    await operator.press("Fold entries")
    assert len(await scroll(operator, "/two")) == 6


async def test_opening_a_story_s_first_entry_marks_what_was_folded_into_it(app, grant, operator, papers):
    _, other = await store(app, grant, papers[0], entry("storm 1", 1), entry("calm", 0))
    await store(app, grant, papers[1], entry("storm 2", 5))
    await tell_one_story(app, grant, "storm 1", "storm 2")
    (first, _) = (await operator.open("/all")).all("//a[@data-open]/@href")
    await operator.open(f"{first}+{other}")
    assert (await operator.open("/all")).titles == ["calm"]


async def test_a_live_subscription_is_new_above_the_reader_s_position(operator, ode, save):
    ode.fill("quay", 3)
    await save("port", "news:quay")
    assert "3 new from live sources" in (await operator.open("/port")).text
    ode.add("quay", "unseen", START + timedelta(minutes=1))
    await operator.press("Mark all read")
    assert operator.titles == ["Entry unseen"]
    await operator.open("/port?show=all")
    assert operator.all("//article/@class") == ["entry", *["entry read"] * 3]


async def test_a_position_moves_to_an_entry_and_the_sidebar_learns_what_is_above(
    app, grant, operator, visitor, client, ode, save, papers
):
    ode.fill("quay", 25)
    await store(app, grant, papers[0], entry("stored"))
    await save("port", "news:quay")
    await save("ships", "news:quay", filter=Filter(text="ship"))

    async def new(session=operator.session):
        return (await client.get("/-/read/live", session=session)).json()

    (third,) = (await operator.open("/port")).all("(//button[@form='position'])[3]/@value")
    id = third.split()[0]
    assert await new() == {id: "20+", "/port": "+"}
    await operator.open("/-/read/live", {"upTo": third, "back": "/port"})
    assert (operator.titles, (await new())[id]) == (["Entry quay-0", "Entry quay-1"], "2")
    assert counts(operator)["Everything"] == 1
    assert (await new(await member_session(app, "guest", "reader")))[id] == "20+"
    assert len((await operator.press("Undo")).titles) == 20
    for wrong in (id, f"{id} soon", "0 2026-03-01"):
        assert (await operator.open("/-/read/live", {"upTo": wrong})).status in (400, 404)


async def test_an_empty_page_does_not_say_all_is_read_while_a_poll_runs(
    app, operator, serve, save, advance, monkeypatch
):
    answer, posts = asyncio.Event(), [post(1)]

    async def slow(request):
        await answer.wait()
        return web.Response(text=rss(*posts))

    answer.set()
    await save("port", f"rss:{await serve(slow)}")
    await (await operator.open("/port")).press("Mark all read")
    assert "Nothing unread" in operator.text
    answer.clear()
    monkeypatch.setattr(app.pager, "_deadline", 0.05)
    posts.append(post(2))
    advance(2 * 86400)
    polling = asyncio.create_task(app.sync.poll_due())
    await operator.open("/port")
    assert "Checking for new entries" in operator.text and "Nothing unread" not in operator.text
    answer.set()
    await polling
    assert (await operator.open("/port")).titles == ["Post 2"]


async def test_the_sidebar_sorts_naturally_and_carries_little_of_a_long_folder(app, grant, operator):
    ids = await follow_streams(app, grant, 30)
    for n in (10, 2):
        streams = tuple(map(address, range(n * 3)))
        await app.feeds.put(grant, f"blogs-{n}", Definition(title=f"Blogs {n}", streams=streams))
    for n in (20, 3):
        await store(app, grant, ids[n], entry(f"by {n}"))
    assert list(counts(await operator.open("/all"))) == ["Everything", "Blogs 2", "Blogs 10"]
    await operator.open(f"/-/streams/{ids[12]}")
    assert list(counts(operator))[2:] == ["Blogs 10", "Paper 3", "Paper 12", "Paper 20"]
    await operator.open(operator.all("//a[.='Show all 30']/@href")[0])
    assert operator.all("//main//li//span/text()") == [f"Paper {n}" for n in range(30)]


async def test_folders_sort_naturally_on_a_subscription_s_page(operator, save, papers):
    for number in (10, 2):
        await save(f"blogs-{number}", title=f"Blogs {number}")
    await operator.open(f"/-/subscriptions/{papers[0]}")
    assert operator.all("//input[@name='feeds']/@value") == ["all", "blogs-2", "blogs-10", "two"]


async def test_a_pick_says_why_in_a_reader_s_words(app, grant, operator, papers):
    ids = await store(app, grant, papers[0], entry("Kettle", summary="Half <price> today"), entry("Lamp", 1))
    await app.read_state.mark(grant, ids[1:])
    feed, as_run = await prompt_feed(app, grant)
    for id in ids:
        await app.catalog.pick(as_run, feed.id, await app.catalog.get(grant, id), reason="Half <price> today")
    await operator.open("/buy")
    assert (operator.titles, counts(operator)["buy"]) == (["Kettle"], 1)
    assert operator.all("//*[@class='reason']/q/text()") == ["Half <price> today"]
    assert not operator.all("//*[@class='summary']")
    assert "synced" not in operator.text


def test_advice_for_a_shell_stays_off_a_page():
    advice = "Add one with `headwater model add http://127.0.0.1:11434/v1` (that is Ollama's address)."
    assert without_commands(f"No model. {advice} Its file is broken.") == "No model. Its file is broken."


async def test_the_links_of_a_hundred_live_streams_pass_a_proxy(app, operator, ode, save, advance):
    for n in range(100):
        ode.fill(f"town{n}", 1, newest=START + timedelta(minutes=n))
    await save("towns", *(f"news:town{n}" for n in range(100)), page_size=60)
    (more,) = (await operator.open("/towns")).all("//a[@rel='next']/@href")
    assert len(more) < 100
    assert len(set(await scroll(operator, "/towns"))) == 100
    await (await operator.open("/towns")).press("Mark all read")
    assert await scroll(operator, "/towns") == []
    advance(8 * 86400)
    await app.short_cursors.tidy()
    assert "Start again" in (await operator.open(more)).text
