import json

import pytest

from headwater.feeds.paging.pager import PageRequest
from headwater.protocols.imap import connection, reading
from headwater.timeline.contract import SourceError
from tests.support.mail import PASSWORD, Account, dovecot, mail
from tests.support.ports import free_port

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
    assert [one.label for one in (await protocol.poll("", {})).found] == ["Tides", "Ada"]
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
        ({"folder": ""}, "cannot open the folder Newsletters. The mailbox has: INBOX"),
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


async def test_each_list_becomes_a_subscription(app, grant, account, connect, advance):
    async def later(seconds=121):
        """The titles in `/all` by subscription, once the server has done what is due."""
        advance(seconds)
        await app.subscriptions.registry.register_mirrors()
        for _ in range(2):
            await app.sync.poll_due()
        page = await app.pager.page(grant, PageRequest(feed="all"))
        return sorted((entry.stream_title, entry.title) for entry in page.items)

    async def troubles():
        return [one.error for one in await app.sync.health(grant) if one.error]

    # Two mails with one subject and one date are still two, and one that is delivered twice is one.
    date = {"Date": "Tue, 05 Mar 2024 11:00:00 +0100"}
    first = mail("Daily", list_id=TIDES, **date)
    account.deliver(first, first, mail("Hello"))
    await connect(apiKey="low-tide")
    assert await later() == [] and "refused the user name or password" in (await troubles())[0]
    await connect()
    assert await later() == [("Ada", "Hello"), ("Tides", "Daily")] and not await troubles()

    by_title = {one.title: one.id for one in await app.subscriptions.in_use(grant)}
    await connect(apiKey="changed")
    await later()
    statuses = await app.overview.of(grant, await app.subscriptions.in_use(grant))
    assert ["refused the user name" in one.error for one in statuses] == [True, True]
    await connect()
    await app.subscriptions.unfollow(grant, [by_title["Ada"]])
    account.client.select_folder("INBOX")
    account.client.delete_messages([1, 2])
    account.client.expunge()
    account.deliver(
        first, mail("Daily", list_id=TIDES, **date), mail("New", sender="Gull <gull@example.org>")
    )
    expected = [("Gull", "New"), ("Tides", "Daily"), ("Tides", "Daily")]
    assert await later() == expected

    # An unfollowed list stays so, even once its subscription has been erased.
    advance(31 * 24 * 3600)
    await app.sync.tidy()
    account.deliver(mail("Hello again"))
    assert await later() == expected
