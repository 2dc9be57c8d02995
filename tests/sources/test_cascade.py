import msgspec
import pytest
from msgspec.structs import replace

from headwater.errors import Conflict, Forbidden, Invalid
from headwater.protocols import registry
from headwater.sources.templates import with_fields
from headwater.timeline.contract import Fetch, SourceError
from tests.support.items import entry, other_project
from tests.support.ode_source import OdeSource

ODE = "protocol: ode\nbaseUrl: https://news.example/ode\n"


@pytest.fixture
def write(settings):
    def document(id, text, project=None):
        folder = settings.home / (f"projects/{project}/sources" if project else "sources")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{id}.yaml").write_text(text)

    return document


async def described(app, grant, id):
    return next(source for source in await app.sources.describe(grant, ask=False) if source.id == id)


async def test_the_built_in_sources_are_described_without_a_request(app, grant, monkeypatch):
    requests = []
    monkeypatch.setattr(app.http, "request", lambda *args, **options: requests.append(args))
    sources = await app.sources.describe(grant)
    ids = ["bluesky", "catalog", "hackernews", "mastodon-social", "rss", "usgs", "wikipedia-en"]
    assert [(source.id, source.error) for source in sources] == [(id, None) for id in ids]
    assert all(source.capabilities for source in sources)
    assert requests == []


async def test_the_innermost_document_wins_whole_and_changes_show_at_once(app, grant, write):
    async def title():
        return (await app.sources.get(grant.project_id, "usgs")).title

    before = await app.sources.of(grant.project_id)
    assert await app.sources.of(grant.project_id) is before
    assert await title() == "USGS earthquakes"
    await app.source_editor.add(grant, "usgs", "protocol: usgs\ntitle: installation row", None)
    assert await title() == "installation row"
    write("usgs", "protocol: usgs\ntitle: installation file\nblockedHosts: a.example")
    assert await title() == "installation file"
    with pytest.raises(Conflict, match=r"sources/usgs\.yaml"):
        await app.source_editor.add(grant, "usgs", "protocol: usgs", None)
    await app.source_editor.add(grant, "usgs", "protocol: usgs\ntitle: project row", grant.project_id)
    assert await title() == "project row"
    write("usgs", "protocol: usgs", "default")
    assert await title() == "usgs"
    assert (await app.config.of(grant.project_id)).policies == {}
    assert (await app.sources.of(grant.project_id))["rss"] is before["rss"]


async def test_a_broken_document_names_file_and_field_and_breaks_only_itself(app, grant, write):
    for text, complaint in {
        "baseUrl: https://a.example": "protocol: this field is required",
        "protocol: gopher": "protocol: 'gopher' is not one of bluesky",
        "protocol: ode": "baseUrl: this field is required",
        "protocol: ode\nbaseUrl: ftp://a.example": "baseUrl: expected an address",
        "protocol: ode\nbaseUrl: https://a.example:99999": "baseUrl: expected an address",
        ODE + "enabled: perhaps": "enabled: Expected `bool`",
        ODE + "feedPath: [a]": "feedPath: Expected `str`",
        ODE + "blocked_host: a.example": "blocked_host: there is no such field; did you mean blockedHosts?",
        ODE + "readerIdentity: always": "readerIdentity: Invalid enum value",
        "protocol: rss\nkeepDays: 0": "keepDays: Expected `int` >= 1",
        "protocol: rss\nallowPrivateHosts: 10.0.0.0/8": "allowPrivateHosts: '10.0.0.0/8' is not a host",
        "- a list": "expected lines",
    }.items():
        write("bad", text)
        with pytest.raises(SourceError) as failure:
            await app.sources.get(grant.project_id, "bad")
        assert f"sources/bad.yaml: {complaint}" in failure.value.message
        assert complaint in (await described(app, grant, "bad")).error
        assert await app.sources.get(grant.project_id, "rss")


async def test_an_unknown_field_is_named_and_the_source_works(app, grant, write):
    write("news", ODE + "colour: red")
    assert (await described(app, grant, "news")).warnings == (
        "sources/news.yaml: colour: ode has no such field",
    )
    assert await app.sources.get(grant.project_id, "news")
    with pytest.raises(Invalid, match="colour"):
        await app.source_editor.add(grant, "more", ODE + "colour: red", None)


async def test_a_typo_does_not_lift_a_policy(app, grant, write):
    write("rss", "protocol: rss\nblockedHosts: [news.example")
    assert not (await app.config.of(grant.project_id)).policies["rss"].allows(entry("a"))
    write("rss", "protocol: rss\nkeepDays: soon")
    assert (await app.config.of(grant.project_id)).policies == {}


async def test_lists_may_be_yaml_or_text(app, grant, write):
    for hosts in ("NAS.lan, http://10.0.0.2:81/feed, ::1", "[nas.lan, '10.0.0.2:81', '[::1]']"):
        write("rss", f"protocol: rss\nallowPrivateHosts: {hosts}\nblockedHosts: a.example; b.example")
        source = await app.sources.get(grant.project_id, "rss")
        assert source.private_hosts == {"nas.lan", "10.0.0.2:81", "::1"}
        assert (await app.config.of(grant.project_id)).policies["rss"].blocked_hosts == (
            "a.example",
            "b.example",
        )


async def test_only_the_operator_names_what_is_private(app, grant, serve):
    admin, news = replace(grant, operator=False), await OdeSource().start(serve)
    local = f"protocol: ode\nbaseUrl: {news.url}"
    for text in (local, "protocol: rss\nallowPrivateHosts: nas.lan", "protocol: folder\npath: /srv/notes"):
        with pytest.raises(Forbidden, match="only the operator"):
            await app.source_editor.add(admin, "mine", text, admin.project_id)
        await app.documents.put(admin, "source", "mine", text, admin.project_id)
        assert "only the operator" in (await described(app, admin, "mine")).error
    with pytest.raises(Forbidden):
        await app.source_editor.add(admin, "mine", ODE, None)
    await app.source_editor.add(grant, "mine", local, grant.project_id)
    source = await app.sources.get(grant.project_id, "mine")
    assert source.private_hosts == {news.url.removeprefix("http://")}


async def test_a_credential_or_folder_serves_only_default_unless_shared(app, grant, write, tmp_path):
    other = await other_project(app, grant)
    write("open", ODE)
    write("keyed", ODE + "apiKey: '{noop}k'")
    write("login", "protocol: ode\nbaseUrl: https://ada:hunter2@news.example")
    write("notes", f"protocol: folder\npath: {tmp_path}")
    write("lent", ODE + "apiKey: '{noop}k'\nshared: true")
    own = {"open", "keyed", "login", "notes", "lent"}
    assert own <= set(await app.sources.of(grant.project_id))
    assert own & {source.id for source in await app.sources.describe(other, ask=False)} == {"open", "lent"}
    assert b"hunter2" not in msgspec.json.encode(await app.sources.describe(grant, ask=False))


async def test_a_secret_resolves_at_its_own_level_and_at_each_call(app, grant, serve):
    news = await OdeSource(key="right").start(serve)
    text = f"protocol: ode\nbaseUrl: {news.url}"
    await app.source_editor.add(grant, "news", text, None, api_key="wrong")
    source = await app.sources.get(grant.project_id, "news")
    identity = await source.identity()
    with pytest.raises(SourceError, match="401"):
        await source.fetch(Fetch())
    await app.access.secrets.set(grant, "source.news", "right", None)
    assert await source.identity() != identity
    assert (await source.fetch(Fetch())).entries == []

    await app.source_editor.add(grant, "thief", text + "\napiKey: '{{secret:source.news}}'", grant.project_id)
    assert "apiKey: This project has no secret" in (await described(app, grant, "thief")).error
    await app.source_editor.remove(grant, "news", None)
    assert await app.access.secrets.list(grant, None) == []


async def test_a_pseudonym_is_per_source_and_person_and_under_the_ceiling(app, grant, write):
    async def reader(id, who=grant):
        return (await app.sources.get(grant.project_id, id)).pseudonym(who)

    asks = ODE + "readerIdentity: pseudonym"
    write("a", asks)
    write("b", asks, "default")
    write("capped", ODE)
    write("capped", asks, "default")
    write("lowered", asks)
    write("lowered", ODE, "default")
    write("named", ODE + "readerIdentity: identity")
    pseudonyms = [await reader("a"), await reader("b"), await reader("a", replace(grant, user_id=99))]
    assert len(set(filter(None, pseudonyms))) == 3
    assert await reader("a") == pseudonyms[0]
    assert await reader("a", replace(grant, run_id="r")) is None
    assert [await reader(id) for id in ("capped", "lowered", "named")] == [None] * 3
    assert "readerIdentity" in (await described(app, grant, "named")).warnings[0]


async def test_a_broken_plugin_breaks_only_itself(app, grant, write, tmp_path, monkeypatch, request):
    (tmp_path / "cracked-1.dist-info").mkdir()
    (tmp_path / "cracked-1.dist-info/METADATA").write_text("Name: cracked\nVersion: 1\n")
    points = "[headwater.protocols]\ncracked = cracked:Cracked\nrss = cracked:Cracked\n"
    (tmp_path / "cracked-1.dist-info/entry_points.txt").write_text(points)
    (tmp_path / "cracked.py").write_text("import not_installed\n")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(registry.rescan)
    write("cracked", "protocol: cracked")
    assert "rss" in await app.sources.of(grant.project_id, refresh=True)
    assert "not_installed" in (await described(app, grant, "cracked")).error
    assert "cracked" not in [template.protocol for template in app.sources.templates()]


async def test_every_template_makes_a_source(app, grant):
    templates = app.sources.templates()
    assert [template.protocol for template in templates] == registry.protocol_names()
    for template in templates:
        values = {"baseUrl": "https://real.example/x"} if "\nbaseUrl" in template.text else {}
        if template.protocol in ("ode", "miniflux"):
            with pytest.raises(Invalid, match="example"):
                await app.source_editor.add(grant, "new", template.text, None)
        await app.source_editor.add(grant, "new", with_fields(template.text, values), None)
        assert await app.sources.get(grant.project_id, "new")


def test_setting_a_field_keeps_comments_and_keeps_text_text():
    text = "protocol: rss\n# Why.\n# keepDays: 90\nblockedHosts:\n  - a.example\ntitle: x\n"
    values = {"keepDays": "7", "blockedHosts": "b.example", "title": "a\npath: /", "language": "no"}
    assert with_fields(text, values) == (
        "protocol: rss\n# Why.\nkeepDays: 7\nblockedHosts: b.example\n"
        "title: 'a\n\n  path: /'\nlanguage: 'no'\n"
    )
