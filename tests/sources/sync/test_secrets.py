"""One secret, in each part of an address, against every output."""

import logging
from pathlib import Path

import pytest

from headwater.catalog.export import to_markdown
from headwater.catalog.hiding import without_secrets
from headwater.config.addresses import secrets_of
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.timeline.filter import Filter
from tests.support.items import stored_text
from tests.support.people import member, member_session
from tests.support.publisher import Follower, item, post, rss
from tests.support.server import running

SECRET = "opensesame"


def telling_feed(address, *links):
    address = address.replace("&", "&amp;")
    body = f"<![CDATA[Boats! Your feed is {address}. <a href='{address}'>Here</a> <img src='a.png'>]]>"
    sound = "<enclosure url='{}' type='audio/mpeg'/></item>"
    entries = [
        item(f"Boats at {address}", link, link, description=body).replace("</item>", sound.format(link))
        for link in (address, address + "#top", *links)
    ]
    return rss(*entries, item("Boats without a link"), title=f"Feed {address}", site=".")


@pytest.mark.parametrize(
    ("address", "links"),
    [
        (f"http://HOST/feed?a=1&token={SECRET}", [f"/post?token={SECRET}", "?page=2"]),
        (f"http://HOST/feeds/{SECRET}/all.xml", ["post/1", "./", "?page=2"]),
        (f"http://HOST/{SECRET}", ["?page=2", "#note"]),
        (f"http://ann:{SECRET}@HOST/feed", ["post/1", f"/post?pw={SECRET}"]),
    ],
    ids=["query", "folder", "name", "password"],
)
async def test_no_output_gives_the_secret_to_a_reader(app, grant, site, reader, caplog, address, links):
    caplog.set_level(logging.DEBUG, "headwater")
    address = address.replace("HOST", site.base.removeprefix("http://"))
    path = "/" + address.split("/", 3)[3].partition("?")[0]
    site.routes[path] = [telling_feed(address, *links), {"status": 500}]
    entries = (await reader.follow(address)).items
    await reader.refresh()
    bob, session = await member(app, "bob", "reader"), await member_session(app, "bob", "reader")
    token = await app.access.tokens.create(bob, "reading")
    ids, subscription = [entry.id for entry in entries], entries[0].subscription
    await app.catalog.clips.add_item(bob, ids[2])

    outputs = {"health": repr(await app.sync.health(bob))}
    outputs["export"] = "".join(map(to_markdown, (await app.search.find(bob, Wanted())).items))
    calls = [("feed_read", {"feed": "news"}), ("feed_list", {}), ("search_items", {"query": "boats"})]
    for name, arguments in calls + [(tool, {"id": id}) for id in ids for tool in ("get_item", "feed_item")]:
        result = await app.tools.call(bob, name, arguments)
        assert not result.is_error, result.text
        outputs[f"{name} {arguments}"] = result.text
    by_token = ["/news.atom", "/news.json", "/ode/feed/items?selector=news"]
    by_token += [f"/api/v1/{call}" for call in ("items?q=boats", "feeds", "subscriptions", "sources")]
    by_token += [f"/api/v1/item?sourceId=rss&itemId={id}" for id in ids]
    pages = ["/news", "/-/search?q=boats", "/-/clips", f"/-/streams/{subscription}"]
    async with running(app) as client:
        replies = {path: await client.get(path, token=token) for path in by_token}
        for page in pages + [f"/-/items/{id}" for id in ids]:
            replies[page] = await client.get(page, session=session)
        replies["page"] = await client.post("/api/v1/page", {"feed": "news"}, token=token)
    assert {path: reply.status for path, reply in replies.items() if reply.status != 200} == {}
    assert replies["page"].json()["notes"] and len(replies["page"].json()["items"]) == len(links) + 3
    outputs |= {path: reply.text for path, reply in replies.items()} | {"log": caplog.text}
    assert [name for name, text in outputs.items() if SECRET in text] == []
    guess = f"{SECRET[:6]}*"
    assert not (await app.search.find(bob, Wanted(q=guess))).items
    assert not (await app.pager.page(bob, PageRequest(feed="news", filter=Filter(include=guess)))).items
    if "@" in address:
        assert SECRET not in stored_text(app)


async def test_an_edit_leaves_no_old_word_of_a_post_that_spelt_a_key_in_the_index(app, grant, site, reader):
    key = "a1b2c3d4e5"
    site.routes[f"/{key}/feed"] = [
        rss(post(1, description=f"Your key is {key}, for all about {what}")) for what in ("boats", "trains")
    ]
    await reader.follow(f"{site.base}/{key}/feed")
    for words in (["boats"], ["trains"]):
        hits = {q: (await app.search.find(grant, Wanted(q=q))).items for q in ("a1b*", "boats", "trains")}
        assert [q for q in hits if hits[q]] == words and hits[words[0]][0].extras == {}
        await reader.refresh()


async def test_a_password_stays_out_of_a_move(app, site, reader):
    host = site.base.removeprefix("http://")
    site.routes = {"/old": {"status": 301, "headers": {"Location": "/new"}}, "/new": rss(post(1))}
    await reader.follow(f"http://ann:{SECRET}@{host}/old")
    await reader.refresh()
    assert site.paths() == ["/old", "/new", "/new"] and "Authorization" in site.requests[-1]["headers"]
    assert SECRET not in stored_text(app)


@pytest.mark.parametrize(
    ("path", "home", "link"),
    [
        ("/blog/feed.xml", "/", "first"),
        ("/~ann/harbour/feed.xml", "/~ann/harbour/", "first"),
        ("/harbour/feed.xml", "/", "/harbour/first"),
        ("/harbour", "/", "/harbour/first"),
        ("/feed", "/", "/feedback"),
    ],
)
async def test_a_public_feeds_links_reach_a_reader(app, site, reader, path, home, link):
    site.routes[path] = rss(post(1, link=link), site=site.base + home)
    (entry,) = (await reader.follow(site.base + path)).items
    (seen,) = (await Follower(app, await member(app, "bob", "reader")).page()).items
    assert seen.url == entry.url and entry.url.endswith(link)


def test_a_search_term_or_an_author_is_no_secret():
    assert not {"harbours", "johnsmith"} & secrets_of(
        "https://a.example/f?keywords=harbours&author=johnsmith"
    )
    assert "key=hush" in secrets_of("https://a.example/f?key=hush")


@pytest.mark.parametrize(
    ("address", "link"),
    [
        (
            "github.com/huggingface/tokenizers/releases.atom",
            "github.com/huggingface/tokenizers/releases/tag/v1",
        ),
        ("www.reddit.com/r/1Password/top/.rss?t=all", "www.reddit.com/r/1Password/comments/1?sort=all"),
        (
            f"www.youtube.com/feeds/videos.xml?channel_id=UC{'aB3' * 7}x",
            f"youtube.com/channel/UC{'aB3' * 7}x",
        ),
        (f"feeds.acast.com/public/shows/{'5ea1' * 6}", f"sphinx.acast.com/p/open/s/{'5ea1' * 6}/media.mp3"),
        ("a.example/rss?countrycode=germany&hashtag=python", "a.example/germany/python"),
    ],
)
def test_a_public_name_is_no_secret_and_a_key_beside_it_is(address, link):
    secrets = secrets_of(f"https://{address}{'&' if '?' in address else '?'}token={SECRET}")
    assert without_secrets(f"https://{link} {SECRET}", secrets) == f"https://{link} hidden"


@pytest.mark.only_on("sqlite")
async def test_an_unfollowed_address_leaves_the_file_after_thirty_days(app, grant, site, reader, advance):
    address = f"{site.base}/feed?token={SECRET}"
    site.routes["/feed"] = rss(post(1, description=f"Your feed is {address}."), post(2), post(3))
    *_, told = (await reader.follow(address)).items
    await app.catalog.clips.add_item(grant, told.id)
    await app.catalog.index()
    await app.subscriptions.unfollow(grant, [told.subscription])
    advance(31 * 24 * 3600)
    await app.sync.tidy()
    await app.catalog.index()
    assert [entry.title for entry in (await app.search.find(grant, Wanted())).items] == ["Post 1"]
    assert SECRET not in stored_text(app)
    with app.db.reading() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    assert f"token={SECRET}".encode() not in Path(app.db.engine.url.database).read_bytes()
