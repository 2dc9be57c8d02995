from aiohttp import web

from tests.support.channels import Receiver
from tests.support.people import member_session

DIGEST = {"run": "r1", "title": "Monday", "text": "Boats", "html": "<p>Boats</p>"}


async def test_setting_up_a_channel_and_seeing_it_fail(app, grant, operator, visitor, serve, save):
    receiver = await Receiver().start(serve)
    receiver.script.append(web.Response(status=403, text="invalid_token"))
    await operator.open("/-/alerts?format=slack")
    await operator.press("Send a test and save", id="team", url=f"{receiver.url}/s3cr3t")
    assert "invalid_token" in operator.problem and operator.value("id") == "team"
    await operator.press("Send a test and save")
    assert "the channel is saved" in operator.text and "s3cr3t" not in operator.source
    assert "This is a test" in str(receiver.accepted)

    await save("news", "catalog:clips")
    await (await operator.open("/-/feeds/news/edit")).press("Save", webhook="team")
    receiver.script.append(web.json_response({"error": "<b>channel_is_archived</b>"}, status=410))
    await app.outbox.send_digest(await app.feeds.get(grant, "news"), DIGEST)
    assert "<b>channel_is_archived</b>" in (await operator.open("/news")).text
    reader = visitor(await member_session(app, "ada", "reader"))
    assert "archived" not in (await reader.open("/news")).text
    await (await operator.open("/-/alerts")).press("Remove team")
    assert "still gets the alerts of /news" in operator.text
    await operator.press("Skip what failed")
    assert "archived" not in (await operator.open("/news")).text

    await (await operator.open("/-/alerts?format=json&change=team")).press("Save", url=receiver.url)
    assert operator.all("//input[@id='once']/@value")[0].startswith("whsec_")
    await operator.press("Send a test to team")
    assert "The test went through" in operator.text and "webhook-signature" in receiver.requests[-1][1]


async def test_each_form_names_the_field_that_is_wrong(operator):
    for format, typed, problem in (
        ("ntfy", {"url": "https://ntfy.example"}, "needs a topic"),
        ("discord", {"url": "discord.example/hook"}, "not an http or https URL"),
        ("telegram", {"token": "a/../b", "chat": "1"}, "looks like"),
        ("email", {"url": "mail.example", "to": "ada", "from": "hw@example.org"}, "one email address"),
    ):
        await (await operator.open(f"/-/alerts?format={format}")).press(
            "Send a test and save", id="a", **typed
        )
        assert operator.status == 400 and problem in operator.problem
