"""Steps for a scripted model that answer as hosted services do. Each wraps the step that gives the answer."""

import json

from aiohttp import web

from tests.support.model import refuses, says

GEMINI_FILTERED = {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}


def error(status, **fields):
    return lambda body: web.json_response({"error": fields}, status=status)


def openrouter(step):
    def answer(body):
        if body["max_tokens"] >= 16:
            return step
        message = (
            "Invalid 'max_output_tokens': integer below minimum value. "
            f"Expected a value >= 16, but got {body['max_tokens']} instead."
        )
        return provider_error(message)

    return answer


def provider_error(message):
    raw = json.dumps({"error": {"message": message, "type": "invalid_request_error"}}, indent=2)
    return error(400, message="Provider returned error", code=400, metadata={"raw": raw})


def openai(step):
    """GPT-5.6, which reasons unless it is told not to."""

    def answer(body):
        reasons = body.get("reasoning_effort") != "none"
        if "chat_template_kwargs" in body:
            return refuses(400, "Unknown parameter: 'chat_template_kwargs'.")
        if "max_tokens" in body:
            return refuses(
                400,
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
            )
        if reasons and "tools" in body:
            return refuses(
                400,
                "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
                "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            )
        if reasons and "temperature" in body:
            return refuses(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if body["max_completion_tokens"] < (100 if reasons else 4):
            return refuses(
                400,
                "Could not finish the message because max_tokens or model output limit was reached. "
                "Please try again with higher max_tokens.",
            )
        return step

    return answer


def gemini(step, thoughts=290):
    """Gemini 3: it always thinks, shows none of it, and signs the first call of each reply."""
    signature = {"google": {"thought_signature": "Q2lRQjR" * 900}}

    def invalid(message):
        return web.json_response([{"error": {"code": 400, "message": message}}], status=400)

    def answer(body):
        if "chat_template_kwargs" in body:
            return invalid('Invalid JSON payload received. Unknown name "chat_template_kwargs".')
        for message in body["messages"]:
            if message.get("tool_calls") and message["tool_calls"][0].get("extra_content") != signature:
                return invalid("Function call is missing a thought_signature in functionCall parts.")
        reply = step
        while callable(reply):
            reply = reply(body)
        reply = says(reply) if isinstance(reply, str) else reply
        choice, room = reply["choices"][0], body["max_tokens"] - thoughts
        message = choice.get("message", {})
        if len(message.get("content") or "") > 4 * room:
            choice["finish_reason"] = "length"
            message["content"] = (message.get("content") or "")[: max(4 * room, 0)]
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = signature
        return {"usage": {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18 + thoughts}, **reply}

    return answer
