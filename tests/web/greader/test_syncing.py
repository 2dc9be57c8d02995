import random

import pytest
from sqlalchemy import update

from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.mutes import NewMute
from headwater.store.tables.catalog import picks
from headwater.timeline.entry import Enclosure
from headwater.timeline.filter import Filter
from tests.support import apps
from tests.support.apps import ALL, DAY, LABEL, READ, STARRED, Phone
from tests.support.items import add_streams, address, block, entry, other_project, store
from tests.support.people import member

A, B, C, PICK = "Paper 0: a", "Paper 0: b", "Paper 1: c", "buy: b"


@pytest.mark.parametrize(
    "kind", [apps.NetNewsWire, apps.ReadYou, apps.Capy, apps.RssGuard, apps.Reeder, apps.FeedMe]
)
async def test_an_app_and_the_pages_stay_in_step(app, grant, client, home, advance, kind):
    phone = await kind(client).sign_in()
    assert await phone.lists() == {"News & views": {"Paper 0"}, "": {"Paper 1", "buy"}}
    assert await phone.sync() == ({A, B, C, PICK}, set())

    await phone.tag([PICK], a=READ)
    await phone.tag([PICK, C], a=STARRED)
    assert await phone.sync() == ({A, C}, {PICK, C})
    original = await app.catalog.get(grant, home.b)
    assert original.read and original.clipped

    # Six weeks on, an old article is read on a page, an old one is picked, and a backdated one arrives.
    advance(42 * DAY)
    await app.read_state.mark(grant, [home.a])
    await app.catalog.clips.remove(grant, home.c)
    await home.pick(home.c)
    await store(app, grant, home.papers[1], entry("d", -(10**7)))
    assert await phone.sync() == ({C, "buy: c", "Paper 1: d"}, {PICK})

    await phone.tag([B], r=READ)
    await phone.tag([PICK], r=STARRED)
    assert await phone.sync() == ({B, PICK, C, "buy: c", "Paper 1: d"}, set())


async def test_articles_carry_their_reason_warning_and_attachments(app, grant, phone, home):
    talk = entry(
        "talk",
        summary="1 < 2",
        enclosures=(Enclosure("https://news.example/talk.mp3"),),
        extras={"contentWarning": "loud"},
    )
    await store(app, grant, home.papers[1], talk)
    digest = await app.catalog.mint(
        home.run, title="Monday", markdown="Calm.", allowed_urls=[], kind="digest"
    )
    await phone.sync()
    items, base = {item.name: item for item in phone.held.values()}, phone.client.base

    assert items[B].number == int(home.b) and LABEL + "News & views" in items[B].categories
    assert items[PICK].alternate == items[B].alternate
    assert items[PICK].summary["content"] == (
        "<p><em>Picked from Paper 0: Half &lt;price&gt; today</em></p><hr><p>A kettle.</p>"
    )
    assert items["Paper 1: talk"].summary["content"].endswith("loud</strong></p><p>1 &lt; 2</p>")
    assert items["Paper 1: talk"].enclosure[0].href == "https://news.example/talk.mp3"
    written = items["buy: Monday"]
    assert written.canonical[0].href == f"{base}/-/items/{digest.id}"
    assert written.summary["content"].startswith("<p><em>Written by a model.</em></p><p>Calm.")


async def test_a_star_stays_where_it_was_put_and_no_clip_is_missing(app, grant, phone, home):
    await app.catalog.clips.add_item(grant, home.b)
    assert (await phone.sync())[1] == {B}
    await phone.tag([PICK], a=STARRED)
    assert (await phone.sync())[1] == {B, PICK}
    await phone.tag([B], r=STARRED)
    assert (await phone.sync())[1] == {PICK}
    await app.catalog.unpick(grant, home.feed.id, home.b)
    assert await phone.sync() == ({A, B, C}, {B})

    await app.catalog.clips.add(grant, entry("a toot", source="mastodon-social"))
    await app.subscriptions.unfollow(grant, [home.papers[0]])
    new = await Phone(phone.client).sign_in()
    assert await new.sync() == ({C}, {"Other clips: b", "Other clips: a toot"})
    assert set(await new.ids(STARRED, n=1)) == set(await new.ids("feed/clips")) == new.starred
    await new.tag(["Other clips: b", "Other clips: a toot"], r=STARRED)
    assert await new.sync() == ({C}, set())
    assert "Other clips" not in new.subscriptions
    # The first phone was offline, and has starred an article of the subscription that is gone.
    await phone.tag([A], a=STARRED)
    assert await new.sync() == ({C}, {"Other clips: a"})


async def test_a_star_on_a_pick_that_is_listed_no_more_goes_to_the_original(app, grant, phone, home):
    await home.pick(home.c)
    await phone.sync()
    await app.catalog.unpick(grant, home.feed.id, home.b)
    await phone.tag([PICK], a=STARRED)
    assert (await phone.sync())[1] == {B}
    await app.feeds.delete(grant, "buy")
    await phone.tag(["buy: c"], a=[READ, STARRED])
    assert await phone.sync() == ({A, B}, {B, C})


async def test_every_list_is_the_same_at_every_page_size(app, grant, phone, home, advance):
    chance, ids = random.Random(1), []
    for day in range(3):
        advance(DAY)
        for paper in home.papers:
            ids += await store(app, grant, paper, *(entry(f"{day} {paper} {n}") for n in range(3)))
        for id in chance.sample(ids, 3):
            await home.pick(id)
    # In a home from format 0001, picks were numbered apart from items.
    clash = update(picks).where(picks.c.item_id == int(home.b)).values(id=int(home.b))
    await app.db.write(lambda connection: connection.execute(clash).rowcount)
    await phone.sync()
    for tag in (READ, STARRED):
        await phone.change("edit-tag", i=chance.sample(sorted(phone.held), 9), a=tag)
    everything = await phone.fetch(phone.held)
    yesterday = clock.now() // clock.SECOND - DAY - 600
    buy, paper = phone.subscriptions["buy"].id, phone.subscriptions["Paper 1"].id

    for query, passes in [
        ({}, lambda item: True),
        ({"xt": READ}, lambda item: READ not in item.categories),
        ({"s": "user/1/state/com.google/read"}, lambda item: READ in item.categories),
        ({"s": STARRED, "xt": READ}, lambda item: {READ, STARRED} & set(item.categories) == {STARRED}),
        ({"s": paper, "it": STARRED}, lambda item: STARRED in item.categories and "Paper 1" in item.name),
        ({"s": buy, "xt": STARRED}, lambda item: STARRED not in item.categories and "buy" in item.name),
        ({"s": LABEL + "News & views"}, lambda item: item.origin.title == "Paper 0"),
        ({"ot": yesterday}, lambda item: int(item.crawl_time_msec) > yesterday * 1000),
        ({"nt": yesterday}, lambda item: int(item.crawl_time_msec) < yesterday * 1000),
    ]:
        whole = await phone.ids(**query)
        assert whole and set(whole) == {item.number for item in everything if passes(item)}, query
        assert await phone.ids(**query, n=3) == whole == (await phone.ids(**query, n=2, r="o"))[::-1], query
    assert await phone.ids(n=1) == await phone.ids() == (await phone.ids(n=1, r="o"))[::-1]
    assert await phone.ids(READ, xt=READ) == []


async def test_marking_all_spares_what_came_later(app, grant, phone, home, advance):
    seen = clock.now()
    advance(5)
    await store(app, grant, home.papers[0], entry("d"))
    await home.pick(home.c)
    await phone.sync()
    # Apps give the time in microseconds, milliseconds or seconds.
    await phone.change("mark-all-as-read", s=phone.subscriptions["buy"].id, ts=seen)
    assert (await phone.sync())[0] == {A, C, "buy: c", "Paper 0: d"}
    await phone.change("mark-all-as-read", s=LABEL + "News & views", ts=seen // 1000)
    assert (await phone.sync())[0] == {C, "buy: c", "Paper 0: d"}
    counts = {one["id"]: one["count"] for one in (await phone.send("unread-count")).json()["unreadcounts"]}
    assert (counts[ALL], counts[LABEL + "News & views"], counts[phone.subscriptions["buy"].id]) == (3, 1, 1)
    await phone.change("mark-all-as-read", s=ALL, ts=seen // clock.SECOND)
    assert (await phone.sync())[0] == {"Paper 0: d"}
    await phone.change("mark-all-as-read", s=ALL)
    assert (await phone.sync())[0] == set()


async def test_policy_mutes_and_filters_hold(app, grant, client, phone, home):
    spam, _, kept = await store(
        app, grant, home.papers[1], entry("spam", author="Spammer"), entry("golf"), entry("more golf")
    )
    await home.pick(spam)
    await app.catalog.clips.add_item(grant, kept)
    *_, wire, unseen = await add_streams(app, grant, 4)
    await store(app, grant, wire, entry("lava"), entry("rain"))
    await store(app, grant, unseen, entry("only for the sentence"))
    lava = Definition(streams=(address(1), address(2)), filter=Filter(exclude="rain"))
    await app.feeds.put(grant, "lava", lava, fetch=False)
    await app.feeds.put(grant, "buy", Definition(prompt="Bargains", streams=(address(3),)), fetch=False)
    before = (await phone.sync(), set(phone.held))[1]
    block(app, blockedAuthors="spammer")

    await app.mutes.add(grant, NewMute("words", "golf"))
    new = await Phone(client).sign_in()
    assert await new.sync() == ({A, B, C, PICK, "Paper 2: lava"}, {"Paper 1: more golf"})
    asked = await new.send("stream/items/contents", {"i": [*before, *range(int(home.a), int(kept) + 9)]})
    assert {item.name for item in new.take(asked).items} == {
        A,
        B,
        C,
        PICK,
        "Paper 2: lava",
        "Paper 1: more golf",
    }
    await app.mutes.add(grant, NewMute("picks", "buy"))
    assert (await new.sync())[0] == {A, C, "Paper 2: lava"}


async def test_a_keyword_feed_is_a_subscription(app, grant, phone, home):
    async def save(slug, words):
        await app.feeds.put(
            grant, slug, Definition(includes=("all",), filter=Filter(text=words)), fetch=False
        )

    await store(app, grant, home.papers[1], entry("new kettle", 3), entry("old kettle", 4))
    await save("kettles", "kettle")
    await save("olds", "old")
    originals = {A, B, C, PICK, "Paper 1: new kettle", "Paper 1: old kettle"}
    matches = {"kettles: b", "kettles: new kettle", "kettles: old kettle", "olds: old kettle"}
    assert await phone.sync() == (originals | matches, set())
    newest_first = await phone.ids()
    assert await phone.ids(n=1) == newest_first == (await phone.ids(n=1, r="o"))[::-1]
    kettles = phone.subscriptions["kettles"].id
    counts = (await phone.send("unread-count")).json()["unreadcounts"]
    assert {one["id"]: one["count"] for one in counts}[kettles] == len(await phone.ids(kettles)) == 3

    await phone.tag({"olds: old kettle"}, a=[READ, STARRED])
    unread = {name for name in originals | matches if "old" not in name}
    assert await phone.sync() == (unread, {"olds: old kettle"})
    assert phone.names(await phone.ids(STARRED, it=READ)) == {"olds: old kettle"}
    await phone.change("mark-all-as-read", s=kettles)
    await app.feeds.delete(grant, "olds")
    assert await phone.sync() == ({A, C}, {"Paper 1: old kettle"})


async def test_each_person_has_their_own_state_and_a_reader_sees_no_address(app, grant, client, phone, home):
    ada = await member(app, "ada", "reader")
    hers = await Phone(client).sign_in(await app.access.tokens.create(ada, "phone"), "Ada")
    await hers.sync()
    await hers.tag([PICK], a=[READ, STARRED])
    assert await hers.sync() == ({A, C}, {PICK})
    assert await phone.sync() == ({A, B, C, PICK}, set())
    assert phone.subscriptions["Paper 0"].url == address(0).selector
    assert "0.xml" not in (await hers.send("subscription/list")).text
    await hers.send("subscription/export", status=403)
    await hers.send("subscription/edit", {"ac": "unsubscribe", "s": f"feed/{home.papers[0]}"}, 403)

    eve = await Phone(client).sign_in(
        await app.access.tokens.create(await other_project(app, grant), "phone")
    )
    assert (await eve.send("stream/items/contents", {"i": list(phone.held)})).json()["items"] == []
    await eve.change("edit-tag", i=list(phone.held), a=[READ, STARRED])
    assert await eve.sync() == (set(), set())
    assert await phone.sync() == ({A, B, C, PICK}, set())


async def test_bad_input_names_its_cause_and_changes_nothing(app, grant, client, phone, home):
    for name, password, cause in [
        ("operator", "hunter2", "Settings, Apps"),
        ("ada", client.token, "operator"),
    ]:
        reply = await client.post(
            "/accounts/ClientLogin", data={"Email": name, "Passwd": password}, token=None
        )
        assert reply.status == 401 and cause in reply.text
    for query, status, cause in [
        ({"s": "feed/99"}, 404, "no such subscription"),
        ({"s": LABEL + "Gone"}, 404, "no such subscription or folder"),
        ({"c": "abc"}, 400, "continuation"),
        ({"ot": "yesterday"}, 400, "not a number"),
    ]:
        assert cause in (await phone.send("stream/items/ids", status=status, **query)).text
    assert await phone.ids(ot="9" * 19, n="9" * 19) == []
    await phone.send("mark-all-as-read", {}, 404)
    await phone.send("edit-tag", {"i": ["1"] * 20_001}, 413)
    await phone.change("edit-tag", i=["x", "-4", "9" * 30, "7", str(10**15 - 1)], a=[READ, STARRED])
    await phone.change("edit-tag", i=home.a, a=LABEL + "later")
    assert await phone.sync() == ({A, B, C, PICK}, set())

    app.access.limiter._limit = 0
    await phone.send("tag/list", status=429)
    assert len(await phone.ids(xt=READ)) == 4
    await app.access.tokens.revoke(grant, (await app.access.tokens.list(grant))[0].id)
    refused = await phone.send("stream/items/ids", status=401)
    assert "revoked" in refused.text and refused.headers["X-Reader-Google-Bad-Token"] == "true"


async def test_feeds_can_live_beside_the_api_at_the_root(client, phone):
    for slug in ("reader", "accounts"):
        assert (await client.put(f"/api/v1/feeds/{slug}", {"title": "Mine"})).status == 200
        assert "Mine" in (await client.get(f"/{slug}")).text
    for prefix in ("", "/", "/api/greader.php/api/greader.php"):
        phone.prefix = prefix
        await phone.sign_in()
        await phone.send("/tag/list")
