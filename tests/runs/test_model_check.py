import re

import pytest

from headwater.inference.errors import ModelError
from headwater.runs.model_check import check_model
from headwater.tools.registry import TOOLS
from tests.support.hosted import provider_error
from tests.support.model import calls, follows_a_lead, refuses, says, scripted_model
from tests.support.tools import results

NO_TOOLS = refuses(400, "tiny does not support tools")


def drives_a_loop(body):
    match results(body):
        case []:
            return calls(("search_items", {"query": "ferry"}))
        case [searched]:
            return calls(*(("get_item", {"id": row["id"]}) for row in searched["items"]))
        case [_, first, second]:
            return calls(("add_item", {"id": (first if "cancelled" in first["text"] else second)["id"]}))
    return "Done."


def calls_once(body):
    return calls(("add_item", {"id": "1"}) if results(body) else ("search_items", {"query": "ferry"}))


def adds_everything(body):
    answers = results(body)
    return (
        calls(*(("add_item", {"id": a["id"]}) for a in answers[1:]))
        if len(answers) == 3
        else drives_a_loop(body)
    )


def server(with_tools, context):
    """Like Ollama, it silently keeps only the end of a prompt that is too long."""

    def step(body):
        if "tools" in body:
            return with_tools
        if re.search("reader wants|[Rr]equest", body["messages"][-1]["content"]):
            return follows_a_lead(["ferry"], lambda story: with_tools is adds_everything or "ice." in story)
        words = body["messages"][-1]["content"].split()[-context:]
        password = re.match(r"The password is (\w+)", " ".join(words))
        return says(password[1] if password else "Yes", usage={"prompt_tokens": len(words)})

    return step


@pytest.mark.parametrize(
    ("with_tools", "context", "failed", "loop"),
    [
        (drives_a_loop, 8192, [], "free"),
        (drives_a_loop, 2048, [], "led"),
        (calls_once, 4096, ["a tool loop"], "led"),
        (adds_everything, 4096, ["a tool loop", "steps led by code"], "none"),
        (refuses(404, "gone"), 4096, ["one tool call", "a tool loop"], None),
        (NO_TOOLS, 512, ["one tool call", "a tool loop", "the usable context"], "none"),
    ],
)
async def test_the_check_says_what_a_model_can_drive(app, serve, with_tools, context, failed, loop):
    model = await scripted_model(serve, app.settings, server(with_tools, context))
    report = await check_model(await app.models.for_role("agent"))
    assert ([check.name for check in report.checks if not check.passed], report.loop) == (failed, loop)
    writes, agent = context > 512, loop in ("free", "led")
    assert report.modes == {"sift": True, "digest": writes, "ask": writes, "agent": agent}
    assert 0.8 * context < (report.usable_context or context) <= context
    assert TOOLS["feed_read"].as_function() in model.requests[1]["tools"]


async def test_a_server_that_does_not_answer_is_an_error_and_no_verdict(app, serve):
    await scripted_model(serve, app.settings, refuses(404, "model 'nope' not found"))
    with pytest.raises(ModelError, match="not found"):
        await check_model(await app.models.for_role("agent"))


async def test_a_server_that_refuses_what_sift_sends_is_not_said_to_sift(app, serve):
    def step(body):
        return provider_error("No prefilled turns.") if len(body["messages"]) > 2 else server("Hm.", 4096)

    await scripted_model(serve, app.settings, step)
    report = await check_model(await app.models.for_role("fast"), max_context=512)
    assert not report.modes["sift"] and "No prefilled turns" in report.checks[0].detail
