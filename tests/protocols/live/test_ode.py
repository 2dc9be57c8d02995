from datetime import datetime, timedelta, timezone

import pytest

from headwater.protocols.ode import Ode
from headwater.timeline.contract import Fetch, Pushdown, Signal, SourceError
from tests.support.ode_source import OdeSource
from tests.support.services.base import ids, protocol_for, read_all


@pytest.fixture
async def source(serve):
    source = await OdeSource().start(serve)
    source.fill("harbour", 12)
    return source


@pytest.fixture
def ode(source, http):
    return protocol_for(Ode, http, source.url)


async def test_capabilities_are_read_leniently(source, ode):
    many = [{"id": f"v{n}"} for n in range(501)]
    source.capabilities = {
        "selectorMode": "enumerable",
        "signalsAccepted": ["report", "LIKE", 3],
        "maxPageSize": -1,
        "capabilitiesTtl": "soon",
        "pushdownSince": None,
        "facets": [{"key": "a.b"}, "junk", {"key": "topic", "label": " ", "values": many}],
        "extraFields": [{"key": "desk"}, {}],
    }
    declared = await ode.capabilities()
    assert (declared.selector_mode, declared.signals_accepted) == ("ENUMERABLE", ("REPORT",))
    assert (declared.max_page_size, declared.capabilities_ttl) == (40, timedelta(minutes=30))
    [facet], [extra] = declared.facets, declared.extra_fields
    assert (facet.label, len(facet.values), facet.lazy_children, extra.label) == ("topic", 500, True, "desk")


async def test_what_is_sent(source, ode):
    since = datetime(2026, 3, 1, 11, tzinfo=timezone(timedelta(hours=1)))
    pushdown = Pushdown(text="a+b c", languages=("de", "en"), since=since, facets=(("place", "iso:A,B"),))
    await ode.fetch(Fetch(selector="harbour", pushdown=pushdown, reader="r1"))
    await ode.selectors()
    [query] = source.requests
    assert (query["text"], query["languages"], query["since"]) == ("a+b c", "de,en", "2026-03-01T10:00:00Z")
    assert query.getall("facet") == ["place:iso:A,B"] * 2
    assert [request.headers.get("X-Vance-Reader") for request in source.log] == ["r1", None]


async def test_an_id_stands_in_for_a_missing_cursor(source, ode):
    items = [{**item, "cursor": None} for item in source.items("harbour")]

    def page(query):
        start = next((n + 1 for n, item in enumerate(items) if item["id"] == query.get("cursor")), 0)
        return {"items": items[start : start + 5], "hasMore": start + 5 < len(items)}

    source.page = page
    assert ids(await read_all(ode, Fetch())) == [item["id"] for item in items]


async def test_an_empty_page_goes_on_only_if_its_cursor_moves(source, ode):
    source.page = lambda query: {"items": [], "hasMore": True, "nextCursor": "further"}
    chunk = await ode.fetch(Fetch())
    assert chunk.has_more
    with pytest.raises(SourceError) as raised:
        await ode.fetch(Fetch(cursor=chunk.next_cursor))
    assert raised.value.kind == "STUCK"


async def test_a_source_that_starts_again_repeats_nothing(source, ode):
    entries = await read_all(ode, Fetch(selector="harbour"))
    honest = source.page
    source.page = lambda query: honest({"selector": "harbour", "limit": 5})
    assert ids((await ode.fetch(Fetch(cursor=entries[2].cursor))).entries) == ids(entries[3:5])
    with pytest.raises(SourceError, match="does not page"):
        await ode.fetch(Fetch(cursor=entries[8].cursor))


async def test_titles_are_text(source, ode):
    for n, title in enumerate(["Vec<T> & more", "<b>Ferry</b> &amp; bus", " "]):
        source.add("titles", f"a/{n} +", title=title)
    titles = [entry.title for entry in await read_all(ode, Fetch(selector="titles"))]
    assert titles == ["https://news.example/a/2%20%2B", "Ferry & bus", "Vec<T> & more"]
    assert (await ode.load("a/1 +", None)).body == "<p>All of a/1 +.</p>"
    assert source.log[-1].raw_path.endswith("/item/a%2F1%20%2B")


@pytest.mark.parametrize(("status", "outcome"), [(202, "ACCEPTED"), (409, "REJECTED"), (501, "UNSUPPORTED")])
async def test_signals(status, outcome, source, ode):
    source.signal_status = status
    assert (
        await ode.send_signal(Signal(item_id="a", signal="REQUEST", request_kind="FULL_TEXT"), None)
        == outcome
    )
    assert source.signals == [{"itemId": "a", "signal": "REQUEST", "requestKind": "FULL_TEXT"}]


async def test_a_wrong_feed_path_is_named(source, http):
    with pytest.raises(SourceError, match=r"404.*feedPath"):
        await protocol_for(Ode, http, source.url, feedPath="elsewhere/").capabilities()
