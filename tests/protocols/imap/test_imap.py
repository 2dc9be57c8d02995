import json

import pytest

from headwater.protocols.imap import connection, reading
from headwater.timeline.contract import SourceError
from tests.support.mail import PASSWORD, Account, dovecot, free_port, mail

TIDES = "Tides <tides.example.org>"


@pytest.fixture(scope="module")
def server():
    with dovecot() as started:
        yield started


@pytest.fixture
def account(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", server["certificate"])
    with (opened := Account(server)).client:
        yield opened


@pytest.fixture
def connect(app, grant, settings, account, advance):
    async def protocol(**changes):
        account.declare(settings, **changes)
        advance(5)
        return (await app.sources.get(grant.project_id, "mail")).protocol

    return protocol


async def read(protocol, selector, state):
    """Polls to the end, as the poller does, and gives the entries. `state` is updated."""
    entries = []
    while True:
        snapshot = await protocol.poll(selector, state)
        state.update(json.loads(json.dumps(snapshot.state)))
        entries += reversed(snapshot.entries or ())
        if not snapshot.partial:
            return entries


async def test_each_mail_comes_once_and_the_mailbox_is_unchanged(account, connect, monkeypatch):
    monkeypatch.setattr(reading, "_PART_MAILS", 2)
    account.client.create_folder("Büro")
    protocol, state = await connect(folder="Büro"), {}
    assert await read(protocol, "list:tides.example.org", state) == []
    issues = [mail(f"Issue {n}", list_id=TIDES) for n in range(5)]
    account.deliver(*issues[:2], mail("Other"), *issues[2:], folder="Büro")
    before = account.client.folder_status("Büro")

    first = await read(protocol, "list:tides.example.org", state)
    assert [(entry.title, entry.author) for entry in first] == [(f"Issue {n}", "Ada") for n in range(5)]
    assert await read(protocol, "list:tides.example.org", state) == []
    assert [one.label for one in (await protocol.poll("", {})).active] == ["Tides", "Ada"]
    assert account.client.folder_status("Büro") == before and before[b"UNSEEN"] == before[b"RECENT"] == 6

    # A folder that is made anew starts its UIDs again.
    account.client.delete_folder("Büro")
    account.client.create_folder("Büro")
    account.deliver(issues[4], mail("Issue 5", list_id=TIDES), folder="Büro")
    again, new = await read(protocol, "list:tides.example.org", state)
    assert (again.id, new.title) == (first[4].id, "Issue 5")


async def test_a_damaged_or_huge_mail_holds_up_no_other(account, connect, monkeypatch):
    for module in (connection, reading):
        monkeypatch.setattr(module, "MAX_MAIL_BYTES", 2000)
    huge = mail("Huge", "<p>Its text</p>")
    huge.add_attachment(bytes(9000), "application", "pdf", filename="a.pdf")
    account.deliver(b"no headers at all", huge, mail("Last"))
    protocol = await connect(security="starttls", port=account.server["plain"])
    damaged, cut, last = await read(protocol, "all", {})
    assert "could not be read" in damaged.title and last.title == "Last"
    assert "Its text" in cut.body and "Only the first" in cut.body


async def test_each_failure_names_its_cause(account, connect, monkeypatch):
    plain = account.server["plain"]
    for changes, cause in [
        ({"apiKey": "low-tide"}, "refused the user name or password"),
        ({"apiKey": "Ebbe-und-Flüt"}, "refused the user name or password"),
        ({"apiKey": None}, "needs the mailbox's password"),
        ({"folder": "Nowhere"}, "cannot open the folder Nowhere. The mailbox has: INBOX"),
        ({"port": free_port()}, "Connection refused"),
        ({"port": plain}, "does not speak TLS"),
        ({"host": "localhost", "allowPrivateHosts": "localhost"}, "certificate is not valid"),
        ({"allowPrivateHosts": None}, "private address"),
        ({"allowPrivateHosts": None, "security": "none", "port": plain}, "unencrypted"),
    ]:
        with pytest.raises(SourceError, match=cause) as failure:
            await (await connect(**changes)).poll("all", {})
        assert PASSWORD not in failure.value.message and "low-tide" not in failure.value.message
    assert (await (await connect()).poll("all", {})).entries is None
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(SourceError, match="certificate is not valid"):
        await (await connect(security="starttls", port=plain)).poll("all", {})
