import asyncio
import logging
import sys
from unittest.mock import AsyncMock

import pytest
from aiohttp import web
from msgspec.structs import replace

from headwater import clock
from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.net.client import NetError
from headwater.sources.sync import pacing
from tests.support.items import synced
from tests.support.publisher import Follower, item, post, rss, streams

HOUR = 3600


def ago(seconds):
    return clock.from_micros(clock.now() - seconds * clock.SECOND).isoformat()


async def test_edits_keep_id_and_place_and_entries_that_left_stay(site, reader):
    site.routes["/f"] = [
        rss(post(3), post(2), post(1)),
        rss(post(4), post(2, title="Better", date="2024-03-09")),
    ]
    before = (await reader.follow(site.base + "/f")).items
    await reader.refresh()
    after = (await reader.page()).items
    assert [entry.title for entry in after] == ["Post 4", "Post 3", "Better", "Post 1"]
    assert [(e.id, e.published_at) for e in after[1:]] == [(e.id, e.published_at) for e in before]


async def test_bad_replies_become_notes_that_keep_the_address_secret(site, reader, caplog):
    caplog.set_level(logging.DEBUG, "headwater")
    good = rss(post(2), post(1))
    site.routes["/hush-hush"] = good
    await reader.follow(site.base + "/hush-hush?key=hush")
    for reply, cause in [
        (good.replace("Post 2", "Damaged")[:-60], "cut off"),
        ("<html><body>Down for repairs</body></html>", "web page"),
        ('{"error": "/hush-hush is over its quota"}', "error that was sent as a success"),
        ({"status": 422}, "422"),
        ({"status": 403}, "private"),
        ({"status": 304}, "304"),
        ({"status": 301, "headers": {"Location": "/hush-hush"}}, "redirected"),
        ({"status": 429}, "delayed"),
    ]:
        site.routes["/hush-hush"] = reply
        await reader.refresh()
        page = await reader.page()
        assert [entry.title for entry in page.items] == ["Post 2", "Post 1"]
        assert cause in page.notes[0].message and "hush" not in page.notes[0].message
    assert "cut off" in caplog.text and "hush" not in caplog.text


async def test_titles_and_health_keep_the_address_secret(app, grant, site, reader, still_clock):
    address = site.base + "/hush"
    site.routes["/hush"] = rss(item("Now", date=ago(0)), item("Before", date=ago(48 * HOUR)), title=address)
    (stream,) = streams(address)
    titles = {stream: f"Feed at {address.removeprefix('http://')}"}
    await app.subscriptions.registry.register(grant, [stream], titles=titles)
    await reader.follow(address)
    (health,) = await app.sync.health(replace(grant, scopes=frozenset({"feeds:read"})))
    assert "hush" not in repr(health) and health.title == site.base.removeprefix("http://")
    assert health.activity == (0,) * 27 + (1, 0, 1) and health.last_success < health.next_try


async def test_validators_are_sent_but_not_trusted_for_ever(app, site, reader, advance):
    headers = {"ETag": '"1"', "Last-Modified": "Tue, 05 Mar 2024 10:00:00 GMT"}
    changed = {"if_conditional": {"status": 304}, "otherwise": {"body": rss(post(2)), "headers": headers}}
    site.routes["/f"] = [{"body": rss(post(1)), "headers": headers}, changed]
    await reader.follow(site.base + "/f")
    for _ in range(24):
        advance(HOUR)
        await app.sync.poll_due()
    assert [request["status"] for request in site.requests] == [200, 304, 304, 304, 200, 200, 200]
    assert site.requests[1]["headers"]["If-Modified-Since"] == headers["Last-Modified"]
    assert await reader.titles() == ["Post 2", "Post 1"]


async def test_a_301_is_remembered_only_if_it_leads_to_a_feed(app, grant, site, reader):
    moves = [{"status": 301, "headers": {"Location": path}} for path in ("/parked", "/new")]
    site.routes = {"/old": [rss(post(1)), *moves], "/parked": "<html>For sale", "/new": rss(post(2))}
    await reader.follow(site.base + "/old")
    for _ in range(3):
        await reader.refresh()
    assert site.paths() == ["/old", "/old", "/parked", "/old", "/new", "/new"]
    assert await reader.titles(site.base + "/old") == ["Post 2", "Post 1"]
    assert {one.address for one in (await synced(app, grant)).values()} == {site.base + "/new"}


async def test_busy_feeds_are_polled_more_and_unsaved_ones_not_at_all(app, site, reader, advance):
    busy = rss(*(post(n, date=ago(600 * n)) for n in range(1, 11)))
    site.routes = {"/busy": busy, "/quiet": rss(post(1)), "/unsaved": busy}
    await reader.follow(site.base + "/busy", site.base + "/quiet")
    await reader.page(site.base + "/unsaved")
    for _ in range(5):
        advance(HOUR)
        await app.sync.poll_due()
    assert [site.paths().count(path) for path in site.routes] == [6, 2, 1]


def test_back_off_never_gives_up():
    assert pacing.back_off(10**6) == pacing.LONGEST_INTERVAL


async def test_two_processes_poll_each_address_once_within_the_hosts_limit(
    app, grant, settings, serve, advance
):
    asked, active, peak = [], set(), 0

    async def answer(request):
        nonlocal peak
        asked.append(request.path)
        active.add(request.path)
        peak = max(peak, len(active))
        await asyncio.sleep(0.03)
        active.remove(request.path)
        return web.Response(text=rss(item(request.path)))

    base = await serve(answer)
    addresses = [f"{base}/{n}" for n in range(30)]
    async with open_app(settings) as other:
        here, there = Follower(app, grant), Follower(other, grant)
        pages = await asyncio.gather(here.page(*addresses[:20]), there.page(*addresses[10:]))
        assert [(len(page.items), page.notes) for page in pages] == [(20, [])] * 2
        await here.follow(*addresses)
        advance(HOUR)
        await asyncio.gather(app.sync.poll_due(), other.sync.poll_due())
    assert sorted(asked) == sorted([f"/{n}" for n in range(30)] * 2)
    assert 1 < peak <= pacing.PER_HOST


async def test_a_hold_reaches_other_processes(grant, settings, site, reader):
    site.routes["/a"] = {"status": 429, "headers": {"Retry-After": "600"}}
    await reader.page(site.base + "/a")
    async with open_app(settings) as other:
        (note,) = (await Follower(other, grant).page(site.base + "/b")).notes
        await Follower(other, grant).refresh()
    assert note.kind == "DELAYED" and site.paths() == ["/a"]


async def test_a_silent_address_delays_no_other(app, grant, serve):
    async def answer(request):
        await asyncio.sleep(60 if request.path == "/0" else 0)
        return web.Response(text=rss(post(1)))

    base = await serve(answer)
    known = await app.subscriptions.registry.register(grant, streams(*(f"{base}/{n}" for n in range(4))))
    ids = tuple(stream.id for stream in known)
    async with asyncio.timeout(15):
        while len(troubles := await app.sync.ready(grant.project_id, ids, 0.1)) > 1:
            pass
    assert troubles[ids[0]][0] == "DELAYED"


async def test_the_claim_of_a_killed_process_lapses(app, grant, environment, serve, reader, advance):
    asked = asyncio.Event()

    async def answer(request):
        if not asked.is_set():
            asked.set()
            await asyncio.sleep(60)
        return web.Response(text=rss(post(1)))

    address = await serve(answer) + "/f"
    command = ["-c", "from headwater.cli.main import main; main()", "read", "--stream", f"rss:{address}"]
    process = await asyncio.create_subprocess_exec(sys.executable, *command, env=environment)
    try:
        await asyncio.wait_for(asked.wait(), 60)
    finally:
        process.kill()
        await process.wait()
    await app.feeds.put(grant, "news", Definition(streams=streams(address)))
    await app.sync.poll_due()
    assert (await app.sync.health(grant))[0].last_success is None
    advance(30)
    await app.sync.poll_due()
    assert (await app.sync.health(grant))[0].last_success
    assert await reader.titles() == ["Post 1"]


async def test_a_private_host_is_tried_again_as_soon_as_it_is_allowed(app, grant, settings, site, reader):
    site.routes["/f"] = rss(post(1))
    document = settings.home / "sources" / "rss.yaml"
    allowing = document.read_text()
    document.write_text("protocol: rss\n")
    assert (
        "allowPrivateHosts" in (await reader.follow(site.base + "/f")).notes[0].message and not site.requests
    )
    document.write_text(allowing)
    await app.sources.of(grant.project_id, refresh=True)
    assert await reader.titles() == ["Post 1"]


@pytest.mark.parametrize(
    "fault", ["headwater.protocols.rss.parsing.to_entries", "headwater.sources.sync.storing.match"]
)
async def test_a_crash_on_one_stream_spares_the_others(site, reader, monkeypatch, caplog, fault):
    module, name = fault.rsplit(".", 1)
    real = getattr(__import__(module, fromlist=[name]), name)

    def crash(*arguments):
        if "Poison" in repr(arguments):
            raise KeyError(site.base)
        return real(*arguments)

    monkeypatch.setattr(fault, crash)
    site.routes = {"/a": rss(post(1, title="Poison")), "/b": rss(post(2))}
    page = await reader.follow(site.base + "/a", site.base + "/b")
    assert [entry.title for entry in page.items] == ["Post 2"]
    assert "KeyError" in page.notes[0].message and site.base not in caplog.text


async def test_closing_gives_claims_back(grant, settings, serve, reader):
    asked = asyncio.Event()

    async def answer(request):
        if not asked.is_set():
            asked.set()
            await asyncio.sleep(60)
        return web.Response(text=rss(item(request.path)))

    base = await serve(answer)
    addresses = [f"{base}/{n}" for n in range(8)]
    async with asyncio.timeout(30), open_app(settings) as other:
        await other.feeds.put(grant, "news", Definition(streams=streams(*addresses)))
        await asked.wait()
    assert len(await reader.titles()) == 8


@pytest.fixture
async def hanging(app, grant, serve, reader, advance, monkeypatch):
    """A host, and as many of its addresses as it has slots. They timed out, and are due again."""

    async def answer(request):
        await asyncio.sleep(600 if request.path.startswith("/hang") else 0)
        return web.Response(text=rss(post(1)))

    base = await serve(answer)
    addresses = [f"{base}/hang{n}" for n in range(pacing.PER_HOST)]
    with monkeypatch.context() as patch:
        patch.setattr(app.http, "request", AsyncMock(side_effect=NetError("No answer.", "timeout")))
        await reader.page(*addresses)
    advance(60)
    return base, tuple({stream.id for stream in (await synced(app, grant)).values()})


async def test_addresses_that_timed_out_hold_up_neither_a_page_nor_their_host(app, grant, reader, hanging):
    base, ids = hanging
    async with asyncio.timeout(10):
        troubles = await app.sync.ready(grant.project_id, ids, 15)
    assert [kind for kind, _ in troubles.values()] == ["TIMEOUT"] * len(ids)
    assert await reader.titles(base + "/good") == ["Post 1"]
