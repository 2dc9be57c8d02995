from playwright.async_api import expect

from headwater.config.feed import Definition
from headwater.feeds.mutes import NewMute
from headwater.runs.digest import Digest
from headwater.timeline.entry import Stream
from tests.support.items import entry, follow_streams, store
from tests.support.runs import run_to_end

FERRY = "Island ferry <b>stops</b> for ice"


async def morning(app, grant):
    wire, other, blog = await follow_streams(app, grant, 3)
    await store(app, grant, wire, *(entry(f"wire {n}", n) for n in range(110)), entry("football"))
    for paper in (wire, other):
        await store(app, grant, paper, entry(FERRY, url=f"https://{paper}.example/ferry"))
    await store(app, grant, blog, entry("essay", body="<p>All of the essay.</p>"))
    await app.mutes.add(grant, NewMute("words", "football"))
    await app.stories.fold_new()
    return wire


async def follow_link(visitor, text):
    return await visitor.open(visitor.all(f"//main//a[starts-with(., '{text}')]/@href")[0])


async def test_without_a_script_every_fold_opens_and_done_can_be_undone(app, grant, operator, client):
    wire = await morning(app, grant)
    await operator.open("/")
    assert operator.path == "/-/feeds/all/catch-up"
    assert "113 unread" in operator.text and "1 muted" in operator.text
    assert operator.titles == [FERRY, "essay", *(f"wire {n}" for n in range(109, 104, -1)), "football"]
    assert (await follow_link(operator, "and 1 more")).titles == [FERRY]

    seen = (await follow_link(await operator.open("/"), "105 more")).titles
    seen += (await follow_link(operator, "Show more")).titles
    assert seen == [f"wire {n}" for n in range(104, -1, -1)]

    await operator.open("/")
    await store(app, grant, wire, entry("while reading"))
    assert (await operator.press("Done")).titles == ["while reading"]
    assert "Marked 113 entries read." in operator.text
    assert "114 unread" in (await operator.press("Undo")).text

    found = (await client.get("/api/v1/catch-up?feed=all")).json()
    assert (await client.post("/api/v1/read", {"feed": "all", "cursor": found["cursor"]})).json()[
        "count"
    ] == 114
    assert (await operator.open("/")).path == "/all"
    assert "You are all caught up" in (await operator.open("/-/feeds/all/catch-up")).text
    assert "Nothing is left here" in (await operator.open("/-/feeds/all/catch-up?section=stories")).text


async def test_a_digest_leads_to_the_catch_up_of_what_it_read(app, grant, operator, ode):
    await morning(app, grant)
    ode.fill("quay", 60)
    ode.fail("square", status=400)
    live = (Stream("news", "quay"), Stream("news", "square"))
    await app.feeds.put(grant, "daily", Definition(includes=("all",), streams=live, mode="digest"))
    mode = Digest(app.settings, app.db, app.outbox, app.arrivals, app.catalog, app.models).run
    await run_to_end(app, grant, "daily", mode)
    assert "Written by a model" not in (await operator.open("/daily")).text

    await follow_link(operator, "Open the catch-up")
    assert "113 unread" in operator.text
    assert operator.all("//*[@id='live']//summary/i/text()") == ["50+"]
    assert "square" in operator.all("//*[contains(@class, 'notes')]")[0].text_content()
    assert "Nothing unread so far" in (await operator.press("Done")).text


async def test_on_a_phone_entries_and_stories_open_in_place(app, grant, browse):
    await morning(app, grant)
    page = await browse("/", viewport={"width": 360, "height": 740})
    await page.get_by_text("and 1 more").click()
    await expect(page.get_by_role("link", name=FERRY)).to_have_count(2)
    await page.get_by_role("link", name="essay").click()
    await expect(page.get_by_text("All of the essay.")).to_be_visible()
    await page.locator("#subscription summary").click()
    await expect(page.get_by_role("link", name="wire 105")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    await page.keyboard.press("A")
    await expect(page.get_by_text("You are all caught up")).to_be_visible()
