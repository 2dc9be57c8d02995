"""A morning's reading in Chromium: the keys, the counts and the reader's place."""

import pytest
from playwright.async_api import expect

from headwater.config.feed import Definition
from headwater.web.auth import SESSION_COOKIE
from tests.support.items import address, entry, follow_streams, store, tell_one_story
from tests.support.runs import until
from tests.support.server import sign_in

PHONE = {"width": 360, "height": 740}
BACK_TO_TAB = "document.dispatchEvent(new Event('visibilitychange'))"


@pytest.fixture
async def papers(app, grant):
    """Two subscriptions with 50 entries each. `Post 0` is the newest, and shares a story with 3 and 25."""
    papers = await follow_streams(app, grant, 2)
    for side, paper in enumerate(papers):
        posts = (entry(f"Post {n}", -n, body=f"<p>All of {n}.</p>") for n in range(side, 100, 2))
        await store(app, grant, paper, *posts)
    await tell_one_story(app, grant, "Post 0", "Post 3", "Post 25")
    await tell_one_story(app, grant, "Post 75", "Post 99")
    await app.feeds.put(grant, "odd", Definition(streams=(address(1),)))
    return papers


def card(page, title):
    return page.locator(".entry", has=page.get_by_role("link", name=title, exact=True))


async def scroll_to(page, title):
    async def loaded():
        await page.evaluate("scrollTo(0, document.body.scrollHeight)")
        return await card(page, title).count()

    await until(loaded)
    await card(page, title).evaluate("(entry) => entry.scrollIntoView()")


async def test_the_keys_mark_and_the_counts_follow(browse, papers):
    page = await browse("/all", viewport={"width": 1366, "height": 720})
    unread = page.locator("#feeds [data-count='/all']")

    async def leave_by(key):
        async with page.expect_navigation():
            await page.keyboard.press(key)

    await page.get_by_role("link", name="Subscriptions in odd").click()
    await page.keyboard.press("/")
    for key in ("Escape", "j", "x"):
        await page.keyboard.press(key)
    await expect(page.locator("[data-folded-into] .title")).to_have_text(["Post 3", "Post 25"])
    for key, left in (("x", "100"), ("m", "97"), ("m", "100"), ("o", "97"), ("j", "96")):
        await page.keyboard.press(key)
        await expect(unread).to_have_text(left)
    await expect(page.locator(".entry.open .prose")).to_have_text("All of 1.")
    await page.keyboard.press("Tab")
    await expect(card(page, "Post 1").get_by_role("link", name="Paper 1")).to_be_focused()
    await expect(page.locator("#feeds .held a")).to_have_text(["Paper 147"])

    await leave_by("c")
    await expect(page.locator(".entry").nth(19)).to_be_in_viewport(ratio=1)
    await expect(page.locator("#feeds .held a")).to_have_text(["Paper 147"])
    await page.get_by_text("View", exact=True).click()
    async with page.expect_navigation():
        await page.get_by_role("button", name="When I scroll past it").click()
    await card(page, "Post 9").evaluate("(entry) => entry.scrollIntoView()")
    await expect(unread).to_have_text("90")

    await leave_by("A")
    await expect(page.get_by_text("Nothing unread")).to_be_visible()
    await leave_by("z")
    await expect(unread).to_have_text("90")
    await leave_by("J")
    await expect(page.get_by_role("heading", level=1)).to_have_text("odd")


async def test_a_phone_keeps_the_place_without_the_page_cache(app, grant, client, browse, papers):
    page = await browse("/all", viewport=PHONE)
    place = card(page, "Post 70")
    # It joins a story whose first entry is on the page already, so no fold there has it.
    await tell_one_story(app, grant, "Post 1", "Post 85")
    await scroll_to(page, "Post 85")
    await tell_one_story(app, grant, "Post 85")
    await scroll_to(page, "Post 70")
    await place.get_by_role("link", name="Post 70").click()
    await expect(page.locator("#feeds [data-count='/all']")).to_have_text("99")
    top = (await place.bounding_box())["y"]

    async def is_level():
        return (await place.bounding_box())["y"] == pytest.approx(top, abs=2)

    async def is_back():
        assert await page.evaluate("window.samePage") is None
        await expect(place.get_by_text("All of 70.")).to_be_in_viewport()
        await until(is_level)
        titles = await page.locator(".title").all_text_contents()
        assert titles[:69] == [f"Post {n}" for n in range(71) if n not in (3, 25)]
        await page.evaluate("window.samePage = true")

    await page.evaluate("window.samePage = true")
    await place.get_by_role("link", name="Paper 0").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Paper 0")
    await store(app, grant, papers[0], entry("Early", -500), entry("Fresh", 1), entry("Fresher", 2))
    await page.go_back()
    await is_back()
    await page.reload()
    await is_back()

    await page.get_by_role("link", name="3 new entries").click()
    await expect(page.locator(".title")).to_have_text(["Fresher", "Fresh", "Early"])
    await page.go_back()
    await is_back()

    await page.context.clear_cookies()
    await page.evaluate(BACK_TO_TAB)
    await page.get_by_role("link", name="Sign in again").click()
    await page.wait_for_url("**/sign-in?next=%2Fall")
    await page.context.add_cookies(
        [{"name": SESSION_COOKIE, "value": await sign_in(app), "url": client.base}]
    )
    await page.goto("/all")
    await is_back()

    # The three were never on this list, so they stay unread.
    await page.get_by_role("button", name="Mark all read").first.click()
    await expect(page.locator(".title")).to_have_text(["Fresher", "Fresh", "Early"])
