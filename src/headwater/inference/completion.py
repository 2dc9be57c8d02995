"""A chat completion, read from the reply of any OpenAI-compatible server."""

import re
import secrets
from typing import Any

import msgspec
from msgspec import Struct

from headwater.inference.answers import read_json, split_thinking
from headwater.json_text import to_json
from headwater.markup import teaser

Message = dict[str, Any]

_WRITTEN_CALL = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|```|\A[{\[]")
# Gemini adds its own reason, as in "content_filter: PROHIBITED_CONTENT", or gives that alone.
_DECLINED = re.compile(r"content_filter|refusal|safety|prohibited_content|blocklist|recitation|spii", re.I)


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    # None when `raw` is not a JSON object.
    arguments: dict[str, Any] | None
    raw: str
    # Gemini's signature of the thoughts behind the call. It refuses a history that lacks it.
    extra_content: Any = None


class Completion(Struct, frozen=True, kw_only=True):
    content: str = ""
    reasoning: str = ""
    # It reasoned, whether or not the server shows how.
    thought: bool = False
    # OpenRouter's form of a call's `extra_content`.
    reasoning_details: Any = None
    tool_calls: list[ToolCall] = []
    # Why the model or a content filter gave no answer.
    declined: str | None = None
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # The likeliest first tokens of the answer. Empty if the server gives none, or the model thought first.
    top_logprobs: dict[str, float] = {}
    request: dict[str, Any] = {}
    response: dict[str, Any] = {}

    @property
    def is_empty(self) -> bool:
        return not (self.content or self.tool_calls)

    def as_message(self, *, signed: bool = True) -> Message:
        """This turn for the next request. Servers refuse a history that holds broken arguments."""
        message: Message = {"role": "assistant", "content": self.content}
        if signed and self.reasoning_details:
            message["reasoning_details"] = self.reasoning_details
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": to_json(call.arguments or {})},
                    **({"extra_content": call.extra_content} if signed and call.extra_content else {}),
                }
                for call in self.tool_calls
            ]
        return message


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    id: str | int | None = None
    function: _Function = msgspec.field(default_factory=_Function)
    extra_content: Any = None


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: Any = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Token(Struct):
    token: str = ""
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(Struct):
    content: list[_Token] | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Reply(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


def read_completion(request: dict[str, Any], response: dict[str, Any]) -> Completion:
    """Raises `ValueError` for anything that is not a chat completion."""
    reply = msgspec.convert(response, _Reply)
    if not reply.choices:
        raise ValueError("it has no choices")
    choice, usage = reply.choices[0], reply.usage or _Usage()
    if choice.message is None and not choice.finish_reason:
        raise ValueError("its choice has no message")
    message = choice.message or _Message()
    text = message.content or ""
    thought, content = split_thinking(text if isinstance(text, str) else "".join(p.text for p in text))
    reasoning = message.reasoning or message.reasoning_content or thought
    calls = [_tool_call(call) for call in message.tool_calls or ()]
    if not calls and "tools" in request and (calls := _written_calls(content)):
        content = ""
    tokens = (choice.logprobs and not reasoning and choice.logprobs.content) or ()
    first = next((token for token in tokens if any(map(str.isalnum, token.token))), _Token())
    read, written = _count(usage.prompt_tokens), _count(usage.completion_tokens)
    # Gemini counts its thoughts only in the total.
    unlisted = _count(_count(usage.total_tokens) - read - written)
    details = usage.completion_tokens_details or _Details()
    stopped_by_filter = choice.finish_reason if _DECLINED.match(choice.finish_reason or "") else None
    declined = message.refusal or stopped_by_filter
    return Completion(
        content=content.replace("\0", ""),
        reasoning=reasoning.replace("\0", ""),
        thought=bool(reasoning or details.reasoning_tokens or unlisted),
        reasoning_details=message.reasoning_details if calls else None,
        tool_calls=calls,
        declined=teaser(declined.replace("\0", ""), 200).rstrip(".") if declined else None,
        finish_reason=choice.finish_reason,
        prompt_tokens=read,
        completion_tokens=written + unlisted,
        top_logprobs={
            t.token: t.logprob for t in reversed(first.top_logprobs or ()) if t.logprob is not None
        },
        request=request,
        response=response,
    )


def join_stream(events: str) -> dict[str, Any]:
    """The whole reply, from a server that streams it although it was asked not to."""
    message: dict[str, Any] = {"role": "assistant"}
    calls: dict[int, dict[str, Any]] = {}
    finish_reason = usage = None
    for data in re.findall(r"^data: ?(\{.*)$", events, re.M):
        event = msgspec.json.decode(data)
        if event.get("error"):
            return dict(event)
        usage = event.get("usage") or usage
        for choice in event.get("choices") or ():
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for field in ("content", "reasoning", "reasoning_content"):
                message[field] = message.get(field, "") + (delta.get(field) or "")
            for part in delta.get("tool_calls") or ():
                empty = {"id": part.get("id"), "function": {"name": "", "arguments": ""}}
                function = calls.setdefault(part.get("index", 0), empty)["function"]
                for field in function:
                    function[field] += part.get("function", {}).get(field) or ""
    if not finish_reason:
        raise ValueError("its stream broke off")
    message["tool_calls"] = list(calls.values())
    return {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}


def _tool_call(call: _Call) -> ToolCall:
    given = call.function.arguments
    raw = (given.strip() or "{}") if isinstance(given, str) else to_json({} if given is None else given)
    try:
        arguments = msgspec.json.decode(raw, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        arguments = None
    name = (call.function.name or "").replace("\0", "")
    return ToolCall(str(call.id or f"call_{secrets.token_hex(6)}"), name, arguments, raw, call.extra_content)


def _written_calls(content: str) -> list[ToolCall]:
    """Calls that the server left in the text. They meet the same checks as any other."""
    marker = _WRITTEN_CALL.search(content)
    written = read_json(content[marker.start() :]) if marker else None
    return [
        _tool_call(_Call(None, _Function(call["name"], call.get("arguments", call.get("parameters")))))
        for call in (written if isinstance(written, list) else [written])
        if isinstance(call, dict)
        and isinstance(call.get("name"), str)
        and call.keys() & {"arguments", "parameters"}
    ]


def _count(tokens: int | None) -> int:
    return min(max(tokens or 0, 0), 10**8)
