import pytest

from headwater.access.limiter import Limiter
from headwater.errors import Forbidden, TooMany
from tests.support.people import member, stored_text


async def test_a_row_is_redacted_and_storable(app, grant):
    token = await app.access.tokens.create(grant, "laptop")
    arguments = {
        "apiKey": "hunter2",
        "streams": [{"source": "rss", "selector": "https://ada:hunter2@news.example/hunter2?k=hunter2"}],
        "query": f"rust {token} password=hunter2 \0\ud800",
        "limit": 5,
        "odd": [float("nan"), 10**400, [[[["deep"]]]]],
        "body": "long " * 10_000,
    }
    await app.access.audit.record(grant, "feed\0read", arguments, "denied", "sent Bearer hunter2")
    stored = stored_text(app)
    assert "hunter2" not in stored and token not in stored and len(stored) < 3000
    (row,) = await app.access.audit.list(grant)
    assert (row.actor, row.outcome, row.arguments["limit"]) == ("operator", "denied", 5)
    assert row.arguments["streams"] == [{"source": "rss", "selector": "https://news.example/…"}]


async def test_a_project_s_admins_read_its_trail_until_it_expires(app, grant, advance):
    audit = app.access.audit
    await audit.record(grant, "old", {}, "ok")
    advance(89 * 86_400)
    await audit.record(grant, "new", {}, "ok")
    newest, oldest = await audit.list(grant)
    assert await audit.list(grant, before=newest.id) == [oldest]
    assert await audit.list(await member(app, "eve", "admin", "other")) == []
    with pytest.raises(Forbidden):
        await audit.list(await member(app, "bob", "writer"))
    advance(2 * 86_400)
    await app.access.tidy()
    assert await audit.list(grant) == [newest]


async def test_each_token_has_its_own_calls_each_minute(app, grant, advance):
    limiter = Limiter(2)
    one, two = [
        await app.access.grants.for_token(await app.access.tokens.create(grant, "same")) for _ in "12"
    ]
    for caller in (one, one, two):
        await limiter.spend(caller)
    with pytest.raises(TooMany) as refused:
        await limiter.spend(one)
    advance(refused.value.retry_after)
    await limiter.spend(one)
