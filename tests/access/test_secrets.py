import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from headwater.access.keyring import Keyring
from headwater.access.service import Access
from headwater.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from tests.support.people import member, stored_text


async def test_a_secret_is_encrypted_and_resolves_per_call_at_its_own_level(app, grant):
    secrets, project = app.access.secrets, grant.project_id
    await secrets.set(grant, "api", "hunter2\r\n", None)
    assert "hunter2" not in stored_text(app)
    assert await secrets.resolve("Token {{ secret:api }}", None) == "Token hunter2"
    assert await secrets.resolve("{noop}{{secret:api}}", None) == "{{secret:api}}"
    with pytest.raises(Conflict, match="This project has no secret 'api'"):
        await secrets.resolve("{{secret:api}}", project)

    await Access(app.db, app.settings).secrets.set(grant, "api", r"\1{{secret:api}}", None)
    await secrets.set(grant, "own", "theirs", project)
    assert await secrets.resolve("{{secret:api}}", None) == r"\1{{secret:api}}"
    assert await secrets.resolve("{{secret:own}}", project) == "theirs"
    with pytest.raises(Conflict, match="The installation has no secret 'own'"):
        await secrets.resolve("{{secret:own}}", None)
    assert [each.name for each in await secrets.list(grant, None)] == ["api"]
    with pytest.raises(NotFound):
        await secrets.delete(grant, "api", project)
    for value in ("", "two\nlines", "x" * 20_000):
        with pytest.raises(Invalid):
            await secrets.set(grant, "api", value, None)


async def test_an_admin_manages_only_their_own_level(app, grant):
    admin, writer = await member(app, "ada", "admin", "other"), await member(app, "bob", "writer", "other")
    await app.access.secrets.set(admin, "api", "value", admin.project_id)
    for caller, level in ((admin, None), (admin, grant.project_id), (writer, writer.project_id)):
        for attempt in (
            app.access.secrets.set(caller, "api", "value", level),
            app.access.secrets.list(caller, level),
            app.access.secrets.delete(caller, "api", level),
        ):
            with pytest.raises(Forbidden):
                await attempt


async def test_a_missing_key_is_not_replaced_while_ciphertext_exists(app, grant):
    await app.access.secrets.set(grant, "api", "hunter2", None)
    path = app.access.keyring.path
    key = path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.unlink()
    restarted = Access(app.db, app.settings)
    with pytest.raises(Unavailable, match="is missing"):
        restarted.keyring.check()
    assert not path.exists()

    given = Access(app.db, replace(app.settings, key=key.strip()))
    assert await given.secrets.resolve("{{secret:api}}", None) == "hunter2"
    await restarted.secrets.delete(grant, "api", None)
    assert restarted.keyring.derive("cursor") != given.keyring.derive("cursor")


async def test_a_wrong_key_is_named_and_stores_nothing(app, grant):
    await app.access.secrets.set(grant, "api", "hunter2", None)
    wrong = Access(app.db, replace(app.settings, key="not the original key")).secrets
    for attempt in (wrong.resolve("{{secret:api}}", None), wrong.set(grant, "api", "new", None)):
        with pytest.raises(Conflict, match="another key than the one in HEADWATER_KEY"):
            await attempt
    assert await app.access.secrets.resolve("{{secret:api}}", None) == "hunter2"
    with pytest.raises(Unavailable, match="at least 16"):
        Keyring(app.db, replace(app.settings, key="weak")).check()


async def test_processes_that_start_together_agree_on_the_key(app):
    with ThreadPoolExecutor(4) as pool:
        keys = set(pool.map(lambda _: Keyring(app.db, app.settings).derive("cursor"), range(4)))
    assert len(keys) == 1 and app.access.keyring.derive("images") not in keys
