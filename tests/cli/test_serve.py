import asyncio
import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from headwater.errors import Unavailable
from headwater.web.process import listen
from tests.support.runs import until
from tests.support.server import serving


async def test_workers_share_a_sign_in_and_the_metrics_and_stop_cleanly(app, grant, environment):
    token = await app.access.tokens.create(grant, "test")
    async with serving(environment, "--workers", "2", token=token) as client:
        link = urlsplit(client.link).path
        session = (
            (await client.post(link, token=None)).headers["Set-Cookie"].partition("=")[2].partition(";")[0]
        )
        assert "Set-Cookie" not in (await client.post(link, token=None)).headers

        def lines():
            return [json.loads(line) for line in client.log().splitlines()]

        sent = 0
        async with asyncio.timeout(60):
            while len({line["process"] for line in lines() if line.get("route") == "/api/v1/feeds"}) < 2:
                calls = [
                    client.get("/api/v1/feeds", session=session, headers={"Connection": "close"})
                    for _ in range(8)
                ]
                assert {reply.status for reply in await asyncio.gather(*calls)} == {200}
                sent += 8
                await asyncio.sleep(0.1)

        async def counted():
            metrics = (await client.get("/metrics")).text
            (count,) = re.findall(r'requests_total\{method="GET",route="/api/v1/feeds".* (\S+)', metrics)
            return float(count) == sent

        # A worker counts a request after it has answered it.
        await until(counted)
        client.process.terminate()
        assert await client.process.wait() == 0
        assert {line["level"] for line in lines()} == {"info"}
        assert not re.search("hw[tsl]_", client.log())


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Unavailable, match="already in use"):
        listen(*taken.getsockname())
