from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape

from headwater.web.pages.reading.images import Images
from headwater.web.remote_images import MAX_IMAGE_BYTES
from tests.support.ode_source import START
from tests.support.people import member_session
from tests.support.publisher import post, rss

PNG = {"body": b"\x89PNG", "headers": {"Content-Type": "image/png"}}


async def test_home_is_the_first_visit_then_a_feed_then_everything(app, operator, visitor, ode, save, client):
    assert (await operator.open("/")).path == "/-/add"
    assert "No feeds yet" in (await visitor(await member_session(app, "guest", "reader")).open("/")).text
    await save("port", "news:quay")
    assert (await operator.open("/")).path == "/port"
    await save("all", "news:quay")
    assert (await operator.open("/")).path == "/all"
    assert (await client.get("/port")).status == 200
    assert (await operator.open("/nowhere")).status == 404
    assert (await operator.open("/port?cursor=x")).status == 400


async def test_an_entry_shows_what_its_source_declares(operator, ode, save):
    ode.add("quay", "a", url="https://news.example/same", extras={"depth": 0, "secret": "undeclared"})
    ode.add("quay", "d", START - timedelta(hours=1), extras={"depth": "https://charts.example/quay"})
    ode.add("pier", "b", START - timedelta(minutes=1), url="https://news.example/same")
    ode.add("pier", "c", START - timedelta(minutes=2), extras={"contentWarning": "Wrecks"})
    ode.fail("dock", status=403)
    await save("port", "news:quay", "news:pier", "news:dock")
    await operator.open("/port")
    assert operator.all("//dl[@class='facts']//text()") == ["Depth", "0", "Depth", "charts.example"]
    assert operator.all("//dl[@class='facts']//@href") == ["https://charts.example/quay"]
    assert "Also in Harbour News · pier" in operator.text
    assert operator.all("//details[not(@open)][summary='Content warning: Wrecks']//a/text()") == ["Entry c"]
    assert "Harbour News · dock" in operator.all("//*[contains(@class, 'notes')]")[0].text_content()
    assert operator.all("//a[@rel='next']/@data-wait")


async def test_a_failure_and_its_cooldown_are_one_note_in_a_scroll(operator, ode, save):
    ode.fill("quay", 3)
    ode.fail("dock")
    await save("port", "news:quay", "news:dock", page_size=1)
    first = (await operator.open("/port")).all("//@data-once")
    await operator.open(operator.all("//a[@rel='next']/@href")[0])
    assert len(first) == 1 and first[0] in operator.all("//@data-once")


async def test_a_signal_is_offered_only_where_accepted_and_a_refusal_keeps_the_note(
    operator, ode, site, save
):
    ode.add("quay", "a")
    site.routes["/feed"] = rss(post(1))
    await save("port", "news:quay", f"rss:{site.base}/feed")
    (link,) = (await operator.open("/port")).all("//a[starts-with(@href, '/-/signal')]/@href")
    ode.signal_status = 409
    await (await operator.open(link)).press("Send to Harbour News", what="REPORT:SPAM", note="Twice today")
    assert (operator.status, operator.value("note"), operator.value("what")) == (
        409,
        "Twice today",
        "REPORT:SPAM",
    )
    ode.signal_status = 202
    assert "Reported to Harbour News." in (await operator.press("Send")).text
    assert ode.signals[-1]["itemId"] == "a"


async def test_a_long_live_body_stays_off_the_page_and_is_clipped_whole(operator, ode, save):
    ode.add("quay", "a", body=f"<p>{'tide ' * 2000}the end</p>", extras={"depth": 7})
    await save("port", "news:quay")
    assert "the end" not in (await operator.open("/port")).source
    await operator.press("Clip")
    assert (operator.titles, operator.all("//dl[@class='facts']/*/dd/text()")) == (["Entry a"], ["7"])
    (report,) = operator.all("//a[starts-with(@href, '/-/signal')]/@href")
    assert report == "/-/signal?source=news&id=a"
    assert "the end" in (await operator.open(operator.all("//a[@data-open]/@href")[0])).text
    assert "No clips yet" in (await operator.press("Clipped")).text


async def test_full_text_on_demand_and_a_marked_summary(app, grant, operator, site, save):
    article = "".join(
        f"<p>Paragraph {n} tells of the tide, the quay and the boats that wait.</p>" for n in range(9)
    )
    site.routes["/feed"] = rss(post(1, link=f"{site.base}/1", description="A teaser."))
    await save("port", f"rss:{site.base}/feed")
    await operator.open((await operator.open("/port")).all("//a[@data-open]/@href")[0])
    await app.catalog.set_summary(grant, operator.path.rpartition("/")[2], "In short.", "tiny")
    assert "404" in (await operator.press("Fetch the full")).problem
    site.routes["/1"] = {
        "body": f"<html><body><article>{article}</article>",
        "headers": {"Content-Type": "text/html"},
    }
    await operator.press("Fetch the full")
    assert "Paragraph 8" in operator.text and "Fetch the full" not in operator.text
    assert operator.all("//*[@class='by-model']")[0].text_content() == "Summary written by tinyIn short."


async def test_search_narrows_and_highlights_and_the_inbox_empties(app, grant, operator, ode, site, save):
    audio = f'<enclosure url="{site.base}/talk.mp3" type="audio/mpeg"/></item>'
    site.routes["/feed"] = rss(post(1, title="Spring tides").replace("</item>", audio), post(2))
    await save("port", f"rss:{site.base}/feed")
    await save("other", "news:quay")
    await operator.open("/port")
    note = await app.catalog.mint(grant, title="Tide <notes>", markdown="Low at noon.", allowed_urls=[])
    await app.catalog.inbox.post(grant, note.id)
    for query, titles in {
        "": ["Tide <notes>", "Spring tides"],
        "origin=minted": ["Tide <notes>"],
        "kind=entry": ["Spring tides"],
        "feed=port": ["Spring tides"],
        "feed=other": [],
    }.items():
        assert (await operator.open(f"/-/search?q=tide&{query}")).titles == titles
        assert len(operator.all("//h2//mark")) == len(titles)
        assert operator.all("//audio/@aria-label") == [title for title in titles if title == "Spring tides"]
        assert bool(operator.all("//article//*[.='Written by a model']")) == ("Tide <notes>" in titles)
    assert (await operator.open("/-/inbox")).all("//*[@class='count']/text()") == ["1"]
    assert "Nothing is waiting" in (await operator.press("Dismiss")).text


async def test_a_reader_sees_no_address_and_no_control_of_a_writer(app, visitor, site, ode, save):
    site.routes["/feed"] = rss(post(1))
    ode.add("quay", "a", datetime.now(UTC))
    streams = (f"rss:{site.base}/feed?key=hush", f"rss:{site.base}/gone?key=hush", "news:quay")
    await save("port", *streams)
    await save("ferries", *streams, prompt="Ferries")
    reader = visitor(await member_session(app, "guest", "reader"))
    waiting, seen, actions = ["/port"], set(), set()
    while waiting:
        if (path := waiting.pop()) in seen or path.endswith((".atom", ".json")):
            continue
        seen.add(path)
        await reader.open(path)
        assert (path, reader.status, "hush" in reader.source) == (path, 200, False)
        waiting += reader.all("//a[starts-with(@href, '/')]/@href")
        actions |= {
            action.partition("?")[0].rpartition("/")[2]
            for action in reader.all("//form[@method='post'][.//button]/@action")
        }
    assert {"/-/subscriptions", "/-/streams/2", "/-/feeds/ferries/verdicts"} <= seen
    personal = {
        "apps",
        "clips",
        "all",
        "preferences",
        "clip",
        "mute",
        "mutes",
        "picks",
        "catch-up",
        "password",
        "tokens",
        "elsewhere",
    }
    assert actions == personal | {"ask", "share", "full-text", "sign-out"}


async def test_the_proxy_serves_only_signed_images_from_hosts_that_their_source_allows(
    app, grant, operator, visitor, site, save
):
    site.routes |= {
        "/feed": rss(post(1, description=escape(f'<p>Look</p><img src="{site.base}/a.png?x=1&amp;y=%2F">'))),
        "/a.png": PNG,
        "/large.png": {**PNG, "body": bytes(MAX_IMAGE_BYTES + 1)},
        "/a.svg": {"body": "<svg/>", "headers": {"Content-Type": "image/svg+xml"}},
        "/a.html": {"body": "<p>", "headers": {"Content-Type": "text/html"}},
    }
    await save("port", f"rss:{site.base}/feed")
    await operator.open((await operator.open("/port")).all("//a[@data-open]/@href")[0])
    (address,) = operator.all("//*[@class='prose']//img[@alt='']/@src")

    async def get(path, session=operator.session):
        return await operator.client.get(path, token=None, session=session)

    served = await get(address)
    assert (served.status, served.body, served.headers["Content-Type"]) == (200, b"\x89PNG", "image/png")
    assert "Referer" not in site.requests[-1]["headers"] and "Cookie" not in site.requests[-1]["headers"]
    asked, signer = len(site.requests), Images(app, grant)
    assert (await get(address.replace("a.png", "b.png"))).status == 403
    assert (await get(address, None)).status == 401
    assert (await get(address, await member_session(app, "guest", "admin", "other"))).status == 403
    assert "private address" in (await get(signer.address("catalog", f"{site.base}/a.png"))).text
    assert len(site.requests) == asked
    for name, status in (("large.png", 503), ("a.svg", 404), ("a.html", 404), ("gone.png", 404)):
        assert (await get(signer.address("rss", f"{site.base}/{name}"))).status == status


async def test_the_policy_starts_from_nothing(operator):
    for path in ("/-/add", "/-/sign-in", "/nowhere"):
        policy = (await operator.open(path)).reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none';") and "unsafe" not in policy, path
