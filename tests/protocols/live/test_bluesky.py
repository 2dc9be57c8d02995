import asyncio

import pytest

from headwater.protocols import conformance
from headwater.timeline.contract import Fetch, SourceError
from tests.support.services.base import NOON, ids, iso, read_all
from tests.support.services.bluesky import REPOSTER, FakeBluesky, post


@pytest.mark.parametrize("style", ["production", "open"])
async def test_resuming_after_the_first_page_has_moved_on(style, serve, http):
    fake = FakeBluesky(style)
    protocol = await fake.connect(serve, http)
    before = fake.expected
    entries = await read_all(protocol, Fetch(selector=fake.selector))
    for n in range(1, 40):
        reason = {"reason": {"by": REPOSTER, "indexedAt": iso(NOON + n)}} if n % 2 else {}
        fake.add({"post": post(f"new{n}", NOON + n), **reason}, NOON + n)
    for number, entry in enumerate(entries, 1):
        assert (
            ids(await read_all(protocol, Fetch(selector=fake.selector, cursor=entry.cursor)))
            == before[number:]
        )


async def test_a_tie_may_come_back_in_another_order(serve, http):
    fake = FakeBluesky(page=50)
    protocol = await fake.connect(serve, http)
    delivered = (await protocol.fetch(Fetch(selector=fake.selector, limit=12))).entries
    rows = list(fake.rows.items())
    rows[5:19] = reversed(rows[5:19])
    fake.rows = dict(rows)
    rest = await read_all(protocol, Fetch(selector=fake.selector, cursor=delivered[-1].cursor))
    assert sorted(ids(delivered + rest)) == sorted(fake.expected)


async def test_a_tie_larger_than_a_cursor_can_name(serve, http):
    fake = FakeBluesky("open", ages=[0, 1, 2, *[9] * 45, 20], page=20)
    await conformance.check(await fake.connect(serve, http), fake.selector, fake.expected)


async def test_a_tie_larger_than_a_page_does_not_hold_up_a_time_cursor(serve, http):
    fake = FakeBluesky(page=4)
    entries = await read_all(await fake.connect(serve, http), Fetch(selector=fake.selector))
    assert ids(entries)[-3:] == fake.expected[-3:] and len(set(ids(entries))) == len(entries)


@pytest.mark.parametrize(
    "selector",
    [
        "author:@ada.example",
        "author:https://bsky.app/profile/ada.example",
        "list:at://did:plc:ada/app.bsky.graph.list/3k",
        "list:https://bsky.app/profile/ada.example/lists/3k",
    ],
)
async def test_selectors_as_people_paste_them(selector, serve, http):
    fake = FakeBluesky()
    assert ids(await read_all(await fake.connect(serve, http), Fetch(selector=selector))) == fake.expected


async def test_one_login_serves_all_streams_and_is_renewed(serve, http):
    fake = FakeBluesky(selector="home")
    protocol = await fake.connect(serve, http)

    async def logins_after_a_page():
        chunks = await asyncio.gather(*(protocol.fetch(Fetch(selector="home")) for _ in range(5)))
        assert all(chunk.entries for chunk in chunks)
        return fake.logins

    assert await logins_after_a_page() == 1
    fake.expire()
    assert await logins_after_a_page() == 1
    assert sum("refreshSession" in request.path for request in fake.log) == 1
    fake.expire()
    fake.can_refresh = False
    assert await logins_after_a_page() == 2


async def test_a_wrong_password_is_tried_once_and_a_new_one_at_once(serve, http):
    fake = FakeBluesky(selector="home")
    fake.key = "wrong"
    protocol = await fake.connect(serve, http)
    for _ in range(3):
        with pytest.raises(SourceError, match="app password"):
            await protocol.fetch(Fetch(selector="home"))
    assert fake.logins == 1
    fake.key = "app-password"
    assert (await protocol.fetch(Fetch(selector="home"))).entries


@pytest.mark.parametrize(
    ("selector", "kind"),
    [("home", "REFUSED"), ("search:tides", "REFUSED"), ("author:nobody.example", "INVALID_SELECTOR")],
)
async def test_refusals_without_a_login(selector, kind, serve, http):
    protocol = await FakeBluesky().connect(serve, http)
    with pytest.raises(SourceError, match="app password" if kind == "REFUSED" else "selector") as raised:
        await protocol.fetch(Fetch(selector=selector))
    assert raised.value.kind == kind


async def test_an_author_who_asks_for_a_login_is_not_shown_without_one(serve, http):
    fake = FakeBluesky()
    for row in fake.rows.values():
        row["post"]["author"] = {"labels": [{"val": "!no-unauthenticated"}]}
    protocol = await fake.connect(serve, http)
    with pytest.raises(SourceError, match="only to people who are signed in"):
        await protocol.fetch(Fetch(selector=fake.selector))
    assert await read_all(protocol, Fetch(selector="list:at://did:plc:a/app.bsky.graph.list/3k")) == []


async def test_text_links_and_labels(serve, http):
    fake = FakeBluesky()
    link = {"index": {"byteStart": 9, "byteEnd": 13}, "features": [{"uri": "https://news.example/?a&b"}]}
    record = {"text": "🌊 <b> news\nend", "createdAt": iso(NOON), "facets": [link], "langs": ["en"]}
    row = post("rich", record=record, labels=[{"val": "nudity"}, {"val": "porn", "neg": True}])
    fake.add({"post": row}, NOON)
    entry = await (await fake.connect(serve, http)).load(row["uri"], None)
    assert entry.body == '<p>🌊 &lt;b&gt; <a href="https://news.example/?a&amp;b">news</a><br>end</p>'
    assert (entry.shared_url, entry.author, entry.language) == (
        "https://news.example/?a&b",
        "@ada.example",
        "en",
    )
    assert entry.extras == {"sensitive": True, "contentWarning": "Nudity"}


@pytest.mark.parametrize("quoting", [False, True])
async def test_a_gallery_shows_its_pictures(quoting, serve, http):
    fake = FakeBluesky()
    items = [
        {
            "thumbnail": f"https://cdn.example/small/{n}",
            "fullsize": f"https://cdn.example/{n}",
            "alt": f"Boat {n}",
        }
        for n in range(6)
    ]
    embed = {"$type": "app.bsky.embed.gallery#view", "items": items}
    link = {"features": [{"uri": "https://news.example/"}]}
    row = post("gallery", embed={"media": embed, "record": {"record": post("p1")}} if quoting else embed)
    row["record"]["facets"] = [link]
    fake.add({"post": row}, NOON)
    entry = await (await fake.connect(serve, http)).load(row["uri"], None)
    assert entry.image_url == items[0]["thumbnail"]
    assert [each.url for each in entry.enclosures] == [each["fullsize"] for each in items]
    # A quote is a post of its own, whatever it links to.
    assert entry.shared_url == (None if quoting else "https://news.example/")
