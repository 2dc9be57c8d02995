import re
from datetime import UTC, datetime

from headwater.config.feed import Definition
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.apps import Phone
from tests.support.items import address, follow_streams
from tests.support.ode_source import OdeSource
from tests.support.people import member_session
from tests.support.server import running


async def test_the_page_gives_all_that_an_app_needs(app, grant, serve):
    source = (await OdeSource().start(serve)).install(app.settings)
    source.add("wire", "1", datetime.now(UTC), title="Gale warning")
    live = await app.subscriptions.follow(grant, Stream("ode", "wire"))
    ada, bo = await member_session(app, "ada", "writer"), await member_session(app, "bo", "reader")
    async with running(app) as client:
        page = await client.post("/-/apps", data={"name": "Phone", "organise": "on"}, session=ada)
        shown = dict(re.findall(r'<input id="(\w+)" class="code"[^>]* value="([^"]*)"', page.text))
        assert shown["address"] == f"{client.base}/api/greader.php" and "only on this computer" in page.text
        phone = await Phone(client).sign_in(shown["once"], shown["user"])
        assert await phone.lists() == {} and "Keep a copy" in page.text
        assert shown["once"] not in (await client.get("/-/apps", session=ada)).text

        assert (
            await client.post("/-/apps/keep", data={"id": live.id, "keep": "on"}, session=ada)
        ).status == 303
        await app.sync.ready(grant.project_id, [live.id], 10)
        assert await phone.sync() == ({f"{live.title}: Gale warning"}, set())
        await client.post("/-/apps/keep", data={"id": live.id}, session=ada)
        assert await phone.lists() == {}

        page = await client.post("/-/apps", data={"name": "Tablet"}, session=bo)
        assert "not in apps" in page.text and "Keep a copy" not in page.text
    assert {
        token.name: token.scopes for token in await app.access.tokens.list(grant) if token.name != "test"
    } == {
        "Phone": ["catalog:read", "feeds:read", "feeds:write"],
        "Tablet": ["catalog:read", "feeds:read"],
    }


async def test_the_page_names_the_filtered_feeds_that_no_app_shows(app, grant, operator):
    await follow_streams(app, grant)
    for slug, fields in {
        "over-all": {"includes": ("all",)},
        "followed-too": {"streams": (address(0),)},
        "a-folder": {"streams": (address(1),)},
    }.items():
        await app.feeds.put(grant, slug, Definition(filter=Filter(exclude="lava"), **fields), fetch=False)
    await operator.open("/-/apps")
    assert set(operator.all("//section[h2='Not in apps']//a/@href")) == {"/over-all", "/followed-too"}
