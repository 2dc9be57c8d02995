"""One model on one server. What servers do differently ends here."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from headwater.inference.completion import Completion, Message, read_completion
from headwater.inference.dialect import Dialect
from headwater.inference.endpoint import Endpoint, Refusal, Role
from headwater.inference.errors import ContextOverflow, Filtered, ModelError, NoToolSupport
from headwater.inference.tokens import fewest_tokens

# This is added to the output cap of a model that is seen to think, since reasoning counts against it.
THINKING_TOKENS = 2048
TOP_LOGPROBS = 10

_NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
_FILTERED = re.compile(
    r"content[_ ](?:filter|policy|management policy)|flagged_input|was flagged|prohibited_content"
    r'|"error_type": ?"refusal"'
)
# OpenAI's reasoning models answer with an error where others send an empty reply.
_CAP_SPENT = "max_tokens or model output limit was reached"
_OVERFLOW = re.compile(r"context[ _](size|length|window)|prompt is too long|too many tokens")
_ROOM = re.compile(r'(?:"n_ctx": ?|context (?:size \(|length (?:is|of)(?: only)? ))(\d{3,8})')
_NO_TOOLS = re.compile(r"not support tool|tool.{0,40}(not supported|requires)|support tool use")
# No context is smaller: a lower figure means that the server did not count the whole prompt.
_SMALLEST_CONTEXT = 256


class Model:
    def __init__(self, endpoint: Endpoint, name: str, role: Role) -> None:
        self.name = name
        self.role = role
        self.context = endpoint.document.context
        self.server = endpoint.id
        self.loop = endpoint.document.loop
        self._endpoint = endpoint
        self._dialect = Dialect(endpoint.document.max_tokens_field)
        # Whether it was seen to think, when asked not to (False) and when left to itself (None).
        self._thinks: dict[bool | None, bool] = {}

    def is_same(self, other: "Model | None") -> bool:
        return other is not None and (self.server, self.name) == (other.server, other.name)

    async def chat(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        tools: Sequence[dict[str, Any]] | None = None,
        schema: dict[str, Any] | None = None,
        logprobs: bool = False,
        thinking: Literal[False] | None = None,
    ) -> Completion:
        """One turn. `tools` are in the wire format, and `max_tokens` is for the answer alone.

        `schema`, `logprobs` and `thinking` are wishes that a server may ignore. The completion may be
        empty: the caller decides whether to ask again. Raises `Filtered` if this prompt alone is declined.
        """
        body: dict[str, Any] = {"model": self.name, "messages": list(messages)}
        if tools:
            body["tools"] = list(tools)
        elif schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema, "strict": True},
            }
        if logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        completion = await self._answer(body, max_tokens, thinking)
        if thinking is None and completion.is_empty and completion.finish_reason == "length":
            # Its thoughts outran the room for them, and an answer without any is better than none.
            completion = _after(completion, await self._answer(body, max_tokens, False))
        return completion

    async def prove(self) -> None:
        """Raises unless the model answers a request of its role's kind. Lists of models prove nothing."""
        if self.role == "embedding":
            await self.embed(["Hello"])
        else:
            messages = [{"role": "user", "content": "Say hello."}]
            await self._complete({"model": self.name, "messages": messages}, 16)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        answer = await self._endpoint.call("embeddings", {"model": self.name, "input": list(texts)}, 300)
        try:
            vectors = [row.embedding for row in msgspec.convert(answer.get("data"), list[_Embedding])]
        except msgspec.ValidationError:
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
            raise ModelError(f"{self.name} did not return one embedding for each text.")
        return vectors

    async def _answer(self, body: dict[str, Any], cap: int, thinking: bool | None) -> Completion:
        body = body if thinking is None else body | _NO_THINKING
        thinks = self._thinks.get(thinking)
        # Greedy decoding makes a thinking model go round in circles, so the server's own temperature
        # holds wherever the model may think.
        greedy = thinks is False or (thinks is None and thinking is False)
        completion = await self._complete(
            (body | {"temperature": 0}) if greedy else body, cap + (THINKING_TOKENS if thinks else 0)
        )
        # Some servers hide the thoughts, and only a reply too short for its cap gives them away.
        written = len(completion.content) + sum(len(call.raw) for call in completion.tool_calls)
        if completion.finish_reason == "length" and not thinks and (completion.thought or written < cap):
            first, completion = completion, await self._complete(body, cap + THINKING_TOKENS)
            thinks = first.thought or completion.completion_tokens > cap + 64
            completion = _after(first, completion)
        self._thinks[thinking] = bool(self._thinks.get(thinking) or thinks or completion.thought)
        return completion

    async def _complete(self, wishes: dict[str, Any], cap: int) -> Completion:
        pieces = sum(map(fewest_tokens, _texts(wishes["messages"])))
        # This is enough for a model that loads first and then runs on a busy CPU.
        timeout = 120 + pieces // 5 + cap // 4
        dialect = self._dialect
        while True:
            body = dialect.request(wishes, cap) | self._endpoint.document.extra_body
            try:
                response = await self._endpoint.call("chat/completions", body, timeout)
                break
            except Refusal as refusal:
                if _CAP_SPENT in refusal.said:
                    usage = {"completion_tokens": cap, "completion_tokens_details": {"reasoning_tokens": cap}}
                    response = {"choices": [{"message": {}, "finish_reason": "length"}], "usage": usage}
                    break
                dialect = self._give_way(refusal, body, dialect)
        # The changed dialect is kept only now that a request has worked with it.
        self._dialect = dialect
        try:
            completion = read_completion(body, response)
        except ValueError as error:
            raise ModelError(f"Model server {self.server} sent no chat completion: {error}.") from None
        if completion.declined:
            raise Filtered(f"{self.name} declined to answer ({completion.declined}).")
        counted = completion.prompt_tokens
        filled_a_window = counted.bit_count() == 1 and counted < pieces
        if counted >= _SMALLEST_CONTEXT and (counted < 0.75 * pieces or filled_a_window):
            raise self._overflow(
                f"silently cut a prompt of at least {pieces:,} tokens to {counted:,}", counted
            )
        return completion

    def _give_way(self, refusal: Refusal, body: dict[str, Any], dialect: Dialect) -> Dialect:
        """The dialect for the next try. Raises if no other request would do better."""
        said = refusal.said
        # This comes first because a filter's refusal may quote the prompt, and so hold any words.
        if _FILTERED.search(said):
            raise Filtered(f"{self.name} declined to answer ({refusal.reason}).")
        if _OVERFLOW.search(said):
            room = _ROOM.search(said)
            raise self._overflow("refused the prompt as too long", int(room[1]) if room else None)
        if (changed := dialect.as_told(refusal)) != dialect:
            return changed
        if "tools" in body and _NO_TOOLS.search(said):
            self.loop = "none"
            raise NoToolSupport(f"{refusal.message} Choose a model that can call tools.")
        if (changed := dialect.plainer(refusal, body)) != dialect:
            return changed
        raise refusal

    def _overflow(self, what: str, context: int | None) -> ContextOverflow:
        size = f" of about {context:,} tokens" if context else ""
        return ContextOverflow(
            f"{self.name} {what}: its context size{size} is too small. Raise it on the server "
            "(OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp).",
            context,
        )


class _Embedding(msgspec.Struct):
    embedding: list[float]


def _after(first: Completion, second: Completion) -> Completion:
    """The second try, with the tokens that the first one wrote, since those count against the budget too."""
    return replace(second, completion_tokens=first.completion_tokens + second.completion_tokens)


def _texts(messages: Sequence[Message]) -> list[str]:
    contents = [message.get("content") or "" for message in messages]
    return [c if isinstance(c, str) else " ".join(part.get("text", "") for part in c) for c in contents]
