"""Makes `0001-lived-in.zip`, a home with all that the upgrade to format 0002 treats specially.

It needs the code of release 0.1.0. Copy it into that release's `tests/`, and run it there with pytest.
"""

import json
from pathlib import Path

from headwater.feeds.definition import Definition
from headwater.feeds.pager import PageRequest

from headwater import clock
from headwater.operations.backup import back_up
from headwater.runs.digest import Digest
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.model import judges, scripted_model
from tests.support.publisher import item, rss
from tests.support.runs import run_to_end
from tests.support.sifting import LIVE, Sifting, ago, knows_volcanoes

PICKS = Stream("catalog", "feed:found")


async def test_store_a_home(app, grant, serve, settings, advance):
    advance(-11 * 86400)
    sifting = await Sifting().start(app, grant, serve)
    site, publish = sifting.site, sifting.publish
    (settings.home / "sources/brief.yaml").write_text(
        "protocol: rss\nallowPrivateHosts: 127.0.0.1\nkeepDays: 9"
    )
    (settings.home / "sources/shelf.yaml").write_text("protocol: catalog")
    await app.access.users.add(grant, "ann", "correct horse")
    await app.access.projects.set_member(grant, "ann", "writer")
    await app.access.projects.create(grant, "work")
    await app.access.secrets.set(grant, "mail", "hunter2", None)
    ann, work = await app.access.projects.grant_of(grant, "ann"), await app.access.grants.operator("work")

    async def put(slug, *streams, by=grant, **fields):
        await app.feeds.put(by, slug, Definition(streams=streams, **fields))
        await app.pager.page(by, PageRequest(streams=streams), patient=True)

    async def titles(by, slug):
        return (await app.pager.page(by, PageRequest(feed=slug, page_size=200))).items

    async def visit(by, slug):
        newest = (await titles(by, slug))[0].published_at
        await app.feeds.visit(by, await app.feeds.get(by, slug), clock.to_micros(newest))

    def private(password):
        return Stream("rss", site.base.replace("//", f"//ann%40home:{password}@") + "/private")

    site.routes["/undated"] = rss(item("Undated notice", "https://undated.example/1", "u:1"))
    await put("brief", Stream("brief", f"{site.base}/undated"))
    advance(10 * 86400)
    await app.sync.tidy()
    for day in range(6, 0, -1):
        blog = await publish("blog", f"Harbour day {day}", ago(days=day))
    await publish("blog", "Lava on the road", ago(hours=9), link="https://www.wire.example/lava?utm_source=a")
    paper = await publish("paper", "Lava closes a road", ago(hours=8), link="https://wire.example/lava")
    await publish("paper", "Ferry is late", ago(hours=7))
    await publish("paper", "Ferry sails", ago(hours=6))
    await publish("private", "For members", ago(hours=5))
    left = await publish("left", "Gone quiet", ago(days=3))
    site.routes["/old"] = {"status": 301, "headers": {"Location": "{base}/private"}}
    moved = Stream("rss", private("third-sesame").selector.replace("/private", "/old"))
    sifting.add("Lava reaches the sea", ago(hours=4))
    sifting.add("Bakery opens", ago(hours=3))

    await put("all", blog, paper, LIVE, title="Everything")
    await put("members", private("open%2Fsesame"), private("other-sesame"), moved)
    await put("ferries", paper, filter=Filter(include="late"))
    await put("left", left)
    await app.feeds.delete(grant, "left")
    await put("found", LIVE, paper, blog, prompt="Volcanoes")
    await put("of-paper", paper, prompt="Ferries")
    sifting.feed = await app.feeds.get(grant, "found")
    await sifting.run()
    await app.verdicts.correct(grant, sifting.feed, (await sifting.verdicts())["Bakery opens"].id, True)
    await put("gone", blog, prompt="Boats")
    await put("kept", PICKS, Stream("shelf", "clips"), Stream("catalog", "feed:gone"))
    await app.feeds.delete(grant, "gone")
    for entry in (await titles(grant, "all"))[-2:]:
        await app.catalog.clip_item(grant, entry.id, {})
    await put("morning", blog, private("open%2Fsesame"), mode="digest")
    await put("weekly", PICKS, mode="digest")
    digest = Digest(app.http, app.access, app.pager, app.catalog, app.models).run
    await scripted_model(serve, settings, "Things happened.")
    for slug in ("morning", "morning", "weekly"):
        assert (await run_to_end(app, grant, slug, digest)).status == "done"
    await scripted_model(serve, settings, judges(knows_volcanoes))

    await put("news", blog, by=work)
    await put("all", blog, by=work, prompt="Volcanoes")
    await put("best", Stream("catalog", "feed:all"), paper, by=work)
    await run_to_end(app, work, "all", app.sift.run)

    await app.catalog.index()
    await visit(grant, "all")
    await visit(ann, "ferries")
    await visit(ann, "found")
    advance(3600)
    await publish("blog", "Lava cools")
    await publish("blog", "Backdated tide table", ago(days=20))
    await sifting.run()
    await app.catalog.index()
    # The last item is stored but not yet sanitised, as a stopped server leaves it.
    app.catalog.index_soon = lambda: None
    sifting.posts["paper"]["x"] = item(
        "Unwashed", "https://paper.example/x", "x", None, "&lt;script>x&lt;/script>Soap"
    )
    await publish("paper", "Ferry sails", ago(hours=7))
    app.catalog._chunks._on_stale = lambda: None

    shown = {
        f"{by.project}/{feed.slug}": [[entry.id, entry.title] for entry in await titles(by, feed.slug)]
        for by in (grant, work)
        for feed in await app.feeds.list(by)
    }
    facts = {"now": clock.now(), "site": site.base, "routes": site.routes, "live": sifting.ode.items("wire")}
    # These name servers that end with this test.
    for document in (settings.home / "sources/ode.yaml", *settings.home.glob("models/*")):
        document.unlink()
    stored = Path(__file__).with_name("0001-lived-in.zip")
    back_up(settings, stored)
    stored.with_suffix(".json").write_text(json.dumps(facts | {"shown": shown}, indent=1) + "\n")
