from urllib.parse import quote

import pytest

from headwater.access.sessions import LINK_PATH
from tests.support.model import scripted_model
from tests.support.ode_source import OdeSource
from tests.support.people import member, member_session, stored_text
from tests.support.ports import free_port
from tests.support.server import sign_in

PASSWORD = "correct horse"


def shown_once(visitor):
    assert visitor.reply.headers["Cache-Control"] == "no-store"
    return visitor.all("//input[@id='once']/@value")[0].removeprefix(visitor.client.base)


async def test_a_link_survives_a_preview_and_works_once(app, grant, visitor):
    link = LINK_PATH + await app.access.sessions.create_link(grant, "operator")
    assert (await visitor().open(link)).session is None
    assert (await (await visitor().open(link)).press("Sign in")).path == "/-/add"
    late = await (await visitor().open(link)).press("Sign in")
    assert (late.status, late.session) == (401, None) and "used already" in late.problem


async def test_passwords_and_sessions(app, operator, visitor):
    other = visitor(await sign_in(app))
    await (await operator.open("/-/account")).press("Save password", password=PASSWORD)
    assert (await other.open("/-/search?q=a")).path.startswith("/-/sign-in")
    await other.press("Sign in", name="operator", password="wrong horse")
    assert (other.status, other.value("name")) == (401, "operator") and "wrong horse" not in other.source
    assert (await other.press("Sign in", password=PASSWORD)).path == "/-/search?q=a"

    await operator.press("Sign out everywhere else")
    assert (await other.open("/-/account")).path.startswith("/-/sign-in")
    ended = operator.session
    await operator.open("/-/sign-out", {})
    assert (await visitor(ended).open("/-/account")).path.startswith("/-/sign-in")

    for elsewhere in ("//third.example", "/\\third.example", "/\t/third.example", "https://third.example"):
        await other.open(f"/-/sign-in?next={quote(elsewhere, '')}")
        assert (await other.press("Sign in", name="operator", password=PASSWORD)).path == "/-/add"


async def test_people_and_projects(operator, visitor):
    await (await operator.open("/-/people")).press("Make their link", name="guest", role="writer")
    guest = await (await visitor().open(shown_once(operator))).press("Sign in")
    assert (guest.path, (await guest.open("/-/people")).status) == ("/-/add", 403)
    await operator.press("Change the role of guest", role="admin")
    assert "Invite" not in (await guest.open("/-/people")).text and guest.status == 200

    await (await operator.open("/-/account")).press("Create project", name="lab")
    await (await operator.open("/-/people")).press("Add member", user="nobody")
    assert operator.status == 404 and operator.all("//input[@id='add-user']/@value") == ["nobody"]
    await operator.press("Add member", user="guest")
    await (await guest.open("/-/account")).press("Switch to lab")
    assert "Reader in lab" in (await guest.open("/-/account")).text
    await operator.press("Remove guest")
    assert (await guest.open("/")).path.startswith("/-/sign-in")

    await operator.press("Set password", user="guest", password=PASSWORD)
    assert (await guest.press("Sign in", name="guest", password=PASSWORD)).path == "/-/add"
    assert "guest" not in (await operator.press("Delete guest")).text


async def test_tokens_and_feed_keys(operator, client, ode, save):
    await save("port", "news:quay")
    await (await operator.open("/-/tokens")).press("Create token", name=" ", scopes=["feeds:read", "admin"])
    assert operator.all("//input[@checked]/@value") == ["feeds:read", "admin"]
    token = shown_once(await operator.press("Create token", name="laptop", scopes="feeds:read"))
    assert (await client.get("/port", token=token)).status == 200
    assert (await client.get("/-/search", token=token)).status == 403
    assert token not in (await operator.open("/-/tokens")).source
    await operator.press("Revoke laptop")
    assert (await client.get("/port", token=token)).status == 401

    atom = shown_once(
        await (await operator.open("/-/feeds/port/share")).press("Make an address", name="phone")
    )
    assert (await client.get(atom, token=None)).status == 200
    await operator.press("Revoke phone")
    assert (await client.get(atom, token=None)).status == 401


async def test_a_source_from_its_template(app, grant, serve, operator, visitor):
    source = await OdeSource(key="hush-hush", selectorMode="NONE").start(serve)
    source.add("", "a")
    await operator.open("/-/sources/document?protocol=ode")
    assert "protocol: ode" in operator.value("text")
    await operator.press("Save source", id="news", text="protocol: ode\nbaseUrl: [", level="installation")
    assert (operator.status, operator.value("text")) == (400, "protocol: ode\nbaseUrl: [")
    await operator.press("Save source", text=f"protocol: ode\r\nbaseUrl: {source.url}", apiKey="hush-hush")
    await operator.press("Check news")
    assert operator.all("//p[@role='status']/@class") == ["notice"]

    (edit,) = operator.all("//a[starts-with(., 'Edit')]/@href")
    assert (await visitor(await member_session(app, "guest", "admin")).open(edit)).status == 404
    assert "{{secret:" in (await operator.open(edit)).value("text") and "hush-hush" not in operator.source
    await operator.press("Save source", text=operator.value("text") + "\ntitle: Quay")
    await operator.press("Remove Quay")
    assert "news" not in await app.sources.of(grant.project_id)


async def test_a_dead_mailbox_says_so_when_it_is_saved_and_later(app, operator):
    text = (
        f"protocol: imap\nhost: 127.0.0.1\nport: {free_port()}\nusername: ada\nallowPrivateHosts: 127.0.0.1"
    )
    await operator.open("/-/sources/document?protocol=imap")
    await operator.press("Save source", id="mail", text=text, apiKey="hush-hush")
    assert "Could not read mail" in operator.text
    await app.subscriptions.registry.register_mirrors()
    await app.sync.poll_due()
    assert "Could not read mail" in (await operator.open("/-/sources")).text


async def test_secrets(app, grant, operator):
    await (await operator.open("/-/secrets")).press("Save secret", name="no name", value="hush-hush")
    assert (operator.status, operator.value("name")) == (
        400,
        "no name",
    ) and "hush-hush" not in operator.source
    await operator.press("Save secret", name="quay", value="hush-hush")
    assert await app.access.secrets.resolve("{{secret:quay}}", grant.project_id) == "hush-hush"
    await operator.press("Delete quay")
    assert await app.access.secrets.list(grant, grant.project_id) == []


async def test_connecting_a_model(app, serve, operator):
    server = await scripted_model(serve, None, "")
    server.names = ["small", "large"]
    await (await operator.open("/-/models")).press("Connect", baseUrl=server.base_url)
    assert "large, small" in operator.problem and operator.value("baseUrl") == server.base_url
    await operator.press("Connect", model="small")
    assert (await app.models.for_role("fast")).name == "small"

    document = operator.value("text")
    assert "roles" in (await operator.press("Save", text=f"baseUrl: {server.base_url}")).problem
    await operator.press("Save", text=document.replace("small", "large") + "\napiKey: hush-hush")
    assert "hush-hush" not in stored_text(app) and "{{secret:model-default}}" in operator.value("text")
    assert (await app.models.for_role("fast")).name == "large"
    await operator.press("Remove")
    assert await app.models.list() == []


async def test_a_second_model_server_gets_only_the_work_that_it_is_given(app, serve, operator):
    async def doing():
        return [(await app.models.for_role(role)).server for role in ("fast", "agent")]

    server = await scripted_model(serve, None, "Hello.")
    await operator.open("/-/models")
    await operator.press("Connect", baseUrl=f"{server.base_url}/wrong", model="made-up", apiKey="sk-hush")
    assert "404" in operator.problem and operator.value("apiKey") == "sk-hush"
    assert await app.models.list() == []
    await operator.press("Connect", baseUrl=server.base_url, model="near")
    assert "is in use" in operator.text and "sk-hush" not in operator.source

    await operator.press("Connect", baseUrl=server.base_url, model="far", id="cloud")
    assert "Nothing is sent to it" in operator.text and await doing() == ["default", "default"]
    await operator.press("Use cloud for questions and agent feeds")
    assert "Questions and agent feeds far on cloud" in operator.text and await doing() == ["default", "cloud"]
    await operator.press("Use default for questions and agent feeds")
    await operator.press("Use cloud for everything")
    assert await doing() == ["cloud", "cloud"]


async def test_the_audit_page(app, grant, operator):
    await app.tools.call(grant, "search_items", {"query": "<tide>"})
    assert "search_items" in (await operator.open("/-/audit")).text and "<tide>" in operator.text


async def test_a_stale_or_careless_form_changes_no_member(app, grant, operator, visitor):
    async def roles():
        return {each.name: each.role for each in await app.access.projects.members(grant)}

    ada = await visitor(await member_session(app, "ada", "admin")).open("/-/people")
    await member(app, "bob", "writer")
    assert "is writer" in (await ada.press("Add member", user="bob")).problem
    link = await app.access.sessions.create_link(grant, "bob")
    await app.access.projects.remove_member(grant, "bob")
    assert "no longer" in (await ada.press("Change the role of bob", role="admin")).problem
    assert "Give up" in (await ada.press("Change the role of ada", role="reader")).problem
    assert await roles() == {"ada": "admin"}
    await ada.press("Add member", user="bob")
    assert (await visitor().open(LINK_PATH + link, {})).status == 401
    assert (await ada.press("Change the role of ada", role="reader", stepDown="yes")).status == 200
    assert await roles() == {"ada": "reader", "bob": "reader"}


async def test_unused_links_are_listed_revoked_and_ended_with_other_sessions(app, grant, operator, visitor):
    await (await operator.open("/-/people")).press("Make their link", name="guest")
    guest = shown_once(operator)
    own = shown_once(await operator.press("Sign-in link for operator"))
    await operator.press("Revoke the link for guest")
    assert [each.user for each in await app.access.sessions.unused_links(grant)] == ["operator"]
    await (await operator.open("/-/account")).press("Sign out everywhere else")
    assert [(await visitor().open(link, {})).status for link in (guest, own)] == [401, 401]


async def test_rotating_a_secret_never_makes_a_second_one(app, grant, operator):
    await app.access.secrets.set(grant, "quay", "old", None)
    await (await operator.open("/-/secrets")).press("Save secret", name="quay", value="new")
    assert "The whole server has" in operator.problem
    await operator.press("Replace quay", value="new")
    assert await app.access.secrets.resolve("{{secret:quay}}", None) == "new"
    assert await app.access.secrets.list(grant, grant.project_id) == []


async def test_a_source_form_loses_no_key_and_replaces_no_other_source(app, grant, operator, visitor):
    new = "/-/sources/document?protocol=miniflux"
    other_tab = await visitor(operator.session).open(new)
    await (await operator.open(new)).press("Save source", apiKey="hush-hush")
    assert operator.all("//input[@name='apiKey'][@required]") and "hush-hush" not in operator.source
    text = operator.value("text").replace("miniflux.example", "one.example")
    assert "needs its key" in (await operator.press("Save source", text=text)).problem
    await operator.press("Save source", apiKey="hush-hush")
    assert "already" in (await other_tab.press("Save source", text=text, apiKey="other")).problem
    assert (await operator.open(new)).value("id") == "my-miniflux-2"

    edit = "/-/sources/document?id=my-miniflux&level=project"
    await other_tab.open(edit)
    await (await operator.open(edit)).press("Save source", text=text + "\ntitle: One", apiKey="hush-hush")
    for _ in range(2):
        assert "was changed after" in (await other_tab.press("Save source")).problem
    assert await app.access.secrets.resolve("{{secret:source.my-miniflux}}", grant.project_id) == "hush-hush"


@pytest.mark.parametrize(
    "text",
    [
        "protocol: miniflux\nbaseUrl: https://one.example\napiKey: 00700700",
        "protocol: miniflux\napiKey: {noop}00700700\nbaseUrl: https://one.example",
        '{"protocol": "miniflux", "baseUrl": "https://one.example", "apiKey": "00700700"}',
    ],
)
async def test_a_key_typed_into_a_document_becomes_a_secret(app, grant, text):
    await app.source_editor.add(grant, "one", text, None)
    assert "00700700" not in stored_text(app)
    assert await app.access.secrets.resolve("{{secret:source.one}}", None) == "00700700"


async def test_a_password_in_a_document_s_address_becomes_a_secret(app, grant, operator):
    await app.documents.put(grant, "model", "gpu", "baseUrl: https://gpu.example/v1\nroles: {}", None)
    for path, button, fields, name in (
        ("/-/sources/document?protocol=ode", "Save source", "protocol: ode", "source.my-ode"),
        ("/-/models", "Save", "roles: {}", "model-gpu"),
    ):
        await operator.open(path)
        await operator.press(button, text=f"baseUrl: https://ada:hush-hush@one.example\n{fields}")
        assert "hush-hush" not in stored_text(app)
        assert f"https://{{{{secret:login.{name}}}}}@one.example" in stored_text(app)


async def test_a_keyed_source_for_the_whole_server_does_not_slip_into_default(app, grant, operator):
    await (await operator.open("/-/account")).press("Create project", name="lab")
    await operator.open("/-/sources/document?protocol=miniflux")
    text = "protocol: miniflux\nbaseUrl: https://one.example"
    await operator.press("Save source", text=text, apiKey="hush-hush", level="installation")
    assert "shared: true" in operator.problem and await app.access.secrets.list(grant, None) == []
    assert (
        "my-miniflux"
        in (await operator.press("Save source", text=text + "\nshared: true", apiKey="hush")).text
    )


async def test_a_project_s_rss_document_starts_from_the_one_in_force(app, grant, operator):
    await operator.open("/-/sources/document?protocol=rss")
    await operator.press("Save source", text=operator.value("text") + "\nkeepDays: 30")
    stored = await app.documents.in_force("source", "rss", grant.project_id)
    assert stored.level and stored.fields.keys() >= {"allowPrivateHosts", "keepDays"}


async def test_an_admin_adds_blocks_to_the_operator_s_private_source(app, serve, settings, visitor, client):
    source = await OdeSource(selectorMode="NONE").start(serve)
    for author in ("Doe, Jane", "Jane", "Spammer"):
        source.add("", author, title=author, author=author)
    source.install(settings, "news", blockedAuthors="Spammer")

    async def authors():
        page = (await client.post("/api/v1/page", {"streams": [{"source": "news"}]})).json()
        return {entry["author"] for entry in page["items"]}

    session = await member_session(app, "ada", "admin")
    ada, stale = [await visitor(session).open("/-/sources/blocks?source=news") for _ in range(2)]
    assert "also blocks: spammer" in ada.text
    await ada.press("Save blocks", authors="Doe, Jane\r\n")
    assert await authors() == {"Jane"}
    assert "meanwhile" in (await stale.press("Save blocks", hosts="ads.example")).problem
    lab = await member(app, "ada", "admin", "lab")
    assert (await app.config.of(lab.project_id)).policies["news"].blocked_authors == {"spammer"}
    await (await ada.open("/-/sources/blocks?source=news")).press("Save blocks", authors="")
    assert await authors() == {"Jane", "Doe, Jane"}
