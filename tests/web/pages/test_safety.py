"""What foreign text can and cannot do in a browser, and the accessibility of every page."""

from datetime import UTC, datetime
from xml.sax.saxutils import escape

from axe_playwright_python.base import AXE_SCRIPT
from msgspec.structs import replace
from playwright.async_api import expect

from headwater.web.pages.assets import _FILES
from tests.support.model import judges, scripted_model
from tests.support.publisher import item, post, rss
from tests.support.runs import run_to_end

SCRIPT = """"'><script>alert(1)</script><img src=x onerror=alert(2)>"""
BODY = (
    '<p onclick="alert(3)" style="position:fixed">Words</p><script>alert(4)</script>'
    '<a href="javascript:alert(5)">trap</a><iframe src="https://third.example/frame"></iframe>'
    '<img src="{site}/dot.png" srcset="https://third.example/2x.png 2x" onload="alert(6)">'
    '<video poster="https://third.example/poster.png"></video><svg onload="alert(7)"></svg>'
    '<link rel="stylesheet" href="https://third.example/a.css">'
    '<form action="/-/sign-out"><button>x</button></form>'
)
# Pages share their head, so they take turns in one tab: loading axe anew for each costs more than the audit.
AUDIT = """async ([pages, options]) => {
  const faults = [];
  for (const [name, html] of Object.entries(pages)) {
    const page = new DOMParser().parseFromString(html, "text/html");
    document.title = page.title;
    document.body.replaceWith(page.body);
    const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
    for (const { id, nodes } of violations) faults.push(...nodes.map(({ html }) => `${name}: ${id} ${html}`));
    if (document.documentElement.scrollWidth > innerWidth) faults.push(`${name}: wider than its window`);
  }
  return faults;
}"""
PICTURE = {"body": _FILES["icon-192.png"], "headers": {"Content-Type": "image/png"}}


async def test_hostile_text_stays_text_and_no_third_party_is_asked(app, grant, browse, site, ode, save):
    body = BODY.format(site=site.base)
    synced = item(escape(escape(SCRIPT)), "javascript:alert(8)", "1", "2024-03-01", escape(body))
    audio = f'<enclosure url="{site.base}/talk.mp3" type="audio/mpeg"/></item>'
    site.routes |= {"/dot.png": PICTURE, "/feed": rss(synced.replace("</item>", audio), title=escape(SCRIPT))}
    ode.add(
        "quay",
        SCRIPT,
        title=SCRIPT,
        author=SCRIPT,
        summary=SCRIPT + "!",
        body="<p>Live</p>" + BODY.format(site=ode.url),
        url=f"https://news.example/{SCRIPT}",
        imageUrl="javascript:alert(9)",
        controlUrl="javascript:alert(10)",
        tags=[SCRIPT],
        extras={"depth": SCRIPT},
    )
    markdown = f"{SCRIPT}\n\n![x](https://third.example/leak.png) [go](javascript:alert(11)) [out](https://third.example)"
    minted = await app.catalog.mint(grant, title=SCRIPT, markdown=markdown, allowed_urls=[])
    await save("port", f"rss:{site.base}/feed", "news:quay", title=SCRIPT)

    page = await browse("/port")
    await expect(page.get_by_role("heading", level=1)).to_have_text(SCRIPT)
    await expect(page.locator(".facts dd")).to_have_text(SCRIPT)
    for entry in await page.locator(".entry").all():
        await entry.locator("[data-open]").click()
        await expect(entry.locator(".prose")).to_contain_text("Words")
    await page.locator("[data-clip]").first.click()
    await expect(page.locator("[data-clip]").first).to_have_text("Clipped")
    picture = page.locator(".prose img").last
    await picture.scroll_into_view_if_needed()
    await expect(picture).to_have_js_property("naturalWidth", 192)
    await expect(page.locator("audio")).to_be_visible()
    assert "/talk.mp3" not in site.paths()

    active = (
        "main :is(script, iframe, video, link, [style], [onclick], [onerror], [onload], [href^=javascript])"
    )
    for path in (None, "/-/search?q=alert", "/-/feeds/port/edit", f"/-/items/{minted.id}"):
        if path:
            await page.goto(path)
        assert await page.locator(active).count() == 0
    await expect(page.get_by_text("Written by a model")).to_be_visible()
    assert await page.locator(".prose :is(a, img)").count() == 0


async def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(
    app, grant, settings, serve, browse, operator, site, ode, save
):
    site.routes["/feed"] = rss(post(1, description=escape(f'<p>Tides</p><img src="{site.base}/dot.png">')))
    site.routes["/dot.png"] = PICTURE
    now = datetime.now(UTC)
    ode.add("quay", "a", now, title="Ferry delayed", summary="By an hour.", extras={"depth": 4})
    ode.add("quay", "b", now, title="Storm", extras={"contentWarning": "Weather"})
    await scripted_model(serve, settings, judges(lambda story, topic: "Ferry" in story))
    await save("all", f"rss:{site.base}/feed", f"rss:{site.base}/gone", "news:quay")
    feed = await save("ferries", "news:quay", prompt="Ferries")
    run = await run_to_end(app, grant, "ferries", app.sift.run)
    as_run = replace(grant, feed_id=feed.id, run_id=run.id)
    note = await app.catalog.mint(as_run, title="Ferry notes", markdown="All *late*.", allowed_urls=[])
    await app.catalog.inbox.post(grant, note.id)
    await app.access.users.add(grant, "guest", role="reader")

    page = await browse("/all", viewport={"width": 1100, "height": 700})
    await page.get_by_role("link", name="Post 1").click()
    await page.get_by_role("link", name="Report").first.click()
    await expect(page.locator(".prose, .panel form")).to_have_count(2)
    pages = {"/all": await page.content()}
    for path in (
        *("/ferries", "/-/feeds/ferries/verdicts", "/-/feeds/ferries/edit", f"/-/runs/{run.id}?after=15"),
        *("/-/add", "/-/search?q=ferry", "/-/inbox", "/-/subscriptions", "/-/sources", "/-/models"),
        *("/-/tokens", "/-/people", "/-/runs", "/-/account", "/-/sign-in"),
    ):
        reply = await operator.open(path)
        assert (reply.path, reply.status) == (path, 200)
        pages[path] = reply.reply.text

    await page.evaluate(AXE_SCRIPT)
    contrast = {"runOnly": ["color-contrast"]}
    assert await page.evaluate(AUDIT, [{"bad": "<img>"}, {"runOnly": ["image-alt"]}]) == [
        "bad: image-alt <img>"
    ]
    faults = await page.evaluate(AUDIT, [pages, {}])
    await page.emulate_media(color_scheme="dark")
    # The menu is the same on every page, and a phone hides it.
    faults += await page.evaluate(AUDIT, [{"/all": pages["/all"]}, contrast])
    await page.set_viewport_size({"width": 340, "height": 700})
    assert faults + await page.evaluate(AUDIT, [pages, contrast]) == []

    tools = await page.context.new_cdp_session(page)
    problems = (await tools.send("Page.getInstallabilityErrors"))["installabilityErrors"]
    assert {problem["errorId"] for problem in problems} <= {"in-incognito"}
