"""Miniflux and FreshRSS."""

import pytest

from headwater.timeline.contract import Fetch, SourceError
from tests.support.services.base import ids, read_all
from tests.support.services.freshrss import FakeFreshRss
from tests.support.services.timebound import FakeMiniflux


async def test_miniflux_second_with_more_entries_than_one_reply_holds(serve, http):
    fake = FakeMiniflux([*range(18), 51, *[50] * 45, 60, 61])
    protocol = await fake.connect(serve, http)
    protocol.max_rows = 20
    older = await read_all(protocol, Fetch(selector="all", limit=7))
    assert sorted(ids(older)) == sorted(fake.expected)
    assert [e.published_at for e in older] == sorted((e.published_at for e in older), reverse=True)
    newer = await read_all(
        protocol, Fetch(selector="all", limit=7, cursor=older[-1].cursor, direction="NEWER")
    )
    assert ids(newer) == ids(older)[-2::-1]


async def test_miniflux_feeds(serve, http):
    fake = FakeMiniflux()
    protocol = await fake.connect(serve, http)
    offered = [each.value for each in await protocol.selectors()]
    assert offered == ["all", "unread", "starred", "category:7", "feed:7"]
    entries = await read_all(protocol, Fetch(selector="feed:7"))
    assert set(ids(entries)) == {each for each in fake.expected if fake.rows[each]["feed_id"] == 7}
    assert (entries[0].summary, entries[0].enclosures[0].length) == ("Back on Monday.", 9)
    with pytest.raises(SourceError, match="no such feed") as raised:
        await protocol.fetch(Fetch(selector="feed:99"))
    assert raised.value.kind == "INVALID_SELECTOR"


async def test_freshrss_entries_and_selectors(serve, http):
    fake = FakeFreshRss()
    protocol = await fake.connect(serve, http)
    assert [each.value for each in await protocol.selectors()][3:] == ["category:Local", "feed:7"]
    [entry] = (await protocol.fetch(Fetch(selector="category:Local", limit=2))).entries
    assert fake.log[-3].query["s"] == "user/-/label/Local"
    assert (entry.title, entry.tags, entry.image_url) == (
        "Q&A <1>",
        ("ferries",),
        "https://news.example/a.png",
    )
    assert round(entry.published_at.timestamp() * 10**6) == int(entry.id) and "authoredAt" in entry.extras


async def test_freshrss_logs_in_again_when_its_token_is_refused(serve, http):
    fake = FakeFreshRss()
    protocol = await fake.connect(serve, http)
    for fake.token in ("ada/first", "ada/second"):
        assert ids(await read_all(protocol, Fetch(selector="unread", limit=5))) == fake.expected
    assert sum(request.path.endswith("ClientLogin") for request in fake.log) == 2
    fake.key = "wrong"
    with pytest.raises(SourceError, match=r"401.*API password"):
        await protocol.fetch(Fetch(selector="all"))


async def test_a_renamed_freshrss_category_does_not_turn_into_everything(serve, http):
    fake = FakeFreshRss()
    protocol = await fake.connect(serve, http)
    first = await protocol.fetch(Fetch(selector="category:Local", limit=5))
    fake.category = "Nearby"
    for cursor in (None, first.next_cursor):
        with pytest.raises(SourceError, match="no such category") as raised:
            await protocol.fetch(Fetch(selector="category:Local", cursor=cursor))
        assert raised.value.kind == "INVALID_SELECTOR"


async def test_freshrss_notices_miniflux(serve, http):
    fake = FakeFreshRss()
    fake.rows = {"812": {}, "809": {}}
    with pytest.raises(SourceError, match="use the protocol miniflux"):
        await (await fake.connect(serve, http)).fetch(Fetch(selector="all"))
