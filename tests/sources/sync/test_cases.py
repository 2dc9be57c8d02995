"""Inputs that broke other feed readers, from the address to the page."""

import json
from datetime import datetime
from itertools import pairwise

from headwater import clock
from tests.support.items import synced
from tests.support.publisher import CASES, cases


async def play(name, site, reader):
    script = json.loads((CASES / f"{name}.json").read_bytes())
    site.routes, site.host_limit = script["routes"], script.get("host_limit")
    return await reader.follow(*(site.base + path for path in script["subscribe"]))


async def test_feed_cases(site, reader, advance):
    assert len(cases("feed")) == 11
    for case in cases("feed"):
        path, body = "/" + case["file"], (CASES / case["file"]).read_bytes()
        # Other bytes the second time, so that they are parsed again.
        site.routes[path] = [
            {"body": one, "headers": {"Content-Type": case["content_type"]}} for one in (body, body + b"\n")
        ]
        before = clock.from_micros(clock.now())
        page = await reader.page(site.base + path)
        assert not page.notes
        for entry, expected in zip(page.items, case["expect"]["items"], strict=True):
            assert (entry.title, entry.url) == (expected["title"], expected["url"].format(base=site.base))
            if expected["publishedAt"]:
                assert entry.published_at == datetime.fromisoformat(expected["publishedAt"])
            else:
                assert before <= entry.published_at <= clock.from_micros(clock.now())
        advance(5 * 3600)
        again = await reader.page(site.base + path)
        assert site.paths().count(path) == 2
        assert [(e.id, e.published_at) for e in again.items] == [(e.id, e.published_at) for e in page.items]


async def test_guid_changes_with_headline(site, reader):
    (first,) = (await play("guid-changes-with-headline", site, reader)).items
    await reader.refresh()
    assert [(entry.id, entry.title) for entry in (await reader.page()).items] == [
        (first.id, "Dock fees to rise")
    ]


async def test_stuck_validators(app, site, reader, advance):
    await play("stuck-validators-304", site, reader)
    advance(5 * 3600)
    await app.sync.poll_due()
    assert await reader.titles() == ["Second notice", "First notice"]


async def test_temporary_redirect(app, grant, site, reader):
    await play("temporary-redirect", site, reader)
    await reader.refresh()
    assert await reader.titles() == ["Second notice", "First notice"]
    assert {one.address for one in (await synced(app, grant)).values()} == {site.base + "/feed"}


async def test_429_from_a_shared_host(app, site, reader, advance):
    page = await play("429-shared-host", site, reader)
    assert len(page.items) == 1 and [note.kind for note in page.notes] == ["DELAYED", "DELAYED"]
    for _ in range(7):
        advance(21)
        await app.sync.poll_due()
        await reader.page()
    page = await reader.page()
    assert len(page.items) == 3 and not page.notes
    assert all(b["at"] - a["at"] >= clock.MINUTE for a, b in pairwise(site.requests) if a["status"] == 429)


async def test_outage_then_recovery(app, site, reader, advance):
    await play("outage-then-recovery", site, reader)
    advance(5 * 3600)
    waits = []
    for _ in range(5):
        await app.sync.poll_due()
        page = await reader.page()
        assert [entry.title for entry in page.items] == ["First notice"]
        assert "503" in page.notes[0].message and page.notes[0].stream_title == "Harbour Notes"
        (health,) = await app.sync.health(reader.grant)
        waits.append((clock.to_micros(health.next_try) - site.requests[-1]["at"]) / clock.SECOND)
        advance(waits[-1])
    await app.sync.poll_due()
    page = await reader.page()
    assert len(page.items) == 2 and not page.notes
    assert all(later > 1.5 * earlier for earlier, later in pairwise(waits))
