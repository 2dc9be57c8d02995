import asyncio

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY

from headwater.errors import Conflict, Forbidden, Invalid, NotFound
from headwater.sources import descriptions
from headwater.sources import source as source_module
from headwater.timeline.contract import Fetch, Signal, SourceError
from tests.support.items import add_streams, entry, prompt_feed, store
from tests.support.ode_source import OdeSource

pytestmark = pytest.mark.usefixtures("still_clock")

SPAM = Signal(item_id="a", signal="REPORT", reason="SPAM", note=" junk ")


@pytest.fixture
async def news(serve, settings):
    return (await OdeSource(key="hunter2", signalsAccepted=["REPORT"]).start(serve)).install(settings, "news")


@pytest.fixture
async def source(app, grant, news):
    return await app.sources.get(grant.project_id, "news")


def counted(name, outcome):
    return REGISTRY.get_sample_value(f"headwater_{name}_total", {"source": "news", "outcome": outcome}) or 0


async def test_capabilities_are_asked_once_until_they_expire_or_are_refreshed(
    app, grant, news, source, advance
):
    news.capabilities["capabilitiesTtl"] = "PT10M"
    assert news.log == []
    first, *others = await asyncio.gather(*(source.capabilities() for _ in range(20)))
    assert all(other is first for other in others)
    advance(599)
    await source.capabilities()
    assert len(news.log) == 1
    advance(2)
    await source.capabilities()
    assert len(news.log) == 2
    news.capabilities["maxPageSize"] = 7
    await app.sources.of(grant.project_id, refresh=True)
    assert (await source.capabilities()).max_page_size == 7


async def test_an_enumerable_list_is_binding_and_learns_new_selectors(news, source, advance):
    news.capabilities["selectorMode"] = "ENUMERABLE"
    news.fill("harbour", 1)
    assert await source.check_selector("harbour") is None
    assert "It offers: harbour." in await source.check_selector("town")
    news.fill("town", 1)
    assert await source.check_selector("town"), "a stream that is missing does not cost a list each time"
    advance(6)
    assert await source.check_selector("town") is None
    news.fill("coast", 1)
    assert await source.check_selector("coast") is None


async def test_entries_come_out_safe(news, source):
    links = {
        "https://127.0.0.1/edit": True,
        "http://127.0.0.1/edit": False,
        "https://evil.example/edit": False,
        "https://127.0.0.1.evil.example/": False,
        "https://evil.example\\@127.0.0.1/": False,
        "javascript:x()": False,
    }
    for link in links:
        news.add("", link, controlUrl=link, body="<p onclick='x()'>Text</p><script>x()</script>")
    news.add("", "no link", url="javascript:x()")
    before = counted("fetch", "success")
    entries = (await source.fetch(Fetch())).entries
    assert {each.id: each.control_url is not None for each in entries} == links
    assert {(each.body, each.source) for each in entries} == {("<p>Text</p>", "news")}
    assert counted("fetch", "success") == before + 1


async def test_a_failing_source_is_left_alone_and_shows_in_its_health(app, grant, news, source, advance):
    async def health():
        return next(each for each in await app.sources.health(grant) if each.id == "news")

    news.fail(status=429, headers={"Retry-After": "30"}, body='{"message": "hunter2 is over its budget"}')
    for kind in ("FAILED", "COOLDOWN"):
        with pytest.raises(SourceError, match="429") as failure:
            await source.fetch(Fetch(selector=kind))
        assert (failure.value.kind, failure.value.retry_after) == (kind, 30)
    sources = await app.sources.describe(grant, refresh=True)
    assert [each.id for each in sources if each.error] == ["news"]
    assert b"hunter2" not in msgspec.json.encode([sources, await health()])
    assert (await health()).next_try
    assert len(news.log) == 1
    news.heal()
    advance(30)
    await source.fetch(Fetch(selector="FAILED"))
    assert ((await health()).error, bool((await health()).last_success)) == (None, True)


async def test_a_hanging_source_meets_a_deadline(app, grant, news, source, monkeypatch, advance):
    monkeypatch.setattr(descriptions, "DESCRIBE_SECONDS", 0.05)
    monkeypatch.setattr(source_module, "REQUEST_SECONDS", 0.2)
    news.hang()
    before = counted("fetch", "timeout")
    with pytest.raises(SourceError) as failure:
        await source.fetch(Fetch())
    assert (failure.value.kind, counted("fetch", "timeout")) == ("TIMEOUT", before + 1)
    advance(2)
    errors = {each.id: each.error for each in await app.sources.describe(grant)}
    assert "did not answer within 0.05 s" in errors["news"]


async def test_a_crash_of_the_protocol_is_a_failure_that_quotes_nothing(source, monkeypatch, caplog):
    async def crash(request):
        raise KeyError(await source.credential())

    monkeypatch.setattr(source.protocol, "fetch", crash)
    with pytest.raises(SourceError, match="ode failed with KeyError") as failure:
        await source.fetch(Fetch())
    assert "in crash" in caplog.text
    assert "hunter2" not in caplog.text + failure.value.message


async def test_facets_inline_and_lazy(app, grant, news, source):
    many = [{"id": str(n), "label": str(n), "parentId": "0" if n else None} for n in range(600)]
    news.capabilities["facets"] = [
        {"key": "topic", "label": "Topic", "values": many[:3]},
        {"key": "large", "label": "Large", "values": many},
        {"key": "place", "label": "Place", "lazyChildren": True},
    ]
    news.facet_values = [{"id": "asia", "label": "Asia"}, {"id": "sg", "label": "SG", "parentId": "asia"}]

    async def values(key, parent=None, source="news"):
        return [value.id for value in await app.sources.facet_values(grant, source, key, parent)]

    assert (await values("topic"), await values("topic", "0")) == (["0"], ["1", "2"])
    assert len((await source.capabilities()).facets[1].values) == 500
    assert (await values("place"), await values("place", "asia")) == (["asia"], ["sg"])
    with pytest.raises(Invalid, match="no facet"):
        await values("colour")
    with pytest.raises(Conflict, match="no source"):
        await values("place", source="nowhere")
    news.fail()
    asked = len(news.log)
    for key in ("place", "place", "topic"):
        with pytest.raises(Conflict):
            await values(key)
    assert len(news.log) == asked + 1


async def test_signals_and_their_three_refusals(app, grant, news, settings):
    accepted = counted("signal", "accepted")
    assert await app.sources.signal(grant, "news", SPAM) == "ACCEPTED"
    assert counted("signal", "accepted") == accepted + 1
    wish = Signal(item_id="a", signal="REQUEST", request_kind="FULL_TEXT")
    assert await app.sources.signal(grant, "news", wish) == "UNSUPPORTED"
    assert await app.sources.signal(grant, "rss", SPAM) == "UNSUPPORTED"
    assert news.signals == [{"itemId": "a", "signal": "REPORT", "reason": "SPAM", "note": "junk"}]
    news.signal_status = 409
    assert await app.sources.signal(grant, "news", SPAM) == "REJECTED"

    for bad in (
        replace(SPAM, reason=None),
        replace(SPAM, note="😀" * 1001),
        replace(wish, request_kind=None),
    ):
        with pytest.raises(Invalid):
            await app.sources.signal(grant, "news", bad)
    with pytest.raises(Forbidden):
        await app.sources.signal(replace(grant, scopes=frozenset({"feeds:read"})), "news", SPAM)
    news.install(settings, "off", enabled=False).fail()
    for id, cause in [
        ("nowhere", "no source"),
        ("off", "switched off"),
        ("news", "500"),
        ("news", "next try"),
    ]:
        with pytest.raises(Conflict, match=cause):
            await app.sources.signal(grant, id, SPAM)


async def test_a_full_entry_passes_the_policy_as_it_stands(app, grant, news, settings):
    news.add("", "a", author="Ada")
    news.install(settings, "news", readerIdentity="pseudonym")
    assert (await app.sources.item(grant, "news", "a")).body == "<p>All of a.</p>"
    assert news.log[-1].headers["X-Vance-Reader"]
    clip = await app.catalog.clips.add(grant, await app.sources.item(grant, "news", "a"))
    news.install(settings, "news", blockedAuthors="ada")
    for source, id in [("news", "a"), ("news", "gone"), ("catalog", clip.id)]:
        with pytest.raises(NotFound):
            await app.sources.item(grant, source, id)


async def test_reading_feeds_does_not_open_the_whole_catalog(app, grant):
    reader = replace(grant, scopes=frozenset({"feeds:read"}))
    [synced] = await store(app, grant, (await add_streams(app, grant))[0], entry("synced"))
    clip = await app.catalog.clips.add(grant, entry("clip", source="rss"))
    _, run = await prompt_feed(app, grant)
    pick = await app.catalog.mint(run, title="pick", markdown="x", allowed_urls=())
    assert (await app.sources.item(reader, "rss", synced)).title == "synced"
    assert (await app.sources.item(reader, "catalog", pick.id)).title == "pick"
    for source in ("catalog", "rss"):
        with pytest.raises(NotFound):
            await app.sources.item(reader, source, clip.id)
    catalog = next(each for each in await app.sources.describe(reader) if each.id == "catalog")
    assert [selector.value for selector in catalog.selectors] == ["all", "clips", "feed:buy"]
