"""A real server for tests: in the test's own loop, or as a process."""

import asyncio
import json
import re
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from multidict import CIMultiDictProxy

from headwater.web.auth import SESSION_COOKIE
from headwater.web.server import create_app
from tests.support.asgi import serving_asgi

HEADWATER = str(Path(sys.executable).with_name("headwater"))


@dataclass
class Reply:
    status: int
    headers: CIMultiDictProxy
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Client:
    """Sends `token` unless a call gives `token=` (None for none) or `session=`. Follows no redirect."""

    def __init__(self, http, base, token):
        self._http, self.base, self.token = http, base, token

    async def request(self, method, path, json=None, *, token=..., session=None, headers=None, **options):
        token = (None if session else self.token) if token is ... else token
        sent = {"Authorization": f"Bearer {token}"} if token else {}
        if session:
            sent["Cookie"] = f"{SESSION_COOKIE}={session}"
        async with self._http.request(
            method,
            self.base + path,
            json=json,
            headers=sent | (headers or {}),
            allow_redirects=False,
            **options,
        ) as response:
            return Reply(response.status, response.headers, await response.read())

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, json=None, **options):
        return await self.request("POST", path, json, **options)

    async def put(self, path, json=None, **options):
        return await self.request("PUT", path, json, **options)

    async def delete(self, path, **options):
        return await self.request("DELETE", path, **options)


@asynccontextmanager
async def client_for(base, token=None):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        yield Client(http, base, token)


async def sign_in(app, name="operator"):
    """A session's secret, for `session=`."""
    link = await app.access.sessions.create_link(await app.access.grants.operator("default"), name)
    return await app.access.sessions.redeem_link(link)


@asynccontextmanager
async def running(app):
    """Serves `app`, with a token that has every scope in `default`. Runs need `working(app)` as well."""
    token = await app.access.tokens.create(await app.access.grants.operator("default"), "test")
    async with serving_asgi(create_app(app)) as base, client_for(base, token) as client:
        yield client


@asynccontextmanager
async def serving(environment, *arguments, token=None, command=(HEADWATER,)):
    """`headwater serve` on a free port. The client also has `.process`, `.link` and `.log()`."""
    with tempfile.NamedTemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(
            *command,
            "serve",
            "--port",
            "0",
            *arguments,
            env=environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
        )
        try:
            async with asyncio.timeout(120):
                printed = (await process.stdout.readline() + await process.stdout.readline()).decode()
            urls = re.findall(r"https?://[^\s,]+", printed)
            assert len(urls) == 2, Path(log.name).read_text()
            async with client_for(urls[0], token) as client:
                client.process, client.link, client.log = process, urls[1], Path(log.name).read_text
                assert (await client.get("/up")).status == 200
                yield client
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            try:
                await asyncio.wait_for(process.wait(), 30)
            except TimeoutError:
                process.kill()
                raise
