import json
import socket

import pytest
from aiohttp import web

from headwater.inference.answers import read_json
from headwater.inference.errors import ContextOverflow, ModelError, NoToolSupport
from tests.support.model import calls, refuses, says
from tests.support.needs import shared

HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = [
    {"type": "function", "function": {"name": "search", "parameters": {"type": "object", "properties": {}}}}
]
LONG = [{"role": "user", "content": "The secret word is PLUM. " + "word " * 6000}]


async def test_every_recorded_reply_is_understood(server, model):
    def called(name, arguments):
        return lambda c: (c.tool_calls[0].name, c.tool_calls[0].arguments) == (name, arguments)

    expected = {
        "llamacpp_500_bad_history": (ModelError, "500: Failed to parse tool call"),
        "llamacpp_context_overflow": (ContextOverflow, "context size of about 4,096"),
        "ollama_context_overflow_silent": (ContextOverflow, "silently cut .* to 512"),
        "ollama_no_tool_support": (NoToolSupport, "does not support tools"),
        "ollama_unknown_model": (ModelError, "'nope' not found. Check the model's name"),
        "llamacpp_call_in_content": called("search_news", {"query": "earthquakes above magnitude 6"}),
        "llamacpp_good_call": called("search", {"query": "earthquakes"}),
        "llamacpp_stream": called("search", {"query": "earthquakes"}),
        "ollama_good_call": called("get_item", {"id": "itm_342f712b6e54"}),
        "ollama_stream": called("get_item", {"id": "itm_342f712b6e54"}),
        "llamacpp_parallel_calls": lambda c: len({call.id for call in c.tool_calls}) == 2,
        "llamacpp_required_ignored": lambda c: (c.tool_calls, c.finish_reason) == ([], "length"),
        "llamacpp_truncated_arguments": lambda c: (
            c.tool_calls[-1].arguments is None
            and c.as_message()["tool_calls"][-1]["function"]["arguments"] == "{}"
        ),
        "llamacpp_unknown_model": lambda c: c.content == "Hello! How can I",
        "llamacpp_yes_no_logprobs": lambda c: round(c.top_logprobs["Yes"], 2) == -3.28,
        "ollama_refusal_in_prose": lambda c: c.content.startswith("The given") and not c.tool_calls,
    }
    for name, outcome in expected.items():
        recorded = json.loads(shared(f"model/replies/{name}.json").read_bytes())
        text = recorded["body"] if isinstance(recorded["body"], str) else json.dumps(recorded["body"])
        headers = {"Content-Type": recorded.get("content_type", "application/json")}
        server.script = [
            lambda _, r=recorded, t=text, h=headers: web.Response(status=r["status"], text=t, headers=h)
        ]
        asking = model.chat(
            LONG if "overflow" in name else recorded["request"]["messages"], tools=TOOLS, max_tokens=99
        )
        if isinstance(outcome, tuple):
            with pytest.raises(outcome[0], match=outcome[1]):
                await asking
        else:
            assert outcome(await asking), name


async def test_reported_faults_of_real_servers(server, model):
    async def answer(case, messages=HELLO, **options):
        server.script = [json.loads(shared(f"data/cases/{case}.json").read_bytes())]
        return await model.chat(messages, max_tokens=99, **options)

    with pytest.raises(ContextOverflow, match="context size") as caught:
        await answer("silent-truncation", LONG)
    assert caught.value.context == 2050
    assert read_json((await answer("fenced-json-answer", tools=TOOLS)).content) == {"keep": [1, 3]}
    thought = await answer("thinking-then-nothing", tools=TOOLS)
    assert thought.is_empty and "feed_read" in thought.reasoning
    (call,) = (await answer("tool-call-as-text", tools=TOOLS)).tool_calls
    assert (call.name, call.arguments) == ("feed_read", {"since": "-24h", "limit": 10})
    assert not (await answer("tool-call-as-text")).tool_calls


async def test_a_long_prompt_that_fits_and_an_image_are_not_taken_for_cut(server, model):
    server.script = [says("PLUM", usage={"prompt_tokens": 6034})]
    assert (await model.chat(LONG, max_tokens=9)).content == "PLUM"
    server.script = [says("A cat", usage={"prompt_tokens": 300})]
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "a1/" * 9000}}
    assert (await model.chat([{"role": "user", "content": [image]}], max_tokens=9)).content == "A cat"


async def test_calls_without_ids_or_with_object_arguments(server, model):
    server.script = [says(None, tool_calls=[{"function": {"name": "search", "arguments": {"q": 1}}}] * 2)]
    first, second = (await model.chat(HELLO, tools=TOOLS, max_tokens=9)).tool_calls
    assert first.arguments == {"q": 1} and first.id != second.id
    server.script = [calls(("search", "[" * 5000), ("search", '{"q": "\\ud800"}'), ("search", ""))]
    completion = await model.chat(HELLO, tools=TOOLS, max_tokens=9)
    assert [call.arguments for call in completion.tool_calls] == [None, None, {}]


async def test_a_thinking_model_gets_room_from_then_on(server, model):
    def think(body):
        if body["max_tokens"] < 500:
            return says("", finish_reason="length", reasoning_content="Let me")
        return says("Let me see.</think>\nYes", logprobs={"Let": -0.1})

    server.script = [think]
    for _ in range(2):
        completion = await model.chat(HELLO, max_tokens=1, logprobs=True, thinking=False)
        assert (completion.content, completion.reasoning, completion.top_logprobs) == (
            "Yes",
            "Let me see.",
            {},
        )
    assert len(server.requests) == 3 and server.requests[0]["reasoning_effort"] == "none"


async def test_fields_that_a_server_refuses_are_left_out_from_then_on(server, model):
    complaints = {
        "chat_template_kwargs": "Invalid request",
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "logprobs": "logprobs are not supported",
        "temperature": "'temperature' does not support 0",
    }
    server.script = [
        lambda body: next((refuses(400, why) for f, why in complaints.items() if f in body), "Yes")
    ]
    for _ in range(2):
        server.requests.clear()
        assert (await model.chat(HELLO, max_tokens=5, logprobs=True, thinking=False)).content == "Yes"
    (body,) = server.requests
    assert body.keys() == {"model", "messages", "reasoning_effort", "max_completion_tokens", "stream"}


async def test_a_refusal_for_another_reason_does_not_cost_the_logprobs(server, model):
    server.script = [refuses(400, "filtered")]
    with pytest.raises(ModelError, match="filtered"):
        await model.chat(HELLO, max_tokens=1, logprobs=True)
    server.script = ["Yes"]
    assert (await model.chat(HELLO, max_tokens=1, logprobs=True)).request["logprobs"]


async def test_a_busy_server_is_tried_again_unless_it_asks_for_long(server, model):
    server.script = [refuses(429, "busy"), refuses(503, "loading"), "Hello."]
    assert (await model.chat(HELLO, max_tokens=5)).content == "Hello."
    server.script = [refuses(429, "quota spent", **{"Retry-After": "3600"}), "Hello."]
    with pytest.raises(ModelError, match="429: quota spent"):
        await model.chat(HELLO, max_tokens=5)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"text": "<html>Welcome</html>"}, "no complete JSON"),
        ({"text": '{"choices": []}'}, "no chat completion"),
        ({"text": '{"choices": [{"message": 5}]}'}, "no chat completion"),
        ({"text": '{"error": "no model loaded"}'}, "no model loaded"),
        (
            {
                "text": 'data: {"choices": [{"delta": {"content": "Ye"}}]}',
                "content_type": "text/event-stream",
            },
            "no complete",
        ),
        ({"text": "Bad key sk-hush", "status": 401}, "Bad key …. Check its apiKey"),
    ],
)
async def test_what_is_no_completion_names_its_cause(app, server, settings, reply, cause):
    server.install(settings, apiKey="{noop}sk-hush")
    server.script = [web.Response(**reply)]
    with pytest.raises(ModelError, match=cause):
        await (await app.models.for_role("fast")).chat(HELLO, max_tokens=5)


async def test_a_server_that_is_down_is_named(app, server, settings):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        server.install(settings, baseUrl=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match=r"scripted: .*connection refused\. Is it running"):
            await (await app.models.for_role("fast")).chat(HELLO, max_tokens=5)
