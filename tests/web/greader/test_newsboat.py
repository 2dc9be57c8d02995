"""A real newsboat, set up from the lines that the Apps page gives."""

import asyncio
import html
import os
import pty
import re
import termios
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.server import sign_in

NEWSBOAT = Path(__file__).parents[3] / ".cache" / "newsboat" / "newsboat"


@pytest.mark.only_on("sqlite")
async def test_newsboat_syncs_reads_and_stars(app, grant, client, home, tmp_path):
    if not NEWSBOAT.exists():
        missing("needs newsboat; run .ci/install-newsboat .cache/newsboat")
    page = await client.post("/-/apps", data={"name": "Terminal"}, session=await sign_in(app))
    (tmp_path / "config").write_text(html.unescape(re.search(r"<pre>(.*?)</pre>", page.text, re.S)[1]) + "\n")
    (tmp_path / "urls").touch()

    async def start(cache, *arguments, **streams):
        environment = {"HOME": str(tmp_path), "LC_ALL": "C.UTF-8", "TERM": "xterm", "PATH": os.defpath}
        command = (NEWSBOAT, "-C", "config", "-u", "urls", "-c", cache, *arguments)
        return await asyncio.create_subprocess_exec(*command, cwd=tmp_path, env=environment, **streams)

    async def unread(cache):
        process = await start(cache, "-x", "reload", "print-unread", stdout=asyncio.subprocess.PIPE)
        return (await process.communicate())[0].decode().strip()

    assert await unread("first.db") == "4 unread articles"

    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    screen = asyncio.StreamReader()
    asyncio.get_running_loop().add_reader(keyboard, lambda: screen.feed_data(os.read(keyboard, 65536)))
    process = await start("first.db", stdin=terminal, stdout=terminal, stderr=terminal)
    try:
        async with asyncio.timeout(60):
            # The keys find the prompt feed, open it, flag its pick with an s, and mark that read.
            for shown, keys in (
                (b"Paper 1", b"n\r"),
                (b"Articles in feed", b"\x05s\r"),
                (b" updated.", b"N"),
            ):
                await screen.readuntil(shown)
                os.write(keyboard, keys)
            while not ((item := await app.catalog.get(grant, home.b)).read and item.clipped):
                await asyncio.sleep(0.05)
    finally:
        asyncio.get_running_loop().remove_reader(keyboard)
        process.kill()
        await process.wait()
        os.close(keyboard)
        os.close(terminal)
    assert await unread("second.db") == "2 unread articles"
