"""What to tell a reader when a site answers with something other than what was asked for."""

from http import HTTPStatus

from headwater.config.addresses import host_of
from headwater.net.client import CHALLENGED, Reply
from headwater.timeline.contract import SourceError

_WAIT_AFTER_429 = 60.0


def answered(reply: Reply) -> str:
    host = host_of(reply.url)
    if reply.is_challenge:
        return f"{host} {CHALLENGED}"
    try:
        return f"{host} answered {reply.status} {HTTPStatus(reply.status).phrase}."
    except ValueError:
        return f"{host} answered {reply.status}."


def refusal(reply: Reply) -> SourceError:
    what = answered(reply)
    if reply.is_challenge:
        return SourceError(f"{what} Ask the publisher to let feed readers through.", "REFUSED")
    if reply.status == 429:
        message = f"{what} Its feeds are delayed, and will be fetched when it allows."
        return SourceError(message, "DELAYED", retry_after=reply.retry_after or _WAIT_AFTER_429)
    if reply.status >= 500 or reply.status == 408:
        message = f"{what} The site is unavailable, and will be tried again."
        return SourceError(message, retry_after=reply.retry_after or None)
    cure = "Check the address, or paste the site's address to find its feed."
    if reply.status in (401, 403):
        cure = "The feed is private or blocks feed readers: check its key or password."
    return SourceError(f"{what} {cure}", "REFUSED")
