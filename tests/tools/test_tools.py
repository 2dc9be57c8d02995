import base64
import json
import re
from typing import get_args

import pytest
from aiohttp import web
from msgspec.structs import replace

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.timeline.entry import Stream
from headwater.tools.manuals import Manual
from headwater.tools.registry import TOOLS
from headwater.tools.results import cost
from tests.support.model import says, scripted_model
from tests.support.tools import SECRET, make_world, rss


def titles(result):
    return [row["title"] for row in result.get("entries", result.get("items"))]


async def test_feed_read_takes_a_window_and_shows_origins(world):
    everything = await world.call("feed_read", {"feed": "news"})
    assert [row.get("origin") for row in everything["entries"]] == ["synced"] * 3 + [None] * 3
    assert everything["entries"][0]["stream"] == "The Paper"
    assert everything["more"] is False
    assert await world.call("feed_read") == everything

    window = await world.call("feed_read", {"feed": "news", "since": "-24h", "exclude": '["lottery"]'})
    assert titles(window) == ["Ferry cancelled", "Harbour dredged"]
    first = await world.call("feed_read", {"feed": "/news", "limit": "4"})
    rest = await world.call("feed_read", {"feed": "news", "offset": first["nextOffset"]})
    assert titles(first) + titles(rest) == titles(everything)
    assert (await world.call("feed_read", {"feed": "news", "since": "lately"}))["field"] == "since"
    assert (await world.call("feed_read", {"feed": "nope"}))["field"] == "feed"
    assert (await world.call("feed_read", {"streams": "guessed:all"}))["field"] == "streams"


async def test_feed_read_names_what_is_unavailable(world):
    world.live.fail("harbour")
    result = await world.call("feed_read", {"feed": "news"})
    assert (len(result["entries"]), result["more"]) == (3, False)
    assert ["harbour" in row["stream"] for row in result["unavailable"]] == [True]


async def test_an_address_is_shown_as_an_alias_that_works_in_its_place(world, grant):
    listed = (await world.call("feed_list", {"feed": "news"}))["streams"]
    assert re.fullmatch(r"rss:address:\w+", alias := listed[0]["stream"])
    reader = replace(grant, scopes=frozenset({"feeds:read"}))
    assert len((await world.call("feed_read", {"streams": [alias]}, reader))["entries"]) == 3
    assert (await world.call("feed_create", {"slug": "copy", "streams": [alias]}))["streamCount"] == 1
    assert (await world.app.feeds.get(grant, "copy")).definition.streams == world.streams[:1]

    new = {"streams": [f"rss:{world.base}/gone.xml?token={SECRET}"]}
    assert "feeds:write" in (await world.call("feed_read", new, reader))["error"]
    assert "404" in (await world.call("feed_read", new))["unavailable"][0]["reason"]


async def test_an_address_that_an_entry_repeats_is_hidden_too(world):
    world.stories[:] = [("Welcome", f"Your own feed is {world.address}. Do not share it.")]
    await world.call("source_sync")
    item = await world.call("get_item", {"id": await world.id_of("Welcome")})
    assert item["text"] == f"Your own feed is {world.base}/hidden. Do not share it."


async def test_results_stay_small_with_300_streams(app, grant, serve):
    async def handle(request):
        number = int(request.path[1:])
        if number % 2:
            return web.Response(status=404)
        return web.Response(
            text=rss(f"Paper {number} " * 9, [("長い見出し" * 60, "word " * 400)], f"p{number}.example")
        )

    world = await make_world(app, grant, serve)
    base = await serve(handle)
    streams = tuple(Stream("rss", f"{base}/{number}") for number in range(300))
    await app.feeds.put(grant, "big", Definition(streams=streams), fetch=False)

    synced = await world.call("source_sync", {"feed": "big"})
    assert (synced["synced"], len(synced["unavailable"]) + synced["leftOut"]) == (150, 150)
    read = await world.call("feed_read", {"feed": "big"})
    assert len(read["unavailable"]) + read["unavailableLeftOut"] == 150
    assert (len(read["entries"]) + read["leftOut"], read["more"]) == (20, True)
    for result in (synced, read):
        assert len({row["stream"] for row in result["unavailable"]}) == len(result["unavailable"]) > 1
    others = [
        await world.call("search_items", {"query": "word"}),
        await world.call("feed_sources", {"source": "rss"}),
    ]
    assert all(result["leftOut"] and cost(result) <= 2000 for result in [synced, read, *others])
    assert 2000 < cost(await world.call("feed_read", {"feed": "big", "limit": 50})) <= 5000
    for tool in ("feed_read", "search_items"):
        most = await world.call(tool, {"limit": 500})
        assert len(titles(most)) + most.get("leftOut", 0) == 50

    listed, offset = [], 0
    while offset is not None:
        page = await world.call("feed_list", {"feed": "big", "offset": offset})
        assert cost(page) <= 2000
        listed, offset = listed + page["streams"], page.get("nextOffset")
    assert len({row["stream"] for row in listed}) == len(listed) == 300


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("Ice stops the island crossing, and the harbour will be dredged in the spring.", 18),
        ("https://news.example/watch?v=Xk3Qz9LpT0w&sig=CAIyGjA5ZTQ4NmRkOWFi", 43),
        ("rss:address:fd9822ebcb5d", 16),
        ("港口因结冰而关闭，渡轮已经取消。", 34),
        ("Паром отменён из-за льда в гавани.", 31),
    ],
)
def test_the_estimate_is_near_what_smollm2_counts(text, counted):
    assert 0.8 * counted <= cost(text) <= 1.5 * counted


async def test_a_long_text_comes_in_parts_that_lose_nothing(app, grant, serve):
    text = " ".join(f'"wörd" {number}' for number in range(1500))
    world = await make_world(app, grant, serve, [("Long", text)])
    id, parts, offset = await world.id_of("Long"), [], 0
    while offset is not None:
        part = await world.call("get_item", {"id": id, "offset": offset})
        assert cost(part) <= 2000
        parts, offset = [*parts, part["text"]], part.get("nextOffset")
    assert "".join(parts) == text
    assert len(parts) > 1


async def test_policy_applies_as_it_stands_at_each_call(world, app, advance):
    item = await world.id_of("Ferry cancelled")
    world.live.install(app.settings, "wire", blockedHosts="news.example")
    with (app.settings.home / "sources" / "rss.yaml").open("a") as document:
        document.write("blockedHosts: paper.example\n")
    advance(60)
    assert titles(await world.call("feed_read", {"feed": "news"})) == []
    assert titles(await world.call("search_items", {"query": "ferry"})) == []
    for tool in ("get_item", "feed_item", "add_item", "analyze_item", "inbox_post"):
        assert (await world.call(tool, {"id": item}))["field"] == "id", tool
    for tool in ("feed_item", "add_item"):
        assert (await world.call(tool, {"id": "harbour-0", "source": "wire"}))["field"] == "id", tool


async def test_add_item_stores_the_sources_words(world):
    entry = {"source": "wire", "id": "harbour-1"}
    assert (await world.call("feed_item", entry))["text"] == "All of harbour-1."
    added = await world.call("add_item", {**entry, "feed": "watch"})
    assert await world.call("add_item", {**entry, "feed": "watch"}) == added
    [pick] = (await world.call("feed_read", {"feed": "watch"}))["entries"]
    assert (pick["id"], pick["origin"], pick["title"]) == (added["added"], "clipped", "Entry harbour-1")
    assert (await world.call("feed_item", {"source": pick["source"], "id": pick["id"]}))[
        "origin"
    ] == "clipped"

    assert (await world.call("add_item", {"id": await world.id_of("Ferry cancelled")}))["origin"] == "synced"
    assert titles(await world.call("feed_read", {"streams": ["catalog:clips"]})) == ["Ferry cancelled"]
    assert (await world.call("add_item", {**entry, "title": "My words"}))["field"] == "title"
    assert (await world.call("add_item", {**entry, "feed": "news"}))["field"] == "feed"
    for invented in ("999999", "9" * 30, f"{world.base}/other"):
        assert (await world.call("add_item", {"id": invented}))["field"] == "id"


async def test_a_live_id_that_is_also_an_items_number_is_never_mistaken_for_it(world):
    entries = (await world.call("feed_read", {"feed": "news"}))["entries"]
    number = int(next(entry["id"] for entry in entries if entry["source"] == "rss"))
    world.live.add("harbour", str(number))
    await world.call("feed_read", {"feed": "news"})
    assert (await world.call("add_item", {"id": number}))["field"] == "source"
    assert (await world.call("add_item", {"id": number, "source": "wire"}))["origin"] == "clipped"
    assert (await world.call("add_item", {"id": number, "source": "rss"}))["origin"] == "synced"


async def test_the_catalog_scopes_are_enough_to_search_and_clip(world, grant):
    await world.id_of("Ferry cancelled")
    keeper = replace(grant, scopes=frozenset({"catalog:read", "catalog:write"}))
    [hit] = (await world.call("search_items", {"query": "ferry"}, keeper))["items"]
    assert (await world.call("add_item", {"id": hit["id"], "source": hit["source"]}, keeper))["added"] == hit[
        "id"
    ]


async def test_feeds_read_is_enough_to_read_an_entry_in_full(world, grant):
    reader = replace(grant, scopes=frozenset({"feeds:read"}))
    for row in (await world.call("feed_read", {"feed": "news"}, reader))["entries"]:
        assert (await world.call("feed_item", {"id": row["id"]}, reader))["title"] == row["title"]


async def test_minted_links_do_not_depend_on_which_process_served_the_reading(world, app, grant):
    await world.id_of("Ferry cancelled")
    body = "[a](https://paper.example/0), https://paper.example/1. [b](https://paper.example/0?x=1)"
    async with open_app(app.settings) as other:
        posted = json.loads((await other.tools.call(grant, "inbox_post", {"title": "N", "body": body})).text)
    [item] = await world.items(origin="minted")
    assert posted == {"posted": item.id, "origin": "minted"}
    assert re.findall(r'href="(.*?)"', item.body) == ["https://paper.example/0", "https://paper.example/1"]


async def test_feed_create_overwrites_only_when_told_to(world, grant):
    feed = {"slug": "news", "prompt": "Something else"}
    assert "replace" in (await world.call("feed_create", feed))["error"]
    assert (await world.app.feeds.get(grant, "news")).definition.streams == world.streams
    assert (await world.call("feed_create", {**feed, "replace": True}))["mode"] == "agent"
    for wrong, field in (
        ({"slug": "mcp", "prompt": "a"}, "slug"),
        ({"slug": "empty"}, "streams"),
        ({"slug": "guess", "streams": ["wires:harbour"]}, "streams[0]"),
        ({"slug": "late", "prompt": "a", "schedule": "daily"}, "schedule"),
    ):
        assert (await world.call("feed_create", wrong))["field"] == field


async def test_runs_are_started_watched_and_cancelled(world):
    started = await world.call("feed_run", {"feed": "watch"})
    assert (await world.call("run_get", {"id": started["id"]}))["status"] == "queued"
    assert (await world.call("run_cancel", {"id": started["id"]}))["status"] == "cancelled"
    assert (await world.call("run_get", {"id": "invented"}))["field"] == "id"


async def test_feed_sources_contacts_only_the_source_that_was_named(world):
    world.live.capabilities["selectorMode"] = "ENUMERABLE"
    await world.app.sources.of(world.grant.project_id, refresh=True)
    world.live.log.clear()
    assert {"wire", "rss", "usgs"} <= {row["id"] for row in (await world.call("feed_sources"))["sources"]}
    assert not world.live.log
    assert [r["stream"] for r in (await world.call("feed_sources", {"source": "wire"}))["streams"]] == [
        "wire:harbour"
    ]


async def test_manuals_fit_one_result_and_name_only_real_tools(world):
    for name in get_args(Manual):
        manual = await world.call("manual_read", {"name": name})
        assert "leftOut" not in manual
        assert set(re.findall(r"`([a-z]+_[a-z]+)`", manual["text"])) <= TOOLS.keys()


async def test_analyze_item_stores_a_summary_by_the_smart_role(world, app, grant, serve):
    id = await world.id_of("Ferry cancelled")
    assert "model add" in (await world.call("analyze_item", {"id": id}))["error"]
    model = await scripted_model(
        serve,
        app.settings,
        says(reasoning="Hm."),
        says("No", finish_reason="length"),
        "No ferry.",
        roles={"smart": "big"},
    )
    assert "empty" in (await world.call("analyze_item", {"id": id}))["error"]
    assert "cut off" in (await world.call("analyze_item", {"id": id}))["error"]
    assert (await world.call("analyze_item", {"id": id}))["modelSummary"] == "No ferry."
    assert model.requests[-1]["model"] == "big"
    item = await world.call("get_item", {"id": id})
    assert (item["modelSummary"], item["origin"]) == ("No ferry.", "synced")
    assert item["text"] == "Ice stops the island crossing."
    assert (await app.runs.budget(grant)).tokens > 0


async def test_analyze_item_shows_an_image_to_the_vision_role(app, grant, serve, tmp_path):
    picture = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
    (folder := tmp_path / "pictures").mkdir()
    (folder / "boat.gif").write_bytes(base64.b64decode(picture))
    (app.settings.home / "sources" / "pictures.yaml").write_text(f"protocol: folder\npath: {folder}\n")
    world = await make_world(app, grant, serve)
    model = await scripted_model(serve, app.settings, "A boat.", roles={"smart": "big", "vision": "eyes"})
    [image] = (await world.call("feed_read", {"streams": ["pictures"]}))["entries"]
    assert (await world.call("analyze_item", {"id": image["id"]}))["modelSummary"] == "A boat."
    [request] = model.requests
    assert request["model"] == "eyes"
    assert request["messages"][-1]["content"][-1]["image_url"]["url"] == f"data:image/gif;base64,{picture}"
    assert titles(await world.call("search_items", {"kind": "image"})) == [image["title"]]


async def test_every_call_leaves_a_redacted_audit_row(world):
    await world.call("feed_create", {"slug": "a", "streams": [f"rss:{world.address}"]})
    await world.call("feed_read", {"apiKey": SECRET})
    await world.call("no_such_tool\0")
    await world.call("get_item", "not an object")
    rows = await world.audit()
    assert [row.outcome for row in rows] == ["ok", "invalid", "invalid", "invalid"]
    assert SECRET not in repr(rows)


async def test_a_crash_is_a_result_and_an_audit_row(world, monkeypatch):
    monkeypatch.setattr(world.app.feeds, "list", None)
    assert "internal error" in (await world.call("feed_list"))["error"]
    assert [row.outcome for row in await world.audit()] == ["failed"]


class TestWithASmallBudget:
    @pytest.fixture
    def settings(self, settings):
        return replace(settings, calls_per_minute=2)

    async def test_calls_past_it_are_denied(self, world):
        answers = [await world.call("feed_list") for _ in range(3)]
        assert ["retryAfter" in answer for answer in answers] == [False, False, True]
        assert [row.outcome for row in await world.audit()] == ["ok", "ok", "denied"]
