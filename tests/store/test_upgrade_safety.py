"""The upgrade to format 0002 happens wholly or not at all, and leaves no password behind."""

import asyncio
import signal
import sqlite3
import sys
from base64 import b64encode
from contextlib import closing

import pytest
from aiohttp import web
from msgspec.structs import replace
from sqlalchemy import text

from headwater.app import open_app
from headwater.errors import Conflict, Unavailable
from headwater.store import schema
from headwater.store.database import SQLITE_FILE, Database, database_url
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


async def test_the_keys_and_logins_of_stored_documents_become_secrets(settings, serve):
    seen = []

    async def handle(request):
        seen.append(request.headers.get("Authorization"))
        return web.json_response({"data": []})

    host = (await serve(handle)).removeprefix("http://")
    stored = [
        ("source", "one", f"protocol: ode # mine\nbaseUrl: http://ann:sesame%40%2F@{host} # ours\n"),
        ("source", "two", f'{{"protocol": "ode", "baseUrl": "http://{host}", "apiKey": "{{noop}}sesame 2"}}'),
        ("source", "three", f"protocol: ode\nbaseUrl: http://{host}\n# apiKey: x\napiKey: {{noop}}sesame3\n"),
        ("source", "folded", f"protocol: ode\nbaseUrl:\n  http://{host}\napiKey: >-\n  {{noop}}sesame5\n"),
        ("model", "four", f"baseUrl: 'http://bob:sesame@{host}/v1'\nroles: {{vision: small}}"),
    ]
    lay_out("0001-lived-in", settings)
    adding = text("INSERT INTO documents (kind, name, text, by_operator) VALUES (:kind, :name, :text, true)")
    with closing(Database(database_url(settings))) as db, db.writing() as old:
        old.execute(adding, [dict(zip(("kind", "name", "text"), row, strict=True)) for row in stored])

    async with open_app(settings) as app:
        assert "sesame" not in str(contents(settings)) and not holds_a_password(settings)
        grant = await app.access.grants.operator("default")
        assert "# ours" in (await app.documents.in_force("source", "one", None)).text
        sent = []
        for name in ("one", "two", "three", "folded"):
            await app.sources.check(grant, name)
            sent.append(seen[-1])
        await (await app.models.for_role("vision"))._endpoint.offered()
    basic = [f"Basic {b64encode(login).decode()}" for login in (b"ann:sesame@/", b"bob:sesame")]
    assert [*sent, seen[-1]] == [basic[0], "Bearer sesame 2", "Bearer sesame3", "Bearer sesame5", basic[1]]
