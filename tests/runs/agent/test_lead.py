import pytest

from headwater.config.feed import Definition
from headwater.runs.agent.agent import Agent
from tests.support.hosted import GEMINI_FILTERED, gemini
from tests.support.model import calls, follows_a_lead, scripted_model
from tests.support.runs import run_to_end
from tests.support.tools import found, make_world, results


@pytest.fixture
async def play(app, grant, serve):
    """Runs `watch`, which has streams, or `anywhere`, which has none. Gives the run and the feed's titles."""
    world = await make_world(app, grant, serve)
    await world.call("feed_read", {"feed": "news"})
    await app.feeds.put(grant, "anywhere", Definition(prompt="Ferry news", mode="agent"))

    async def play(slug, step, **document):
        await scripted_model(serve, app.settings, step, **document)
        run = await run_to_end(app, grant, slug, Agent(app.tools, app.models).run)
        return run, {row["title"] for row in (await world.call("feed_read", {"feed": slug}))["entries"]}

    return play


def tells(words):
    return lambda body: words if results(body) else calls(("search_items", {"query": "ferry"}))


async def test_code_takes_over_from_a_model_that_describes_what_it_found(play):
    step = follows_a_lead(
        ["ferry strike", "lottery"], lambda story: "Ferry" in story, with_tools=tells("Ferry cancelled fits.")
    )
    run, titles = await play("anywhere", step)
    assert (run.status, run.outcome) == ("done", "Headwater searched, and scripted judged 2 entries.")
    assert (titles, run.coverage) == ({"Ferry cancelled"}, "read 2 entries; added 1; wrote 0")


async def test_a_model_that_finds_nothing_fitting_or_is_known_to_drive_is_believed(play):
    for words, document in (("Nothing fits.", {}), ("Ferry cancelled is old news.", {"loop": "free"})):
        step = follows_a_lead(["ferry"], lambda story: True, with_tools=tells(words))
        run, titles = await play("anywhere", step, **document)
        assert (run.outcome, titles) == ("Finished after 2 turns.", set())


async def test_a_led_run_reads_the_streams_and_goes_on_past_a_declined_entry(play):
    def fits(story):
        return GEMINI_FILTERED if "Lottery" in story else "Ferry" in story or "harbour-1" in story

    run, titles = await play("watch", follows_a_lead(["zeppelin"], fits), loop="led")
    assert run.outcome == "Headwater searched, and scripted judged 5 entries. It declined to read 1."
    assert titles == {"Ferry cancelled", "Entry harbour-1"}
    assert not any("tools" in turn.request for turn in run.turns)


async def test_a_led_run_writes_when_the_task_asks_and_fails_when_the_model_is_lost(play):
    note = {"title": "Ferries", "text": "Ice."}
    run, titles = await play("anywhere", follows_a_lead(["ferry"], lambda _: True, note=note), loop="led")
    assert titles == {"Ferries"} and "Ice stops" in run.turns[-1].request["messages"][-1]["content"]
    run, _ = await play("anywhere", follows_a_lead(["ferry"], lambda _: "Perhaps"), loop="led")
    assert run.status == "failed" and "'Perhaps'" in run.outcome


async def test_signed_calls_go_back_whole_and_take_no_room(play):
    def step(body):
        match results(body):
            case []:
                return calls(("search_items", {"query": "ferry"}))
            case [_]:
                return calls(("add_item", {"id": found(body, "Ferry cancelled")["id"]}))
        return "Done."

    run, titles = await play("anywhere", gemini(step))
    assert (run.outcome, titles) == ("Finished after 3 turns.", {"Ferry cancelled"})
