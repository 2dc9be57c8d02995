"""Sifting with no schedule and no set-up."""

import pytest
from msgspec.structs import replace

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.inference.embedded.files import CLASSIFIER, EMBEDDER
from headwater.runs.sift.likeliest import likeliest
from headwater.runs.sift.watcher import BURST, INTERVAL, Watcher
from tests.support.embedded import need
from tests.support.runs import finish, run_to_end
from tests.support.sifting import Sifting


async def test_a_run_starts_for_a_new_feed_an_arrival_and_an_edit_and_not_otherwise(
    sifting, app, grant, advance
):
    watcher = Watcher(app.run_services, app.sift, app.runs, app.catalog, app.arrivals)

    async def started():
        await watcher.look()
        queued = [run for run in await app.runs.list(grant, "found") if run.active]
        return [(await finish(app, grant, run, app.sift.run)).outcome for run in queued]

    await sifting.save(streams=(await sifting.publish("post", "Lava flows"),))
    assert await started() == ["Picked 1 of 1 entry."] and await started() == []
    await sifting.save(threshold=0.4)
    assert await started() == []
    await sifting.save(prompt="Bus")
    assert await started() == ["Picked 0 of 1 entry."]
    for number in range(BURST - 1):
        await sifting.publish("post", f"Bus {number}")
        assert await started() == ["Picked 1 of 1 entry."]
    await sifting.publish("post", "Bus, one too many")
    assert await started() == []
    advance(INTERVAL / 1e6)
    assert await started() == ["Picked 1 of 1 entry."] and (await app.runs.budget(grant)).runs == 0


@pytest.mark.only_on("sqlite")
async def test_with_nothing_set_up_a_bare_sentence_sifts_the_catalog(settings, serve):
    need(EMBEDDER, CLASSIFIER)
    async with open_app(replace(settings, embedded_models=True)) as app:
        grant = await app.access.grants.operator("default")
        sifting = await Sifting().start(app, grant, serve)
        (settings.home / "models" / "scripted.yaml").unlink()
        wanted = {"Striker scores twice as United win the cup final", "Marathon record falls in Berlin"}
        others = [
            "Veteran wins the tennis title",
            "Bank raises interest rates",
            "Die Regierung tritt nach der Wahl ab",
        ]
        for title in (*wanted, *others):
            stream = await sifting.publish("post", title)
        await app.feeds.put(grant, "post", Definition(streams=(stream,)))
        await sifting.publish("post", "How to bake rye bread")
        await app.feeds.put(grant, "found", Definition(prompt="Show me anything about sport, but not tennis"))
        run = await run_to_end(app, grant, "found", app.sift.in_place_of(None))
        assert await sifting.picks() == wanted and "For 1 of 6 entries" in run.outcome
        first = await likeliest(app.catalog, app.vectors, grant, "Cooking")
        assert first[0][0].title == "How to bake rye bread"
        # No word of the sentence is in this story, so its reason is chosen by the judge.
        passage = "Then the striker headed the winning goal of the football match."
        sifting.add("Rovers win the derby", summary=f"It rained for most of Saturday in the town. {passage}")
        await sifting.save(prompt="Sport")
        await sifting.run()
        page = await app.pager.page(grant, PageRequest(feed="found"))
        assert passage in [entry.pick.reason for entry in page.items]


@pytest.mark.only_on("sqlite")
async def test_offline_it_does_what_it_can_and_says_so(settings, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    async with open_app(replace(settings, embedded_models=True)) as app:
        sifting = await Sifting().start(app, await app.access.grants.operator("default"), serve)
        (settings.home / "models" / "scripted.yaml").unlink()
        for title in ("Laptop for $650", "Laptop for $1,200", "Sofa for $100"):
            sifting.add(title)
        await sifting.save(prompt="Laptops under $800")
        run = await sifting.run()
        assert run.outcome.count("could not be downloaded") == 2 and await sifting.picks() == {
            "Laptop for $650"
        }
