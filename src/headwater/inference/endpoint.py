"""A model server: its document, and one request to it, with retries."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from yarl import URL

from headwater.inference.answers import read_json
from headwater.inference.completion import join_stream
from headwater.inference.errors import ModelError
from headwater.markup import blanked, plain_text, teaser
from headwater.net.client import Http, NetError, Reply
from headwater.net.guard import host_and_port
from headwater.net.logins import split_login, with_login

Role = Literal["default", "agent", "fast", "smart", "vision", "embedding"]
# How a model fills an agent feed: by itself, with code taking the first steps, or not at all.
LoopSkill = Literal["free", "led", "none"]

BACKOFF_SECONDS = (0.5, 2.0)
MAX_RETRY_WAIT = 120.0
_PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504, 529}
_CURES = {
    401: "Check its apiKey.",
    403: "Check its apiKey.",
    404: "Check the model's name, and the baseUrl, which usually ends in /v1.",
}


class ModelDocument(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    base_url: Annotated[str, Meta(pattern=r"^https?://[^/\s]")]
    api_key: str | None = None
    roles: dict[Role, Annotated[str, Meta(min_length=1)]]
    # In tokens. The default is the least that any server gives.
    context: Annotated[int, Meta(ge=512, le=10**8)] = 4096
    # Seconds for one request. By default it grows with the prompt and the output cap.
    timeout: Annotated[float, Meta(gt=0, le=86400)] | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    extra_body: dict[str, Any] = {}
    loop: LoopSkill | None = None
    # The roles that it has a model for, but leaves to other servers.
    standby: tuple[Role, ...] = ()


class Refusal(ModelError):
    """The server answered with an error. `said` is all of it, in lower case."""

    def __init__(self, server: str, status: int, reason: str, said: str) -> None:
        super().__init__(
            f"Model server {server} answered {status}: {reason}. {_CURES.get(status, '')}".strip()
        )
        self.reason = reason
        self.http_status = status
        self.said = said


class _Listed(Struct):
    id: str
    max_model_len: int | None = None
    context_length: int | None = None
    meta: dict[str, Any] | None = None


class Endpoint:
    def __init__(
        self, id: str, document: ModelDocument, http: Http, resolve: Callable[[str], Awaitable[str]]
    ) -> None:
        self.id = id
        self.document = document
        self._http = http
        self._resolve = resolve

    async def call(self, path: str, body: dict[str, Any] | None, timeout: float) -> dict[str, Any]:
        """The JSON answer to a POST of `body`, or to a GET. Failures that may pass are tried again."""
        key = (await self._resolve(self.document.api_key or "")).strip()
        for backoff in (*BACKOFF_SECONDS, None):
            try:
                reply = await self._send(path, body, key, self.document.timeout or timeout)
            except NetError as error:
                if error.cause != "connection" or backoff is None:
                    cure = "Allow it more with `timeout`." if error.cause == "timeout" else "Is it running?"
                    raise ModelError(f"Model server {self.id}: {error.message} {cure}") from None
                await asyncio.sleep(backoff)
                continue
            wait = reply.retry_after or 0
            if reply.status not in _PASSING_STATUSES or backoff is None or wait > MAX_RETRY_WAIT:
                break
            await asyncio.sleep(max(wait, backoff))
        return self._read(reply, key)

    async def offered(self) -> dict[str, int | None]:
        """The server's models, each with its context size where the server tells."""
        listing = (await self.call("models", None, 20)).get("data") or []
        try:
            models = msgspec.convert(listing, list[_Listed])
        except msgspec.ValidationError:
            raise ModelError(f"Model server {self.id} sent no list of models. {_CURES[404]}") from None
        # Gemini lists each model as `models/<name>`.
        return {
            m.id.removeprefix("models/"): m.max_model_len or m.context_length or (m.meta or {}).get("n_ctx")
            for m in models
        }

    async def _send(self, path: str, body: dict[str, Any] | None, key: str, timeout: float) -> Reply:
        address, login = split_login(self.document.base_url)
        try:
            base = URL(with_login(address, await self._resolve(login)))
        except ValueError:
            raise ModelError(f"Model server {self.id}: its baseUrl is not a URL.") from None
        return await self._http.request(
            "GET" if body is None else "POST",
            str(base.with_path(f"{base.path.rstrip('/')}/{path}", keep_query=True)),
            credentials={"Authorization": f"Bearer {key}"} if key else None,
            json=body,
            # Only the operator writes these documents.
            private_hosts=[host_and_port(str(base))],
            timeout=timeout,
        )

    def _read(self, reply: Reply, key: str) -> dict[str, Any]:
        text = reply.body.decode(errors="replace")
        try:
            streamed = "event-stream" in reply.headers.get("Content-Type", "")
            answer = join_stream(text) if streamed else _object(text)
        except (ValueError, TypeError, AttributeError, RecursionError):
            if reply.status == 200:
                raise ModelError(f"Model server {self.id} sent no complete JSON. {_CURES[404]}") from None
            answer = {"error": plain_text(text[:2000])}
        if reply.status == 200 and not answer.get("error"):
            return answer
        reason = _reason(answer)
        reason = teaser(re.sub(r"[\s\0]+", " ", blanked(reason, key)), 300)
        raise Refusal(self.id, reply.status, reason.rstrip("."), text[:4000].lower())


def _object(text: str) -> dict[str, Any]:
    answer = msgspec.json.decode(text, type=dict[str, Any] | tuple[dict[str, Any]])
    # Gemini wraps its errors in a list.
    return dict(answer[0] if isinstance(answer, tuple) else answer)


def _reason(answer: dict[str, Any]) -> str:
    match error := answer.get("error") or answer:
        # OpenRouter says only "Provider returned error", and passes the provider's own answer on as `raw`.
        case {"message": message, "metadata": {"raw": raw}} if raw:
            inner = read_json(raw) if isinstance(raw, str) else raw
            return f"{message}: {_reason(inner) if isinstance(inner, dict) else raw}"
        case {"message": message}:
            return str(message)
    return str(error)
