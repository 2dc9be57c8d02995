from headwater.config.feed import Definition
from headwater.timeline.entry import Stream
from tests.support.apps import LABEL, STARRED, Phone
from tests.support.items import address
from tests.support.people import member
from tests.support.publisher import Publisher, post, rss
from tests.support.sifting import Sifting

NEWS = "News & views"


async def test_subscribing_filing_and_leaving(app, grant, client, phone, serve):
    site = await Publisher().start(serve)
    site.routes = {
        "/": {
            "body": '<html><link rel="alternate" type="application/rss+xml" href="/feed?key=hush1234567890">',
            "headers": {"Content-Type": "text/html"},
        },
        "/feed": rss(post(1), site=site.base),
        "/other": rss(post(4), post(3), post(2), title="Other", site=site.base),
        "/favicon.ico": {"body": b"icon", "headers": {"Content-Type": "image/vnd.microsoft.icon"}},
    }
    added = (await phone.send("subscription/quickadd", {"quickadd": site.base + "/"}, quickadd="x")).json()
    stream = added["streamId"]
    assert (added["numResults"], added["streamName"]) == (1, "Harbour Notes")
    assert await phone.sync() == ({"Harbour Notes: Post 1"}, set())
    again = await phone.send("subscription/quickadd", {"quickadd": phone.subscriptions["Harbour Notes"].url})
    assert again.json()["streamId"] == stream
    failed = (await phone.send("subscription/quickadd", {"quickadd": site.base + "/none"})).json()
    assert failed["numResults"] == 0 and "404" in failed["error"]

    icon = phone.subscriptions["Harbour Notes"].icon_url.removeprefix(client.base)
    assert [(await client.get(icon, token=None)).body for _ in range(2)] == [b"icon"] * 2
    assert site.paths().count("/favicon.ico") == 1
    assert (await client.get(icon[:-24] + "0" * 24, token=None)).status == 404

    await phone.change("subscription/edit", ac="edit", s=stream, t="Harbour", a=LABEL + "C++ / Båt")
    # RSS Guard puts all of it in the query.
    await phone.send("subscription/edit", "T=", ac="subscribe", s=f"feed/{site.base}/other", a=LABEL + "Sea")
    assert await phone.lists() == {"C++ / Båt": {"Harbour"}, "Sea": {"Other"}}
    newest = await phone.send("stream/contents/" + phone.subscriptions["Other"].id, n=2)
    assert [item.title for item in phone.take(newest).items] == ["Post 4", "Post 3"]
    in_path = await phone.send("stream/contents/user/-/label/C++%20%2F%20B%C3%A5t")
    assert [item.name for item in phone.take(in_path).items] == ["Harbour: Post 1"]
    await phone.change("subscription/edit", ac="edit", s=stream, a=LABEL + "Sea", r=LABEL + "C++ / Båt")
    await phone.change("rename-tag", s=LABEL + "Sea", dest=LABEL + "Coast")
    assert await phone.lists() == {"Coast": {"Harbour", "Other"}}
    assert (await app.feeds.get(grant, "sea")).title == "Coast"

    opml = (await phone.send("subscription/export")).body
    await phone.change("disable-tag", s=LABEL + "Coast")
    for _ in range(2):
        await phone.change("subscription/edit", ac="unsubscribe", s=stream)
    assert await phone.lists() == {"": {"Other"}}
    assert "OPML" in (await phone.send("subscription/import", b"no export", 400)).text
    await phone.send("subscription/import", opml)
    assert await phone.lists() == {"Coast": {"Harbour", "Other"}}

    await phone.tag(["Harbour: Post 1"], a="user/-/state/com.google/read")
    trail = await app.access.audit.list(grant)
    assert {row.tool.rpartition("/")[2] for row in trail} == {
        "quickadd", "edit", "import", "rename-tag", "disable-tag",
    }  # fmt: skip
    assert {"do": "unsubscribe", "title": "Harbour"} in [row.arguments for row in trail]
    assert "hush" not in repr(trail)


async def test_an_app_destroys_nothing_that_it_cannot_see(app, grant, phone, home):
    live = Stream("usgs", "m6")
    await app.feeds.put(grant, "news", Definition(title=NEWS, streams=(address(0), live)), fetch=False)
    await app.feeds.put(grant, "all", Definition(), fetch=False)
    await phone.lists()
    buy, paper = phone.subscriptions["buy"].id, phone.subscriptions["Paper 0"].id

    await phone.change("subscription/edit", ac="edit", s=buy, t="buy", a=[LABEL + NEWS, LABEL + "Shop"])
    assert await phone.lists() == {NEWS: {"Paper 0", "buy"}, "Shop": {"buy"}}
    await phone.change("subscription/edit", ac="edit", s=buy, r=LABEL + "Shop")
    await phone.change("subscription/edit", ac="edit", s=paper, r=LABEL + NEWS)
    assert await phone.lists() == {NEWS: {"buy"}, "": {"Paper 0"}}
    for change in ({"ac": "unsubscribe"}, {"ac": "edit", "t": "Sell"}):
        assert "Edit page" in (await phone.send("subscription/edit", {"s": buy, **change}, 409)).text
    await phone.change("disable-tag", s=LABEL + NEWS)
    assert await phone.lists() == {"": {"Paper 0", "buy"}}
    assert (await app.feeds.get(grant, "news")).definition.streams == (live,)
    assert await app.feeds.get(grant, "buy") == home.feed


async def test_a_writer_s_star_on_a_pick_is_more_like_this(app, grant, client, phone, serve):
    sifting = await Sifting().start(app, grant, serve)
    sifting.add("Lava reaches the road")
    await sifting.run()
    ada = await member(app, "ada", "reader")
    hers = await Phone(client).sign_in(await app.access.tokens.create(ada, "phone"), "ada")
    pick = "found: Lava reaches the road"

    for person, wanted in ((hers, None), (phone, True)):
        await person.sync()
        await person.tag([pick], a=STARRED)
        assert await person.sync() == ({pick}, {pick})
        assert (await sifting.verdicts())["Lava reaches the road"].wanted is wanted
