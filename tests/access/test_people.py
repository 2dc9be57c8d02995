import asyncio
import sys

import pytest
from sqlalchemy import delete, insert

from headwater.access.attempts import MAX_FAILURES_PER_NAME
from headwater.access.grant import ALL_SCOPES
from headwater.access.tokens import in_days
from headwater.config.feed import Definition
from headwater.errors import Conflict, Forbidden, Invalid, NotFound, TooMany, Unauthenticated
from headwater.store.tables.feeds import feeds
from tests.support.people import member, member_session, stored_text
from tests.support.server import HEADWATER, sign_in

PASSWORD = "correct horsé"


async def add_feed(app, grant, slug="news"):
    row = {
        "project_id": grant.project_id,
        "slug": slug,
        "definition": "{}",
        "owner": "user:1",
        "updated_at": 0,
    }
    return await app.db.write(lambda c: c.scalar(insert(feeds).values(row).returning(feeds.c.id)))


async def test_a_token_has_its_scopes_until_it_expires_or_is_revoked(app, grant, advance, environment):
    tokens, grants = app.access.tokens, app.access.grants
    brief = await tokens.create(grant, "brief", ["feeds:read"], in_days(1))
    full = await tokens.create(grant, "full")
    held = await grants.for_token(brief)
    assert (held.scopes, held.actor) == ({"feeds:read"}, "token:brief")
    almighty = await grants.for_token(full)
    assert (almighty.scopes, almighty.operator) == (ALL_SCOPES, False)
    with pytest.raises(Forbidden, match="cannot make another"):
        await tokens.create(almighty, "child")

    advance(86_401)
    with pytest.raises(Unauthenticated, match="expired"):
        await grants.for_token(brief)
    with pytest.raises(Forbidden, match="expired"):
        await grants.for_owner(grant.project_id, grants.owner_of(held))
    assert [token.expired for token in await tokens.list(grant)] == [True, False]

    await grants.for_token(full)
    revoking = await asyncio.create_subprocess_exec(HEADWATER, "token", "revoke", "full", env=environment)
    assert await revoking.wait() == 0
    with pytest.raises(Unauthenticated, match="revoked"):
        await grants.for_token(full)


async def test_a_token_never_exceeds_what_its_user_holds_now(app):
    ada = await member(app, "ada", "writer")
    with pytest.raises(Forbidden, match="admin"):
        await app.access.tokens.create(ada, "greedy", ["admin"])
    with pytest.raises(Invalid, match="'feeds:all' is not a scope"):
        await app.access.tokens.create(ada, "typo", ["feeds:all"])
    with pytest.raises(Invalid, match="No scope"):
        await app.access.tokens.create(ada, "empty", [])
    token = await app.access.tokens.create(ada, "laptop")
    await member(app, "ada", "reader")
    assert (await app.access.grants.for_token(token)).scopes == {"feeds:read", "catalog:read"}
    await member(app, "ada", "admin")
    assert (await app.access.grants.for_token(token)).scopes == ALL_SCOPES - {"admin"}


async def test_members_manage_their_own_credentials_and_admins_their_project_s(app, grant):
    access, feed = app.access, await add_feed(app, grant)
    ada, bob = await member(app, "ada", "writer"), await member(app, "bob", "writer")
    eve = await member(app, "eve", "admin", "other")
    narrow = await access.grants.for_token(await access.tokens.create(ada, "ada's", ["feeds:read"]))
    await access.feed_keys.create(ada, feed, "phone")
    (key,) = await access.feed_keys.list(grant)
    assert (key.feed, key.user, await access.feed_keys.list(narrow)) == ("news", "ada", [])
    for stranger in (bob, eve):
        assert await access.tokens.list(stranger) == await access.feed_keys.list(stranger) == []
        with pytest.raises(NotFound):
            await access.tokens.revoke(stranger, narrow.token_id)
        with pytest.raises(NotFound):
            await access.feed_keys.revoke(stranger, key.id)
    with pytest.raises(NotFound):
        await access.feed_keys.create(eve, feed, "theirs")
    with pytest.raises(NotFound):
        await access.tokens.revoke(grant, 10**30)
    await access.feed_keys.revoke(ada, key.id)
    assert await access.feed_keys.list(grant) == []


async def test_a_feed_key_only_reads_and_ends_with_its_token_or_feed(app, grant):
    access, feed = app.access, await add_feed(app, grant)
    by_token = await access.grants.for_token(await access.tokens.create(grant, "script"))
    first, second = [await access.feed_keys.create(maker, feed, "reader") for maker in (by_token, grant)]
    held, feed_id = await access.feed_keys.grant_for(second)
    assert (held.scopes, held.operator, feed_id) == ({"feeds:read", "catalog:read"}, False, feed)
    with pytest.raises(Unauthenticated):
        await access.grants.for_token(second)
    await access.tokens.revoke(grant, by_token.token_id)
    with pytest.raises(Unauthenticated):
        await access.feed_keys.grant_for(first)
    await app.db.write(lambda connection: connection.execute(delete(feeds)))
    await add_feed(app, grant)
    with pytest.raises(Unauthenticated):
        await access.feed_keys.grant_for(second)


async def test_removing_a_member_ends_what_they_had_in_that_project_only(app, grant):
    access = app.access

    async def uses(project):
        ada = await member(app, "ada", "writer", project)
        session = await member_session(app, "ada", "writer", project)
        token = await access.tokens.create(ada, "laptop")
        key = await access.feed_keys.create(ada, await add_feed(app, ada), "phone")
        assert not any(secret in stored_text(app) for secret in (session, token, key))
        return [
            lambda: access.sessions.grant_for(session),
            lambda: access.grants.for_token(token),
            lambda: access.feed_keys.grant_for(key),
            lambda: access.grants.for_owner(ada.project_id, access.grants.owner_of(ada)),
        ]

    here, there = await uses("default"), await uses("other")
    for use in here:
        await use()
    await access.projects.remove_member(grant, "Ada")
    for use in here:
        with pytest.raises((Unauthenticated, Forbidden)):
            await use()
    for use in there:
        await use()

    await member(app, "ada", "writer")
    for use in here[:3]:
        with pytest.raises(Unauthenticated):
            await use()
    await access.users.remove(grant, "ada")
    for use in there:
        with pytest.raises((Unauthenticated, Forbidden)):
            await use()


async def test_only_the_operator_manages_users_and_projects(app, grant):
    access, admin = app.access, await member(app, "ada", "admin")
    for attempt in (
        access.users.add(admin, "bob"),
        access.users.list(admin),
        access.users.remove(admin, "ada"),
        access.users.set_password(admin, "operator", PASSWORD),
        access.sessions.create_link(admin, "operator"),
        access.projects.create(admin, "mine"),
        access.projects.grant_of(admin, "operator"),
        access.projects.set_member(await member(app, "cy", "writer"), "cy", "admin"),
    ):
        with pytest.raises(Forbidden):
            await attempt
    for error, attempt in (
        (Conflict, access.users.add(grant, "ADA")),
        (Conflict, access.projects.create(grant, "Default")),
        (Invalid, access.projects.create(grant, "../up")),
        (Invalid, access.users.add(grant, "bob", "short")),
        (Invalid, access.users.add(grant, "bob", role="boss")),
        (Invalid, access.users.remove(grant, "operator")),
        (Invalid, access.projects.remove_member(admin, "operator")),
        (NotFound, access.projects.set_member(admin, "nobody", "reader")),
        (NotFound, access.grants.operator("elsewhere")),
    ):
        with pytest.raises(error):
            await attempt
    assert [(each.name, each.role) for each in await access.projects.members(admin)] == [
        ("ada", "admin"),
        ("cy", "writer"),
    ]


async def test_a_password_signs_in_however_it_was_typed_and_the_session_ends(app, grant, advance):
    sessions = app.access.sessions
    await app.access.users.add(grant, "Ada", PASSWORD, "reader")
    assert "$argon2id$" in stored_text(app) and "correct" not in stored_text(app)
    for name, password in (("ada", "wrong"), ("no\0body", PASSWORD), ("operator", "")):
        with pytest.raises(Unauthenticated, match="name or the password"):
            await sessions.sign_in(name, password)
    first, second = [await sessions.sign_in(" ADA ", "correct horse\u0301") for _ in range(2)]
    assert (await sessions.grant_for(first)).actor == "user:ada"
    await app.access.projects.create(grant, "other")
    with pytest.raises(NotFound):
        await sessions.switch_project(first, "other")

    with pytest.raises(Invalid, match="current password"):
        await sessions.change_password(first, "wrong", "another one")
    await sessions.change_password(first, PASSWORD, "another one")
    await sessions.grant_for(first)
    with pytest.raises(Unauthenticated):
        await sessions.grant_for(second)
    third = await sessions.sign_in("ada", "another one")
    await sessions.sign_out(third)
    fourth = await sign_in(app, "ada")
    await sessions.sign_out_elsewhere(first)
    await sessions.grant_for(first)
    with pytest.raises(Unauthenticated):
        await sessions.grant_for(fourth)
    with pytest.raises(Unauthenticated):
        await sessions.grant_for(third)
    advance(31 * 86_400)
    with pytest.raises(Unauthenticated):
        await sessions.grant_for(first)


GUESSER = """
import asyncio
from headwater.app import open_app

async def main():
    async with open_app() as app:
        guesses = [app.access.sessions.sign_in("ada", "guess", f"far {n}") for n in range(8)]
        print("ready", flush=True)
        print(*(type(each).__name__ for each in await asyncio.gather(*guesses, return_exceptions=True)))

asyncio.run(main())
"""


async def test_guesses_in_parallel_and_across_processes_share_one_limit(app, grant, advance, environment):
    await app.access.users.add(grant, "ada", PASSWORD, "reader")
    other = await asyncio.create_subprocess_exec(
        sys.executable, "-c", GUESSER, env=environment, stdout=asyncio.subprocess.PIPE
    )
    await other.stdout.readline()
    guesses = (app.access.sessions.sign_in("ada", "guess", f"near {n}") for n in range(8))
    kinds = [type(each).__name__ for each in await asyncio.gather(*guesses, return_exceptions=True)]
    kinds += (await other.communicate())[0].decode().split()
    assert (kinds.count("Unauthenticated"), kinds.count("TooMany")) == (MAX_FAILURES_PER_NAME, 6)
    with pytest.raises(TooMany) as refused:
        await app.access.sessions.sign_in("ada", PASSWORD)
    await sign_in(app, "ada")
    advance(refused.value.retry_after)
    await app.access.sessions.sign_in("ada", PASSWORD)


async def test_a_link_resets_a_forgotten_password_and_lifts_the_lockout(app, grant, advance, monkeypatch):
    monkeypatch.setattr("headwater.access.attempts.MAX_FAILURES_PER_NAME", 1)
    sessions = app.access.sessions
    await app.access.users.add(grant, "ada", PASSWORD, "reader")
    stale = await sign_in(app, "ada")
    advance(3601)
    with pytest.raises(Invalid, match="current password"):
        await sessions.change_password(stale, "forgotten", "another one")
    with pytest.raises(TooMany):
        await sessions.sign_in("ada", PASSWORD)
    fresh = await sign_in(app, "ada")
    await sessions.change_password(fresh, "", "another one")
    await sessions.sign_in("ada", "another one")
    with pytest.raises(Invalid, match="current password"):
        await sessions.change_password(fresh, "", "yet another")
    await app.access.users.set_password(grant, "Ada", PASSWORD)
    await sessions.sign_in("ada", PASSWORD)


async def test_one_client_cannot_try_name_after_name(app, monkeypatch):
    monkeypatch.setattr("headwater.access.attempts.MAX_FAILURES_PER_CLIENT", 2)
    for error, name, client in (
        (Unauthenticated, "a", "one"),
        (Unauthenticated, "b", "one"),
        (TooMany, "c", "one"),
        (Unauthenticated, "c", "two"),
    ):
        with pytest.raises(error):
            await app.access.sessions.sign_in(name, "guess", client)


async def test_a_link_works_once_and_for_a_day(app, grant, advance):
    sessions = app.access.sessions
    used, late = [await sessions.create_link(grant, "operator") for _ in range(2)]
    results = await asyncio.gather(*(sessions.redeem_link(used) for _ in range(4)), return_exceptions=True)
    (session,) = [each for each in results if isinstance(each, str)]
    assert (await sessions.grant_for(session)).operator
    advance(86_401)
    with pytest.raises(Unauthenticated, match="expired"):
        await sessions.redeem_link(late)
    await app.access.tidy()
    await sessions.grant_for(session)
    await app.access.users.add(grant, "loner")
    with pytest.raises(Forbidden, match="not a member of any project"):
        await sign_in(app, "loner")


async def test_a_removed_member_s_schedule_queues_nothing(app, grant, advance):
    async def fire_all():
        for feed in await app.feeds.all():
            if feed.mode:
                await app.runs.start_unasked(feed, "schedule")

    for name in ("ada", "bob"):
        definition = Definition(prompt="Boats", schedule="0 * * * *")
        await app.feeds.put(await member(app, name, "writer"), name, definition)
    await app.access.projects.remove_member(grant, "ada")
    advance(3600)
    await fire_all()
    assert {run.feed: run.status for run in await app.runs.list(grant)} == {"ada": "failed", "bob": "queued"}

    async def statuses_an_hour_later():
        advance(3600)
        await fire_all()
        return [run.status for run in await app.runs.list(grant, "ada")]

    ada = await member(app, "ada", "writer")
    assert await statuses_an_hour_later() == ["failed"]
    await app.feeds.put(ada, "ada", definition)
    assert await statuses_an_hour_later() == ["queued", "failed"]
