"""A live subscription that keeps a copy."""

from datetime import timedelta

import pytest

from headwater.feeds.paging.request import PageRequest, View
from headwater.sources.sync import keeping
from headwater.subscriptions.service import Changes
from headwater.timeline.entry import Stream
from tests.support.ode_source import START, OdeSource

HOUR = 3600


@pytest.fixture
async def wire(serve, settings):
    source = (await OdeSource(maxPageSize=4).start(serve)).install(settings, "wire")
    source.fill("news", 6)
    return source


@pytest.fixture
def shown(app, grant):
    async def read():
        return (await app.pager.page(grant, PageRequest(feed="all", page_size=200))).items

    return read


async def test_it_is_copied_down_to_what_it_has_and_can_be_live_again(app, grant, wire, shown, advance):
    kept = await app.subscriptions.follow(grant, Stream("wire", "news"), Changes(keep=True))
    assert [(entry.title, entry.origin) for entry in await shown()] == [
        (f"Entry news-{n}", "synced") for n in range(4)
    ]
    for n in range(30):
        wire.add(
            "news", f"new-{n}", START + timedelta(seconds=n // 3), title="Alike", url="https://a.example/"
        )
    for total in (4 + 4 * keeping.PAGES_PER_POLL, 34):
        wire.requests.clear()
        advance(5 * HOUR)
        await app.sync.poll_due()
        assert len(wire.requests) <= keeping.PAGES_PER_POLL and len(await shown()) == total
    assert (await app.read_state.unread(grant)).subscriptions == {str(kept.id): 34}

    await app.subscriptions.update(grant, kept.id, Changes(keep=False))
    wire.requests.clear()
    advance(5 * HOUR)
    await app.sync.poll_due()
    assert not wire.requests
    assert {entry.origin for entry in await shown()} == {None}
    await app.subscriptions.update(grant, kept.id, Changes(keep=True))
    assert len({entry.id for entry in await shown()}) == 34


async def test_what_was_read_stays_read_as_keep_goes_on_and_off(app, grant, wire, shown):
    async def unread():
        return [entry for entry in await shown() if not entry.read]

    live = await app.subscriptions.follow(grant, Stream("wire", "news"))
    first = await app.pager.page(grant, PageRequest(feed="all"))
    await app.read_state.mark_view(grant, View(feed="all"), first.newer_cursor)
    for n in (1, 2):
        wire.add("news", f"new-{n}", START + timedelta(minutes=n))
    await app.subscriptions.update(grant, live.id, Changes(keep=True))
    newest, older = await unread()
    await app.read_state.mark(grant, [older.id])
    await app.subscriptions.update(grant, live.id, Changes(keep=False))
    assert [entry.title for entry in await unread()] == [newest.title]


async def test_a_refused_stream_holds_up_no_other_and_a_limit_holds_all(app, grant, wire, shown, advance):
    wire.fail("closed", status=403)
    for selector in ("closed", "news"):
        await app.subscriptions.follow(grant, Stream("wire", selector), Changes(keep=True))
        await app.sync.poll_due()
    assert len(await shown()) == 4
    wire.fail("news", status=429, headers={"Retry-After": "7200"})
    advance(5 * HOUR)
    await app.sync.poll_due()
    wire.requests.clear()
    advance(HOUR)
    await app.sync.poll_due()
    assert not wire.requests and len(await shown()) == 4
