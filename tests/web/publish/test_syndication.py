"""Atom and JSON Feed, read back with feedparser and a strict XML parser."""

from datetime import timedelta

import feedparser
import pytest
from lxml import etree
from msgspec.structs import replace

from headwater.config.feed import Definition
from headwater.timeline.entry import Stream
from tests.support.ode_source import START, OdeSource
from tests.support.publisher import Publisher, item, rss
from tests.support.server import running, sign_in

ODD = 'a < b & "c" ]]> \x01\ufffe🌊'


@pytest.fixture
async def source(serve, settings):
    source = (await OdeSource().start(serve)).install(settings, blockedAuthors="spammer")
    source.fill("news", 60)
    return source


@pytest.fixture
async def feed(app, grant, source):
    return await app.feeds.put(
        grant, "news", Definition(title="News & <more>", streams=(Stream("ode", "news"),))
    )


@pytest.fixture
async def client(app, feed):
    async with running(app) as client:
        yield client


def read_atom(reply):
    etree.fromstring(reply.body)
    parsed = feedparser.parse(reply.body)
    assert (parsed.version, parsed.bozo) == ("atom10", False)
    return parsed


async def test_both_formats_hold_the_newest_entries(client, source):
    source.add("news", "blocked", author="spammer")
    reply = await client.get("/news.atom")
    atom, as_json = read_atom(reply), (await client.get("/news.json")).json()
    assert reply.headers["Content-Type"].startswith("application/atom+xml")
    assert atom.feed.title == as_json["title"] == "News & <more>"
    expected = [(each["url"], each["publishedAt"]) for each in source.items("news")[1:51]]
    assert [(entry.link, entry.published) for entry in atom.entries] == expected
    assert [(each["url"], each["date_published"]) for each in as_json["items"]] == expected
    assert len({entry.id for entry in atom.entries} | {each["id"] for each in as_json["items"]}) == 50


async def test_foreign_text_stays_text(client, source):
    body = f"<p onclick='x()'>{ODD}</p><script>x()</script>"
    fields = dict.fromkeys(("title", "summary", "author", "language"), ODD)
    extras = {"contentWarning": "<i>"}
    source.add("news", ODD, body=body, tags=[ODD], url='https://n.example/?a="1"&b', extras=extras, **fields)
    reply = await client.get("/news.atom")
    entry, clean = read_atom(reply).entries[0], ODD.replace("\x01\ufffe", "")
    assert entry.title == entry.summary == entry.author == entry.tags[0].term == clean
    assert "Content warning: &lt;i&gt;" in entry.content[0].value and "x()" not in reply.text
    assert (await client.get("/news.json")).json()["items"][0]["title"] == ODD


@pytest.mark.parametrize("path", ["/news.atom", "/news.json"])
async def test_etags(path, client, source, advance):
    tag = (await client.get(path)).headers["ETag"]
    advance(3600)
    for known in (tag, f'"other", W/{tag}'):
        reply = await client.get(path, headers={"If-None-Match": known})
        assert (reply.status, reply.body, reply.headers["ETag"]) == (304, b"", tag)
    assert (await client.get(path, headers={"If-None-Match": tag}, token=None)).status == 401
    source.add("news", "fresh", START + timedelta(seconds=1))
    advance(3600)
    assert (await client.get(path, headers={"If-None-Match": tag})).status == 200


async def test_who_may_read(app, grant, client, feed):
    await app.feeds.put(grant, "other", feed.definition)
    key = await app.access.feed_keys.create(grant, feed.id, "phone")
    narrow = await app.access.tokens.create(grant, "narrow", ["catalog:read"])
    assert (await client.get("/news.atom", session=await sign_in(app))).status == 200
    assert (await client.get("/news.atom", token=narrow)).status == 403
    assert (await client.get("/none.json")).status == 404
    for path, status in (("news.atom", 200), ("news.json", 200), ("other.atom", 403), ("none.atom", 403)):
        reply = await client.get(f"/{path}?key={key}", token=None)
        assert reply.status == status and key not in reply.text
    [stored] = await app.access.feed_keys.list(grant)
    await app.access.feed_keys.revoke(grant, stored.id)
    assert (await client.get(f"/news.atom?key={key}", token=None)).status == 401


async def test_synced_entries_and_a_failing_stream(app, grant, client, source, serve):
    publisher = await Publisher().start(serve)
    episode = item("Episode", guid="1").replace(
        "</item>", '<enclosure url="https://n.example/1.mp3" type="audio/mpeg" length="9"/></item>'
    )
    publisher.routes["/s3cret"] = rss(episode, site="")
    streams = (
        Stream("ode", "news"),
        *(Stream("rss", publisher.base + path) for path in ("/s3cret", "/s3cret2")),
    )
    await app.feeds.put(grant, "news", Definition(streams=streams))
    source.fail()
    atom, as_json = await client.get("/news.atom"), await client.get("/news.json")
    [entry], [same] = read_atom(atom).entries, as_json.json()["items"]
    assert (entry.tags[0].scheme, entry.tags[0].term) == ("urn:headwater:origin", "synced")
    assert entry.enclosures[0].href == same["attachments"][0]["url"] == "https://n.example/1.mp3"
    assert same["_headwater"]["origin"] == "synced"
    assert "ode · news" in read_atom(atom).feed.subtitle and "s3cret" not in atom.text + as_json.text


async def test_what_a_model_wrote_is_marked_in_every_format(app, grant, client):
    feed = await app.feeds.put(grant, "notes", Definition(prompt="Write a note."))
    run = replace(grant, feed_id=feed.id, run_id=(await app.runs.start(grant, "notes")).id)
    note = await app.catalog.mint(run, title="A note", markdown="Calm **seas**.", allowed_urls=())
    client.token = await app.access.tokens.create(grant, "reader", ["feeds:read"])
    [entry] = read_atom(await client.get("/notes.atom")).entries
    [as_json] = (await client.get("/notes.json")).json()["items"]
    [listed] = (await client.get("/ode/feed/items?selector=notes")).json()["items"]
    as_ode = (await client.get(f"/ode/feed/item/{listed['id']}")).json()
    assert (
        entry.link == as_json["url"] == listed["url"] == as_ode["url"] == f"{client.base}/-/items/{note.id}"
    )
    assert entry.tags[0].term == as_json["_headwater"]["origin"] == as_ode["extras"]["origin"] == "minted"
    for body in (entry.content[0].value, as_json["content_html"], as_ode["body"]):
        assert "Written by a model" in body and "<strong>seas</strong>" in body
