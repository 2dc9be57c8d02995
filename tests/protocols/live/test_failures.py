"""Whatever a service does wrong becomes a note that names the cause and the cure, and no secret."""

import logging
import time

import pytest
from aiohttp import web

from headwater.protocols.bluesky import Bluesky
from headwater.protocols.freshrss import FreshRss
from headwater.protocols.hackernews import HackerNews
from headwater.protocols.mastodon import Mastodon
from headwater.protocols.miniflux import Miniflux
from headwater.protocols.ode import Ode
from headwater.protocols.usgs import Usgs
from headwater.protocols.wikipedia import Wikipedia
from headwater.timeline.contract import Fetch, SourceError
from tests.support.services.base import iso, protocol_for

SECRET = "s3cret-of-ada"
PROTOCOLS = [
    (Ode, "harbour", {}),
    (Wikipedia, "all", {}),
    (Usgs, "all", {}),
    (Mastodon, "home", {}),
    (Bluesky, "home", {"identifier": "ada.example"}),
    (HackerNews, "story", {}),
    (Miniflux, "all", {}),
    (FreshRss, "all", {"username": "ada"}),
]
each_protocol = pytest.mark.parametrize(("kind", "selector", "options"), PROTOCOLS)

REPLIES = [
    ({"text": "<!doctype html><title>Sign in</title>"}, "FAILED", "a web page instead of JSON.*baseUrl"),
    ({"text": '{"items": [{"id": "1", "ti'}, "FAILED", "cut off"),
    ({"text": ""}, "FAILED", "cut off"),
    ({"text": "[" * 100_000}, "FAILED", "not JSON"),
    ({"text": '{"something": "else"}'}, "FAILED", "not what .* sends.*baseUrl"),
    ({"text": '{"error": "Out of disk"}'}, "FAILED", r"with an error \(Out of disk\).*asked again"),
    ({"status": 429, "headers": {"Retry-After": "120"}}, "FAILED", "429.*rate limit.*120 s"),
    ({"status": 422, "text": '{"error": "Sign in first"}'}, "REFUSED", r"422.*\(Sign in first\)\. \w+"),
    ({"status": 401, "text": f'{{"error": "Bad key {SECRET} at https://x.example/?k=1"}}'}, "REFUSED", "401"),
    ({"status": 404, "text": "<h1>Not found</h1>", "content_type": "text/html"}, "FAILED", "404.*baseUrl"),
    ({"status": 503, "text": "Error 503: busy"}, "FAILED", "503.*busy"),
]


def log_in(request):
    if request.path.endswith("ClientLogin"):
        return web.Response(text="Auth=ada/token\n")
    if request.path.endswith("Session"):
        return web.json_response({"accessJwt": "access-jwt", "refreshJwt": "refresh-jwt"})
    return None


@each_protocol
async def test_a_bad_reply_is_explained(kind, selector, options, serve, http):
    async def handle(request):
        return web.Response(**reply) if (login := log_in(request)) is None else login

    protocol = protocol_for(kind, http, await serve(handle), SECRET, **options)
    for reply, note, wording in REPLIES:
        with pytest.raises(SourceError, match=wording) as raised:
            await protocol.fetch(Fetch(selector=selector))
        assert raised.value.kind == note
        assert raised.value.retry_after == (120 if reply.get("status") == 429 else None)
        assert SECRET not in raised.value.message and "://" not in raised.value.message


@each_protocol
async def test_a_credential_stays_with_its_host(kind, selector, options, serve, http, caplog):
    caplog.set_level(logging.DEBUG)
    heard = []

    async def elsewhere(request):
        heard.append(f"{request.url} {dict(request.headers)} {await request.text()}")
        return web.Response(status=401)

    other = await serve(elsewhere, "127.0.0.2")

    async def redirect(request):
        login = log_in(request) if logins_work else None
        return (
            web.Response(status=307, headers={"Location": other + request.path_qs})
            if login is None
            else login
        )

    protocol = protocol_for(kind, http, await serve(redirect), SECRET, **options)
    for logins_work in (False, True):  # noqa: B007
        with pytest.raises(SourceError, match=r"redirect.* another"):
            await protocol.fetch(Fetch(selector=selector))
    assert heard
    for secret in (SECRET, "ada/token", "access-jwt"):
        assert secret not in "".join(heard) + caplog.text


@pytest.mark.parametrize(("header", "write"), [("X-RateLimit-Reset", iso), ("RateLimit-Reset", str)])
async def test_the_end_of_a_rate_limit_is_read(header, write, serve, http):
    async def handle(request):
        return web.Response(status=429, headers={header: write(int(time.time()) + 300)})

    with pytest.raises(SourceError) as raised:
        await protocol_for(Mastodon, http, await serve(handle)).fetch(Fetch(selector="hashtag:tides"))
    assert 200 < raised.value.retry_after <= 300


@pytest.mark.parametrize(("kind", "selector", "options"), PROTOCOLS[1:])
async def test_a_bad_selector_or_cursor_is_refused_unasked(kind, selector, options, serve, http):
    asked = []

    async def handle(request):
        asked.append(request)
        return web.Response(status=500)

    protocol = protocol_for(kind, http, await serve(handle), SECRET, **options)
    for bad in ("nonsense", "hashtag:../../admin", "list:1/../2", "feed:seven", "author:a,b"):
        with pytest.raises(SourceError, match="Use ") as raised:
            await protocol.fetch(Fetch(selector=bad))
        assert raised.value.kind == "INVALID_SELECTOR"
    with pytest.raises(SourceError, match="replaced during this scroll"):
        await protocol.fetch(Fetch(selector=selector, cursor="from/another|protocol"))
    assert not asked
