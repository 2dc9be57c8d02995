import sys

from aiohttp import web
from msgspec.structs import replace

from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.operations.doctor import examine
from headwater.settings import Settings
from headwater.timeline.entry import Stream
from tests.support.model import scripted_model
from tests.support.ode_source import OdeSource


async def problems(settings):
    return [f"{f.subject}: {f.message}" async for f in examine(settings) if f.level == "problem"]


async def test_a_sound_home_has_no_problems(app, grant, serve, settings):
    await scripted_model(serve, settings, "Yes")
    (await OdeSource().start(serve)).install(settings)
    await app.feeds.put(grant, "buy", Definition(prompt="Things", streams=(Stream("ode", "a"),)))
    assert await problems(settings) == []


async def test_each_problem_is_named_with_its_cure(app, grant, serve, settings):
    async def gone(request):
        return web.Response(status=404)

    await scripted_model(serve, settings, "Yes", roles={"smart": "absent"})
    (await OdeSource().start(serve)).install(settings, "locked", apiKey="{{secret:lost}}")
    (settings.home / "sources" / "broken.yaml").write_text("protocol: [")
    owner = await app.access.grants.for_token(await app.access.tokens.create(grant, "laptop"))
    streams = (Stream("rss", await serve(gone) + "/hunter2"),)
    await app.feeds.put(owner, "morning", Definition(mode="digest", streams=streams, webhook="chat"))
    await app.feeds.put(grant, "watch", Definition(mode="agent", prompt="Ferries"))
    await app.pager.page(grant, PageRequest(streams=streams), patient=True)
    await app.access.tokens.revoke(grant, owner.token_id)
    found = "\n".join(await problems(settings))
    for expected in (
        "model scripted: The server does not list absent",
        "sources/broken.yaml",
        "headwater secret set lost",
        "404",
        "headwater model add",
        "saves the feed again",
        "no channel 'chat'",
    ):
        assert expected in found
    assert "hunter2" not in found


async def test_it_says_what_the_built_in_models_lack(settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (note,) = [f async for f in examine(replace(settings, embedded_models=True)) if "onnx" in f.message]
    assert note.level == "note" and "onnxruntime, so" in note.message


async def test_a_wrong_lost_or_readable_key(app, grant, settings):
    await app.access.secrets.set(grant, "mail", "hunter2", None)
    assert "original key" in (await problems(replace(settings, key="x" * 20)))[0]
    (settings.home / "key").chmod(0o644)
    assert "chmod 600" in (await problems(settings))[0]
    (settings.home / "key").unlink()
    assert "is missing" in (await problems(settings))[0]


async def test_settings_that_would_stop_or_mislead_a_server(tmp_path):
    sound = Settings(home=tmp_path, public_url="https://feeds.example/", trusted_proxies="::1, 10.0.0.0/8")
    assert await problems(sound) == []
    for name, value in (("log_level", "warn"), ("public_url", "feeds.example"), ("trusted_proxies", "caddy")):
        (found,) = await problems(replace(sound, **{name: value}))
        assert f"HEADWATER_{name.upper()}" in found


async def test_a_home_or_database_that_cannot_be_used(tmp_path):
    (tmp_path / "headwater.db").write_text("not a database" * 100)
    assert "headwater restore" in (await problems(Settings(home=tmp_path)))[0]
    assert "HEADWATER_HOME" in (await problems(Settings(home=tmp_path / "headwater.db")))[0]
    # A socket in a folder of this test's, where no server listens.
    away = Settings(home=tmp_path, database_url=f"postgresql://me:hunter2@/db?host={tmp_path}")
    (found,) = await problems(away)
    assert "Start PostgreSQL" in found and "hunter2" not in found


async def test_a_clock_that_was_ahead_or_is_behind(app, grant, settings, advance):
    advance(30 * 86400)
    await app.feeds.put(grant, "quakes", Definition(streams=(Stream("usgs", "m6"),)), fetch=False)
    advance(-30 * 86400)
    (found,) = await problems(settings)
    assert found.startswith("clock: ") and "was stored at" in found
