import pytest

from headwater.timeline.contract import Fetch, SourceError
from tests.support.services.base import ids, read_all
from tests.support.services.timebound import FakeHackerNews, FakeUsgs


async def test_a_second_that_cannot_be_listed_is_reported_and_not_skipped(serve, http):
    protocol = await FakeHackerNews().connect(serve, http)
    protocol.max_rows = 12
    with pytest.raises(SourceError) as raised:
        await read_all(protocol, Fetch(selector="story"))
    assert raised.value.kind == "STUCK"


async def test_a_chunk_usually_takes_one_request(serve, http):
    fake = FakeUsgs()
    protocol = await fake.connect(serve, http)
    first = await protocol.fetch(Fetch(selector="all", limit=13))
    last = await protocol.fetch(Fetch(selector="all", limit=13, cursor=first.next_cursor))
    assert (len(fake.log), first.has_more, last.has_more) == (2, True, False)


async def test_usgs_magnitudes_and_deleted_events(serve, http):
    fake = FakeUsgs()
    protocol = await fake.connect(serve, http)
    entries = await read_all(protocol, Fetch(selector="m4.5"))
    assert sorted(entry.extras["magnitude"] for entry in entries) == [n / 4 for n in range(18, 25)]
    assert await protocol.load("ev2", None) is None


async def test_hacker_news_author_and_search(serve, http):
    fake = FakeHackerNews()
    protocol = await fake.connect(serve, http)
    entries = await read_all(protocol, Fetch(selector="author:ada"))
    assert ids(entries) == [each for each in fake.expected if fake.rows[each]["author"] == "ada"]
    await protocol.fetch(Fetch(selector="search:c++ & tides"))
    assert fake.log[-1].query["query"] == "c++ & tides"
