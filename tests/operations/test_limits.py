"""One real server, under a cap on memory and time, is given everything that it must refuse."""

import asyncio
import json
import re
import sys
import zlib

import pytest
from aiohttp import web

from headwater.config.feed import MAX_STREAMS
from tests.support.postgres import sqlite_only
from tests.support.publisher import Publisher, post, rss
from tests.support.server import serving

CAP_MB = 512
CAP_SECONDS = 120
CALLS = 100
# The outbound time limit is cut short for the reply that never ends, to spare the test the wait.
CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_MB} << 20, {CAP_MB} << 20))
import headwater.net.client
request = headwater.net.client.Http.request
def request_in_time(self, method, url, **options):
    if url.endswith("/drip"):
        options["timeout"] /= 40
    return request(self, method, url, **options)
headwater.net.client.Http.request = request_in_time
from headwater.cli.main import main
main()
"""
LAUGHS = "<!ENTITY a0 'laugh'>" + "".join(f"<!ENTITY a{n + 1} '{f'&a{n};' * 10}'>" for n in range(10))
GZIP = {"Content-Encoding": "gzip"}


def bomb():
    """Gzip that inflates to three times the cap. After a full flush, a block can be repeated."""
    packer = zlib.compressobj(wbits=31)
    first, block = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (3 * CAP_MB)


async def drip(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.05)


@sqlite_only
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_DATA")
async def test_a_capped_server_refuses_each_excess_and_carries_on(app, grant, environment, serve):
    site, forbidden = await Publisher().start(serve), Publisher()
    site.routes = {
        "/good": rss(post(1)),
        "/bomb": {"body": bomb(), "headers": GZIP},
        "/laughs": f"<!DOCTYPE rss [{LAUGHS}]>" + rss(post(1, title="&a10;")),
        "/deep": '{"items":' + "[" * 100_000,
        "/away": {"status": 302, "headers": {"Location": await serve(forbidden.answer, "127.0.0.2")}},
    }
    sources = {
        f"{site.base}/bomb": "more than 20 MB",
        f"{site.base}/laughs": "entities",
        f"{site.base}/deep": "nested too deeply",
        f"{site.base}/away": "127.0.0.2 is a private address",
        await serve(drip) + "/drip": "did not answer within 0.5 s",
    }
    opml = f"<!DOCTYPE opml [{LAUGHS}]><opml><body><outline text='&a10;'/></body></opml>"
    crowd = [{"source": "rss", "selector": f"{site.base}/{n}"} for n in range(MAX_STREAMS + 1)]
    requests = [
        ("POST", "page", {"data": bomb(), "headers": GZIP}, 415, "compressed"),
        ("POST", "page", {"data": b" " * (2**21 + 1)}, 413, "2 MB"),
        ("POST", "page", {"data": b'{"filter":' + b"[" * 1_000_000}, 400, "32 levels"),
        ("POST", "page", {"json": {"streams": crowd}}, 400, "5,?000"),
        ("PUT", "feeds/crowd", {"json": {"streams": crowd}}, 400, "5,?000"),
        ("POST", "opml", {"data": opml}, 400, "entities"),
        ("POST", "opml", {"data": b" " * (2**23 + 1)}, 413, "8 MB"),
    ]
    token, greedy = [await app.access.tokens.create(grant, name) for name in ("test", "greedy")]
    environment |= {"HEADWATER_CALLS_PER_MINUTE": str(CALLS), "HEADWATER_PAGE_DEADLINE": "60"}

    async with (
        serving(environment, "--no-link", token=token, command=(sys.executable, "-c", CAPPED)) as server,
        asyncio.timeout(CAP_SECONDS),
    ):

        async def page(address):
            streams = [{"source": "rss", "selector": address}]
            return (await server.post("/api/v1/page", {"streams": streams})).json()

        for address, cause in sources.items():
            refused = await page(address)
            assert refused["items"] == [] and cause in refused["notes"][0]["message"]
        for method, path, options, status, cause in requests:
            reply = await server.request(method, f"/api/v1/{path}", **options)
            assert reply.status == status and re.search(cause, reply.json()["detail"]), reply.text
        # Twice the limit, in case the minute ends among them.
        replies = [await server.get("/api/v1/feeds", token=greedy) for _ in range(2 * CALLS + 1)]
        assert any(reply.status == 429 and f"{CALLS} calls" in reply.text for reply in replies)

        assert (await server.get("/up")).status == 200
        assert server.link == f"{server.base}/-/sign-in"
        assert [entry["title"] for entry in (await page(f"{site.base}/good"))["items"]] == ["Post 1"]
        assert "error" not in {json.loads(line)["level"] for line in server.log().splitlines()}
    assert forbidden.requests == [] and len(site.requests) == len(site.routes)
