from msgspec.structs import replace

from headwater.app import open_app
from tests.support.postgres import postgres_only


async def trail(settings):
    async with open_app(settings) as app:
        return [row.tool for row in await app.access.audit.list(await app.access.grants.operator())]


async def test_a_backup_and_a_restore_are_audited(headwater, settings, tmp_path, monkeypatch):
    # The commands run in a thread here, which cannot handle signals.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    await headwater("token create laptop")
    await headwater(f"backup {tmp_path}/b.zip")
    assert await trail(settings) == ["headwater backup", "headwater token create"]
    await headwater(f"restore --force {tmp_path}/b.zip")
    assert await trail(settings) == ["headwater restore", "headwater token create"]


@postgres_only
async def test_the_move_is_audited_in_the_new_database(headwater, settings):
    assert await trail(replace(settings, database_url=None)) == []
    await headwater("move-to-postgres")
    assert await trail(settings) == ["headwater move-to-postgres"]
