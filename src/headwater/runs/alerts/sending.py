"""One try at handing a message to its service. A failure says what the service said."""

import base64
import hmac
import re
from contextlib import suppress
from typing import Any

import msgspec

from headwater import clock
from headwater.access.redaction import REDACTED
from headwater.errors import HeadwaterError, Unavailable
from headwater.markup import plain_text, storable, teaser
from headwater.net.client import MAX_RETRY_AFTER, Http, NetError, Reply
from headwater.runs.alerts.formats import post_for
from headwater.runs.alerts.message import Gone, Message, Refused
from headwater.runs.alerts.webhook import Destination

# Shorter parts of an address are words such as `api`.
_SHORTEST_SECRET = 4


async def send(http: Http, destination: Destination, message: Message) -> None:
    """Raises `Unavailable` if trying again may help, and otherwise `Refused`."""
    try:
        if destination.webhook.format == "email":
            from headwater.runs.alerts.mail import send_mail

            await send_mail(destination, message)
        else:
            await _post(http, destination, message)
    except NetError as error:
        if error.cause == "private":
            raise Refused(
                f"{destination.url.host} is a private address, which only the server's operator can set up."
            ) from None
        if error.cause not in ("connection", "timeout"):
            raise Refused(error.message) from None
        raise
    except HeadwaterError as error:
        lead, colon, words = error.message.partition(": ")
        told = lead + colon + teaser(storable(" ".join(_redacted(words, destination).split())), 300)
        raise type(error)(told, retry_after=error.retry_after) from None


async def _post(http: Http, destination: Destination, message: Message) -> None:
    webhook, (url, payload) = destination.webhook, post_for(destination, message)
    body, headers = msgspec.json.encode(payload), {"Idempotency-Key": message.id}
    if webhook.secret:
        headers |= _signature(webhook.signing_key, message.id, body)
    reply = await http.request(
        "POST",
        str(url),
        headers=headers,
        credentials=webhook.headers,
        json=msgspec.Raw(body),
        private_hosts=[f"{url.host}:{url.port}"] if destination.may_be_private else (),
    )
    if 200 <= reply.status < 300:
        return
    words, wait = _complaint(reply)
    told = f"It answered with status {reply.status}" + (f": {words}" if words else ".")
    if reply.status >= 500 or reply.status in (408, 429):
        raise Unavailable(told, retry_after=wait or reply.retry_after)
    raise (Gone if (webhook.format, reply.status) == ("discord", 404) or reply.status == 410 else Refused)(
        told
    )


def _signature(key: bytes, id: str, body: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks."""
    timestamp = str(clock.now() // clock.SECOND)
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signature}


class _Wait(msgspec.Struct):
    retry_after: float = 0


class _Complaint(_Wait):
    """ntfy fills `error`, Discord `message`, and Telegram `description` and `parameters`."""

    error: Any = None
    message: Any = None
    description: Any = None
    parameters: _Wait = msgspec.field(default_factory=_Wait)


def _complaint(reply: Reply) -> tuple[str, float]:
    """The service's own words, and the seconds that its body asks us to wait."""
    text = reply.body[:8192].decode(errors="replace")
    with suppress(msgspec.DecodeError, RecursionError):
        found = msgspec.json.decode(text, type=_Complaint)
        wait = min(max(found.retry_after, found.parameters.retry_after), MAX_RETRY_AFTER)
        return str(found.description or found.message or found.error or text), wait
    return plain_text(text), 0


def _redacted(words: str, destination: Destination) -> str:
    """Servers quote the request in their errors, and most of a webhook's address is a secret."""
    webhook, url = destination.webhook, destination.url
    credentials = [value.rpartition(" ")[2] for value in webhook.headers.values()]
    parts = {
        *url.parts,
        *url.raw_parts,
        *url.query.values(),
        url.password or "",
        webhook.password,
        *credentials,
    }
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            words = re.sub(rf"(?<![A-Za-z]){re.escape(part)}(?![A-Za-z])", REDACTED, words)
    return words
