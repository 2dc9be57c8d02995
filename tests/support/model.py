"""A scripted OpenAI-compatible server.

    model = await scripted_model(serve, settings, calls(("search_items", {"query": "oil"})), "Done.")

Each step answers one request, and the last one answers all that follow. A step is text, a reply made by
`says` or `calls`, an aiohttp response, or a function (sync or async) of the request's body that gives one.
"""

import asyncio
import inspect
import json
import re

import yaml
from aiohttp import web


def says(content="", *, finish_reason="stop", logprobs=None, usage=None, **message):
    """`logprobs` maps tokens to log probabilities; `message` may hold `reasoning` or `tool_calls`."""
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    if logprobs:
        top = [{"token": token, "logprob": logprob} for token, logprob in logprobs.items()]
        choice["logprobs"] = {"content": [{**max(top, key=lambda t: t["logprob"]), "top_logprobs": top}]}
    return {"object": "chat.completion", "choices": [choice], **({"usage": usage} if usage else {})}


def calls(*named_arguments):
    """Each is (name, arguments). Arguments given as text are sent as they are."""
    tool_calls = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for number, (name, given) in enumerate(named_arguments)
    ]
    return says(finish_reason="tool_calls", tool_calls=tool_calls)


def refuses(status, message, **headers):
    return lambda body: web.json_response({"error": {"message": message}}, status=status, headers=headers)


async def hangs(body):
    await asyncio.Event().wait()


def question(body):
    """The story and the topic that sift asks about, or None for any other request."""
    last = body["messages"][-1]["content"] if body.get("messages") else ""
    asked = re.match(r"Story: (.*)\n\nTopic: (.*)\n", str(last), re.S)
    return asked and asked.groups()


def judges(matches, *, logprobs=True, otherwise=""):
    """A step for sift: a strong model that says yes when `matches(story, topic)`."""
    from headwater.runs.sift.samples import QUIZ

    known = {(story, topic): answer for story, topic, answer in QUIZ}

    def step(body):
        if not (asked := question(body)):
            return otherwise
        answer, other = (
            ("Yes", "No") if (known[asked] if asked in known else matches(*asked)) else ("No", "Yes")
        )
        return says(answer, logprobs={answer: -0.0001, other: -12.0} if logprobs else None)

    return step


class ScriptedModel:
    def __init__(self, *script):
        self.script = list(script)
        self.names = ["scripted"]
        self.requests = []
        self.headers = []
        self.base_url = None

    async def handle(self, request):
        self.headers.append(request.headers)
        if request.path == "/v1/models":
            return web.json_response({"object": "list", "data": [{"id": name} for name in self.names]})
        if request.path not in ("/v1/chat/completions", "/v1/embeddings"):
            return web.Response(status=404, text="404 page not found")
        body = await request.json()
        self.requests.append(body)
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        while callable(reply) and not isinstance(reply, web.StreamResponse):
            reply = reply(body)
            reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, web.StreamResponse):
            return reply
        reply = says(reply) if isinstance(reply, str) else reply
        usage = {"prompt_tokens": len(json.dumps(body.get("messages"))) // 3, "completion_tokens": 10}
        return web.json_response({"usage": usage, **reply})

    def install(self, settings, id="scripted", roles=None, **fields):
        """Writes models/<id>.yaml."""
        (settings.home / "models").mkdir(parents=True, exist_ok=True)
        document = {"baseUrl": self.base_url, "roles": roles or {"default": "scripted"}, **fields}
        (settings.home / "models" / f"{id}.yaml").write_text(yaml.safe_dump(document))


async def scripted_model(serve, settings, *script, **document):
    """Starts the server and, given `settings`, makes it the home's default model."""
    model = ScriptedModel(*script)
    model.base_url = await serve(model.handle) + "/v1"
    if settings:
        model.install(settings, **document)
    return model


def follows_a_lead(keywords, fits, *, note=None, with_tools="I found one."):
    """A step for a model that cannot drive the loop, and says yes to a story that `fits(story)`."""

    def step(body):
        asked = body["messages"][-1]["content"]
        if "tools" in body:
            return with_tools
        if story := re.match(r"Story: (.*)\n\nRequest: ", asked):
            verdict = fits(story[1])
            return {True: "Yes", False: "No"}[verdict] if isinstance(verdict, bool) else verdict
        if "response_format" not in body:
            return "Yes" if note else "No"
        return json.dumps({"keywords": keywords} if '"keywords"' in asked else note)

    return step
