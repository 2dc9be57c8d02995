"""The public module, served by uvicorn and called as the contract describes."""

import re
import subprocess
import sys
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from headwater import ode
from headwater.protocols import conformance
from headwater.protocols.ode import Ode
from headwater.timeline.contract import Fetch, Pushdown
from tests.support.asgi import serving_asgi
from tests.support.server import client_for
from tests.support.services.base import ids, protocol_for, read_all

PLACES = (ode.FacetValue("m49:150", "Europe"), ode.FacetValue("iso:NO", "Norway", "m49:150"))
REPORT = {"itemId": "a 1", "signal": "REPORT", "reason": "SPAM"}


class Harbour(ode.Source):
    capabilities = ode.Capabilities(
        selector_mode="ENUMERABLE",
        pushdown_language=True,
        pushdown_since=True,
        supports_newer_direction=True,
        max_page_size=10,
        signals_accepted=("REPORT",),
        facets=(ode.Facet("origin-place", "Published in", True, PLACES),),
    )

    def __init__(self):
        noon = datetime(2026, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
        self.entries = [
            ode.Entry(
                id=f"a {n}", published_at=noon - timedelta(0, n // 4), title="", url="https://n.example/"
            )
            for n in range(14)
        ]

    async def selectors(self, call):
        return [ode.Selector("harbour", "Harbour news")]

    async def items(self, request, call):
        self.request, self.call = request, call
        if request.selector == "broken":
            raise OSError("password=hunter2")
        at = int(request.cursor[2:]) if request.cursor else -1
        # More than the limit, and with neither kind of cursor: the module makes up for both.
        return ode.Chunk(self.entries[at + 1 :] if request.direction == "OLDER" else self.entries[:at][::-1])

    async def item(self, entry_id, call):
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    async def signal(self, signal, call):
        return "ACCEPTED" if await self.item(signal.item_id, call) else "REJECTED"


@pytest.fixture
def source():
    return Harbour()


@pytest.fixture
async def start(source):
    async with AsyncExitStack() as stack:

        async def start(**options):
            base = await stack.enter_async_context(serving_asgi(ode.OdeApp(source, **options)))
            return await stack.enter_async_context(client_for(base + options.get("path", "/ode/feed")))

        yield start


async def test_headwater_reads_it_exactly(source, start, http):
    client = await start(key="k", path="/news")
    protocol = protocol_for(Ode, http, client.base, "k", feedPath="/")
    await conformance.check(protocol, "harbour", [entry.id for entry in source.entries])


async def test_the_example_in_the_manual(http):
    manual, names = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names)
    async with serving_asgi(names["app"]) as base:
        entries = await read_all(protocol_for(Ode, http, base, "change-me"), Fetch())
    assert ids(entries) == [str(day) for day in range(31, 0, -1)]


async def test_what_describes_the_source(start):
    client = await start()
    declared = (await client.get("/capabilities")).json()
    assert len(declared) == 13 and declared["capabilitiesTtl"] == "PT30M"
    assert declared["facets"][0]["values"][1] == {"id": "iso:NO", "label": "Norway", "parentId": "m49:150"}
    assert (await client.get("/selectors")).json() == [
        {"value": "harbour", "label": "Harbour news", "kind": "CATEGORY", "language": None}
    ]
    for query, expected in (
        ("origin-place&parent=+", ["m49:150"]),
        ("origin-place&parent=m49:150", ["iso:NO"]),
    ):
        assert [value["id"] for value in (await client.get(f"/facets?key={query}")).json()] == expected
    assert (await client.get("/facets?key=other")).json() == []


async def test_a_request_is_cut_down_to_what_was_declared(source, start):
    client = await start(max_limit=3)
    query = (
        "selector=+harbour+&cursor=+&limit=99&text=ignored&languages=de,EN&languages=fr&since=2026-03-01T10:00:00Z"
        "&facet=origin-place:m49:150&facet=origin-place:m49:150&facet=other:x&facet=junk"
    )
    page = (await client.get(f"/items?{query}", headers={"X-Vance-Reader": "r1"})).json()
    since = datetime(2026, 3, 1, 10, tzinfo=UTC)
    pushdown = Pushdown(languages=("de", "EN", "fr"), since=since, facets=(("origin-place", "m49:150"),))
    assert source.request == ode.Fetch(selector="harbour", limit=3, pushdown=pushdown, reader="r1")
    assert (len(page["items"]), page["nextCursor"], page["hasMore"]) == (3, "a 2", True)
    first = page["items"][0]
    assert (first["publishedAt"], first["title"]) == ("2026-03-01T12:00:00Z", first["url"])
    assert (await client.get("/item/a%200")).json() == first


async def test_errors(start):
    client = await start()
    for query in (
        "limit=0",
        "limit=-1",
        "limit=x",
        "direction=UP",
        "since=2026-03-01",
        "since=0001-01-01T00:00%2B01",
    ):
        reply = await client.get(f"/items?{query}")
        assert (reply.status, reply.json()["error"]) == (400, "bad_request"), query
    assert (await client.get("/facets")).status == 400
    missing, broken = await client.get("/item/nothing"), await client.get("/items?selector=broken")
    assert (missing.status, missing.body) == (404, b"")
    assert (broken.status, broken.json()["error"]) == (500, "source_failed") and "hunter2" not in broken.text


async def test_signals(start):
    client = await start()
    for signal, status, outcome in (
        ({**REPORT, "note": " " + "x" * 2000, "reader": "ignored"}, 202, "ACCEPTED"),
        ({**REPORT, "itemId": "unknown"}, 409, "REJECTED"),
        ({"itemId": "a 1", "signal": "REQUEST", "requestKind": "FULL_TEXT"}, 501, "UNSUPPORTED"),
    ):
        reply = await client.post("/signal", signal)
        assert (reply.status, reply.json()) == (status, {"outcome": outcome, "detail": ""})
    changes = ({"itemId": " "}, {"reason": None}, {"signal": "REQUEST"}, {"note": "🌊" * 1001}, {"note": 1})
    for change in changes:
        assert (await client.post("/signal", REPORT | change)).status == 400, change
    assert (await client.post("/signal", data=b"\xff{")).status == 400


async def test_a_static_key_guards_all_six_endpoints(start):
    client = await start(key="k")
    for path in ("/capabilities", "/selectors", "/facets?key=a", "/items", "/item/a%201", "/signal"):
        method = "POST" if path == "/signal" else "GET"
        for header in ("", "Bearer wrong", "bearer k", "Bearer é"):
            reply = await client.request(method, path, REPORT, headers={"Authorization": header})
            assert (reply.status, reply.body, reply.headers["WWW-Authenticate"]) == (401, b"", "Bearer")
        assert (await client.request(method, path, REPORT, token="k")).status in (200, 202)


async def test_a_token_check_replaces_the_key(source, start, caplog):
    async def check_token(token):
        if token == "blocked":
            raise ode.Forbidden("no")
        return {"good": "installation 1", "k": None}[token]

    client = await start(key="k", check_token=check_token)
    tokens = (None, "k", "it-crashes", "blocked", "good")
    assert [(await client.get("/items", token=token)).status for token in tokens] == [401, 401, 401, 403, 200]
    assert source.call.caller == "installation 1" and "it-crashes" not in caplog.text


@pytest.mark.parametrize(
    "declared",
    [
        {"selector_mode": "FREEFORM"},
        {"facets": (ode.Facet("a.b", "Dotted"),)},
        {"facets": (ode.Facet("place", "Too many", values=PLACES * 251),)},
    ],
)
def test_an_unusable_declaration_is_refused(declared, source):
    source.capabilities = ode.Capabilities(**declared)
    with pytest.raises(ValueError, match=r"selector kind|dot|lazy_children"):
        ode.OdeApp(source)


def test_the_module_stands_alone():
    code = "import sys, headwater.ode; print({'sqlalchemy', 'aiohttp', 'headwater.app'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
