import json
import re

import pytest

from headwater.errors import HeadwaterError, Unauthenticated


async def test_tokens_are_printed_alone_listed_and_revoked(headwater, app):
    printed = await headwater("token create laptop --scope feeds:read --scope catalog:read --days 2")
    assert re.fullmatch(r"hwt_\w+\n", printed)
    assert (await app.access.grants.for_token(printed.strip())).scopes == {"feeds:read", "catalog:read"}
    await headwater("token create laptop")
    assert printed.strip() not in (listed := await headwater("token list")) and listed.count("laptop") == 2
    for line, says in (
        ("token revoke laptop", "Give one of their ids: 1, 2"),
        ("token revoke phone", "no such token"),
        ("token create x --scope everything", "The scopes are"),
        ("token create x --days nan", "more than 0"),
        ("token list --project absent", "headwater project create"),
    ):
        with pytest.raises(HeadwaterError, match=says):
            await headwater(line)
    await headwater("token revoke 2")
    await headwater("token revoke laptop")
    with pytest.raises(Unauthenticated):
        await app.access.grants.for_token(printed.strip())


async def test_a_user_joins_a_project_signs_in_and_leaves(headwater, app):
    await headwater("project create team")
    await headwater("user add ada --project team --role writer", "\ufeffcorrect horse\r\n".encode())
    held = await app.access.sessions.grant_for(await app.access.sessions.sign_in("ada", "correct horse"))
    assert (held.project, held.allows("feeds:write"), held.allows("admin")) == ("team", True, False)
    await headwater("user password ada", "battery staple\n")
    await app.access.sessions.sign_in("ada", "battery staple")
    await app.access.sessions.redeem_link((await headwater("user link ada")).strip().rpartition("/")[2])
    token = (await headwater("token create laptop --project team --user ada")).strip()
    assert (await app.access.grants.for_token(token)).scopes == held.scopes

    await headwater("project add-member default ada")
    assert "default (reader), team (writer)" in await headwater("user list")
    assert (await headwater("project list")).split() == ["Name", "default", "team"]
    await headwater("project remove-member team ada")
    assert json.loads(await headwater("project members team --json")) == []
    await headwater("user remove ada")
    assert [user["name"] for user in json.loads(await headwater("user list --json"))] == ["operator"]


async def test_secrets_are_set_from_standard_input_at_a_level(headwater, app, grant):
    await headwater("secret set api", "hunter2\n")
    await headwater("secret set api --project default", "theirs")
    resolved = [
        await app.access.secrets.resolve("{{secret:api}}", level) for level in (None, grant.project_id)
    ]
    assert resolved == ["hunter2", "theirs"]
    assert "api" in (listed := await headwater("secret list")) and "hunter2" not in listed
    await headwater("secret delete api")
    assert json.loads(await headwater("secret list --json")) == []


async def test_a_token_for_a_new_project_creates_it(headwater, app):
    token = (await headwater("token create bot --project team")).strip()
    assert (await app.access.grants.for_token(token)).project == "team"


async def test_commands_that_change_something_are_audited(headwater, app, grant):
    await headwater("user add ada --role writer --no-password")
    await headwater("user list")
    await headwater("source add quakes --protocol usgs --api-key hush-hush")
    with pytest.raises(HeadwaterError):
        await headwater("project remove-member default bob")
    rows = (await app.access.audit.list(grant))[::-1]
    assert [(row.tool, row.outcome) for row in rows] == [
        ("headwater user add", "ok"),
        ("headwater source add", "ok"),
        ("headwater project remove-member", "invalid"),
    ]
    assert rows[0].arguments["role"] == "writer" and "hush-hush" not in repr(rows)
