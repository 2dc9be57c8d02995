"""newsboat and the `reader` library, on the same corpus."""

import json
import resource
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.harness import output, seconds
from benchmarks.upstream import COMMON_WORD, ENTRIES

PEER_PYTHON = Path(__file__).parents[1] / ".cache/peers/bin/python"


async def newsboat(bench, count):
    """Seconds for the first reload, and CPU seconds for one in which nothing changed."""
    if not shutil.which("newsboat"):
        sys.exit("The benchmarks need newsboat on the PATH.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "urls").write_text("\n".join(bench.addresses(count)))
        (folder / "config").write_text("reload-threads 8\n")
        command = ("newsboat", "-u", "urls", "-C", "config", "-c", "cache.db", "-x", "reload")
        options = {"cwd": folder, "env": {"HOME": name, "LANG": "C.UTF-8", "PATH": "/usr/bin:/usr/local/bin"}}
        reload = await seconds(output(*command, **options))
        with closing(sqlite3.connect(folder / "cache.db")) as cache:
            assert cache.execute("SELECT count(*) FROM rss_item").fetchone() == (count * ENTRIES,)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        await output(*command, **options)
        return reload, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


async def reader(bench, count):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("peer_reader.py")
        return json.loads(await output(PEER_PYTHON, script, folder, bench.upstream, str(count), COMMON_WORD))
