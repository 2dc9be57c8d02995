import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web
from msgspec.structs import replace

from headwater.web.api.reference import updated
from tests.support.model import judges, scripted_model
from tests.support.ode_source import OdeSource
from tests.support.people import member
from tests.support.runs import finish
from tests.support.server import running

API = "/api/v1/"
HARBOUR = [{"source": "ode", "selector": "harbour"}]
RSS = (
    "<rss><channel><title>Club</title><item><title>Regatta</title><link>https://club.example/1</link></item>"
)


@pytest.fixture
async def source(serve, settings):
    facets = [{"key": "place", "label": "Place", "hierarchical": True, "lazyChildren": True}]
    source = await OdeSource(signalsAccepted=["REPORT", "REQUEST"], facets=facets).start(serve)
    source.fill("harbour", 5, newest=datetime.now(UTC).replace(microsecond=0))
    return source.install(settings)


@pytest.fixture
async def api(app, source):
    async with running(app) as client:

        async def call(method, path, body=None, status=200, **options):
            reply = await client.request(method, API + path, body, **options)
            assert reply.status == status, reply.text
            return reply.json() if "json" in reply.headers.get("Content-Type", "") else reply.text

        call.client = client
        yield call


async def test_a_feed_is_saved_scrolled_followed_and_deleted(api, source):
    saved = await api(
        "PUT", "feeds/port", {"title": "Port", "streams": HARBOUR, "pageSize": 2, "filter": None}
    )
    assert await api("PUT", "feeds/port", saved) == saved == await api("GET", "feeds/port")
    assert (await api("GET", "feeds"))["feeds"][1:] == [saved]
    pages = [await api("POST", "page", {"feed": "port", "cursor": None, "direction": None})]
    while pages[-1]["hasMore"]:
        pages.append(await api("POST", "page", {"feed": "port", "cursor": pages[-1]["nextCursor"]}))
    assert [entry["id"] for page in pages for entry in page["items"]] == [f"harbour-{n}" for n in range(5)]
    assert pages[0].keys() == {"items", "nextCursor", "newerCursor", "hasMore", "retryAfter", "notes"}
    assert {"source", "selector", "late", "alsoIn", "publishedAt"} <= pages[0]["items"][0].keys()

    source.add("harbour", "fresh", datetime.now(UTC))
    newer = await api(
        "POST", "page", {"feed": "port", "cursor": pages[0]["newerCursor"], "direction": "NEWER"}
    )
    assert [entry["id"] for entry in newer["items"]] == ["fresh"]
    await api("DELETE", "feeds/port", status=204)
    await api("GET", "feeds/port", status=404)


async def test_bad_input_is_a_problem_that_names_the_field(api):
    for method, path, body, field in (
        ("POST", "page", {"streams": HARBOUR, "cursor": "nonsense"}, "cursor"),
        ("POST", "page", {"streams": HARBOUR, "filter": {"since": "lately"}}, "filter.since"),
        ("POST", "page", {"streams": HARBOUR, "filter": {"exlude": "x"}}, "filter.exlude"),
        ("POST", "page", {"streams": HARBOUR, "pageSize": 10**30}, "pageSize"),
        ("POST", "page", {"streams": HARBOUR, "pageSize": "2"}, "pageSize"),
        ("POST", "page", {"streams": HARBOUR, "direction": "UP"}, "direction"),
        ("POST", "page", {"streams": [{"selector": "x"}]}, "streams[0].source"),
        ("POST", "page", {"streams": [None]}, "streams[0]"),
        ("POST", "page", {"feed": "a\0b"}, "feed"),
        ("PUT", "feeds/metrics", {"streams": HARBOUR}, "slug"),
        ("PUT", "feeds/port", {"promt": "boats"}, "promt"),
        ("PUT", "feeds/port", {"prompt": "boats", "schedule": "daily"}, "schedule"),
        ("GET", "items?limit=many", None, "limit"),
        ("GET", "items?origin=found", None, "origin"),
        ("GET", "items?cursor=nonsense", None, "cursor"),
        ("GET", "item?sourceId=ode", None, "itemId"),
        ("POST", "clip", {"title": "No address"}, "url"),
        ("POST", "signal", {"sourceId": "ode", "itemId": "1", "signal": "LIKE"}, "signal"),
        ("POST", "feeds/port/ask", {"question": " "}, "question"),
    ):
        reply = await api.client.request(method, API + path, body)
        assert (reply.status, reply.json().get("field")) == (400, field), reply.text
        assert reply.headers["Content-Type"] == "application/problem+json"
        assert reply.json()["status"] == 400 and reply.json()["detail"]


async def test_a_body_that_is_not_plain_json_is_read_or_refused_clearly(api):
    clean = json.dumps({"streams": HARBOUR})
    assert len((await api("POST", "page", data=(clean + "\r\n").encode("utf-8-sig")))["items"]) == 5
    for data, says in (
        (b"{", "not valid JSON"),
        (b'{"feed": "\xff"}', "not valid JSON"),
        (b'{"feed": "\\ud800"}', "not valid JSON"),
        (b'{"pageSize": 1e999}', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"filter":' + b"[" * 40 + b"]" * 40 + b"}", "more than 32 levels"),
        (b"[" * 500_000, "more than 32 levels"),
    ):
        assert says in (await api("POST", "page", status=400, data=data))["detail"]


async def test_sources_entries_facets_and_signals(api, source, settings):
    (settings.home / "sources/broken.yaml").write_text("protocol: ode\nenabled: perhaps\n")
    listed = {each["id"]: each for each in (await api("GET", "sources?refresh=true"))["sources"]}
    assert listed["ode"]["capabilities"]["selectorMode"] == "FREEFORM"
    assert "broken.yaml" in listed["broken"]["error"] and "enabled" in listed["broken"]["error"]
    for name in ("sourceId", "source"):
        assert "All of harbour-1" in (await api("GET", f"item?{name}=ode&itemId=harbour-1"))["body"]
    await api("GET", "item?sourceId=ode&itemId=gone", status=404)
    source.facet_values = [{"id": "no", "label": "Norway"}, {"id": "oslo", "label": "Oslo", "parentId": "no"}]
    assert (await api("GET", "facet-values?sourceId=ode&key=place&parent=no"))[
        "values"
    ] == source.facet_values[1:]
    await api("GET", "facet-values?sourceId=absent&key=place", status=409)

    signal = {"sourceId": "ode", "itemId": "harbour-1", "signal": "REQUEST", "kind": "FULL_TEXT"}
    assert await api("POST", "signal", signal) == {"outcome": "ACCEPTED"}
    assert source.signals[0]["requestKind"] == "FULL_TEXT"
    await api("POST", "signal", {**signal, "sourceId": "absent"}, 409)
    health = {each["id"]: each for each in (await api("GET", "health"))["sources"]}
    assert health["ode"]["lastSuccess"] and health["broken"]["error"]


async def test_a_clip_is_kept_once_sanitised_and_found(api):
    entry = (await api("POST", "page", {"streams": HARBOUR}))["items"][0]
    item = await api("POST", "clip", {**entry, "body": "<p>Kelp<script>x</script></p>", "origin": "minted"})
    assert (item["origin"], item["body"]) == ("clipped", "<p>Kelp</p>")
    assert (await api("POST", "clip", entry))["id"] == item["id"]
    assert [found["id"] for found in (await api("GET", "items?q=kelp&origin=clipped&feed="))["items"]] == [
        item["id"]
    ]
    assert (await api("GET", f"items/{item['id']}"))["title"] == entry["title"]
    fetched = await api("POST", "clip", {"sourceId": "ode", "itemId": "harbour-2"})
    assert "All of harbour-2" in fetched["body"]
    await api("DELETE", f"clip/{item['id']}", status=204)
    clips = await api("POST", "page", {"streams": [{"source": "catalog", "selector": "clips"}]})
    assert [each["id"] for each in clips["items"]] == [fetched["id"]]


async def test_opml_goes_in_and_out_and_a_reader_never_sees_the_address(api, app, grant, serve):
    async def club(request):
        return web.Response(text=RSS + "</channel></rss>")

    address = await serve(club) + "/hunter2.xml"
    opml = (
        f'<opml><body><outline text="Sport"><outline text="Club" xmlUrl="{address}"/></outline></body></opml>'
    )
    assert (await api("POST", "opml", data=opml))["feeds"] == ["all", "sport"]
    assert address in await api("GET", "opml")
    reader = await app.access.tokens.create(grant, "reader", ["feeds:read", "catalog:read"])
    page = await api("POST", "page", {"feed": "sport"}, token=reader)
    assert [entry["title"] for entry in page["items"]] == ["Regatta"]
    seen = [page, *[await api("GET", path, token=reader) for path in ("feeds", "health", "items", "sources")]]
    assert "hunter2" not in repr(seen)
    await api(
        "POST", "page", {"streams": [{"source": "rss", "selector": address + "?new"}]}, 403, token=reader
    )


async def test_a_key_reads_its_feed_until_it_is_revoked(api):
    for slug in ("port", "other"):
        await api("PUT", f"feeds/{slug}", {"streams": HARBOUR})
    made = await api("POST", "feeds/port/keys", status=201)
    path = made["atomUrl"].removeprefix(api.client.base)
    assert "harbour-0" in (await api.client.get(path, token=None)).text
    (listed,) = (await api("GET", "feeds/port/keys"))["keys"]
    assert made["key"] not in repr(listed)
    await api("DELETE", f"feeds/other/keys/{listed['id']}", status=404)
    await api("DELETE", f"feeds/port/keys/{listed['id']}", status=204)
    assert (await api.client.get(path, token=None)).status == 401


async def test_a_run_its_verdicts_and_a_correction(api, app, grant, serve, settings):
    await scripted_model(serve, settings, judges(lambda story, topic: "harbour-1" in story))
    feed = await api("PUT", "feeds/boats", {"streams": HARBOUR, "prompt": "Boats"})
    started = await api("POST", "feeds/boats/runs", status=202)
    assert started["status"] == "queued"
    await finish(app, grant, await app.runs.get(grant, started["id"]), app.sift.run)
    run = await api("GET", f"runs/{started['id']}")
    assert run["status"] == "done" and {"role", "model", "request", "response"} <= run["turns"][0].keys()
    assert (await api("GET", f"runs/{run['id']}/turns?after=1"))["turns"] == run["turns"][1:]
    assert (await api("GET", "budget"))["runs"] == 1

    async def picks():
        return {entry["title"] for entry in (await api("POST", "page", {"feed": "boats"}))["items"]}

    assert await picks() == {"Entry harbour-1"}
    dropped = (await api("GET", "feeds/boats/verdicts?picked=false"))["verdicts"][0]
    assert (await api("PUT", f"feeds/boats/verdicts/{dropped['id']}", {"wanted": True}))["picked"]
    assert await picks() >= {"Entry harbour-1", dropped["title"]}
    await api("PUT", "feeds/boats", {**feed, "threshold": 0})
    assert len(await picks()) == 5

    stranger = await app.access.tokens.create(await member(app, "eve", "admin", "other"), "theirs")
    for path in ("feeds/boats", f"runs/{run['id']}"):
        await api("GET", path, status=404, token=stranger)


async def test_questions_previews_gates_the_inbox_and_the_audit_trail(api, app, grant):
    await api("PUT", "feeds/boats", {"streams": HARBOUR, "prompt": "Boats"})
    asked = await api(
        "POST", "feeds/boats/ask", {"question": "Why?", "source": "ode", "itemId": "harbour-1"}, 202
    )
    assert asked["input"] == {"question": "Why?", "source": "ode", "entry_id": "harbour-1"}
    preview = await api("POST", "feeds/boats/preview", {"prompt": "Ships"}, 202)
    assert (await api("POST", f"runs/{preview['id']}/cancel"))["status"] == "cancelled"
    assert [run["kind"] for run in (await api("GET", "runs?feed=boats"))["runs"]] == ["preview", "ask"]
    for path in ("feeds/boats/gate", "gates/digest"):
        await api("PUT", path, {"closed": True}, 204)
    assert await api("GET", "gates") == {"kinds": ["digest"], "feeds": ["boats"]}
    assert (await api("POST", "feeds/boats/runs", status=202))["status"] == "gated"

    item = await app.catalog.mint(grant, title="Morning", markdown="Calm.", allowed_urls=())
    await app.catalog.inbox.post(grant, item.id)
    assert [each["origin"] for each in (await api("GET", "inbox"))["items"]] == ["minted"]
    await api("DELETE", f"inbox/{item.id}", status=204)
    assert await api("GET", "inbox") == {"items": []}
    await app.tools.call(replace(grant, scopes=frozenset()), "feed_list", {})
    assert [(row["tool"], row["outcome"]) for row in (await api("GET", "audit"))["rows"][:2]] == [
        ("feed_list", "denied"),
        ("DELETE /api/v1/inbox/{id}", "ok"),
    ]


def test_the_reference_is_up_to_date():
    page = (Path(__file__).parents[3] / "docs/api.md").read_text("utf-8")
    assert page == updated(page), "Run: python -m headwater.web.api.reference docs/api.md"
