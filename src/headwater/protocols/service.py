"""A live protocol over a JSON API: requests, and failures told as a cause and a cure."""

import json
import re
from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Any, ClassVar

from yarl import URL

from headwater import clock
from headwater.markup import blanked, plain_text, teaser
from headwater.net.client import CHALLENGED, MAX_BYTES, MAX_RETRY_AFTER, NetError, Params, Reply
from headwater.protocols.base import LiveProtocol
from headwater.protocols.foreign import Json
from headwater.timeline.contract import NoteKind, SourceError

_ADDRESS = re.compile(r"https?://\S+")
_PHRASES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


class Service(LiveProtocol):
    # Completes the note about a refused request.
    access_cure: ClassVar[str] = "Check apiKey in the source's document."
    address_cure: ClassVar[str] = "Check baseUrl in the source's document."
    max_reply_bytes: ClassVar[int] = MAX_BYTES

    @property
    def base_url(self) -> str:
        return self.config.base_url

    @property
    def host(self) -> str:
        return URL(self.base_url).host or self.config.id

    async def api_key(self) -> str | None:
        return (await self.config.credential() or "").strip() or None

    async def credentials(self) -> Mapping[str, str]:
        """The headers that authenticate a request."""
        key = await self.api_key()
        return {"Authorization": f"Bearer {key}"} if key else {}

    async def secrets(self) -> Collection[str | None]:
        """What to keep out of a note, should the service echo it."""
        return [await self.api_key()]

    async def send(
        self,
        path: str,
        params: Params | None = None,
        *,
        method: str = "GET",
        credentials: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        form: Params | None = None,
    ) -> Reply:
        """A reply of any status."""
        try:
            return await self.config.http.request(
                method,
                self.base_url + path,
                params=params,
                headers={"Accept": "application/json", **(headers or {})},
                credentials=await self.credentials() if credentials is None else credentials,
                json=json,
                form=form,
                private_hosts=self.config.private_hosts,
                max_bytes=self.max_reply_bytes,
            )
        except NetError as error:
            retry = error.cause in ("timeout", "connection")
            raise SourceError(
                f"{error.message} If this lasts: {self.address_cure}" if retry else error.message,
                "TIMEOUT" if error.cause == "timeout" else "FAILED",
            ) from None

    async def get(self, path: str, params: Params | None = None) -> Json:
        return await self.read(await self.send(path, params))

    async def read(self, reply: Reply) -> Json:
        """The JSON of a successful reply."""
        if reply.status != 200 or reply.is_challenge:
            raise await self.failure(reply)
        body = parse(reply)
        if body.value is None:
            if reply.body.lstrip().startswith(b"<"):
                raise self.unexpected("a web page instead of JSON")
            raise self.unexpected("a reply that is cut off or is not JSON")
        if body["error"] or body["error_message"]:
            raise await self.failure(reply)
        return body

    def rows(self, value: Json) -> list[Json]:
        """A list that has to be there: read as empty, its absence would end the stream."""
        if not value.is_list:
            raise self.unexpected(f"JSON that is not what {self.title} sends")
        return list(value)

    def unexpected(self, what: str) -> SourceError:
        return SourceError(f"{self.host} sent {what}. If this lasts: {self.address_cure}")

    async def failure(
        self, reply: Reply, *, kind: NoteKind | None = None, cure: str | None = None
    ) -> SourceError:
        """Explains a reply that is an error. `kind` and `cure` replace what its status suggests."""
        if reply.is_challenge:
            return SourceError(f"{self.host} {CHALLENGED} Ask whoever runs it to let API clients through.")
        status, wait = reply.status, _wait(reply)
        usual_kind: NoteKind = "FAILED"
        if status == 429:
            when = f"in {wait:.0f} s" if wait else "later"
            usual_cure = f"That is its rate limit; it will be asked again {when}."
        elif status in (401, 403, 422):
            usual_kind, usual_cure = "REFUSED", self.access_cure
            if URL(reply.url).origin() != URL(self.base_url).origin():
                usual_cure = (
                    "It redirects to another server, which gets no credential. Make that the baseUrl."
                )
        elif status == 400:
            usual_kind, usual_cure = "REFUSED", "Check the stream's selector and the feed's filter."
        elif status >= 500 or status == 200:
            usual_cure = "The fault is the service's; it will be asked again later."
        else:
            usual_cure = self.address_cure
        what = "with an error" if status == 200 else _PHRASES.get(status, str(status))
        reason = blanked(_reason(reply), *await self.secrets())
        reason = teaser(_ADDRESS.sub("…", plain_text(reason)), 200).rstrip(".")
        return SourceError(
            f"{self.host} answered {what}{f' ({reason})' if reason else ''}. {cure or usual_cure}",
            kind or usual_kind,
            retry_after=wait,
        )

    def valid_selector(self, selector: str) -> str:
        if problem := self.check_selector(selector):
            raise SourceError(problem, "INVALID_SELECTOR")
        return selector.strip()

    def stuck(self) -> SourceError:
        return SourceError(
            f"{self.host} does not page past this point, so the stream ends here. Tell whoever runs it.",
            "STUCK",
        )


def parse(reply: Reply) -> Json:
    # The standard parser, unlike msgspec's, takes half a surrogate pair, which a cut-off emoji leaves.
    try:
        return Json(json.loads(reply.body))
    except (ValueError, RecursionError):
        return Json(None)


def foreign_cursor() -> SourceError:
    return SourceError("The source was replaced during this scroll. Start again from the top.", "STUCK")


def _reason(reply: Reply) -> str:
    body = parse(reply)
    if body.value is None and reply.headers.get("Content-Type", "").startswith("text/plain"):
        return Json(reply.body[:4096].decode(errors="replace")).text or ""
    error = body["error"]
    parts = (error, error["code"], error["info"], error["message"], body["message"], body["error_message"])
    return ": ".join(text for part in parts if (text := part.text))


def _wait(reply: Reply) -> float | None:
    if reply.retry_after is not None or reply.status != 429:
        return reply.retry_after
    return seconds_to_reset(reply)


def seconds_to_reset(reply: Reply) -> float | None:
    # Mastodon names an ISO time, and Bluesky Unix seconds.
    reset = Json(reply.headers.get("X-RateLimit-Reset") or reply.headers.get("RateLimit-Reset"))
    until = reset.unix_time(clock.SECOND) or reset.time
    return (
        min((until - clock.now()) / clock.SECOND, MAX_RETRY_AFTER) if until and until > clock.now() else None
    )
