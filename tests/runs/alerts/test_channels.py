import pytest

from headwater.config.feed import Definition
from headwater.errors import Conflict, Forbidden, Invalid, NotFound
from headwater.runs.alerts.message import Refused
from headwater.runs.alerts.webhook import Webhook
from tests.support.channels import Receiver
from tests.support.people import member, stored_text


async def test_a_channel_is_tested_stored_encrypted_and_removed_whole(app, grant, serve):
    receiver = await Receiver().start(serve)
    webhook = Webhook(format="slack", url=receiver.url.replace("//", "//ada:hunter2@") + "/hook/s3cr3t?a=%2B")
    receiver.script.append(403)
    with pytest.raises(Refused, match="403"):
        await app.channels.save(grant, "team", webhook)
    assert await app.channels.names(grant) == []
    await app.channels.save(grant, "team", webhook)
    await app.channels.test(grant, "team")
    assert {(path, headers["Authorization"]) for path, headers, _ in receiver.requests} == {
        ("/hook/s3cr3t?a=%2B", "Basic YWRhOmh1bnRlcjI=")
    }
    assert "s3cr3t" not in stored_text(app) and "hunter2" not in stored_text(app)
    with pytest.raises(Conflict, match="already"):
        await app.channels.save(grant, "team", webhook)

    await app.feeds.put(grant, "news", Definition(webhook="team"))
    with pytest.raises(Conflict, match="/news"):
        await app.channels.remove(grant, "team")
    await app.feeds.put(grant, "news", Definition())
    await app.channels.remove(grant, "team")
    assert await app.access.secrets.list(grant, grant.project_id) == []


async def test_a_private_address_stays_the_operator_s(app, grant, serve):
    receiver = await Receiver().start(serve)
    admin = await member(app, "ada", "admin")
    await app.channels.save(admin, "own", Webhook(url=receiver.url))
    await app.documents.put(grant, "webhook", "by-secret", "url: {{secret:where}}", grant.project_id)
    await app.access.secrets.set(admin, "where", receiver.url, admin.project_id)
    for id in ("own", "by-secret"):
        with pytest.raises(Refused, match="only the server's operator"):
            await app.channels.test(admin, id)
    with pytest.raises(Forbidden):
        await app.channels.save(await member(app, "bob", "writer"), "his", Webhook(url=receiver.url))
    assert receiver.requests == []


async def test_the_operator_s_files_serve_whom_they_say_and_name_their_faults(app, grant, settings):
    (settings.home / "webhooks").mkdir()
    for id, text in {
        "chat": "url: https://chat.example",
        "ntfy": "url: https://ntfy.example\nformat: ntfy",
        "mail": "url: smtp://mail.example\nformat: email\nto: nobody",
        "signed": "url: https://a.example\nsecret: not base64",
        "odd": "url: https://a.example\nformat: pigeon",
    }.items():
        (settings.home / "webhooks" / f"{id}.yaml").write_text(text)
    for id, field in {"ntfy": "url", "mail": "to", "signed": "secret", "odd": "format"}.items():
        with pytest.raises(Invalid, match=f"webhooks/{id}.yaml: {field}: "):
            await app.channels.destination(grant, id)
    other = await member(app, "ada", "admin", "other")
    assert await app.channels.names(other) == []
    with pytest.raises(Forbidden, match="shared: true"):
        await app.channels.destination(other, "chat")
    with pytest.raises(NotFound, match="no channel 'nope'"):
        await app.channels.destination(grant, "nope")
