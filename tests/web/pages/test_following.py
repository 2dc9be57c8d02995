import json
import re
from datetime import UTC, datetime

import aiohttp

from headwater.config.feed import MAX_STREAMS
from headwater.subscriptions.opml import parse_opml
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.reading.adding import STARTERS
from tests.support.model import judges, scripted_model
from tests.support.people import member_session
from tests.support.publisher import post, rss
from tests.support.runs import finish, run_to_end
from tests.support.services.mastodon import FakeMastodon


def upload(*contents):
    form = aiohttp.FormData()
    for content in contents:
        form.add_field("files", content, filename="export")
    return form


def opml(site, *names):
    lines = "".join(f'<outline text="{name[:9]}" xmlUrl="{site.base}/{name}"/>' for name in names)
    return f"<opml><body>{lines}</body></opml>".encode()


async def test_a_pasted_site_leads_to_its_feeds_and_can_be_renamed_and_left(app, grant, operator, site, save):
    links = "".join(
        f'<link rel="alternate" type="application/rss+xml" title="{n}" href="/{n}">' for n in "ab"
    )
    site.routes |= {"/": f"<html><head>{links}</head></html>", "/a": rss(post(1)), "/b": rss(post(2))}
    await save("all")
    await save("port")
    await (await operator.open("/-/add")).press("Follow", address=f"{site.base}/gone", feed="port")
    assert "404" in operator.problem
    assert (operator.value("address"), operator.value("feed")) == (f"{site.base}/gone", "port")
    await operator.press("Follow", address=site.base)
    await operator.press("Follow", address=f"{site.base}/b")
    assert (operator.path, operator.titles) == ("/port?done=followed", ["Post 2"])
    assert (await operator.open("/all")).titles == ["Post 2"]

    site.routes["/b"] = rss(post(2), post(3))
    await operator.open((await operator.open("/-/subscriptions")).all("//ul[@id='subscriptions']//@href")[0])
    assert "Last answered just now. Next check in" in (await operator.press("Check now")).text
    assert (await operator.press("Save", title="Quay")).all("//h1/text()") == ["Quay"]
    assert (await operator.open("/port")).titles == ["Post 3", "Post 2"]
    await (
        await operator.open("/-/subscriptions/" + str((await app.subscriptions.in_use(grant))[0].id))
    ).press("Unfollow")
    assert [feed.definition.streams for feed in await app.feeds.list(grant)] == [(), ()]


async def test_a_hashtag_and_a_starter(app, grant, settings, serve, operator):
    base = await serve(FakeMastodon().handle)
    (settings.home / "sources" / "mastodon-social.yaml").write_text(f"protocol: mastodon\nbaseUrl: {base}")
    for _ in range(2):
        await (await operator.open("/-/add")).press("Follow", address="@adda@social.example")
        assert (operator.status, operator.value("address")) == (400, "@adda@social.example")
    assert await app.subscriptions.in_use(grant) == []
    await operator.press("Follow", address="#tides")
    assert operator.titles[0].startswith("Post ")
    for _ in range(2):
        assert (await operator.open("/-/add")).all("//button[@name='starter']/@value") == ["Photography"]
        assert (await operator.press("Photography")).path == "/photography"
    assert [feed.slug for feed in await app.feeds.list(grant)] == ["all", "photography"]
    await (await operator.open("/-/new?source=mastodon-social")).press("Add", selector="#tides")
    assert operator.all("//ul[@id='streams']//@value") == ["mastodon-social:hashtag:tides"]


async def test_each_starter_names_a_stream_that_its_source_offers(app, grant):
    sources = await app.sources.of(grant.project_id)
    for starter in STARTERS:
        assert sources[starter.stream.source].protocol.check_selector(starter.stream.selector) is None


async def test_import_names_what_it_cannot_use_and_export_gives_the_rest_back(operator, site):
    assert (await operator.open("/-/import", upload(opml(site, "b"), b"<html>no</html>"))).status == 400
    assert "Choose a file" in (await operator.open("/-/import", {"files": ""})).problem
    star = b'[{"title": "A star", "url": "https://elsewhere.example/1"}]'
    await operator.open("/-/import", upload(opml(site, "a", "x" * 3000), star))
    assert "left out. xxxxxxxxx: The address is longer" in operator.text and "1 star added" in operator.text
    exported = await operator.client.get("/-/export.opml")
    assert [(each.title, each.address) for each in parse_opml(exported.body)] == [("a", f"{site.base}/a")]
    assert json.loads((await operator.client.get("/-/export-clips")).body)["items"][0]["title"] == "A star"


async def test_each_import_has_its_own_totals_and_ends_when_a_site_asks_for_a_pause(
    app, grant, operator, site
):
    async def imported(*names):
        await operator.open("/-/import", upload(opml(site, *names)))
        await app.sync.ready(grant.project_id, [one.id for one in await app.subscriptions.in_use(grant)], 30)
        return (await operator.open(operator.path)).text

    site.routes |= {"/a": rss(post(1)), "/b": rss(post(2)), "/busy": {"status": 429}}
    assert "Done Read 2 of 2 addresses." in await imported("a", "b")
    assert "No address is new. You already followed all 2." in await imported("a", "b")
    assert "Done Read 0 of 1 address. 1 must wait. You already followed 1 other." in await imported(
        "a", "busy"
    )
    assert re.search("busy: .* answered 429", operator.text) and not operator.all("//main//*[@data-live]")


async def test_a_stale_editor_keeps_what_was_followed_meanwhile(app, grant, operator, ode, save):
    await save("town", "news:square")
    await save("port", "news:quay", "news:pier", "news:dock")
    await operator.open("/-/feeds/port/edit")
    await save("port", "news:quay", "news:pier", "news:ferry", includes=("town",))
    await operator.press("Save", title="The port", stream=["news:quay", "news:dock"])
    assert operator.status == 409 and "changed after you opened it" in operator.problem
    await operator.press("Save")
    saved = (await app.feeds.get(grant, "port")).definition
    assert (saved.title, saved.includes) == ("The port", ("town",))
    assert [stream.selector for stream in saved.streams] == ["quay", "ferry"]


async def test_a_sentence_is_dropped_only_when_that_is_confirmed(app, grant, operator, ode, save):
    await save("port", "news:quay", prompt="Ferries")
    await (await operator.open("/-/feeds/port/edit")).press("Preview", mode="")
    assert "“Ferries” would be lost" in (await operator.press("Save")).problem
    assert (await app.feeds.get(grant, "port")).definition.prompt == "Ferries"
    await operator.press("Save", dropSentence="1")
    saved = (await app.feeds.get(grant, "port")).definition
    assert (saved.prompt, saved.mode) == (None, None)


async def test_deleting_a_feed_says_what_depends_on_it(app, grant, operator, ode, save):
    await save("port", "news:quay")
    await operator.open("/-/feeds/port/delete")
    await app.feeds.delete(grant, "port")
    await save("port", "news:quay")
    assert "took this address" in (await operator.press("Delete port")).problem
    await save("picks", includes=("port",), prompt="Ferries")
    assert (await operator.press("Delete port")).status == 409
    assert (
        "picks, which reads nothing else" in operator.text and "30 days:Harbour News · quay" in operator.text
    )
    await operator.press("Delete port")
    assert [feed.slug for feed in await app.feeds.list(grant)] == ["all", "picks"]


async def test_a_failed_save_keeps_the_whole_draft(app, grant, operator, ode):
    await (await operator.open("/-/new")).press("Harbour News")
    typed = {
        "title": "A <b>",
        "slug": "mcp",
        "prompt": "Ferries",
        "exclude": "ad, promo",
        "schedule": "cron",
        "cron": "5 4 * * *",
    }
    await operator.press("Save", mode="sift", selector="quay", **typed)
    assert operator.status == 400 and "reserved" in operator.problem
    assert {name: operator.value(name) for name in typed} == typed
    assert operator.all("//*[@aria-invalid]/@name") == ["slug"]
    for name, bad, good in (("since", "soon", "-7d"), ("pageSize", "many", "5"), ("timezone", "Mars", "UTC")):
        await operator.press("Save", slug="port", **{name: bad})
        assert (operator.value(name), operator.all("//*[@aria-invalid]/@name")) == (bad, [name])
        await operator.press("Refresh sources", **{name: good})
    await operator.press("Save")
    saved = (await app.feeds.get(grant, "port")).definition
    assert (saved.streams, saved.schedule, saved.page_size) == ((Stream("news", "quay"),), "5 4 * * *", 5)
    assert saved.filter == Filter(exclude=("ad", "promo"), since="-7d")

    await (await operator.open("/-/feeds/port/edit")).press("Save")
    assert (await app.feeds.get(grant, "port")).definition == saved
    await (await operator.open("/-/feeds/port/edit")).press("Save", schedule="")
    assert (await app.feeds.get(grant, "port")).definition.schedule is None


async def test_a_new_digest_is_daily_named_and_reads_what_is_followed(app, grant, operator, ode, save):
    await save("port", "news:quay")
    await save("town", "news:quay", "news:square")
    await (await operator.open("/-/new?mode=digest")).press("Save")
    digest = await app.feeds.get(grant, "digest")
    assert (digest.title, digest.definition.schedule) == ("Digest", "0 7 * * *")
    assert (digest.definition.streams, digest.definition.includes) == ((), ("all",))


async def test_a_feed_is_not_offered_the_feeds_that_read_it(operator, ode, save):
    for slug in ("ferries", "bread"):
        await save(slug, "news:quay", prompt=slug)
    await save("near", includes=("ferries",))
    await save("far", includes=("near",))
    await (await operator.open("/-/feeds/ferries/edit")).press("Another feed")
    assert operator.all("//select[@name='includes']/option/@value") == ["", "all", "bread"]


async def test_who_can_connect_a_model_is_said_wherever_one_is_missed(app, operator, visitor, ode, save):
    await save("port", "news:quay")
    admin = visitor(await member_session(app, "ada", "admin"))
    for path in ("/-/add", "/-/new", "/-/feeds/port/ask", "/-/models"):
        assert "the server's operator" in (await admin.open(path)).text
        assert (await operator.open(path)).all("//main//a[@href='/-/models']")


async def test_an_untitled_address_that_fails_is_named_once(operator, site, save):
    feed = await save("port", f"rss:{site.base}/gone")
    host = site.base.removeprefix("http://")
    for path in ("/port", f"/-/import?new={feed.subscription_ids[0]}"):
        (line,) = (await operator.open(path)).all("//*[contains(@class, 'warn')]//li")
        assert line.text_content().startswith(f"{host} answered 404")


async def test_the_editor_follows_what_a_source_declares(app, grant, operator, ode, save):
    ode.capabilities["selectorMode"] = "ENUMERABLE"
    ode.add("quay", "a")
    ode.add("pier", "b")
    await save("port", "news:quay", filter=Filter(facets={"place": ("bay",)}))
    await operator.open("/-/feeds/port/edit")
    assert [call.query.get("parent") for call in ode.log if call.path.endswith("facets")] == [None]
    await operator.press("Harbour News")
    assert operator.all("//ul[@id='choices']//input/@value") == ["news:pier"]
    assert not operator.all("//input[@name='selector']")
    await operator.press("rss")
    await operator.press("Add", selector="ftp://example.org/feed")
    assert (operator.status, operator.value("selector")) == (400, "ftp://example.org/feed")
    # The chosen value lies in a level that was never opened.
    await operator.press("Save", selector="")
    assert (await app.feeds.get(grant, "port")).definition.filter.facets == {"place": ("bay",)}

    await (await operator.open("/-/new")).press("Another feed")
    await (await operator.press("Add", includes="port")).press("Save", title="Town")
    assert (await app.feeds.get(grant, "town")).definition.includes == ("port",)
    await app.subscriptions.follow(grant, Stream("news", "pier"))
    await (await operator.open("/-/feeds/port/edit")).press("What you follow")
    assert operator.all("//ul[@id='choices']//input/@value") == ["news:pier"]


async def test_the_editor_takes_as_many_streams_as_a_feed_can_have(app, grant, operator, ode):
    streams = [f"news:{n}" for n in range(MAX_STREAMS)]
    await operator.open(
        "/-/new", [("do", "save"), ("slug", "port"), ("pageSize", "0"), *(("stream", s) for s in streams)]
    )
    assert operator.problem == "Use a number from 1 to 200."
    assert operator.all("//ul[@id='streams']//@value") == streams


async def test_tuning_a_sentence(app, grant, settings, serve, operator, ode, save):
    for title in ("Ferry delayed", "Bread prices rise"):
        ode.add("quay", title, datetime.now(UTC), title=title)
    await save("picks", "news:quay", prompt="Ferry")
    await run_to_end(app, grant, "picks", app.sift.run)
    assert (await operator.open("/picks")).titles == ["Ferry delayed"] and "No model is" in operator.text
    model = await scripted_model(serve, settings, judges(lambda story, topic: topic.lower() in story.lower()))
    run = await run_to_end(app, grant, "picks", app.sift.run)
    await operator.open(f"/-/runs/{run.id}?after={run.turn_count - 2}")
    assert "Story: Ferry delayed" in operator.text and "Written by a model Yes" in operator.text

    asked = len(model.requests)
    assert (await operator.open("/-/feeds/picks/verdicts")).titles == ["Bread prices rise"]
    assert "Nothing dropped" in (await operator.press("Move threshold", threshold="0")).text
    assert (await operator.press("Move threshold", threshold="nan")).status == 400
    assert (await operator.press("Move threshold", threshold="0.5")).titles == ["Bread prices rise"]
    await (await operator.open("/picks")).press("Less like this")
    assert "Ferry delayed" in operator.titles and len(model.requests) == asked

    await operator.press("Preview", prompt="Bread")
    await finish(app, grant, (await app.runs.list(grant, kinds=["preview"]))[0], app.sift.preview)
    rows = [row.text_content() for row in (await operator.open(operator.path)).all("//ul[@class='list']/li")]
    assert "Bread prices rise" in rows[0] and "Now picked" in rows[0]
    await operator.press("Use this sentence")
    assert operator.all("//p[@class='sentence']/text()") == ["Bread"] and "Queued" in operator.text


async def test_gates(operator, ode, save):
    await save("picks", "news:quay", prompt="Ferry")
    for path, close, reopen in (
        ("/-/feeds/picks/runs", "Switch runs off", "Allow runs"),
        ("/-/runs", "Close the gate for sift", "Open the gate for sift"),
    ):
        await (await operator.open(path)).press(close)
        assert "Runs are switched off" in (await (await operator.open("/picks")).press("Run now")).text
        await (await operator.open(path)).press(reopen)
    assert "Queued" in (await (await operator.open("/picks")).press("Run now")).text


async def test_a_minted_item_is_marked_among_verdicts(app, grant, settings, serve, operator, save):
    await app.catalog.mint(grant, title="Choir notes", markdown="In tune.", allowed_urls=[])
    await scripted_model(serve, settings, judges(lambda story, topic: False))
    await save("picks", "catalog:all", prompt="Ferry")
    await run_to_end(app, grant, "picks", app.sift.run)
    assert (await operator.open("/-/feeds/picks/verdicts")).titles == ["Choir notes"]
    assert "Written by a model" in operator.text
    preview = await run_to_end(app, grant, "picks", app.sift.preview, "preview", {"prompt": "Bread"})
    assert "Choir notes Written by a model" in (await operator.open(f"/-/runs/{preview.id}")).text
