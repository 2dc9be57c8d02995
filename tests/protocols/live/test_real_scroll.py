"""A real wiki merged with real feeds. What to expect comes from the wiki's database and from feedparser."""

import json
from collections import Counter
from datetime import UTC

import feedparser
from aiohttp import web
from dateutil.parser import parse as parse_date

from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.timeline.entry import Stream
from tests.support.needs import shared


def time_of(text):
    # Not feedparser's own reading, which takes 2020/1/10 for the first of January.
    moment = text and parse_date(text, tzinfos={"EST": -5 * 3600, "EDT": -4 * 3600})
    return moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0) if moment else None


def articles(path, address):
    """Each article's link and time; None where the file has none."""
    if path.suffix == ".json":
        return [(i["url"], time_of(i.get("date_published"))) for i in json.loads(path.read_bytes())["items"]]
    parsed = feedparser.parse(path.read_bytes(), response_headers={"content-location": address})
    # One file has an item that is nothing but a date.
    entries = (e for e in parsed.entries if e.get("link") or e.get("title") or e.get("summary"))
    return [(e.get("link"), time_of(e.get("published") or e.get("updated"))) for e in entries]


async def scroll(app, grant, size):
    entries, cursor = [], None
    while True:
        request = PageRequest(feed="everything", page_size=size, cursor=cursor)
        page = await app.pager.page(grant, request, patient=True)
        assert not page.notes and len(page.items) <= size
        entries += page.items
        if not page.has_more:
            return entries
        cursor = page.next_cursor


async def test_nothing_is_lost_repeated_or_misplaced(wiki, app, grant, settings, serve):
    folder = shared("data/feeds")

    async def publish(request):
        return web.Response(body=(folder / request.path[1:]).read_bytes())

    base = await serve(publish)
    files = {f"{base}/{path.name}": path for path in folder.iterdir() if path.suffix not in (".md", ".opml")}
    wiki.install(settings)
    streams = (Stream("wiki", "all"), *(Stream("rss", address) for address in files))
    await app.feeds.put(grant, "everything", Definition(streams=streams))

    entries = await scroll(app, grant, 20)
    for size in (7, 1):
        assert await scroll(app, grant, size) == entries

    assert len({(entry.source, entry.id) for entry in entries}) == len(entries) > 450
    times = [entry.published_at for entry in entries]
    assert times == sorted(times, reverse=True) and not any(entry.late for entry in entries)
    changes = wiki.changes()
    [(crowded, count)] = Counter(change.time for change in changes).most_common(1)
    assert count > 20 and any(e.source == "rss" and e.published_at == crowded for e in entries)
    assert [(e.id, e.published_at) for e in entries if e.source == "wiki"] == [
        (c.entry_id, c.time) for c in changes
    ]
    for address, path in files.items():
        found = [(e.url, e.published_at.replace(microsecond=0)) for e in entries if e.selector == address]
        expected = articles(path, address)
        assert len(found) == len(expected), path.name
        # What the file leaves open goes last, so that it cannot take another article's match.
        for link, time in sorted(expected, key=lambda article: article.count(None)):
            matches = [each for each in found if link in (None, each[0]) and time in (None, each[1])]
            assert matches, (path.name, link, time)
            found.remove(matches[0])
