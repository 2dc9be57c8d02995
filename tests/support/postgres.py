"""PostgreSQL for the tests that are about nothing else."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.ports import free_port

postgres_only = pytest.mark.only_on("postgresql")
sqlite_only = pytest.mark.only_on("sqlite")


@asynccontextmanager
async def own_postgres():
    """A server that the test may stop. Gives its URL and `control("stop" | "start")`; a stop is a crash."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    pg_ctl = found or missing("needs PostgreSQL's pg_ctl")
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    port = free_port()
    options = {
        "initdb": ("-o", "--no-sync --auth=trust --username=postgres --encoding=UTF8 --no-locale"),
        "start": ("-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"),
        "stop": ("-m", "immediate"),
    }
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        async def control(action, check=True):
            arguments = (pg_ctl, action, "--silent", "-D", "data", *options[action])
            process = await asyncio.to_thread(
                subprocess.run, arguments, cwd=folder, user=user, capture_output=True
            )
            assert not (check and process.returncode), process.stderr

        await control("initdb")
        await control("start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres", control
        finally:
            await control("stop", check=False)
