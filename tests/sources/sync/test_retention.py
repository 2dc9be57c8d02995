from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.search import Wanted
from tests.support.publisher import post, rss, streams

DAY = 86400


async def stored(app, grant):
    return sorted(entry.title for entry in (await app.search.find(grant, Wanted())).items)


async def test_expired_entries_do_not_come_back_and_clipped_ones_stay(
    app, grant, settings, site, reader, advance
):
    with (settings.home / "sources" / "rss.yaml").open("a") as document:
        document.write("keepDays: 7\n")
    today = clock.from_micros(clock.now()).isoformat()
    listed = [
        post(1),
        post(2, date=today),
        post(3, date=None),
        post(4, date="2999-01-01"),
        post(5, date=None),
    ]
    edited = [*listed[:2], post(3, date=None, title="Edited"), *listed[3:], post(6, date=None)]
    site.routes["/f"] = [rss(*listed), rss(*edited), rss(*edited) + " "]
    page = await reader.follow(site.base + "/f")
    assert [entry.title for entry in page.items] == ["Post 3", "Post 4", "Post 5", "Post 2"]
    await app.catalog.clips.add(grant, page.items[2])
    advance(8 * DAY)
    await app.sync.tidy()
    assert await stored(app, grant) == ["Post 5"]
    for _ in range(2):
        await reader.refresh()
        assert await stored(app, grant) == ["Post 5", "Post 6"]


async def test_only_an_address_that_no_feed_ever_used_is_forgotten(app, grant, site, reader, advance):
    site.routes = {"/saved": rss(post(1)), "/seen": rss(post(2)), "/clipped": rss(post(3), post(4))}
    await reader.page(site.base + "/saved", site.base + "/seen")
    await app.catalog.clips.add(grant, (await reader.page(site.base + "/clipped")).items[0])
    await app.feeds.put(grant, "news", Definition(streams=streams(site.base + "/saved")))
    await app.feeds.delete(grant, "news")
    advance(DAY - 60)
    await app.sync.tidy()
    assert len(await stored(app, grant)) == 4
    advance(120)
    await app.sync.tidy()
    assert await stored(app, grant) == ["Post 1", "Post 4"]
    assert await reader.titles(site.base + "/seen", site.base + "/clipped") == ["Post 4", "Post 3", "Post 2"]
