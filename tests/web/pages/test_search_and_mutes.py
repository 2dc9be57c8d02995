"""Search and mutes, as someone without a script uses them."""

from msgspec.structs import replace

from headwater import clock
from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.inference.embedded.files import EMBEDDER
from tests.support.embedded import need
from tests.support.items import START, entry, follow_streams, store, titles
from tests.support.people import member, member_session

DAY = 24 * 60


async def test_a_search_is_narrowed_and_becomes_a_feed(app, grant, operator, client):
    first, second = await follow_streams(app, grant, 2)
    ferry, *_ = await store(
        app, grant, first, entry("Ferry late"), entry("Ferry strike", DAY), entry("Bus late", 2 * DAY)
    )
    await store(app, grant, second, entry("Trams return", 3 * DAY))
    await app.catalog.clips.add_item(grant, ferry)
    await app.read_state.mark(grant, [ferry])
    assert (await operator.open("/-/search")).all("//input[@name='q'][@autofocus]")
    for typed, expected in [
        ({"q": "ferries OR tram* -strike"}, ["Trams return", "Ferry late"]),
        ({"show": "clips"}, ["Ferry late"]),
        ({"show": "unread"}, ["Trams return"]),
        ({"q": "", "show": "", "since": "2026-03-02", "until": "2026-03-03"}, ["Bus late", "Ferry strike"]),
    ]:
        form = operator.all("//main//form[@role='search']")[0]
        fields = dict(form.form_values()) | typed
        assert (
            await operator.open("/-/search?" + "&".join(f"{k}={v}" for k, v in fields.items()))
        ).titles == expected
    assert (await operator.open(f"/-/search?subscription={second}")).titles == ["Trams return"]
    assert (await operator.open("/-/search?qq=ferry")).status == 400
    assert (await client.get("/api/v1/items?sinse=-1d")).json()["field"] == "sinse"

    for _ in ("once", "again"):
        await (await operator.open("/-/search?q=late+-bus")).press("Make this search a feed")
    await store(app, grant, second, entry("Tram late", 4 * DAY), entry("Late bus", 5 * DAY))
    assert (operator.path, (await operator.open(operator.path + "?show=all")).titles) == (
        "/late-bus",
        ["Tram late", "Ferry late"],
    )


async def test_a_mute_holds_everywhere_for_one_person(app, grant, operator, client, ode):
    (paper,) = await follow_streams(app, grant)
    ids = await store(
        app,
        grant,
        paper,
        entry("Calm sea"),
        entry("Crypto coins", 1),
        entry("Column", 2, author="Doe, Jane"),
        entry("Advert", 3, url="https://shop.ads.example/1"),
        entry("Cup final", 4),
    )
    sport = await app.feeds.put(grant, "sport", Definition(prompt="Sport", includes=("all",)))
    await app.catalog.pick(grant, sport.id, await app.catalog.get(grant, ids[4]))
    await app.catalog.clips.add_item(grant, ids[1])
    ode.add("quay", "live", title="A coin is found")
    await client.post("/api/v1/subscriptions", {"source": "news", "selector": "quay"})
    for kind, value in (("words", "coin"), ("author", "doe, jane"), ("host", "https://www.ads.example/x")):
        await (await operator.open("/-/mutes")).press("Mute", kind=kind, value=value)
    await operator.press("Mute its picks")
    assert operator.text.count("hid 1 entry") == 4
    assert "at least one word" in (await operator.press("Mute", kind="words", value="?!")).problem

    assert (await operator.open("/all")).titles == (await operator.open("/-/search")).titles == ["Calm sea"]
    assert "Crypto" not in (await client.get("/all.atom")).text
    assert (await client.get("/api/v1/unread")).json()["feeds"] == {"all": 1, "sport": 1}
    assert (await operator.open("/sport")).titles == ["Cup final"]
    assert (await operator.open("/-/clips")).titles == ["Crypto coins"]
    assert len((await operator.open("/-/search?muted=all")).titles) == 4
    assert len((await app.pager.page(await member(app, "ada", "reader"), PageRequest(feed="all"))).items) == 6
    assert len((await app.pager.page(replace(grant, run_id="r"), PageRequest(feed="all"))).items) == 6

    words = (await client.get("/api/v1/mutes")).json()["mutes"][0]
    assert (await operator.open(f"/-/search?muted={words['id']}")).titles == ["Crypto coins"]
    await (await operator.open("/-/mutes")).press("Unmute")
    await app.feeds.delete(grant, "sport")
    assert len((await operator.open("/all")).titles) == 4


async def test_a_reader_mutes_from_a_card_and_searches_one_subscription(app, grant, visitor):
    first, second = await follow_streams(app, grant, 2)
    await store(app, grant, first, entry("Calm sea"), entry("Column", 1, author="Doe & Sons"))
    await store(app, grant, second, entry("Advert", 2, url="https://www.ads.example/1"))
    reader = visitor(await member_session(app, "ada", "reader"))
    await reader.open((await reader.open(f"/-/streams/{first}")).all("//a[.='Search it']/@href")[0])
    assert reader.titles == ["Column", "Calm sea"]
    for button in ("Mute all from ads.example", "Mute all by Doe & Sons"):
        await reader.open((await reader.open("/all")).all("//article//a[.='Mute']/@href")[0])
        assert "Muted" in (await reader.press(button)).text
    assert (await reader.open("/all")).titles == ["Calm sea"]


async def test_what_is_near_in_meaning_follows_the_exact_hits(app, grant, settings):
    need(EMBEDDER)
    (paper,) = await follow_streams(app, grant)
    now = (clock.now() - clock.to_micros(START)) // clock.MINUTE
    headlines = [
        "Volcano erupts in Iceland",
        "Lava and ash pour from Etna",
        "Lava lamp sales are up",
        "Bank raises rates",
    ]
    await store(app, grant, paper, *(entry(title, now) for title in headlines))
    async with open_app(replace(settings, embedded_models=True)) as embedding:
        await embedding.vectors.embed_missing()
        found = await embedding.search.find(grant, Wanted(q="volcano -lamp"))
    assert (titles(found.items), titles(found.near)) == (headlines[:1], headlines[1:2])
