"""What holds for every form: its project, acting once, and the audit trail."""

import asyncio
import re
from pathlib import Path

from headwater.access.sessions import LINK_PATH
from headwater.web import pages
from headwater.web.server import all_routes
from tests.support.people import member, member_session, stored_text


def test_every_form_is_written_so_that_it_gets_its_project():
    for template in Path(pages.__file__).parent.rglob("*.html"):
        for tag in re.findall(r"<form\b[^\n]*", template.read_text()):
            posts = re.search(r"method=.?post", tag, re.I)
            assert not posts or tag.startswith('<form method="post"'), (template.name, tag)


async def test_no_form_acts_on_a_project_that_it_was_not_opened_on(app, client):
    session = await member_session(app, "eve", "admin", "other")
    walked = 0
    for route in all_routes(app):
        if route.path.startswith("/-/") and "POST" in route.methods and route.endpoint.needs != "public":
            path = re.sub(r"{[^}]*}", "1", route.path)
            reply = await client.post(path, session=session, data={"_project": "default"})
            assert reply.status == 403 and "opened in a project" in reply.text, route.path
            walked += 1
    assert walked >= 40


async def test_forms_act_on_their_project_after_another_tab_has_switched(app, grant, operator, visitor):
    lab = await member(app, "ada", "admin", "lab")
    steps = [
        ("/-/people", "Make their link", {"name": "guest"}),
        ("/-/secrets", "Save secret", {"name": "quay", "value": "hush-hush"}),
        ("/-/sources/document?protocol=usgs", "Save source", {"id": "quakes"}),
    ]
    for path, button, typed in steps:
        await operator.open(path)
        await (await visitor(operator.session).open("/-/account")).press("Switch to lab")
        assert (await operator.press(button, **typed)).status == 200
        assert not operator.all("//*[@class='brand']/span")
    for held, expected in ((grant, (["guest"], ["quay"], ["quakes"])), (lab, (["ada"], [], []))):
        assert expected == (
            [each.name for each in await app.access.projects.members(held)],
            [each.name for each in await app.access.secrets.list(held, held.project_id)],
            [each.id for each in await app.documents.list("source", held.project_id) if each.level],
        )


async def test_a_form_has_the_role_of_its_own_project(app, visitor):
    session = await member_session(app, "ada", "admin")
    tab = await visitor(session).open("/-/secrets")
    await member(app, "ada", "admin", "lab")
    await member(app, "ada", "reader")
    await app.access.sessions.switch_project(session, "lab")
    assert (await tab.press("Save secret", name="quay", value="hush-hush")).status == 403


async def test_a_double_click_on_a_link_signs_in(app, grant, visitor, client):
    link = LINK_PATH + await app.access.sessions.create_link(grant, "operator")
    fields = (await visitor().open(link)).page.forms[0].form_values()
    first, second = await asyncio.gather(*(client.post(link, token=None, data=fields) for _ in "12"))
    assert (first.status, second.status) == (303, 303)
    assert first.headers["Set-Cookie"] == second.headers["Set-Cookie"]


async def test_a_reload_makes_no_second_credential(app, grant, operator, save, advance):
    await save("port")
    for path, listed in (("/-/tokens", app.access.tokens), ("/-/feeds/port/share", app.access.feed_keys)):
        (once,) = (await operator.open(path)).all("//input[@name='_once']/@value")
        fields = {"_once": once, "name": "phone", "scopes": "feeds:read"}
        (secret,) = (await operator.open(path, fields)).all("//input[@id='once']/@value")
        assert secret in (await operator.open(path, fields)).source and secret not in stored_text(app)
        advance(60)
        await app.access.tidy()
        assert "sent already" in (await operator.open(path, fields)).problem and secret not in operator.source
        assert [each.name for each in await listed.list(grant)].count("phone") == 1


async def test_changes_and_refusals_are_audited_without_their_secrets(app, grant, operator, visitor, client):
    token = await app.access.tokens.create(await member(app, "ada", "writer"), "laptop")
    await (await operator.open("/-/secrets")).press("Save secret", name="quay", value="hush-hush")
    await (await operator.open("/-/people")).press("Change the role of ada", role="reader")
    await client.put("/api/v1/feeds/news", {"title": "News"})
    await client.post("/api/v1/page", {"feed": "news"})
    for _ in range(3):
        await client.delete("/api/v1/feeds/news", token=token)
    await client.get("/api/v1/feeds", token="hush-hush")
    for name in ("ada", "hush-hush"):
        await visitor().open("/-/sign-in", {"name": name, "password": "hush-hush"})
    await visitor().open("/-/people")
    rows = (await app.access.audit.list(grant))[::-1]
    assert [(row.tool, row.actor, row.person, row.outcome) for row in rows] == [
        ("POST /-/secrets", "operator", "operator", "ok"),
        ("POST /-/people/role", "operator", "operator", "ok"),
        ("PUT /api/v1/feeds/{slug}", "token:test", "operator", "ok"),
        ("DELETE /api/v1/feeds/{slug}", "token:laptop", "ada", "denied"),
        ("GET /api/v1/feeds", "unknown", None, "denied"),
        ("POST /-/sign-in", "user:ada", "ada", "denied"),
        ("POST /-/sign-in", "unknown", None, "denied"),
    ]
    assert rows[1].arguments.items() >= {("user", "ada"), ("role", "reader")}
    assert "hush-hush" not in stored_text(app)
    assert "token:laptop of ada" in (await operator.open("/-/audit")).text
