"""A real Miniflux on loopback. `.ci/install-miniflux .cache/miniflux` unpacks the program."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import psycopg

from tests.support.needs import missing
from tests.support.ports import free_port

PROGRAM = Path(
    os.environ.get("HEADWATER_TEST_MINIFLUX") or Path(__file__).parents[2] / ".cache/miniflux/miniflux"
)
USER, PASSWORD = "ada", "local-test-only"


class RealMiniflux:
    def __init__(self, url, database_url, pid):
        self.url, self.database_url, self.pid = url, database_url, pid

    async def call(self, method, path, **body):
        address = self.url.replace("//", f"//{USER}:{PASSWORD}@") + "/v1" + path
        async with aiohttp.request(method, address, json=body or None) as response:
            assert response.ok, await response.text()
            return None if response.status == 204 else await response.json()

    def sql(self, statement, *values):
        with psycopg.connect(self.database_url) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def set_key(self, key):
        """Revokes every other key. This release has no API for keys."""
        self.sql("DELETE FROM api_keys")
        self.sql("INSERT INTO api_keys (user_id, token, description) VALUES (1, %s, 'test')", key)


@asynccontextmanager
async def running_miniflux(database_url):
    if not PROGRAM.exists():
        missing("needs Miniflux: run .ci/install-miniflux .cache/miniflux, or set HEADWATER_TEST_MINIFLUX")
    port = free_port()
    settings = {
        "DATABASE_URL": database_url + "?sslmode=disable",
        "LISTEN_ADDR": f"127.0.0.1:{port}",
        "RUN_MIGRATIONS": "1",
        "CREATE_ADMIN": "1",
        "ADMIN_USERNAME": USER,
        "ADMIN_PASSWORD": PASSWORD,
        "DISABLE_SCHEDULER_SERVICE": "1",
    }
    process = await asyncio.create_subprocess_exec(PROGRAM, env=settings, stderr=asyncio.subprocess.PIPE)
    try:
        log = b""
        while b"Starting HTTP server" not in log:
            log += (line := await process.stderr.readline())
            assert line, log.decode()
        # It logs that line just before it listens.
        while process.returncode is None and not _listens(port):
            await asyncio.sleep(0.02)
        yield RealMiniflux(f"http://127.0.0.1:{port}", database_url, process.pid)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
