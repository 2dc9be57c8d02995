"""The upgrade to format 0002 happens wholly or not at all, and leaves no password behind."""

import asyncio
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace

from headwater.errors import Conflict, Unavailable
from headwater.store import schema
from headwater.store.database import SQLITE_FILE
from headwater.store.schema import open_database
from headwater.store.shrinking import shrink
from tests.store.old_homes import contents, lay_out
from tests.support.postgres import sqlite_only

KILLED_AT_THE_END = """
import os, signal
from headwater.settings import load_settings
from headwater.store.migrations.to_0002 import drop_old
from headwater.store.schema import open_database

drop = drop_old.upgrade
drop_old.upgrade = lambda: (drop(), os.kill(os.getpid(), signal.SIGKILL))
open_database(load_settings())
"""


def holds_a_password(settings):
    return any(b"sesame" in path.read_bytes() for path in settings.home.glob(f"{SQLITE_FILE}*"))


async def test_an_upgrade_that_is_killed_or_lacks_the_key_changes_nothing(settings, environment):
    lay_out("0001-lived-in", settings)
    before = contents(settings)
    assert "sesame" in str(before)
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED_AT_THE_END, env=environment)
    assert await process.wait() == -signal.SIGKILL
    with pytest.raises(Conflict, match="needs the key"):
        open_database(replace(settings, key="another key than the home's"))
    assert contents(settings) == before
    open_database(settings).close()
    assert "sesame" not in str(contents(settings)) and not holds_a_password(settings)


@sqlite_only
def test_a_file_that_could_not_be_written_anew_is_later(settings, monkeypatch):
    def no_room(connection):
        raise Unavailable("The disk is full.")

    lay_out("0001-lived-in", settings)
    # Without secrets or a key, the upgrade has to make the key.
    (settings.home / "key").unlink()
    with closing(sqlite3.connect(settings.home / SQLITE_FILE)) as old, old:
        old.execute("DELETE FROM secrets")
    monkeypatch.setattr(schema, "shrink", no_room)
    with closing(open_database(settings)) as db:
        assert holds_a_password(settings)
        with db.reading() as connection:
            shrink(connection)
        assert not holds_a_password(settings)
    assert (settings.home / "key").stat().st_mode & 0o777 == 0o600
