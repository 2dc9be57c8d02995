import asyncio
import json
import socket

import pytest
from aiohttp import web

from headwater.config.feed import Definition
from headwater.runs.agent.agent import MAX_TURNS, Agent
from headwater.runs.agent.loop import MAX_CALLS_PER_TURN
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.tools.results import cost
from tests.support.model import calls, hangs, refuses, says, scripted_model
from tests.support.needs import shared
from tests.support.runs import finish, run_to_end
from tests.support.tools import found, make_world, results

READ = calls(("feed_read", {}))
NO_TOOLS = refuses(400, "tiny does not support tools")


@pytest.fixture
async def world(app, grant, serve):
    return await make_world(app, grant, serve)


@pytest.fixture
def play(app, grant, serve, monkeypatch):
    """Runs `watch`, or asks about `news`, with a model that follows a script."""
    monkeypatch.setattr("headwater.inference.endpoint.BACKOFF_SECONDS", (0, 0))

    async def play(*script, ask=None, **document):
        model = await scripted_model(serve, app.settings, *script, **document)
        agent = Agent(app.tools, app.models)
        if ask:
            return await run_to_end(app, grant, "news", agent.ask, "ask", ask), model
        return await run_to_end(app, grant, "watch", agent.run), model

    return play


def adds(*titles):
    return lambda body: calls(*(("add_item", {"id": found(body, title)["id"]}) for title in titles))


async def item_ids(world):
    await world.call("feed_read")
    return [row["id"] for row in (await world.call("search_items", {"limit": 50}))["items"]]


def recorded(path):
    reply = json.loads(shared(path).read_text())
    if "body" not in reply:
        return reply
    text = reply["body"] if isinstance(reply["body"], str) else json.dumps(reply["body"])
    kind = reply.get("content_type", "application/json").partition(";")[0]
    return lambda body: web.Response(
        status=reply["status"], text=text, content_type=kind, headers={"Retry-After": "0"}
    )


async def test_a_run_reads_adds_and_mints(world, play):
    note = calls(("mint_item", {"title": "Ferries", "body": "See [this](https://paper.example/0)."}))
    run, model = await play(READ, adds("Ferry cancelled", "Entry harbour-1"), note, "I added 99 entries.")

    assert (run.status, run.outcome) == ("done", "Finished after 4 turns.")
    assert run.coverage == "read 6 entries; added 2; wrote 1"
    assert [turn.request["messages"] for turn in run.turns] == [body["messages"] for body in model.requests]
    assert {turn.role for turn in run.turns} == {"agent"}
    page = (await world.call("feed_read", {"feed": "watch"}))["entries"]
    assert [(row["title"], row["origin"]) for row in page] == [
        ("Ferries", "minted"),
        ("Ferry cancelled", "synced"),
        ("Entry harbour-1", "clipped"),
    ]
    assert (page[0]["feed"], page[0]["run"]) == ("watch", run.id)
    assert [row.actor for row in await world.audit() if row.run == run.id] == ["feed:watch"] * 4


async def test_coverage_names_unavailable_streams(world, play):
    world.live.fail("harbour")
    run, _ = await play(READ, "Nothing fits.")
    assert run.coverage.startswith("read 3 entries; added 0; wrote 0; 1 stream unavailable (")
    assert "harbour" in run.coverage


async def test_running_out_of_turns_is_a_normal_outcome(world, play):
    words = iter(range(100))
    run, _ = await play(lambda body: calls(("search_items", {"query": f"word{next(words)}"})))
    assert (run.status, run.outcome, len(run.turns)) == (
        "done",
        f"Ran out of turns after {MAX_TURNS}.",
        MAX_TURNS,
    )


async def test_a_model_can_put_a_bad_argument_right(world, play):
    broken = calls(("search_items", {"kind": "invoices"}), ("get_item", '{"id": "1'), ("browse", {}))
    run, model = await play(broken, READ, "Nothing fits.")
    assert [result["field"] for result in results(model.requests[1])] == ["kind", "arguments", "name"]
    assert (run.status, run.outcome) == ("done", "Finished after 3 turns. 3 of 4 tool calls failed.")


async def test_a_model_that_gets_nowhere_ends_with_the_cause(world, play):
    for script, status, cause in (
        ([READ], "failed", "kept repeating the same calls"),
        ([READ, adds("Ferry cancelled")], "done", "kept repeating the same calls"),
        ([calls(("add_item", {"id": "invented"}))], "failed", "kept making calls that failed (add_item: id:"),
        ([READ, ""], "failed", "gave an empty reply"),
        ([READ, says("I will now", finish_reason="length")], "failed", "cut off"),
        ([READ, 'Next: add_item(id="1")'], "failed", "wrote a tool call as text"),
        ([READ, '<function=add_item>{"id": "1"}</function>'], "failed", "wrote a tool call as text"),
        ([READ, '{"tool": "add_item", "input": {"id": "1"'], "failed", "wrote a tool call as text"),
        (["I don't have direct access to external tools."], "failed", "declined to use its tools"),
        ([READ, "The given question lacks the parameters required by the function."], "failed", "declined"),
        ([READ, "I don't have access to the full text, so I added nothing."], "done", "Finished"),
        (["Sorry, I can’t browse the web."], "failed", "declined to use its tools"),
        (["I will now use search_items to look."], "failed", "wrote a tool call as text"),
        ([says("Nothing fits.", usage={"prompt_tokens": 2050})], "failed", "cut to its context size"),
        ([NO_TOOLS], "failed", "does not support tools"),
    ):
        run, _ = await play(*script)
        assert (run.status, cause in run.outcome) == (status, True), (cause, run.outcome)
        assert len(run.turns) <= 6


async def test_a_plain_answer_without_a_call_is_done_and_says_that_nothing_was_read(world, play):
    for answer in ("Nothing stands out.", "I cannot find anything new.", "Done; no tool was needed."):
        run, _ = await play(answer)
        # The second turn is a try at leading it, which this model does not follow.
        assert (run.status, len(run.turns)) == ("done", 2), answer
        assert "called no tool, so nothing was read or added" in run.outcome


async def test_a_runs_words_narrow_its_feeds_filter(app, grant, serve, play):
    titles = [*(f"Bus {n} cancelled" for n in range(7)), "Ferry on time", "Ferry cancelled"]
    world = await make_world(app, grant, serve, [(title, "Text.") for title in titles])
    ferries = Definition(streams=world.streams, prompt="News", mode="agent", filter=Filter(include="ferry"))
    await app.feeds.put(grant, "watch", ferries)
    _, model = await play(calls(("feed_read", {"include": ["cancelled"], "limit": 2})), "Done.")
    [read] = results(model.requests[1])
    assert ([row["title"] for row in read["entries"]], read["more"]) == (["Ferry cancelled"], False)


async def test_streams_with_one_title_are_counted_apart(world, play, app, grant):
    gone = tuple(Stream("rss", f"{world.base}/gone-{n}") for n in range(2))
    await app.feeds.put(grant, "watch", Definition(streams=gone, prompt="News", mode="agent"), fetch=False)
    run, _ = await play(READ, "Nothing fits.")
    assert "2 streams unavailable" in run.coverage


async def test_an_empty_reply_is_retried_with_a_remark(world, play):
    run, model = await play("", READ, "I used feed_read, and nothing fits.")
    assert run.status == "done"
    assert ["was empty" in json.dumps(body) for body in model.requests] == [False, True, False]


async def test_only_so_many_calls_of_a_turn_are_made(world, play):
    flood = calls(*(("search_items", {"query": f"w{n}"}) for n in range(MAX_CALLS_PER_TURN + 5)))
    run, model = await play(flood, "Done.", context=32_000)
    assert len([row for row in await world.audit() if row.run == run.id]) == MAX_CALLS_PER_TURN
    assert results(model.requests[1])[-1]["notRun"].startswith("5 further calls")


async def test_the_task_never_falls_out_of_a_small_context(app, grant, serve, play):
    world = await make_world(app, grant, serve, [(f"Story {n}", "words " * 3000) for n in range(60)])
    ids = await item_ids(world)
    offsets = iter(range(100))

    def reads_on(body):
        step = next(offsets)
        return calls(("feed_read", {"limit": 50, "offset": step}), ("get_item", {"id": ids[step]}))

    run, model = await play(reads_on)
    assert run.outcome.startswith("Ran out of turns")
    for body in model.requests:
        assert cost([body["messages"], body["tools"]]) + body["max_tokens"] <= 4096
        assert "Ferry news" in body["messages"][0]["content"]
    for body in model.requests[1:]:
        listed, item = results(body)[-2:]
        assert listed["entries"] and listed["leftOut"] and item["text"]
    assert "Your earlier calls" in model.requests[-1]["messages"][1]["content"]


@pytest.mark.parametrize("cut", ["refused", "oldest dropped"])
async def test_a_prompt_that_did_not_fit_is_never_done(app, grant, serve, play, cut):
    world = await make_world(app, grant, serve, [(f"Story {n}", "words " * 3000) for n in range(4)])
    ids = await item_ids(world)
    reading = [calls(("get_item", {"id": id})) for id in ids[:3]]
    refusal = {
        "refused": recorded("model/replies/llamacpp_context_overflow.json"),
        "oldest dropped": says("Nothing stands out.", usage={"prompt_tokens": 9000}),
    }[cut]
    reading[-1] = {**reading[-1], "usage": {"prompt_tokens": 9000}}

    run, model = await play(*reading, refusal, calls(("add_item", {"id": ids[2]})), "Done.", context=32_000)
    assert (run.status, run.coverage) == ("done", "read 3 entries; added 1; wrote 0")
    assert len(json.dumps(model.requests[4])) < 0.8 * len(json.dumps(model.requests[3]))

    run, _ = await play(*reading, recorded("data/cases/silent-truncation.json"), context=32_000)
    assert (run.status, "context size" in run.outcome) == ("failed", True)


async def test_stringified_arguments_and_a_call_in_text_are_run(world, play):
    cases = [recorded(f"data/cases/{name}.json") for name in ("stringified-arguments", "tool-call-as-text")]
    run, model = await play(cases[0], "Nothing fits.")
    assert (run.status, run.coverage) == ("done", "read 5 entries; added 0; wrote 0")
    assert "Lottery" not in json.dumps(model.requests[1]["messages"][-1])
    run, _ = await play(cases[1], "Nothing fits.")
    assert (run.status, run.coverage) == ("done", "read 3 entries; added 0; wrote 0")


async def test_no_recorded_failure_passes_for_a_finished_run(world, play):
    """Most name tools and ids that do not exist here, and a model that keeps to one achieves nothing."""
    cases = ("silent-truncation", "thinking-then-nothing", "tool-call-as-text", "fenced-json-answer")
    paths = [f"data/cases/{name}.json" for name in cases]
    paths += (f"model/replies/{path.name}" for path in sorted(shared("model/replies").iterdir()))
    for path in paths:
        run, model = await play(recorded(path))
        assert run.status == "failed", path
        assert not any(words in run.outcome for words in ("internal error", "I should look")), path
        for call in (c for body in model.requests for m in body["messages"] for c in m.get("tool_calls", ())):
            assert isinstance(json.loads(call["function"]["arguments"]), dict), path
    assert not await world.items(origin="minted")


async def test_a_server_that_is_down_or_slow_fails_the_run_with_the_cause(world, play, app, grant):
    run = await run_to_end(app, grant, "watch", Agent(app.tools, app.models).run)
    assert (run.status, "model add" in run.outcome) == ("failed", True)
    run, _ = await play(READ, adds("Ferry cancelled"), refuses(503, "loading model", **{"Retry-After": "0"}))
    assert (run.status, "loading model" in run.outcome) == ("failed", True)
    assert run.coverage == "read 6 entries; added 1; wrote 0"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run, _ = await play("Never said.", baseUrl=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert (run.status, "Is it running?" in run.outcome) == ("failed", True), run.outcome
    run, _ = await play(hangs, timeout=0.2)
    assert (run.status, "0.2" in run.outcome) == ("failed", True), run.outcome


async def test_analysis_is_a_turn_of_the_run_and_replaces_nothing(world, play, app, grant, still_clock):
    first, second = await world.id_of("Ferry cancelled"), await world.id_of("Harbour dredged")
    await app.catalog.set_summary(grant, second, "From before.", "other")
    analyse = calls(("analyze_item", {"id": first}), ("analyze_item", {"id": second}))
    run, model = await play(analyse, says("No ferry.", usage={"prompt_tokens": 70_000}), "Done.")
    assert [turn.role for turn in run.turns] == ["agent", "smart", "agent"]
    assert run.outcome == "Finished after 3 turns."
    assert (await app.runs.budget(grant)).tokens == run.tokens > 70_000
    assert [result["modelSummary"] for result in results(model.requests[2])] == ["No ferry.", "From before."]


async def test_analysis_cannot_pass_the_turn_cap(app, grant, serve, play):
    world = await make_world(app, grant, serve, [(f"Story {n}", "Text.") for n in range(20)])
    run, _ = await play(calls(*[("analyze_item", {"id": id}) for id in await item_ids(world)]), "A summary.")
    assert run.outcome == f"Ran out of turns after {MAX_TURNS}. 5 of 20 tool calls failed."
    assert len(run.turns) == MAX_TURNS


async def test_a_context_that_holds_only_the_tools_fails_the_run_but_not_a_question(world, play):
    run, model = await play(READ, "Done.", context=2048)
    assert (run.status, "context size" in run.outcome, model.requests) == ("failed", True, [])
    run, _ = await play("Ice.", ask={"question": "Why?"}, context=2048)
    assert run.outcome == "Answered without tools, from the newest entries."


async def test_a_run_that_died_between_minting_and_noting_it_mints_once(
    world, app, grant, serve, monkeypatch
):
    note = calls(("mint_item", {"title": "Note", "body": "https://news.example/harbour-2"}))
    model = await scripted_model(serve, app.settings, READ, note, adds("Entry harbour-2"), "Done.")
    mint, minted = app.catalog.mint, asyncio.Event()

    async def mint_and_hang(*args, **kwargs):
        await mint(*args, **kwargs)
        minted.set()
        await hangs(None)

    queued = await app.runs.start(grant, "watch")
    with monkeypatch.context() as patch:
        patch.setattr(app.catalog, "mint", mint_and_hang)
        dying = asyncio.create_task(finish(app, grant, queued, Agent(app.tools, app.models).run))
        await minted.wait()
        dying.cancel()
        await asyncio.gather(dying, return_exceptions=True)
    world.live.streams.clear()

    run = await finish(app, grant, queued, Agent(app.tools, app.models).run)
    assert (run.status, run.coverage) == ("done", "read 6 entries; added 1; wrote 1")
    assert len(model.requests) == len(run.turns) == 4
    assert len(await world.items(origin="minted")) == 1


async def test_a_feed_without_streams_reads_what_the_project_follows(world, play, app, grant):
    await app.feeds.put(grant, "watch", Definition(prompt="Ferry news"))
    run, _ = await play(READ, adds("Entry harbour-0"), "Done.")
    assert run.coverage == "read 6 entries; added 1; wrote 0"


async def test_ask_is_told_the_clicked_entry_and_can_only_read(world, play):
    asked = {"question": "What is this?", "source": "wire", "entry_id": "harbour-1"}
    answer = "<think>Hidden.</think>[It](https://news.example/harbour-1), [not](https://x.example) <b>"
    run, model = await play(calls(("mint_item", {"title": "a", "body": "b"})), answer, ask=asked)

    opening = model.requests[0]["messages"][1]["content"]
    assert "has clicked one entry" in opening and "All of harbour-1." in opening
    assert "mint_item" not in json.dumps(model.requests[0]["tools"])
    assert "catalog:write" in results(model.requests[1])[0]["error"]
    assert run.detail["answer"].count("<a ") == 1
    assert 'href="https://news.example/harbour-1"' in run.detail["answer"]
    assert "Hidden" not in run.detail["answer"] and "&lt;b&gt;" in run.detail["answer"]
    assert not await world.items(origin="minted")


async def test_ask_finds_a_clicked_entry_that_its_source_cannot_give_alone(world, play, monkeypatch):
    async def nothing(self, entry_id, reader):
        return None

    monkeypatch.setattr("headwater.protocols.ode.Ode.load", nothing)
    run, model = await play("Yes.", ask={"question": "New?", "source": "wire", "entry_id": "harbour-2"})
    assert (run.status, run.coverage) == ("done", "read 1 entry")
    assert "Entry harbour-2" in model.requests[0]["messages"][1]["content"]


@pytest.mark.parametrize(
    "with_tools", [NO_TOOLS, "", READ, "The given question lacks the parameters required by the function."]
)
async def test_ask_answers_with_a_model_that_cannot_call_tools(world, play, with_tools):
    run, model = await play(lambda body: with_tools if "tools" in body else "Ice.", ask={"question": "Why?"})
    assert (run.status, run.detail["answer"].strip()) == ("done", "<p>Ice.</p>")
    assert "Ice stops the island crossing" in model.requests[-1]["messages"][1]["content"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"question": "Why?"}, "empty reply"),
        ({"question": " "}, "question"),
        ({"question": "Why?", "source": "rss", "entry_id": "999"}, "no longer"),
    ],
)
async def test_ask_fails_rather_than_publish_nothing(world, play, asked, cause):
    run, _ = await play(says(reasoning="I should look."), ask=asked)
    assert (run.status, run.detail, cause in run.outcome) == ("failed", None, True), run.outcome
