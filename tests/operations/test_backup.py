import asyncio
import zipfile

import psycopg
import pytest
from msgspec.structs import replace

from headwater.app import open_app
from headwater.config.feed import Definition
from headwater.errors import Conflict, Invalid, NotFound, Unavailable
from headwater.jobs.presence import Presence
from headwater.operations import copying
from headwater.operations.backup import back_up, restore
from headwater.operations.move import move_to_postgres
from headwater.settings import Settings
from headwater.store.schema import MOVED_FILE, open_database
from headwater.timeline.entry import Stream
from tests.store.old_homes import HOMES
from tests.support.homes import assert_furnished, furnish
from tests.support.postgres import postgres_only

RSS = "protocol: rss\nallowPrivateHosts: 127.0.0.1\n"


@pytest.fixture
async def sqlite_home(tmp_path, serve):
    """A furnished home on SQLite, in either pass of the suite."""
    settings = Settings(home=tmp_path / "old")
    (settings.home / "sources").mkdir(parents=True)
    (settings.home / "sources" / "rss.yaml").write_text(RSS)
    async with open_app(settings) as app:
        return settings, await furnish(app, await app.access.grants.operator(), serve)


async def test_a_backup_of_a_home_in_use_restores_elsewhere(app, grant, serve, settings, tmp_path):
    marks = await furnish(app, grant, serve)
    server = Presence(app.db, settings.home, "server", serves=True)
    await server.beat()
    archive, elsewhere = tmp_path / "b.zip", Settings(home=tmp_path / "new" / "home")
    saving = asyncio.create_task(asyncio.to_thread(back_up, settings, archive))
    while not saving.done():
        await app.access.tokens.create(grant, "meanwhile")
    assert await saving is None
    await server.leave()
    assert restore(elsewhere, archive) is None
    private = (archive, elsewhere.home / "key", elsewhere.home / "headwater.db")
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}
    assert (elsewhere.home / "sources" / "rss.yaml").read_text() == RSS
    async with open_app(elsewhere) as restored:
        assert not await restored.jobs.are_served()
        await assert_furnished(restored, *marks)


async def test_restore_replaces_a_home_only_when_told_to_and_keeps_the_old(
    app, grant, settings, sqlite_home, tmp_path
):
    (old, marks), archive = sqlite_home, tmp_path / "b.zip"
    back_up(old, archive)
    token = await app.access.tokens.create(grant, "replaced")
    server = Presence(app.db, settings.home, "server", serves=True)
    await server.beat()
    with pytest.raises(Conflict, match="Stop it first"):
        restore(settings, archive, force=True)
    await server.leave()
    app.db.engine.dispose()
    (settings.home / "sources" / "rss.yaml").unlink()
    with pytest.raises(Conflict, match="--force"):
        restore(settings, archive)
    aside = restore(settings, archive, force=True)
    async with open_app(settings) as restored:
        await assert_furnished(restored, *marks)
    async with open_app(Settings(home=aside)) as kept:
        assert (await kept.access.grants.for_token(token)).actor == "token:replaced"


async def test_a_damaged_database_can_be_replaced(sqlite_home, tmp_path):
    settings, marks = sqlite_home
    back_up(settings, tmp_path / "b.zip")
    (settings.home / "headwater.db").write_bytes(b"not a database" * 100)
    aside = restore(settings, tmp_path / "b.zip", force=True)
    assert (aside / "headwater.db").read_bytes().startswith(b"not a database")
    async with open_app(settings) as restored:
        await assert_furnished(restored, *marks)


async def test_a_home_that_a_newer_program_wrote_goes_back_to_its_backup(sqlite_home, tmp_path):
    settings, marks = sqlite_home
    back_up(settings, tmp_path / "b.zip")
    async with open_app(settings) as app:
        server = Presence(app.db, settings.home, "server", serves=True)
        await server.beat()
        await app.db.write(lambda c: c.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(Conflict, match="Stop it first"):
            restore(settings, tmp_path / "b.zip", force=True)
        await server.leave()
    restore(settings, tmp_path / "b.zip", force=True)
    async with open_app(settings) as restored:
        await assert_furnished(restored, *marks)


def test_a_key_from_the_environment_is_saved_and_must_match(settings, tmp_path):
    archive, fresh = tmp_path / "b.zip", Settings(home=tmp_path / "fresh")
    back_up(replace(settings, key="k" * 20), archive)
    with pytest.raises(Conflict, match="HEADWATER_KEY"):
        restore(replace(fresh, key="x" * 20), archive)
    restore(fresh, archive)
    assert (fresh.home / "key").read_text() == "k" * 20


async def test_a_backup_without_the_server_s_data_or_key_says_so(app, grant, settings, tmp_path):
    assert "database is empty" in back_up(settings, tmp_path / "empty.zip")
    await app.access.secrets.set(grant, "mail", "hunter2", None)
    assert "another key" in back_up(replace(settings, key="x" * 20), tmp_path / "wrong.zip")
    (settings.home / "key").unlink()
    assert "is missing" in back_up(settings, tmp_path / "keyless.zip")


def test_restore_keeps_a_key_that_it_replaces_even_beside_an_empty_database(settings, tmp_path):
    back_up(Settings(home=tmp_path / "other", key="k" * 20), tmp_path / "b.zip")
    (settings.home / "sources" / "rss.yaml").unlink()
    (settings.home / "key").write_text("the key of another database")
    assert (restore(settings, tmp_path / "b.zip") / "key").read_text() == "the key of another database"
    assert (settings.home / "key").read_text() == "k" * 20


def test_bad_files_are_refused_and_change_nothing(settings, tmp_path):
    archive, fresh = tmp_path / "b.zip", Settings(home=tmp_path / "fresh")
    with pytest.raises(Unavailable, match="nowhere: No such file"):
        back_up(settings, tmp_path / "nowhere" / "b.zip")
    with pytest.raises(NotFound):
        restore(fresh, archive)
    back_up(settings, archive)
    with pytest.raises(Conflict, match="exists"):
        back_up(settings, archive)
    whole = archive.read_bytes()
    with zipfile.ZipFile(archive, "w") as other:
        other.writestr("headwater.db", "Not SQLite. " * 100)
    for content in (archive.read_bytes(), whole[:-200], whole[:300] + b"?" * 20 + whole[320:], b""):
        archive.write_bytes(content)
        with pytest.raises(Invalid, match="damaged"):
            restore(fresh, archive)
    assert list(fresh.home.iterdir()) == []


@postgres_only
async def test_a_home_moves_to_postgres_once(sqlite_home, database_url):
    old, marks = sqlite_home
    new = replace(old, database_url=database_url)
    assert move_to_postgres(new)["items"] == 6
    async with open_app(new) as moved:
        await assert_furnished(moved, *marks)
    with pytest.raises(Conflict, match="was moved to PostgreSQL"):
        open_database(old)
    (old.home / MOVED_FILE).unlink()
    with pytest.raises(Conflict, match="already holds"):
        move_to_postgres(new)


@postgres_only
async def test_a_copy_that_differs_is_undone(sqlite_home, database_url):
    new = replace(sqlite_home[0], database_url=database_url)
    async with open_app(new) as target:
        with psycopg.connect(database_url) as connection:
            connection.execute(
                "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS "
                "'BEGIN NEW.title = upper(NEW.title); RETURN NEW; END';"
                "CREATE TRIGGER spoil BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION spoil()"
            )
        with pytest.raises(Conflict, match="copy of items differs"):
            move_to_postgres(new)
        assert not await target.db.read(copying.holds_data)


async def test_no_id_is_used_again_however_often_a_backup_is_restored(
    settings, sqlite_home, tmp_path, advance
):
    (old, _), archive = sqlite_home, tmp_path / "b.zip"
    back_up(old, archive)

    async def new_ids(home):
        async with open_app(home) as app:
            grant = await app.access.grants.operator()
            feed = await app.feeds.put(
                grant, "later", Definition(streams=(Stream("usgs", "m6"),)), fetch=False
            )
            note = await app.catalog.mint(grant, title="Later", markdown="New.", allowed_urls=())
            return feed.id, *feed.subscription_ids, int(note.id)

    given = [await new_ids(old)]
    restore(settings, archive, force=True)
    given.append(await new_ids(settings))
    # With a clock that is behind, the database that is replaced still says how far it came.
    advance(-86400)
    restore(settings, archive, force=True)
    given.append(await new_ids(settings))
    advance(86400)
    restore(elsewhere := Settings(home=tmp_path / "elsewhere"), archive)
    given.append(await new_ids(elsewhere))
    assert all(list(ids) == sorted(set(ids)) for ids in zip(*given, strict=True))


async def test_an_old_backup_s_passwords_are_encrypted_with_the_key_from_the_environment(settings):
    with zipfile.ZipFile(archive := HOMES / "0001-lived-in.zip") as stored:
        settings = replace(settings, key=stored.read("key").decode().strip())
    restore(settings, archive, force=True)
    async with open_app(settings) as app:
        await app.access.secrets.check_key()
    assert not (settings.home / "key").exists()
