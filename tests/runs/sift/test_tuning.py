import pytest
from msgspec.structs import replace

from headwater.errors import Forbidden, Invalid, NotFound
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.hosted import GEMINI_FILTERED
from tests.support.model import judges
from tests.support.sifting import LIVE, knows_volcanoes


@pytest.fixture
async def judged(sifting):
    sifting.add("Lava reaches the sea", summary="Steam rose.", body="<p>The whole text.</p>")
    sifting.add("Bus fares rise", author="Ann")
    site = await sifting.publish("post", "Lava lamps are back in fashion")
    await sifting.publish("post", "Ash cloud closes the sea lanes")
    await sifting.save(streams=(LIVE, site))
    await sifting.run()
    sifting.model.requests.clear()
    return sifting


async def test_dropped_entries_are_listed_with_scores_page_by_page(judged, app, grant):
    assert set(await judged.verdicts(False)) == {"Bus fares rise", "Ash cloud closes the sea lanes"}
    seen, cursor = [], None
    while cursor or not seen:
        listing = await app.verdicts.list(grant, judged.feed, None, 1, cursor)
        seen, cursor = seen + listing.verdicts, listing.next_cursor
    assert [verdict.score > 0.5 for verdict in seen] == [True, True, False, False]
    assert len({verdict.id for verdict in seen}) == 4
    sea = (await judged.verdicts())["Lava reaches the sea"]
    assert (sea.teaser, sea.why) == ("Steam rose.", "it reads like a match")
    assert await app.verdicts.of_items(grant, judged.feed, [sea.item_id, "x", "9" * 30]) == {sea.item_id: sea}
    for cursor in ("x", "nan_1", f"0.5_{2**64}"):
        with pytest.raises(Invalid, match="cursor"):
            await app.verdicts.list(grant, judged.feed, cursor=cursor)


async def test_the_threshold_moves_without_the_model_and_corrections_stand(judged, app, grant):
    await app.verdicts.correct(grant, judged.feed, (await judged.verdicts())["Bus fares rise"].id, True)
    for threshold, count in ((1, 1), (0, 4), (0.5, 3)):
        await judged.save(threshold=threshold)
        await app.verdicts.apply_threshold(grant, judged.feed)
        await app.catalog.tidy()
        assert len(await judged.picks()) == count and "Bus fares rise" in await judged.picks()
    assert judged.model.requests == []
    sea = (await judged.verdicts())["Lava reaches the sea"]
    assert "The whole text." in (await app.catalog.get(grant, sea.item_id)).body


async def test_later_verdicts_learn_from_a_correction_until_it_is_taken_back(judged, app, grant):
    lamps = (await judged.verdicts())["Lava lamps are back in fashion"]
    assert not (await app.verdicts.correct(grant, judged.feed, lamps.id, False)).picked
    judged.add("Lava lamps are in fashion again")
    judged.add("Lava buries a village")
    await judged.run()
    assert await judged.picks() == {"Lava reaches the sea", "Lava buries a village"}
    example, answer = judged.model.requests[-1]["messages"][-3:-1]
    assert lamps.title in example["content"] and answer["content"] == "No"
    assert (await app.verdicts.correct(grant, judged.feed, lamps.id, None)).picked


async def test_answers_outlast_a_rewording_and_wait_while_the_topic_is_another(judged, app, grant):
    before = await judged.verdicts()
    await app.verdicts.correct(grant, judged.feed, before["Ash cloud closes the sea lanes"].id, True)
    await app.verdicts.correct(grant, judged.feed, before["Bus fares rise"].id, False)
    await app.verdicts.correct(grant, judged.feed, before["Lava lamps are back in fashion"].id, False)
    taught = {"Lava reaches the sea", "Ash cloud closes the sea lanes"}
    for sentence, picks, outcome in (
        ("Active volcanoes", taught, "It would add 0 and drop 0."),
        ("Bus", {"Bus fares rise"}, "It would add 1 and drop 2."),
        ("Volcanoes", taught, "It would add 2 and drop 1."),
    ):
        assert (await judged.preview(sentence)).outcome == outcome
        await judged.save(prompt=sentence)
        assert ("set aside 3 answers" in (await judged.run()).outcome) == (sentence == "Bus")
        assert await judged.picks() == picks


async def test_an_answer_about_an_entry_that_the_model_declines_is_not_shown_to_it(judged, app, grant):
    judge = judges(knows_volcanoes)
    judged.model.script = [lambda body: GEMINI_FILTERED if "grisly" in str(body["messages"]) else judge]
    judged.add("A grisly find in the lava")
    assert "1 entry got no answer" in (await judged.run()).outcome
    await app.verdicts.correct(
        grant, judged.feed, (await judged.verdicts())["A grisly find in the lava"].id, True
    )
    judged.add("Lava buries a village")
    assert (await judged.run()).status == "done" and "Lava buries a village" in await judged.picks()


async def test_a_star_on_a_pick_asks_for_more_like_it(judged, app, grant):
    sea = (await judged.verdicts())["Lava reaches the sea"]
    assert await app.verdicts.more_like(grant, judged.feed, sea.item_id)
    assert (await judged.verdicts())[sea.title].wanted
    assert not await app.verdicts.more_like(grant, judged.feed, "1")
    assert sea.id not in [one.id for one in await app.verdicts.least_sure(grant, judged.feed)]


async def test_a_new_sentence_or_filter_drops_picks_of_any_age_and_from_removed_streams(judged, advance):
    advance(20 * 86400)
    await judged.save(streams=(Stream("ode", "other"),), filter=Filter(exclude="lamps"))
    await judged.run()
    assert await judged.picks() == {"Lava reaches the sea"}
    assert (await judged.preview("Bus")).outcome == "It would add 1 and drop 1."
    await judged.save(prompt="Bus")
    await judged.run()
    assert await judged.picks() == {"Bus fares rise"}


async def test_a_preview_changes_nothing_and_the_saved_sentence_repeats_no_call(judged):
    before = await judged.picks()
    run = await judged.preview("Sea")
    assert run.outcome == "It would add 1 and drop 1." and await judged.picks() == before
    changed = {e["title"]: (e["pickedBefore"], e["pickedAfter"]) for e in run.detail["entries"][:2]}
    assert changed == {
        "Ash cloud closes the sea lanes": (False, True),
        "Lava lamps are back in fashion": (True, False),
    }
    await judged.save(prompt="Sea")
    assert (await judged.run()).coverage == "judged 4 of 4 entries" and judged.model.requests == []
    assert await judged.picks() == {"Lava reaches the sea", "Ash cloud closes the sea lanes"}


async def test_a_feed_that_never_ran_previews_its_streams(sifting):
    sifting.add("Lava reaches the sea")
    await sifting.save()
    (entry,) = (await sifting.preview("Sea")).detail["entries"]
    assert (entry["before"], entry["pickedAfter"]) == (None, True) and not await sifting.verdicts()


async def test_content_policy_hides_verdicts_as_it_now_stands(judged, app, grant, settings):
    bus = (await judged.verdicts())["Bus fares rise"]
    await judged.save(streams=(*judged.feed.definition.streams, Stream("ode", "other")))
    judged.ode.install(settings, blockedAuthors="ann")
    rss = settings.home / "sources" / "rss.yaml"
    rss.write_text(rss.read_text() + "blockedHosts: post.example\n")
    await app.sources.of(grant.project_id, refresh=True)
    assert list(await judged.verdicts()) == ["Lava reaches the sea"]
    with pytest.raises(NotFound):
        await app.verdicts.correct(grant, judged.feed, bus.id, True)
    assert len((await judged.preview("Bus")).detail["entries"]) == 1


async def test_dropped_verdicts_expire_without_making_their_entries_new(judged, app, advance):
    advance(31 * 86400)
    await app.verdicts.tidy()
    assert not await judged.verdicts(False) and len(await judged.verdicts(True)) == 2
    assert (await judged.run()).outcome == "Nothing new."


async def test_verdicts_need_their_project_and_scope(judged, app, grant):
    verdict = (await judged.verdicts())["Bus fares rise"]
    reader = replace(grant, scopes=frozenset({"feeds:read"}))
    with pytest.raises(Forbidden):
        await app.verdicts.correct(reader, judged.feed, verdict.id, True)
    with pytest.raises(Forbidden):
        await app.verdicts.apply_threshold(reader, judged.feed)
    with pytest.raises(NotFound):
        await app.verdicts.list(replace(grant, project_id=grant.project_id + 1), judged.feed)
    other = await app.feeds.put(grant, "other", judged.feed.definition)
    for id in (verdict.id, 10**30):
        with pytest.raises(NotFound):
            await app.verdicts.correct(grant, other, id, True)
