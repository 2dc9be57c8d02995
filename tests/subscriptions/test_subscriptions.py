import pytest

from headwater.config.feed import Definition
from headwater.subscriptions.discovery import guess_stream
from headwater.subscriptions.opml import Outline, parse_opml, write_opml
from headwater.timeline.entry import Stream
from tests.support.needs import shared

SUBSCRIPTIONS = [
    Outline("https://a.example/rss", "Plank & Diary", "Boats/Wooden"),
    Outline("https://b.example/rss", "Новости", "Новости"),
    Outline("https://b.example/rss", "Новости", "MCP"),
    Outline("https://c.example/rss", "Tides", "All"),
    Outline("https://d.example/rss", "Weather", None),
]


async def test_import_makes_a_feed_for_each_folder_and_one_of_everything(app, grant):
    imported = await app.opml.take_in(grant, write_opml(SUBSCRIPTIONS), fetch=False)
    feeds = await app.feeds.list(grant)
    assert (imported.subscriptions, imported.added) == (4, 4)
    assert {feed.slug: len(feed.definition.streams) for feed in feeds} == {
        "all": 4,
        "all-2": 1,
        "boats-wooden": 1,
        "novosti": 1,
        "mcp-2": 1,
    }
    exported = await app.opml.export(grant)
    assert set(parse_opml(exported)) == set(SUBSCRIPTIONS)
    assert (await app.opml.take_in(grant, exported, fetch=False)).added == 0
    assert await app.feeds.list(grant) == feeds


async def test_an_address_that_was_only_looked_at_takes_the_files_title(app, grant):
    await app.subscriptions.registry.for_reading(grant, [Stream("rss", SUBSCRIPTIONS[0].address)])
    await app.opml.take_in(grant, write_opml(SUBSCRIPTIONS[:1]), fetch=False)
    assert parse_opml(await app.opml.export(grant)) == SUBSCRIPTIONS[:1]


async def test_import_only_adds(app, grant):
    prompt = await app.feeds.put(grant, "all-2", Definition(prompt="Anything"))
    mine = Stream("rss", "https://mine.example/rss")
    await app.feeds.put(
        grant, "boats", Definition(title="Boats/Wooden", streams=(mine,), page_size=5), fetch=False
    )
    bad = Outline("https://long.example/" + "x" * 2000, "Too long", None)
    imported = await app.opml.take_in(grant, write_opml([SUBSCRIPTIONS[0], bad]), fetch=False)
    assert (imported.feeds, [skipped.title for skipped in imported.skipped]) == (
        ["all", "boats"],
        ["Too long"],
    )
    boats = (await app.feeds.get(grant, "boats")).definition
    assert (boats.streams, boats.page_size) == ((mine, Stream("rss", "https://a.example/rss")), 5)
    assert await app.feeds.get(grant, "all-2") == prompt


@pytest.mark.parametrize("name", ["opml-subs.opml", "opml-no-title-attributes.opml"])
async def test_real_files_survive_a_round_trip(app, grant, name):
    data = shared(f"data/feeds/{name}").read_bytes()
    assert (await app.opml.take_in(grant, data, fetch=False)).skipped == []
    exported = parse_opml(await app.opml.export(grant))
    given = parse_opml(data)
    assert {one.address for one in exported} == {one.address for one in given}
    assert {(one.address, one.folder) for one in exported if one.folder} == {
        (one.address, one.folder) for one in given if one.folder
    }


@pytest.mark.parametrize(
    ("text", "stream"),
    [
        (" #Ferries ", "mastodon-social:hashtag:Ferries"),
        ("@pilot@sea.example", "mastodon-social:account:pilot@sea.example"),
        ("pilot.bsky.social", "bluesky:author:pilot.bsky.social"),
        ("@pilot.example", "bluesky:author:pilot.example"),
        ("https://bsky.app/profile/pilot.example", "bluesky:author:pilot.example"),
    ],
)
async def test_a_pasted_handle_is_followed(app, grant, text, stream):
    for _ in range(2):
        await app.subscriptions.follow(grant, guess_stream(text))
    assert list(map(str, (await app.feeds.get(grant, "all")).definition.streams)) == [stream]


def test_a_site_is_left_to_discovery():
    assert guess_stream("sea.example") is None and guess_stream("https://sea.example/@pilot") is None
