import pytest

from headwater.inference.errors import Filtered, ModelError
from tests.support.hosted import GEMINI_FILTERED, error, gemini, openai, openrouter, provider_error
from tests.support.model import calls, refuses, says

HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize("service", [openrouter, openai, gemini])
async def test_a_one_word_answer_and_a_tool_loop_work_and_soon_take_one_request(server, model, service):
    for most in (9, 1):
        server.script, server.requests = [service("Yes")], []
        assert (await model.chat(HELLO, max_tokens=1, logprobs=True, thinking=False)).content == "Yes"
        assert len(server.requests) <= most
    history = list(HELLO)
    for most in (3, 2, 1):
        server.script, server.requests = [service(calls(("search", {})))], []
        reply = await model.chat(history, tools=TOOLS, max_tokens=600)
        history += [reply.as_message(), {"role": "tool", "tool_call_id": "call_0", "content": "{}"}]
        assert reply.tool_calls and len(server.requests) <= most


async def test_a_declined_prompt_is_told_from_a_failing_server(server, model):
    flagged = {"reasons": ["violence"], "flagged_input": "The context window of a model…"}
    for step in (
        GEMINI_FILTERED,
        says("The story is ab", finish_reason="content_filter"),
        says(None, refusal="I can't help with that."),
        error(403, code=403, message="This model requires moderation.", metadata=flagged),
        error(400, code="content_filter", message="The response was filtered."),
    ):
        server.script, server.requests = [step], []
        with pytest.raises(Filtered, match="declined to answer") as caught:
            await model.chat(HELLO, max_tokens=9, logprobs=True)
        assert len(server.requests) == 1 and "apiKey" not in caught.value.message
    for step, cause in (
        (refuses(403, "Key disabled"), "Key disabled"),
        (refuses(503, "Overloaded"), "Overloaded"),
        (
            provider_error("The model has been retired."),
            "Provider returned error: The model has been retired",
        ),
    ):
        server.script = [step]
        with pytest.raises(ModelError, match=cause) as caught:
            await model.chat(HELLO, max_tokens=9)
        assert not isinstance(caught.value, Filtered)


async def test_an_answer_that_hidden_thoughts_cut_short_is_asked_for_again(server, model):
    summary = "The ferry is cancelled because of ice. " * 5
    server.script = [gemini(summary)]
    reply = await model.chat(HELLO, max_tokens=300)
    assert (reply.content, reply.finish_reason) == (summary.strip(), "stop")
    assert reply.completion_tokens > 2 * 290


async def test_only_a_model_that_does_not_think_gets_temperature_zero(server, model):
    server.script = [lambda body: "Hi" if "reasoning_effort" in body else says("Hi", reasoning="Hm.")]
    for thinking in (None, False, None, False):
        await model.chat(HELLO, max_tokens=9, thinking=thinking)
    assert [body.get("temperature") for body in server.requests] == [None, 0, None, 0]


async def test_a_model_that_never_stops_thinking_is_asked_not_to_think(server, model):
    endless = says("", reasoning="Wait, but", finish_reason="length")
    server.script = [lambda body: "Hi" if "reasoning_effort" in body else endless]
    assert (await model.chat(HELLO, max_tokens=9)).content == "Hi"


async def test_a_model_without_tools_no_longer_counts_as_driving_the_loop(app, server, model, settings):
    assert await app.models.can_drive_loop()
    server.script = [refuses(400, "tiny does not support tools")]
    with pytest.raises(ModelError):
        await model.chat(HELLO, tools=TOOLS, max_tokens=9)
    assert not await app.models.can_drive_loop()
    server.install(settings, roles={"fast": "scripted"})
    assert not await app.models.can_drive_loop()
