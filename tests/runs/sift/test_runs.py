import msgspec
import pytest

from headwater.app import open_app
from headwater.feeds.paging.request import PageRequest
from headwater.runs.sift.sift import Sift
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.model import hangs, judges, question, refuses, says
from tests.support.runs import run_to_end
from tests.support.sifting import LIVE, ago, knows_volcanoes


def limit_to(app, count):
    settings = msgspec.structs.replace(app.settings, sift_limit=count)
    app.sift = Sift(settings, app.db, app.catalog, app.vectors, app.arrivals, app.models)


def except_for(word, step):
    strong = judges(knows_volcanoes)
    return lambda body: step if word in body["messages"][-1]["content"] else strong


async def test_each_entry_is_judged_once_likeliest_first_and_picks_show_at_once(sifting, settings, grant):
    sifting.add("Volcano spills lava", ago(days=6))
    sifting.add("Lava reaches the sea", ago(hours=2))
    sifting.add("Volcanoes, the board game", ago(days=5))
    sifting.add("Old lava", ago(days=8))
    strong, shown = judges(knows_volcanoes), []

    async def look_at_the_page(body):
        shown.append(await sifting.picks())
        return strong

    sifting.model.script = [look_at_the_page]
    run = await sifting.run()
    assert (run.status, run.outcome, run.coverage) == (
        "done",
        "Picked 2 of 3 entries.",
        "judged 3 of 3 entries",
    )
    assert len(sifting.asked()) == 3 and sifting.asked()[-1] == "Lava reaches the sea"
    assert shown[-1] == {"Volcano spills lava"}
    assert await sifting.picks() == {"Volcano spills lava", "Lava reaches the sea"}
    assert run.turn_count == len(sifting.model.requests) and run.turns[0].role == "fast"

    sifting.model.requests.clear()
    async with open_app(settings) as restarted:
        again = await run_to_end(restarted, grant, "found", restarted.sift.run)
    assert (again.outcome, sifting.model.requests) == ("Nothing new.", [])
    assert again.coverage == "no entries were waiting"


async def test_since_sets_the_first_look_back_and_a_rerun_goes_no_further(sifting):
    sifting.add("Fresh lava", ago(minutes=10))
    sifting.add("Morning lava", ago(hours=5))
    await sifting.save(filter=Filter(since="-1h"))
    await sifting.run()
    await sifting.run()
    assert await sifting.picks() == {"Fresh lava"}


async def test_with_no_model_at_all_words_decide_and_the_run_says_so(sifting, settings):
    (settings.home / "models" / "scripted.yaml").unlink()
    sifting.add("Volcano erupts", summary="Schools are shut. Ash from the volcano fell all night.")
    sifting.add("Bus fares rise")
    assert "No model is connected" in (await sifting.run()).outcome
    (picked,) = (await sifting.app.pager.page(sifting.grant, PageRequest(feed="found"))).items
    assert picked.pick.reason == "Ash from the volcano fell all night." and picked.pick.score > 0.5


async def test_what_the_limit_leaves_is_judged_later_even_after_the_feed_is_edited(sifting, app, advance):
    limit_to(app, 2)
    site = await sifting.publish("post", "Lava on paper", ago(days=6))
    for number in range(4):
        sifting.add(f"Lava {number}", ago(days=6, minutes=-number - 1))
    await sifting.save(streams=(LIVE, site))
    assert (await sifting.run()).coverage == "judged 2 of 5 entries; 3 left for a later run"
    asked = sifting.asked()
    advance(3 * 86400)
    await sifting.save(streams=(site, Stream("ode", "other"), LIVE))
    for coverage in ("judged 2 of 3 entries; 1 left for a later run", "judged 1 of 1 entry"):
        assert (await sifting.run()).coverage == coverage
        asked += sifting.asked()
    assert len(asked) == len(await sifting.picks()) == 5


async def test_an_unavailable_stream_is_named_and_caught_up_with(sifting, advance):
    sifting.add("Lava during the outage", ago(days=3))
    sifting.add("Lava elsewhere", selector="other")
    sifting.ode.fail("wire", status=403)
    late = Stream("rss", f"{sifting.site.base}/late?key=hush")
    await sifting.save(streams=(LIVE, Stream("ode", "other"), late))
    run = await sifting.run()
    assert run.coverage.startswith("judged 1 of 1 entry; 2 streams unavailable (")
    assert "wire" in run.coverage and "hush" not in run.coverage
    sifting.ode.heal()
    advance(6 * 86400)
    await sifting.publish("late", "Lava from the archive", ago(days=400))
    await sifting.publish("late", "Lava of that week", ago(days=10))
    assert (await sifting.run()).coverage == "judged 2 of 2 entries"
    assert set(sifting.asked()) == {"Lava during the outage", "Lava of that week"}


async def test_backdated_arrivals_are_judged_and_an_edited_headline_is_not_new(sifting, advance):
    site = await sifting.publish("post", "Lava on paper", guid="1")
    await sifting.publish("post", "Lava from the archive", ago(days=90))
    sifting.add("Lava on the wire", id="1")
    await sifting.save(streams=(LIVE, site), filter=Filter(exclude="lottery"))
    await sifting.run()
    advance(600)
    sifting.ode.remove("1")
    sifting.add("Lava on the wire, updated", id="1")
    sifting.add("Lava, delayed", ago(hours=23))
    await sifting.publish("post", "Lava on paper, updated", guid="1")
    await sifting.publish("post", "Lava, dated long ago", ago(days=900))
    await sifting.publish("post", "Lava lottery", ago(days=900))
    other = await sifting.publish("other", "Lava in another archive", ago(days=30))
    await sifting.save(streams=(other, site, LIVE), filter=Filter(exclude="lottery"))
    await sifting.run()
    assert set(sifting.asked()) == {"Lava, delayed", "Lava, dated long ago"}
    await sifting.publish("other", "Lava, later still", ago(days=50))
    await sifting.run()
    assert sifting.asked() == ["Lava, later still"]


async def test_one_story_is_picked_once_across_runs_but_a_podcast_keeps_its_episodes(sifting):
    first = await sifting.publish("first", "Lava flows", link="https://wire.example/lava")
    second = await sifting.publish("second", "Lava cast 1", link="https://cast.example/")
    await sifting.save(streams=(first, second))
    await sifting.run()
    await sifting.publish("second", "Lava flows again", link="https://wire.example/lava?utm_source=x")
    await sifting.publish("second", "Lava cast 2", link="https://cast.example/")
    await sifting.run()
    assert await sifting.picks() == {"Lava flows", "Lava cast 1", "Lava cast 2"}


async def test_a_feed_sifts_the_picks_of_another(sifting, app, grant):
    sifting.add("Lava reaches the sea", ago(days=3))
    await sifting.save()
    upper = msgspec.structs.replace(
        sifting.feed.definition, streams=(Stream("catalog", "feed:found"),), prompt="Sea"
    )
    await app.feeds.put(grant, "upper", upper)
    assert (await run_to_end(app, grant, "upper", app.sift.run)).outcome == "Nothing new."
    await sifting.run()
    assert (await run_to_end(app, grant, "upper", app.sift.run)).outcome == "Picked 1 of 1 entry."


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (refuses(503, "loading model"), "503: loading model"),
        (hangs, "did not answer within"),
        (refuses(400, "request exceeds the available context size"), "context size"),
    ],
)
async def test_a_failing_model_fails_the_run_with_the_cause_and_loses_no_verdict(
    sifting, app, monkeypatch, step, cause
):
    request = app.http.request

    def giving_up_soon(method, url, **options):
        is_hanging = step is hangs and "More lava" in str(options.get("json"))
        return request(method, url, **options | ({"timeout": 0.1} if is_hanging else {}))

    monkeypatch.setattr(app.http, "request", giving_up_soon)
    sifting.add("Volcano spills lava", ago(days=3))
    sifting.add("More lava", ago(days=3))
    sifting.model.script = [except_for("More lava", step)]
    run = await sifting.run()
    assert run.status == "failed" and cause in run.outcome
    assert run.coverage == "judged 1 of 2 entries; 1 left for a later run"
    assert await sifting.picks() == {"Volcano spills lava"}
    sifting.model.script = [judges(knows_volcanoes)]
    monkeypatch.setattr(app.http, "request", request)
    await sifting.run()
    assert sifting.asked() == ["More lava"] and len(await sifting.picks()) == 2


@pytest.mark.parametrize(
    "step", [says("", reasoning="Hmm."), "As a model, I wonder.", refuses(400, "filtered")]
)
async def test_an_entry_without_an_answer_is_named_once_and_holds_up_no_other(sifting, step):
    for number in range(4):
        sifting.add(f"Volcano riddle {number}")
    sifting.add("Plain lava")
    sifting.model.script = [except_for("riddle", step)]
    for run in (await sifting.run(), await sifting.preview("Lava")):
        assert run.status == "done" and "4 entries got no answer: “Volcano riddle" in run.outcome
    assert await sifting.picks() == {"Plain lava"}
    assert (await sifting.run()).outcome == "Nothing new." and sifting.model.requests == []
    # When the model answers nothing at all, the fault is not the entry's, and it waits.
    sifting.add("More lava")
    sifting.model.script = [step]
    assert (await sifting.run()).status == "failed"
    sifting.model.script = [judges(knows_volcanoes)]
    await sifting.run()
    assert await sifting.picks() == {"Plain lava", "More lava"}


@pytest.mark.parametrize(
    "manner", ["{}", "**{}**, it is.", '```json\n{{"answer": "{}"}}\n```', "<think>No? Yes?</think>{}"]
)
async def test_answers_are_read_without_logprobs_however_they_are_dressed(sifting, manner):
    strong = judges(knows_volcanoes, logprobs=False)

    def answer(body):
        if body["max_tokens"] == 1 and manner != "{}":
            return says(manner[:7] if "think" in manner else manner[:2], finish_reason="length")
        last = body["messages"][-1]["content"]
        return manner.format(strong({"messages": [{"content": last}]})["choices"][0]["message"]["content"])

    sifting.model.script = [answer]
    sifting.add("Lava reaches the sea")
    sifting.add("Volcanoes, the board game")
    assert (await sifting.run()).status == "done"
    assert await sifting.picks() == {"Lava reaches the sea"} and len(sifting.asked()) == 2


async def test_a_model_that_says_yes_to_everything_is_not_believed(sifting):
    sifting.model.script = [says("Yes", logprobs={"Yes": -0.1, "No": -2.4})]
    sifting.add("Bus fares rise")
    sifting.add("Volcano erupts")
    assert "says yes to everything" in (await sifting.run()).outcome
    assert await sifting.picks() == {"Volcano erupts"}


async def test_the_model_extracts_and_code_compares(sifting):
    prices = {
        "Laptop now $649, was $999": "$649",
        "Laptop at $1,499, its bag $300": "$1,499",
        "Laptop sleeve, $20": "$700",
    }
    for title in (
        *prices,
        "Laptop at $800",
        "Save $300: laptop now $1,499",
        "Laptop with 16 cores",
        "Sofa for $100",
    ):
        sifting.add(title)
    sifting.add("Laptop review", summary="It is good.", body=f"<p>{'It is good. ' * 80}It costs $750.</p>")
    strong = judges(lambda story, topic: topic == "Laptops" and "aptop" in story)

    def answer(body):
        asked = body["messages"][-1]["content"]
        if question(body):
            return strong
        assert "800" not in asked
        return "$750" if "$750" in asked else next(v for title, v in prices.items() if title in asked)

    sifting.model.script = [answer]
    await sifting.save(prompt="Laptops under $800")
    await sifting.run()
    assert await sifting.picks() == {"Laptop now $649, was $999", "Laptop review"}
    assert "$1,499 is not under $800" in (await sifting.verdicts())["Laptop at $1,499, its bag $300"].why


async def test_a_hesitant_model_is_asked_about_the_exclusion_alone(sifting):
    strong = judges(lambda story, topic: topic.lower() in story.lower())

    def hesitant(body):
        yes = strong(body)["choices"][0]["message"]["content"] == "Yes"
        return says(
            "Yes" if yes else "No", logprobs={"Yes": -0.4, "No": -1.1} if yes else {"Yes": -1.5, "No": -0.3}
        )

    sifting.model.script = [hesitant]
    for title in ("Football final tonight", "Football transfers close", "Bank transfers slow"):
        sifting.add(title)
    await sifting.save(prompt="Football, but not transfers")
    await sifting.run()
    assert await sifting.picks() == {"Football final tonight"}
    assert "ruled out: “transfers”" in (await sifting.verdicts())["Football transfers close"].why


async def test_the_embedding_role_orders_entries_that_share_no_word(sifting, settings):
    sifting.model.install(settings, roles={"fast": "scripted", "embedding": "vectors"})
    strong = judges(knows_volcanoes)

    def answer(body):
        if "input" not in body:
            return strong
        return {
            "data": [{"embedding": [3, 0] if "ava" in t or "olcano" in t else [0, 2]} for t in body["input"]]
        }

    sifting.model.script = [answer]
    sifting.add("Lava reaches the sea", ago(days=1))
    sifting.add("Bus fares rise")
    await sifting.run()
    assert sifting.asked() == ["Lava reaches the sea", "Bus fares rise"]


async def test_thinking_that_passes_for_the_answer_is_waited_out(sifting):
    strong = judges(knows_volcanoes, logprobs=False)

    def answer(body):
        if body["max_tokens"] < 500:
            return says("Okay, the answer is yes"[: 4 * body["max_tokens"]], finish_reason="length")
        return f"Okay, the answer is yes? Wait.</think>{strong(body)['choices'][0]['message']['content']}"

    sifting.model.script = [answer]
    sifting.add("Lava reaches the sea")
    sifting.add("Bus fares rise")
    await sifting.run()
    assert await sifting.picks() == {"Lava reaches the sea"} and len(sifting.asked()) == 2
