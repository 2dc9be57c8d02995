"""Everyday work must not read the archive. SQLite counts its own steps, so no clock is involved."""

import pytest
from sqlalchemy import event

from headwater.catalog import listing
from headwater.config.feed import Definition
from headwater.feeds.catch_up.service import CatchUpRequest
from headwater.feeds.paging.request import PageRequest, View
from tests.support.items import address, entry, follow_streams, store


@pytest.mark.only_on("sqlite")
async def test_more_old_items_that_are_read_add_no_steps(app, grant, monkeypatch):
    monkeypatch.setattr(listing, "_SMALL_FEED", 35)
    ids, steps = await follow_streams(app, grant, 40), []
    await app.feeds.put(grant, "quiet", Definition(streams=tuple(map(address, range(1, 31)))), fetch=False)
    event.listen(
        app.db.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 50)
    )
    work = {
        "a page of quiet feeds": lambda: app.pager.page(grant, PageRequest(feed="quiet")),
        "the last unread page": lambda: app.pager.page(grant, PageRequest(feed="all", unread=True)),
        "the counts": lambda: app.read_state.unread(grant),
        "the catch-up": lambda: app.catch_up.of(grant, CatchUpRequest(feed="all")),
    }

    async def steps_after_adding(minutes):
        await store(app, grant, ids[0], *(entry(f"old {minute}", minute) for minute in minutes))
        await app.read_state.mark_view(grant, View(feed="all"), None)
        await store(app, grant, ids[1], entry(f"new {minutes}", 1))
        counted = {}
        for name, call in work.items():
            await call()
            steps.clear()
            await call()
            counted[name] = len(steps)
        return counted

    young, old = await steps_after_adding(range(-1100, 0)), await steps_after_adding(range(-3300, -1100))
    assert all(young.values())
    assert {name: count for name, count in old.items() if count > 1.2 * young[name] + 5} == {}
