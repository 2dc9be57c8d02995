"""Replies that the real services sent."""

import json
from datetime import UTC, datetime

import pytest
from aiohttp import web

from headwater.protocols.bluesky import Bluesky
from headwater.protocols.hackernews import HackerNews
from headwater.protocols.mastodon import Mastodon
from headwater.protocols.usgs import Usgs
from headwater.protocols.wikipedia import Wikipedia
from headwater.timeline.contract import Fetch, SourceError
from tests.support.needs import shared
from tests.support.services.base import ids, protocol_for


@pytest.fixture
def replay(serve, http):
    """A protocol that is always answered with one recording, and the recording's JSON."""

    async def start(kind, name):
        body = shared(f"data/recordings/{name}.json").read_bytes()

        async def handle(request):
            return web.Response(body=body)

        return protocol_for(kind, http, await serve(handle)), json.loads(body)

    return start


def is_newest_first(entries):
    times = [entry.published_at for entry in entries]
    return times == sorted(times, reverse=True)


@pytest.mark.parametrize("name", ["ridgecrest_time_asc", "null_magnitude", "before_1970", "empty"])
async def test_usgs_lists(name, replay):
    protocol, raw = await replay(Usgs, f"usgs/query_{name}")
    chunk = await protocol.fetch(Fetch(selector="all", limit=200))
    assert not chunk.has_more
    assert [(e.id, e.title, e.url, round(e.published_at.timestamp() * 1000)) for e in chunk.entries] == [
        (f["id"], f["properties"]["title"], f["properties"]["url"], f["properties"]["time"])
        for f in reversed(raw["features"])
    ]


async def test_usgs_event(replay):
    protocol, _ = await replay(Usgs, "usgs/event_detail")
    entry = await protocol.load("ci3144585", None)
    assert (entry.extras["magnitude"], entry.published_at.year) == (6.7, 1994)
    assert "magnitude 6.7" in entry.summary


@pytest.mark.parametrize("name", ["public_timeline", "account_statuses_page1"])
async def test_mastodon_timelines(name, replay):
    protocol, raw = await replay(Mastodon, f"mastodon/{name}")
    chunk = await protocol.fetch(Fetch(selector="public:all"))
    assert (ids(chunk.entries), chunk.next_cursor) == ([row["id"] for row in raw], raw[-1]["id"])
    for entry, row in zip(chunk.entries, raw, strict=True):
        assert abs(entry.published_at - datetime.fromisoformat(row["created_at"])).total_seconds() < 0.01
        assert entry.author == f"@{row['account']['acct']}@localhost"


async def test_mastodon_forward_page_is_turned_round(replay):
    protocol, raw = await replay(Mastodon, "mastodon/account_statuses_min_id")
    chunk = await protocol.fetch(Fetch(selector="home", cursor="117020581001163382", direction="NEWER"))
    assert ids(chunk.entries) == [row["id"] for row in reversed(raw)]


async def test_mastodon_boost(replay):
    protocol, raw = await replay(Mastodon, "mastodon/status_reblog")
    entry = await protocol.load(raw["id"], None)
    assert (entry.id, entry.url, entry.title) == (raw["id"], raw["reblog"]["url"], "Toot!")
    assert entry.extras["sensitive"] and entry.extras["boostedBy"] == "@mastodonpy_test@localhost"


async def test_bluesky_author_feed(replay):
    protocol, raw = await replay(Bluesky, "bluesky/getAuthorFeed")
    entries = (await protocol.fetch(Fetch(selector="author:a.example", limit=50))).entries
    assert [entry.id.partition("|")[0] for entry in entries] == [row["post"]["uri"] for row in raw["feed"]]
    assert is_newest_first(entries)
    assert sum("repostedBy" in entry.extras for entry in entries) == 7
    card = next(e for e in entries if e.shared_url == "https://github.com/mcanouil/awesome-quarto")
    assert "QuartoPub" in card.tags and card.image_url
    assert '<a href="https://github.com/mcanouil/awesome-quarto">github.com/mcanouil' in card.body
    assert any("<blockquote>" in entry.body for entry in entries if entry.body)
    assert any(each.description for entry in entries for each in entry.enclosures)


async def test_bluesky_list_is_sorted_as_its_cursor_says(replay):
    protocol, raw = await replay(Bluesky, "bluesky/getListFeed")
    chunk = await protocol.fetch(Fetch(selector="list:at://did:plc:a/app.bsky.graph.list/3k"))
    assert len(chunk.entries) == 10 and chunk.has_more
    assert chunk.entries[-1].published_at == datetime.fromisoformat(raw["cursor"])


async def test_bluesky_search_and_single_post(replay):
    protocol, raw = await replay(Bluesky, "bluesky/searchPosts")
    chunk = await protocol.fetch(Fetch(selector="search:redistricting", limit=10))
    shown = [p["uri"] for p in raw["posts"] if "!no-unauthenticated" not in json.dumps(p["author"])]
    assert ids(chunk.entries) == shown[: len(chunk.entries)] and len(chunk.entries) > 5
    protocol, raw = await replay(Bluesky, "bluesky/getPosts")
    entry = await protocol.load(raw["posts"][0]["uri"], None)
    assert entry.url == "https://bsky.app/profile/did:plc:ic6zqvuw5ulmfpjiwnhsr2ns/post/3k7qmjev5lr2s"


async def test_hacker_news(replay):
    protocol, raw = await replay(HackerNews, "hackernews/search_by_date_page1")
    entries = (await protocol.fetch(Fetch(selector="comment"))).entries
    assert ids(entries) == [hit["objectID"] for hit in raw["hits"]]
    assert entries[0].published_at == datetime(2018, 11, 15, 21, 10, 34, tzinfo=UTC)
    assert entries[0].title.startswith("Comment on “Waymo") and "left/right" in entries[0].summary
    protocol, raw = await replay(HackerNews, "hackernews/item")
    entry = await protocol.load("18562744", None)
    assert (entry.title, entry.body) == (raw["title"], raw["text"])
    assert entry.url == "https://news.ycombinator.com/item?id=18562744"


async def test_mediawiki_hidden_rows(replay):
    protocol, raw = await replay(Wikipedia, "mediawiki/recentchanges_all_with_hidden")
    chunk = await protocol.fetch(Fetch(selector="all"))
    rows = [row for row in raw["query"]["recentchanges"] if "actionhidden" not in row]
    assert [(e.title, e.author) for e in chunk.entries] == [(row["title"], row.get("user")) for row in rows]
    assert len(rows) == 29 and not chunk.has_more


@pytest.mark.parametrize("code", ["badcontinue", "maxlag"])
async def test_mediawiki_errors_with_status_200(code, replay):
    protocol, _ = await replay(Wikipedia, f"mediawiki/error_{code}")
    with pytest.raises(SourceError, match=code):
        await protocol.fetch(Fetch(selector="all"))
