"""A reader's days, in Chromium."""

import asyncio
from datetime import UTC, datetime, timedelta

from aiohttp import web
from playwright.async_api import expect

from headwater.access.sessions import LINK_PATH
from headwater.feeds.search import Wanted
from headwater.runs.agent.agent import Agent
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.model import judges, question, scripted_model
from tests.support.ode_source import START
from tests.support.publisher import post, rss
from tests.support.runs import finish, until

PHONE = {"width": 360, "height": 740}
BACK_TO_TAB = "document.dispatchEvent(new Event('visibilitychange'))"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def queued(app, grant, kind):
    async def newest():
        return next((run for run in await app.runs.list(grant, kinds=[kind]) if run.active), None)

    return await until(newest)


async def test_first_visit_shows_entries_and_failures_while_the_import_runs(app, grant, browse, site, serve):
    answer = asyncio.Event()

    async def slow(request):
        await answer.wait()
        return web.Response(text=rss(post(9, link=f"{site.base}/9"), title="Slow"))

    site.routes["/quick"] = rss(post(1), post(2))
    addresses = {"Quick": f"{site.base}/quick", "Gone": f"{site.base}/gone", "Slow": await serve(slow)}
    outlines = "".join(f'<outline text="{name}" xmlUrl="{url}"/>' for name, url in addresses.items())
    page = await browse(LINK_PATH + await app.access.sessions.create_link(grant, "operator"), signed_in=False)
    await button(page, "Sign in").click()
    await page.get_by_label("Bring your subscriptions").set_input_files(
        {"name": "a.opml", "mimeType": "text/xml", "buffer": f"<opml><body>{outlines}</body></opml>".encode()}
    )
    await button(page, "Import").click()

    await expect(page.get_by_text("Read 1 of 3 addresses, and 1 failed")).to_be_visible()
    await expect(page.locator("#failed li")).to_contain_text(["Gone: 127.0.0.1"])
    await expect(page.locator(".title")).to_have_text(["Post 2", "Post 1"])
    await page.get_by_role("link", name="Post 2").click()
    await expect(page.locator(".entry.open")).to_be_visible()
    answer.set()
    await expect(page.locator("#import")).to_contain_text("Done Read 2 of 3")
    await expect(page.locator(".entry.open")).to_be_visible()
    await page.get_by_role("link", name="Start reading").click()
    await expect(page.locator(".title")).to_have_text(["Post 9", "Post 1"])
    await expect(page.locator(".notes")).to_contain_text("404")

    # The site has no page for this entry, and the reader is told so.
    await page.get_by_role("link", name="Post 9").click()
    await button(page, "Fetch the full article").click()
    await expect(page.locator("#toast")).to_contain_text("404")
    article = "".join(f"<p>Paragraph {n} tells of the tide and the boats that wait.</p>" for n in range(9))
    site.routes["/9"] = {
        "body": f"<html><article>{article}</article>",
        "headers": {"Content-Type": "text/html"},
    }
    await button(page, "Fetch the full article").press("Enter")
    await expect(page.locator(".full", has_text="Paragraph 8")).to_be_focused()


async def test_scrolling_keys_and_new_entries(app, grant, browse, ode, save):
    ode.fill("quay", 50)
    # So many entries fail the filter that some pages come back empty.
    ode.fill("noise", 700, newest=START - timedelta(hours=1), step=1, summary="advert")
    ode.add("noise", "last", START - timedelta(days=1))
    ode.capabilities["maxPageSize"] = 20
    await save("port", "news:quay", "news:noise", filter=Filter(exclude="advert"))
    page = await browse("/port")
    entries = page.locator(".entry")

    for key in "jjjk":
        await page.keyboard.press(key)
    await expect(entries.nth(1)).to_be_focused()
    await page.keyboard.press("o")
    await expect(entries.nth(1).get_by_text("All of quay-1.")).to_be_visible()
    await page.keyboard.press("o")
    await expect(entries.nth(1).get_by_text("All of quay-1.")).to_be_hidden()
    for label, stored in (("Clipped", ["Entry quay-1"]), ("Clip", [])):
        await page.keyboard.press("s")
        await expect(entries.nth(1).locator("[data-clip]")).to_have_text(label)
        assert [item.title for item in (await app.search.find(grant, Wanted(clipped=True))).items] == stored

    await entries.nth(2).get_by_role("link", name="Original").focus()
    await page.keyboard.press("o")
    await expect(entries.nth(2).get_by_text("All of quay-2.")).to_be_visible()

    await entries.first.get_by_role("link", name="Report").click()
    await page.get_by_label("What should Harbour News know?").select_option(label="Its link is broken")
    await page.get_by_label("It goes to Harbour News").fill("jk: a 404")
    await button(page, "Send to Harbour News").click()
    await expect(page.get_by_text("Reported to Harbour News.")).to_be_visible()
    assert [(s["itemId"], s["reason"], s["note"]) for s in ode.signals] == [
        ("quay-0", "BROKEN_LINK", "jk: a 404")
    ]

    async def scrolled_to_the_end():
        await page.evaluate("scrollTo(0, document.body.scrollHeight)")
        return await page.get_by_text("That is everything.").count()

    await until(scrolled_to_the_end)
    assert await page.locator(".title").all_text_contents() == [
        *(f"Entry quay-{n}" for n in range(50)),
        "Entry last",
    ]

    for n in (1, 2):
        ode.add("quay", f"new-{n}", START + timedelta(minutes=n))
    await page.evaluate(BACK_TO_TAB)
    await expect(page.get_by_role("link", name="2 new entries")).to_be_in_viewport()

    await page.keyboard.press("?")
    await expect(page.get_by_text("Next and previous entry")).to_be_visible()
    await page.keyboard.press("Escape")
    await page.keyboard.press("/")
    await page.keyboard.type("joks")
    await expect(page.locator("#search")).to_have_value("joks")
    await page.keyboard.press("Enter")
    await page.wait_for_url("/-/search?q=joks")
    async with page.expect_navigation():
        await page.keyboard.press("r")
    await expect(page.get_by_label("Words")).to_have_value("joks")


async def test_a_phone_without_script(browse, site, save):
    site.routes["/feed"] = rss(*(post(n, description=f"Text {n} {'x' * 200}") for n in range(1, 4)))
    await save("port", f"rss:{site.base}/feed", page_size=2)
    page = await browse("/-/inbox", java_script_enabled=False, viewport=PHONE)
    await expect(page.locator("#feeds [href='/port']")).to_be_hidden()
    await button(page, "Menu").click()
    await page.locator("#feeds [href='/port']").click()
    await expect(page.locator(".title")).to_have_text(["Post 3", "Post 2"])
    await page.get_by_role("link", name="Load more").click()
    await page.get_by_role("link", name="Post 1").click()
    await expect(page.locator(".prose")).to_contain_text("Text 1")
    await button(page, "Clip").click()
    await expect(page.get_by_role("heading")).to_have_text(["Clips", "Post 1"])


async def test_the_editor_with_300_streams(app, grant, browse, ode, save):
    ode.fill("extra", 1)
    await save("port", *(f"news:berth-{n}" for n in range(300)))
    page = await browse("/-/feeds/port/edit")
    await page.get_by_label("Title").fill("The port")
    await page.get_by_label("Find a subscription").fill("berth")
    await button(page, "Untick these").click()
    await page.get_by_label("Find a subscription").fill("berth-29")
    await expect(page.locator("#streams li:visible")).to_have_count(11)
    await button(page, "Tick these").click()

    await button(page, "Harbour News").click()
    await page.get_by_label("Category").fill("extra")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="12 subscriptions")).to_be_visible()
    await expect(page.get_by_text("Added Harbour News · extra. Save to keep it.")).to_be_visible()
    await page.locator("#filter > summary").click()
    await button(page, "Narrower North").click()
    await page.get_by_label("The bay").check()
    await button(page, "Preview").click()
    await expect(page.locator(".title")).to_have_text(["Entry extra-0"])
    assert len((await app.feeds.get(grant, "port")).definition.streams) == 300

    await button(page, "Save").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("The port")
    saved = (await app.feeds.get(grant, "port")).definition
    assert (len(saved.streams), saved.streams[-1]) == (12, Stream("news", "extra"))
    assert saved.filter.facets == {"place": ("bay",)}


async def test_a_sentence_from_writing_to_asking(app, grant, settings, serve, browse, ode, save):
    now, go_on = datetime.now(UTC), asyncio.Event()
    for n, title in enumerate(["Ferry delayed", "Bread prices rise", "Choir concert"]):
        ode.add("quay", f"e{n}", now - timedelta(hours=n + 1), title=title)
    judge = judges(lambda story, topic: "Bread" not in story, otherwise="By **two hours**.")

    async def step(body):
        if "Choir" in (question(body) or [""])[0]:
            await go_on.wait()
        return judge(body)

    model = await scripted_model(serve, settings, step)
    await save("all", "news:quay")
    page = await browse("/-/new?mode=sift", timezone_id="Europe/Oslo")
    await page.get_by_label("The sentence").fill("Ferry news")
    await button(page, "Save and run").click()
    await button(page, "Cancel").click()
    await expect(page.locator("#status .tag")).to_have_text("Cancelled")
    assert (await app.feeds.get(grant, "ferry-news")).definition.timezone == "Europe/Oslo"

    await button(page, "Run now").click()
    working = asyncio.create_task(finish(app, grant, await queued(app, grant, "sift"), app.sift.run))
    await expect(page.locator(".title")).to_have_text(["Ferry delayed"])
    await expect(page.locator("#status .tag")).to_have_text("Running")
    await expect(page.locator("main").get_by_text("Ferry news")).to_have_count(1)

    await page.locator(".entry").get_by_role("link", name="Ask").click()
    await page.get_by_label("Ask about this entry").fill("By how much?")
    await page.keyboard.press("Enter")
    await finish(app, grant, await queued(app, grant, "ask"), Agent(app.tools, app.models).ask)
    await expect(page.locator(".entry .by-model")).to_have_text("Written by a modelBy two hours.")
    told = next(body for body in model.requests if not question(body))["messages"][1]["content"]
    assert "Ferry delayed" in told and "By how much?" in told
    await page.get_by_label("Ask a follow-up").fill("And why?")
    await page.keyboard.press("Enter")
    await finish(app, grant, await queued(app, grant, "ask"), Agent(app.tools, app.models).ask)
    await expect(page.locator(".entry [data-answer] summary")).to_have_text("By how much?")
    await expect(page.get_by_label("Ask a follow-up")).to_be_empty()
    told = [body for body in model.requests if not question(body)][-1]["messages"][1]["content"]
    assert all(said in told for said in ("clicked one entry", "By how much?", "By two hours.", "And why?"))

    # A pick that arrives now waits above, and leaves the answer where it is.
    await page.evaluate("scrollTo(0, 0)")
    go_on.set()
    await working
    await expect(page.locator("#status")).to_contain_text("Judged 3 of 3 entries")
    await expect(page.get_by_role("link", name="1 new entry")).to_be_visible()
    await expect(page.locator(".entry .by-model").last).to_be_visible()

    await page.get_by_role("link", name="Tune").click()
    bread = page.locator(".entry", has_text="Bread")
    await button(bread, "More like this").click()
    await expect(button(bread, "More like this")).to_have_attribute("aria-pressed", "true")
    await expect(button(bread, "More like this")).to_be_focused()
    await page.get_by_role("link", name="Picks").click()
    await expect(page.locator(".title")).to_have_text(["Ferry delayed", "Bread prices rise", "Choir concert"])
