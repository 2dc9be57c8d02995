import base64

from playwright.async_api import expect

from headwater import clock
from headwater.access.logins import Login
from headwater.subscriptions.service import Changes
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.id_lists import pack_ids, unpack_ids
from tests.support.people import member_session
from tests.support.publisher import Publisher, item, post, rss


def listed(visitor):
    return visitor.all("//ul[@id='subscriptions']//a/text()")


async def follow(app, grant, site, *names, feeds=()):
    ids = []
    for name in names:
        site.routes.setdefault(f"/{name}", rss(post(1), title=name))
        stream = Stream("rss", f"{site.base}/{name}")
        ids.append((await app.subscriptions.follow(grant, stream, Changes(title=name, feeds=feeds))).id)
    await app.sync.ready(grant.project_id, ids, 30)
    return list(map(str, ids))


async def held(app, grant, id):
    return [feed.slug for feed in (await app.config.of(grant.project_id)).holders.get(int(id), ())]


def test_id_lists():
    assert pack_ids([9, 3, 4, 5, 7, 3]) == "3-5.7.9"
    assert unpack_ids("3-5.7.x.9-2") == {3, 4, 5, 7}
    assert len(unpack_ids("1-999999999999999999.5-99999999")) == 100_000


async def test_finding_moving_pausing_and_unfollowing_several(app, grant, operator, site, ode, save):
    today = clock.from_micros(clock.now()).isoformat()
    site.routes |= {"/gone": {"status": 404}, "/wire": rss(*(item(f"N{n}", date=today) for n in range(70)))}
    gone, old, wire = await follow(app, grant, site, "gone", "old", "wire", feeds=("port",))
    live = str((await app.subscriptions.follow(grant, Stream("news", "quay"))).id)
    await save("ferries", f"rss:{site.base}/old", filter=Filter(text="ferry"))
    assert listed(await operator.open("/-/subscriptions")) == ["gone", "Harbour News · quay", "old", "wire"]
    for tab, name in (("failing", "gone"), ("silent", "old"), ("noisy", "wire")):
        assert listed(await operator.open(f"/-/subscriptions?show={tab}")) == [name]
    assert listed(await operator.open("/-/subscriptions?q=QUAY")) == ["Harbour News · quay"]

    assert "Tick at least one" in (await (await operator.open("/-/subscriptions")).press("Pause")).problem
    assert "Choose a folder" in (await operator.press("Move", id=[old, live])).problem
    assert "Moved 2 subscriptions" in (await operator.press("Move", newFolder="Новости")).text
    assert await held(app, grant, old) == ["all", "ferries", "novosti"]
    await (await operator.open("/-/subscriptions?in=port")).press("Move", id=wire, folder="all")
    assert (listed(operator), await held(app, grant, wire)) == (["gone"], ["all"])

    await (await operator.open("/-/subscriptions")).press("Pause", id=gone)
    await (await operator.press("Pause", id=[gone, old])).press("Undo")
    assert listed(await operator.open("/-/subscriptions?show=paused")) == ["gone"]
    await (await operator.open("/-/subscriptions")).press("Unfollow", id=[old, live])
    assert listed(operator) == ["gone", "wire"]
    assert len(listed(await operator.press("Undo"))) == 4
    assert await held(app, grant, old) == ["all", "ferries", "novosti"]
    await (await operator.open(f"/-/subscriptions/{wire}")).press("Unfollow")
    assert listed(await operator.open("/-/subscriptions?show=unfollowed")) == ["wire"]
    assert "Restored wire" in (await operator.press("Restore", id=wire)).text

    site.routes["/old"], asked = rss(post(1), post(2)), site.paths().count("/gone")
    await (await operator.open("/-/subscriptions")).press("Check all now")
    await app.sync.ready(grant.project_id, [int(old), int(wire)], 30)
    assert "The check is done" in (await operator.open(operator.path)).text
    assert (await operator.open(f"/-/streams/{old}")).titles == ["Post 2", "Post 1"]
    assert site.paths().count("/gone") == asked


async def test_settings_change_only_what_was_changed(app, grant, operator, site, ode, save):
    (id,) = await follow(app, grant, site, "quay", feeds=("port",))
    await operator.open(f"/-/subscriptions/{id}")
    assert "not a space" in (await operator.press("Save", title="   ")).problem
    await app.subscriptions.update(grant, id, Changes(paused=True, feeds=("all", "port", "town")))
    await operator.press("Save", title="Pier", on="full_text", feeds="all")
    saved = await app.subscriptions.get(grant, id)
    assert (saved.title, saved.full_text, saved.paused) == ("Pier", True, True)
    assert await held(app, grant, id) == ["all", "town"]
    assert "at least one feed" in (await operator.press("Save", feeds=[])).problem
    await (await operator.open(f"/-/subscriptions/{id}")).press("Use its own name")
    assert operator.all("//h1/text()") == ["quay"]

    live = await app.subscriptions.follow(grant, Stream("news", "quay"))
    await (await operator.open(f"/-/subscriptions/{live.id}")).press("Save", on="keep")
    assert (await app.subscriptions.get(grant, live.id)).keep


async def test_a_feed_that_needs_a_login(app, grant, operator, site, serve):
    site.routes["/paid"] = [{"status": 401}, rss(post(1))]
    await (await operator.open("/-/add")).press("Follow", address=f"{site.base}/paid")
    assert operator.all("//details[@open]//input[@name='login.password']")
    typed = {"username": "ada", "password": "p@ss:1", "header": "X-Key: k3y", "cookie": "s=c00kie"}
    await operator.press("Follow", **{f"login.{name}": value for name, value in typed.items()})
    assert operator.titles == ["Post 1"]
    (paid,) = await app.subscriptions.in_use(grant)
    assert paid.selector == f"{site.base}/paid"

    await (await operator.open(f"/-/subscriptions/{paid.id}")).press("Save and", **{"login.userAgent": "Owl"})
    basic = "Basic " + base64.b64encode(b"ada:p@ss:1").decode()
    for headers in (request["headers"] for request in site.requests[1:]):
        assert (headers["Authorization"], headers["X-Key"], headers["Cookie"]) == (basic, "k3y", "s=c00kie")
    assert site.requests[-1]["headers"]["User-Agent"] == "Owl"
    seen = operator.source + repr(await app.access.audit.list(grant))
    assert not any(secret in seen for secret in ("p@ss", "k3y", "c00kie"))
    await operator.press("Save and", **{"login.header": "nonsense"})
    assert operator.all("//*[@aria-invalid]/@name") == ["login.header"]
    await operator.press("Remove them all")
    assert await app.access.logins.get(paid.id) == Login()

    other = await Publisher().start(serve)
    other.routes["/feed"] = rss(post(1))
    site.routes["/"] = f'<html><link rel="alternate" type="application/rss+xml" href="{other.base}/feed">'
    await (await operator.open("/-/add")).press("Follow", address=site.base, **{"login.cookie": "s=1"})
    assert "another server" in operator.problem
    assert not any("Cookie" in request["headers"] for request in other.requests)


async def test_following_again_says_so(app, grant, operator, site, save):
    (id,) = await follow(app, grant, site, "quay")
    await save("port")
    site.routes |= {
        "/old": {"status": 301, "headers": {"Location": "/quay"}},
        "/short": {"status": 302, "headers": {"Location": "/old"}},
        "/quay/": site.routes["/quay"],
        "/": '<html><link rel="alternate" type="application/rss+xml" href="/short">',
    }
    for path in ("/quay", "/quay/", "/old", "/short", "/"):
        await (await operator.open("/-/add")).press("Follow", address=site.base + path, feed="port")
        assert "You already follow this" in operator.text and operator.all("//h1/text()") == ["quay"]
    assert len(await app.subscriptions.in_use(grant)) == 1
    assert await held(app, grant, id) == ["all", "port"]


async def test_a_reader_neither_sees_nor_searches_addresses(app, grant, visitor, site):
    site.routes["/hush"] = rss(post(1))
    one = await app.subscriptions.follow(grant, Stream("rss", f"{site.base}/hush"), Changes(title="Quay"))
    reader = visitor(await member_session(app, "ada", "reader"))
    for path in ("/-/subscriptions", f"/-/subscriptions/{one.id}"):
        assert "Quay" in (await reader.open(path)).text and "hush" not in reader.source
        assert not reader.all("//main//form[@method='post']//button")
    assert listed(await reader.open("/-/subscriptions?q=hush")) == []


async def test_a_thousand_are_paged_and_can_be_changed_at_once(app, grant, operator, site):
    lines = (
        f'<outline text="The harbour journal, part {n}" category="Folder {n % 20}" xmlUrl="{site.base}/{n}"/>'
        for n in range(1000)
    )
    await app.opml.take_in(grant, f"<opml><body>{''.join(lines)}</body></opml>".encode(), fetch=False)
    await operator.open("/-/subscriptions?page=99")
    assert "Page 20 of 20" in operator.text and len(operator.reply.body) < 60_000
    await operator.press("Unfollow", id=operator.all("//*[@class='row ticking']//input/@value"))
    assert "Unfollowed 1,000 subscriptions" in operator.text
    assert await app.subscriptions.in_use(grant) == []


async def test_on_a_phone(app, grant, browse, site):
    await follow(app, grant, site, "pier", "quay", "w" * 150, feeds=("port",))
    page = await browse("/-/subscriptions", viewport={"width": 360, "height": 640})
    await page.get_by_role("button", name="Tick all").click()
    await page.get_by_role("checkbox", name="pier").uncheck()
    await expect(page.get_by_role("button", name="Unfollow")).to_be_in_viewport()
    assert await page.evaluate("document.documentElement.scrollWidth") <= 360
    await page.get_by_label("Or to a new folder").fill("Town")
    await page.keyboard.press("Enter")
    await expect(page.locator("#subscriptions bdi")).to_have_text(["port", "Town", "Town"])
    await page.get_by_role("button", name="Check all now").click()
    await expect(page.locator("#checking")).to_contain_text("The check is done")
