"""One model on one server. What servers do differently ends here."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from headwater.inference.completion import Completion, Message, read_completion
from headwater.inference.endpoint import Endpoint, Refusal, Role
from headwater.inference.errors import ContextOverflow, ModelError, NoToolSupport
from headwater.inference.tokens import fewest_tokens

# Added to the output cap of a model that is seen to think, since reasoning counts against it.
THINKING_TOKENS = 2048
TOP_LOGPROBS = 10

# Fields that a request works without, each with the words by which a server complains of it.
_OPTIONAL = {
    "logprobs": "logprob|log prob",
    "top_logprobs": "logprob|log prob",
    "chat_template_kwargs": "chat_template_kwargs",
    "reasoning_effort": "reasoning|think",
    "response_format": "response_format|json_schema",
    "temperature": "temperature",
}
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
        self._endpoint = endpoint
        self._cap_field: str = endpoint.document.max_tokens_field
        self._refused: set[str] = set()
        self._thinks = False

    async def chat(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        tools: Sequence[dict[str, Any]] | None = None,
        schema: dict[str, Any] | None = None,
        logprobs: bool = False,
        thinking: bool | None = None,
    ) -> Completion:
        """One turn. `tools` are in the wire format, and `max_tokens` is for the answer alone.

        `schema`, `logprobs` and `thinking` are wishes that a server may ignore. The completion may be
        empty: the caller decides whether to ask again.
        """
        body: dict[str, Any] = {"model": self.name, "messages": list(messages), "temperature": 0}
        if tools:
            body["tools"] = list(tools)
        elif schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": schema, "strict": True},
            }
        if logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if thinking is False:
            body |= {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
        had_room = self._thinks
        completion = await self._complete(body, max_tokens + (THINKING_TOKENS if had_room else 0))
        if completion.is_empty and completion.finish_reason == "length" and not had_room:
            completion = await self._complete(body, max_tokens + THINKING_TOKENS)
            self._thinks = bool(completion.reasoning) or completion.completion_tokens > max_tokens + 64
        return completion

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        answer = await self._endpoint.call("embeddings", {"model": self.name, "input": list(texts)}, 300)
        try:
            vectors = [row.embedding for row in msgspec.convert(answer.get("data"), list[_Embedding])]
        except msgspec.ValidationError:
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
            raise ModelError(f"{self.name} did not return one embedding for each text.")
        return vectors

    async def _complete(self, wishes: dict[str, Any], cap: int) -> Completion:
        pieces = sum(map(fewest_tokens, _texts(wishes["messages"])))
        # Enough for a model that loads first and then runs on a busy CPU.
        timeout = 120 + pieces // 5 + cap // 4
        refused = set(self._refused)
        while True:
            body = {field: value for field, value in wishes.items() if field not in refused}
            body |= {self._cap_field: cap, "stream": False, **self._endpoint.document.extra_body}
            try:
                response = await self._endpoint.call("chat/completions", body, timeout)
                break
            except Refusal as refusal:
                refused |= self._give_way(refusal, body, refused)
        # Only now is it known that leaving them out was the cure.
        self._refused |= refused
        try:
            completion = read_completion(body, response)
        except ValueError as error:
            raise ModelError(f"Model server {self.server} sent no chat completion: {error}.") from None
        counted = completion.prompt_tokens
        filled_a_window = counted.bit_count() == 1 and counted < pieces
        if counted >= _SMALLEST_CONTEXT and (counted < 0.75 * pieces or filled_a_window):
            raise self._overflow(
                f"silently cut a prompt of at least {pieces:,} tokens to {counted:,}", counted
            )
        return completion

    def _give_way(self, refusal: Refusal, body: dict[str, Any], refused: set[str]) -> set[str]:
        """The fields to leave out of the next try. Raises if no other request would do better."""
        said = refusal.said
        if _OVERFLOW.search(said):
            room = _ROOM.search(said)
            raise self._overflow("refused the prompt as too long", int(room[1]) if room else None)
        if "tools" in body and _NO_TOOLS.search(said):
            raise NoToolSupport(f"{refusal.message} Give the role {self.role} a model that can call tools.")
        if self._cap_field == "max_tokens" and "max_completion_tokens" in said:
            self._cap_field = "max_completion_tokens"
            return set()
        sent = (body.keys() & _OPTIONAL.keys()) - refused
        if named := {field for field in sent if re.search(_OPTIONAL[field], said)}:
            return named
        # A strict server may not say which field it does not know.
        if refusal.http_status in (400, 422) and (unnamed := sent - {"temperature"}):
            return unnamed & {"chat_template_kwargs", "reasoning_effort"} or unnamed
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


def _texts(messages: Sequence[Message]) -> list[str]:
    contents = [message.get("content") or "" for message in messages]
    return [c if isinstance(c, str) else " ".join(part.get("text", "") for part in c) for c in contents]
