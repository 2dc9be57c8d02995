"""newsboat, the `reader` library and Miniflux, on the same corpus."""

import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import aiohttp
import psutil

from benchmarks.corpus import COMMON_WORD
from benchmarks.harness import Server, new_database, output, timed_command
from benchmarks.upstream import ENTRIES
from tests.support.miniflux import PASSWORD, USER, running_miniflux

PEER_PYTHON = Path(__file__).parents[1] / ".cache/peers/bin/python"


async def newsboat(bench, count):
    """What the first reload took, and one in which nothing changed."""
    if not shutil.which("newsboat"):
        sys.exit("The benchmarks need newsboat on the PATH.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "urls").write_text("\n".join(bench.addresses(count)))
        (folder / "config").write_text("reload-threads 8\n")
        command = ("newsboat", "-u", "urls", "-C", "config", "-c", "cache.db", "-x", "reload")
        options = {"cwd": folder, "env": {"HOME": name, "LANG": "C.UTF-8", "PATH": "/usr/bin:/usr/local/bin"}}
        reload = await timed_command(*command, **options)
        with closing(sqlite3.connect(folder / "cache.db")) as cache:
            assert cache.execute("SELECT count(*) FROM rss_item").fetchone() == (count * ENTRIES,)
        return reload, await timed_command(*command, **options)


async def reader(bench, count):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("peer_reader.py")
        return json.loads(await output(PEER_PYTHON, script, folder, bench.upstream, str(count), COMMON_WORD))


async def miniflux(bench, count, unread):
    """Milliseconds of its CPU and its database's, by kind of work. Its pages are set to 20 entries."""
    if not (postgres := bench.postgres or os.environ.get("HEADWATER_TEST_POSTGRES")):
        sys.exit("Miniflux needs a PostgreSQL server. Name one in HEADWATER_TEST_POSTGRES.")
    with new_database(postgres) as database:
        async with running_miniflux(database.url) as real:
            for address in bench.addresses(count):
                await real.call("POST", "/feeds", feed_url=address, category_id=1)
            await real.call("PUT", "/users/1", entries_per_page=20)
            latest = "SELECT id FROM entries ORDER BY published_at DESC LIMIT %s"
            real.sql(f"UPDATE entries SET status = 'read' WHERE id NOT IN ({latest})", unread)
            real.sql("ANALYZE")
            real.set_key("bench")
            peer = Server(bench, real.url, "", psutil.Process(real.pid), database)
            key, session = {"X-Auth-Token": "bench"}, {"Cookie": await _sign_in(real.url)}
            assert (await peer.raw("GET", "/unread", None, session)).count(b"<article") == 20
            entries = "/v1/entries?limit=20&order=published_at&direction=desc"
            return {
                name: await peer.cost(lambda path=path, who=who: peer.raw("GET", path, None, who), 200)
                for name, path, who in (
                    ("html", "/unread", session),
                    ("api", f"{entries}&status=unread", key),
                    ("search", f"{entries}&search={COMMON_WORD}", key),
                )
            }


async def _sign_in(base):
    """The cookies of a signed-in browser."""
    async with aiohttp.ClientSession(base, cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        csrf = re.search(r'name="csrf" value="([^"]+)', await (await browser.get("/")).text())[1]
        await browser.post("/login", data={"csrf": csrf, "username": USER, "password": PASSWORD})
        return "; ".join(f"{cookie.key}={cookie.coded_value}" for cookie in browser.cookie_jar)
