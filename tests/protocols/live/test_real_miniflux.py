import pytest

from headwater.protocols import conformance
from headwater.protocols.miniflux import Miniflux
from headwater.timeline.contract import Fetch, SourceError
from tests.support.miniflux import running_miniflux
from tests.support.postgres import postgres_only
from tests.support.publisher import Publisher, item, rss
from tests.support.services.base import AGES, NOON, ids, iso, protocol_for, read_all


@postgres_only
async def test_a_real_miniflux(database_url, serve, http):
    site = await Publisher().start(serve)
    for name, ages in {"tides": AGES, "ferries": [2, 9]}.items():
        posts = (
            item(f"Q&amp;A {n}", f"{site.base}/{name}/{n}", date=iso(NOON - age), description="On Monday.")
            for n, age in enumerate(ages)
        )
        site.routes[f"/{name}"] = rss(*posts, title=name, site=site.base)
    async with running_miniflux(database_url) as real:
        await real.call("PUT", "/users/1", timezone="Asia/Kolkata")
        boats = (await real.call("POST", "/categories", title="Boats"))["id"]
        await real.call("POST", "/feeds", feed_url=site.base + "/tides", category_id=1)
        feed = (await real.call("POST", "/feeds", feed_url=site.base + "/ferries", category_id=boats))[
            "feed_id"
        ]
        real.set_key(key := "first")
        protocol = protocol_for(Miniflux, http, real.url, lambda: key)

        async def read(selector):
            return await read_all(protocol, Fetch(selector=selector))

        offered = {each.label: each.value for each in await protocol.selectors()}
        newer, older = await read(offered["Boats"])
        assert await read(offered["ferries"]) == [newer, older]
        assert (newer.title, newer.summary, newer.published_at.timestamp()) == (
            "Q&A 0",
            "On Monday.",
            NOON - 2,
        )
        await real.call("PUT", f"/entries/{older.id}/bookmark")
        await real.call("PUT", "/entries", entry_ids=[int(newer.id)], status="read")
        assert ids(await read("starred")) == [older.id]
        assert set(ids(await read("all"))) - set(ids(await read("unread"))) == {newer.id}

        real.set_key("second")
        with pytest.raises(SourceError, match=r"401.*API Keys"):
            await read("all")
        key = "second"
        await real.call("DELETE", f"/feeds/{feed}")
        await real.call("DELETE", f"/categories/{boats}")
        for gone in ("Boats", "ferries"):
            with pytest.raises(SourceError, match="no such") as raised:
                await read(offered[gone])
            assert raised.value.kind == "INVALID_SELECTOR"

        def remove(entry_id):
            real.sql("UPDATE entries SET status = 'removed' WHERE id = %s", int(entry_id))

        expected = [
            str(number) for (number,) in real.sql("SELECT id FROM entries ORDER BY published_at DESC")
        ]
        assert len(expected) == len(AGES)
        await conformance.check(protocol, "all", expected, delete=remove)
