"""What a poll may change of an item, and what it must leave."""

import pytest
from sqlalchemy import Connection, event, func, select, update

from headwater.catalog import changes
from headwater.catalog.rows import NewItem
from headwater.store.tables.catalog import items, pending_items
from tests.support.items import entry, prompt_feed, synced
from tests.support.people import member
from tests.support.publisher import item, post, rss

ESSAY = " ".join(f"The harbour master counted {n} boats at dawn." for n in range(12))
HOME = "https://network.example/"


async def count(app, table):
    return await app.db.read(lambda connection: connection.scalar(select(func.count()).select_from(table)))


async def test_new_guids_dates_and_tracking_change_nothing(app, site, reader):
    def feed(poll):
        links = {n: f"https://news.example.org/{n}?utm_campaign={poll}" for n in (2, 1)}
        stamps = {"date": f"2024-04-0{poll}"}
        return rss(
            *(post(n, link=url, guid=f"{n}-{poll}", description=url, **stamps) for n, url in links.items())
        )

    site.routes["/f"] = [feed(1), feed(2), feed(3)]
    before = (await reader.follow(site.base + "/f")).items
    await app.catalog.index()
    await app.catalog.close()
    app.catalog.index_soon = lambda: None
    for _ in range(2):
        await reader.refresh()
        assert await count(app, pending_items) == 0
    assert (await reader.page()).items == before


async def test_items_of_the_first_format_are_known_again(app, site, reader):
    site.routes["/f"] = [
        rss(*(item("Forecast", guid=place, description=text) for place, text in enumerate(texts, 1)))
        for texts in (["Rain", "Sun"], ["Fog", "Rain"])
    ]
    before = (await reader.follow(site.base + "/f")).items
    await app.db.write(Connection.execute, update(items).values(fingerprint="1f.2e"))
    await reader.refresh()
    fog, *others = (await reader.page()).items
    assert fog.summary == "Fog" and [(e.id, e.summary) for e in others] == [(e.id, e.summary) for e in before]


async def test_a_clip_and_a_pick_keep_a_post_that_is_removed(app, grant, site, reader):
    notice = {"title": "Removed", "description": "This post was removed"}
    corrected = post(3, description=ESSAY + " Corrected.")
    site.routes["/f"] = [
        rss(*(post(n, description=ESSAY) for n in (3, 2, 1))),
        rss(corrected, post(2, **notice), post(1, **notice)),
    ]
    edited, picked, clipped = (await reader.follow(site.base + "/f")).items
    ann, bob = await member(app, "ann", "reader"), await member(app, "bob", "reader")
    await app.catalog.clips.add_item(ann, clipped.id)
    feed, _ = await prompt_feed(app, grant)
    for one in (edited, picked):
        await app.catalog.pick(grant, feed.id, one)
    await reader.refresh()
    assert (await app.catalog.get(ann, clipped.id)).body == clipped.body
    assert (await app.catalog.get(bob, clipped.id)).title == "Removed"
    assert (await app.catalog.get(bob, picked.id)).body == picked.body
    assert "Corrected" in (await app.catalog.get(bob, edited.id)).body
    assert await count(app, items) == 3


async def test_a_fetched_article_outlives_a_new_title(app, site, reader):
    teaser = {"link": f"{site.base}/1", "description": "Teaser"}
    page = {"body": f"<html><article><p>{ESSAY}</p></article>", "headers": {"Content-Type": "text/html"}}
    site.routes = {"/f": [rss(post(1, **teaser)), rss(post(1, title="Better", **teaser))], "/1": page}
    (one,) = (await reader.follow(site.base + "/f")).items
    ann, bob = await member(app, "ann", "reader"), await member(app, "bob", "reader")
    await app.articles.full_text(ann, one.id)
    await app.catalog.clips.add_item(ann, one.id)
    await reader.refresh()
    seen = [await app.catalog.get(person, one.id) for person in (ann, bob)]
    assert [(e.title, "counted 11 boats" in e.body) for e in seen] == [("Post 1", True), ("Better", True)]


@pytest.mark.parametrize("link", [HOME, HOME + "podcasts"])
@pytest.mark.parametrize(
    "steps", [[(10, 10)], [(1, 1), (2, 1), (2, 2), (10, 10)], [(1, 1), (1, 28), (3, 28)]]
)
async def test_two_podcasts_that_link_to_one_page_are_both_shown(site, reader, link, steps):
    def show(name, episodes):
        sound = "<enclosure url='https://cdn.example/{}{}.mp3' type='audio/mpeg'/></item>"
        listed = (
            post(n, title=f"{name} {n}", link=link).replace("</item>", sound.format(name, n))
            for n in range(episodes, 0, -1)
        )
        return rss(*listed)

    for a, b in steps:
        site.routes = {"/a": show("a", a), "/b": show("b", b)}
        await reader.follow(site.base + "/a", site.base + "/b")
        await reader.refresh()
        # One episode each at a page below the home page looks like any story that two feeds share.
        assert len(await reader.titles()) == (1 if (a, b) == (1, 1) and link != HOME else a + b)


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("shared", [{}, {"guid": "same", "link": HOME}], ids=list)
async def test_a_poll_does_not_read_the_archive(app, grant, site, reader, shared):
    site.routes["/f"] = [rss(*(post(n, **shared) for n in range(last, 0, -1))) for last in (1, 2, 3)]
    await reader.follow(site.base + "/f")
    (subscription,) = (await synced(app, grant)).values()
    steps = []
    event.listen(
        app.db.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 1)
    )

    async def steps_of_a_poll(archived):
        old = (entry(f"old {n}", url=shared.get("link", f"{HOME}{n}")) for n in archived)
        new = [NewItem(one, shared.get("guid", one.id)) for one in old]
        await app.db.write(changes.insert, grant.project_id, subscription.id, "rss", new)
        steps.clear()
        await reader.refresh()
        return len(steps)

    await app.catalog.close()
    app.catalog.index_soon = lambda: None
    assert await steps_of_a_poll(range(200)) * 1.5 > await steps_of_a_poll(range(200, 3000))
