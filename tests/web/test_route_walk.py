"""Every route, with no credential, too small a grant and another project's grant.

`NEEDS` is kept apart from the routes, so that a new or loosened route fails until someone has
decided here who may call it.
"""

import re
from datetime import UTC, datetime

import pytest

from headwater.access.grant import ALL_SCOPES
from headwater.config.feed import Definition
from headwater.config.slugs import RESERVED
from headwater.feeds.search import Wanted
from headwater.store.tables import metadata
from headwater.timeline.entry import Stream
from headwater.web import api
from headwater.web.routing import Guarded
from headwater.web.server import all_routes
from tests.support.model import judges, scripted_model
from tests.support.ode_source import OdeSource
from tests.support.offline import close_built_ins
from tests.support.people import member, member_session
from tests.support.runs import run_to_end
from tests.support.server import running

NEEDS = {
    "public": """
        GET /api/v1/openapi.json
        GET /up
        GET /api/greader.php
        POST /api/greader.php/accounts/ClientLogin
        GET /api/greader.php/icons/{name}
        GET /.well-known/oauth-protected-resource/mcp
        GET /.well-known/oauth-authorization-server
        POST /-/oauth/register
        POST /-/oauth/token
        POST /-/oauth/revoke
        GET /-/static/{name}
        GET,POST /-/sign-in
        GET,POST /-/sign-in/{secret}
    """,
    "own": """
        POST,GET,DELETE /mcp
        GET /{slug}.atom
        GET /{slug}.json
        GET,POST /api/greader.php/reader/api/0/stream/items/contents
        GET /api/greader.php/reader/api/0/stream/items/ids
        GET /api/greader.php/reader/api/0/stream/contents
        GET /api/greader.php/reader/api/0/stream/contents/{stream:path}
        GET /api/greader.php/reader/api/0/token
        GET /api/greader.php/reader/api/0/user-info
        GET /api/greader.php/reader/api/0/tag/list
        GET /api/greader.php/reader/api/0/subscription/list
        GET /api/greader.php/reader/api/0/unread-count
        GET /api/greader.php/reader/api/0/subscription/export
        POST /api/greader.php/reader/api/0/edit-tag
        POST /api/greader.php/reader/api/0/mark-all-as-read
        POST /api/greader.php/reader/api/0/subscription/import
        POST /api/greader.php/reader/api/0/subscription/quickadd
        POST /api/greader.php/reader/api/0/subscription/edit
        POST /api/greader.php/reader/api/0/rename-tag
        POST /api/greader.php/reader/api/0/disable-tag
    """,
    "signed-in": """
        POST /-/sign-out
        POST /-/sign-out/elsewhere
        GET /-/account
        GET,POST /-/apps
        GET,POST /-/oauth/authorize
        POST /-/password
        POST /-/projects/switch
        GET,POST /-/tokens
        POST /-/tokens/revoke
        POST /-/tokens/revoke-key
    """,
    "feeds:read": """
        POST /api/v1/page
        GET /api/v1/unread
        GET /api/v1/catch-up
        GET,POST /api/v1/mutes
        DELETE /api/v1/mutes/{id}
        GET,POST /-/mutes
        POST /-/mutes/picks
        POST /-/mutes/remove
        POST /api/v1/read
        GET /api/v1/subscriptions
        GET /api/v1/subscriptions/{id}
        GET /api/v1/item
        GET /api/v1/sources
        GET /api/v1/health
        GET /api/v1/facet-values
        GET /api/v1/feeds
        GET /api/v1/feeds/{slug}
        GET,POST /api/v1/feeds/{slug}/keys
        DELETE /api/v1/feeds/{slug}/keys/{id}
        POST /api/v1/feeds/{slug}/ask
        GET /api/v1/runs
        GET /api/v1/runs/{id}
        GET /api/v1/runs/{id}/turns
        GET /api/v1/gates
        GET /api/v1/budget
        GET /api/v1/feeds/{slug}/verdicts
        GET /ode/feed/capabilities
        GET /ode/feed/selectors
        GET /ode/feed/facets
        GET /ode/feed/items
        GET /ode/feed/item/{id:path}
        POST /ode/feed/signal
        GET /
        GET /-/unread
        GET /-/feeds/{slug}/subscriptions
        POST /-/read
        POST /-/read/all
        GET,POST /-/feeds/{slug}/catch-up
        GET,POST /-/read/live
        GET,POST /-/mute
        POST /-/read/undo
        POST /-/preferences
        GET /-/entry
        GET /-/image
        GET /-/streams/{id}
        GET /-/feeds/{slug}/verdicts
        GET /-/feeds/{slug}/status
        GET /-/feeds/{slug}/runs
        GET,POST /-/feeds/{slug}/ask
        GET /-/runs
        GET /-/runs/{id}
        POST /-/runs/{id}/cancel
        GET /-/subscriptions
        GET /-/subscriptions/{id}
        GET,POST /-/feeds/{slug}/share
        POST /-/feeds/{slug}/share/revoke-key
        GET /{slug}
    """,
    "catalog:read": """
        GET /api/v1/items
        GET /api/v1/items/{id}
        GET /api/v1/inbox
        GET /-/items/{id}
        GET /-/items/{id}/file
        POST /-/items/{id}/full-text
        GET /-/search
        GET /-/likeliest
        GET /-/clips
        GET /-/export-clips
        GET /-/story
        GET /-/inbox
    """,
    "feeds:write": """
        PUT,DELETE /api/v1/feeds/{slug}
        POST /-/search/feed
        POST /api/v1/subscriptions
        PATCH,DELETE /api/v1/subscriptions/{id}
        POST /api/v1/subscriptions/{id}/restore
        POST /-/streams/{id}/restore
        POST,GET /api/v1/opml
        PUT /api/v1/feeds/{slug}/verdicts/{id}
        GET,POST /-/add
        POST /-/starter
        POST /-/subscriptions
        POST /-/subscriptions/{id}
        POST /-/subscriptions/{id}/login
        POST /-/apps/keep
        POST /-/streams/{id}/unfollow
        GET,POST /-/import
        GET /-/export.opml
        GET,POST /-/new
        GET,POST /-/feeds/{slug}/edit
        GET,POST /-/feeds/{slug}/delete
        GET /-/feeds/{slug}/teach
        POST /-/feeds/{slug}/teach
        POST /-/feeds/{slug}/correct
        POST /-/feeds/{slug}/threshold
        POST /-/feeds/{slug}/sentence
    """,
    "clips": """
        POST /api/v1/clip
        DELETE /api/v1/clip/{id}
        POST /-/clip
        POST /-/clips
    """,
    "catalog:write": """
        DELETE /api/v1/inbox/{id}
        POST /-/inbox/dismiss
    """,
    "runs:write": """
        POST /api/v1/feeds/{slug}/runs
        POST /api/v1/feeds/{slug}/preview
        POST /api/v1/runs/{id}/cancel
        PUT /api/v1/feeds/{slug}/gate
        POST /-/feeds/{slug}/preview
        POST /-/feeds/{slug}/runs
        POST /-/feeds/{slug}/gate
        POST /-/subscriptions/check
        POST /-/subscriptions/{id}/check
    """,
    "signals:write": """
        POST /api/v1/signal
        GET,POST /-/signal
    """,
    "admin": """
        PUT /api/v1/gates/{kind}
        GET /api/v1/audit
        GET /metrics
        POST /-/gates
        GET /-/sources
        POST /-/sources/check
        POST /-/sources/remove
        GET,POST /-/sources/document
        GET,POST /-/sources/blocks
        GET /-/models
        GET,POST /-/alerts
        POST /-/alerts/test
        POST /-/alerts/discard
        POST /-/alerts/remove
        GET,POST /-/secrets
        POST /-/secrets/delete
        GET /-/people
        POST /-/people/add
        POST /-/people/role
        POST /-/people/remove
        GET /-/audit
    """,
    "operator": """
        POST /-/models
        POST /-/models/{id}
        POST /-/models/{id}/remove
        POST /-/models/{id}/use
        POST /-/projects
        POST /-/people/invite
        POST /-/people/link
        POST /-/people/revoke-link
        POST /-/people/password
        POST /-/people/delete
    """,
}
CLASSIFIED = [
    (method, path, need)
    for need, listed in NEEDS.items()
    for methods, path in (line.split() for line in listed.strip().splitlines())
    for method in methods.split(",")
]
# Marks everything of the project that the stranger must not see.
CANARY = "canary"
# What the id in a path names.
NAMED = [("/runs/", "run"), ("/items/", "item"), ("/clip/", "item"), ("/inbox/", "item")]
NAMED += [("/subscriptions/", "subscription"), ("/streams/", "subscription")]


def fill(path, **values):
    return re.sub(r"{(\w+)[^}]*}", lambda name: str(values.get(name[1], "1")), path)


def test_every_route_is_classified(app):
    routes = all_routes(app)
    assert all(isinstance(getattr(each, "endpoint", None), Guarded) for each in routes)
    declared = [(m, each.path, each.endpoint.needs) for each in routes for m in each.methods - {"HEAD"}]
    assert sorted(declared) == sorted(CLASSIFIED)


def test_no_route_can_be_hidden_by_a_feed_or_hide_one(app):
    paths = [each.path for each in all_routes(app)]
    ours = [path for path in paths if not path.startswith("/{slug}")]
    assert paths[: len(ours)] == ours
    assert {path.split("/")[1] for path in ours} - {"", "-", ".well-known"} <= RESERVED


async def test_no_credential_and_too_small_a_grant_are_refused(app, grant):
    close_built_ins(app.settings)
    without = {
        scope: await app.access.tokens.create(grant, "narrow", ALL_SCOPES - {scope}) for scope in ALL_SCOPES
    }
    without["clips"] = await app.access.tokens.create(grant, "narrow", {"feeds:read"})
    roles = {role: await member_session(app, role, role) for role in ("reader", "writer", "admin")}
    async with running(app) as client:
        await client.put("/api/v1/feeds/1", {})
        key = (await client.post("/api/v1/feeds/1/keys")).json()["key"]
        for method, pattern, need in CLASSIFIED:
            if need == "public":
                continue
            path = fill(pattern)
            attempts = [(401, {"token": None}), (401, {"token": key}), (401, {"session": client.token})]
            if pattern.endswith((".atom", ".json")):
                attempts += [
                    (403, {"token": without["feeds:read"]}),
                    (401, {"token": None, "params": {"key": "x"}}),
                ]
            else:
                attempts.append((401, {"token": None, "params": {"key": key}}))
            if pattern == "/mcp":
                attempts.append((401, {"session": roles["admin"]}))
            if need in without:
                attempts.append((403, {"token": without[need]}))
            if need.endswith(":write") or need == "admin":
                attempts.append((403, {"session": roles["writer" if need == "admin" else "reader"]}))
            if need in ("signed-in", "operator"):
                attempts.append((403, {}))
            if need == "operator":
                attempts.append((403, {"session": roles["admin"]}))
            for status, credential in attempts:
                reply = await client.request(method, path, **credential)
                assert reply.status == status, (method, pattern, credential)


@pytest.fixture
async def theirs(app, grant, serve):
    """Fills `default` with one of everything, and gives the names by which a request could ask for them."""
    close_built_ins(app.settings)
    source = await OdeSource(signalsAccepted=["REPORT"]).start(serve)
    source.add("harbour", "1", datetime.now(UTC), title=CANARY)
    document = f"protocol: ode\ntitle: {CANARY}\nbaseUrl: {source.url}"
    await app.source_editor.add(grant, "private", document, grant.project_id)
    await scripted_model(serve, app.settings, judges(lambda story, topic: True))
    await member(app, CANARY, "writer")
    await app.access.tokens.create(grant, CANARY)
    await app.access.secrets.set(grant, CANARY, CANARY, grant.project_id)
    await app.access.audit.record(grant, CANARY, {}, "ok")
    streams = (Stream("private", "harbour"),)
    feed = await app.feeds.put(grant, "boats", Definition(title=CANARY, streams=streams, prompt=CANARY))
    await app.access.feed_keys.create(grant, feed.id, CANARY)
    assert (await run_to_end(app, grant, "boats", app.sift.run)).status == "done"
    (item,) = (await app.search.find(grant, Wanted())).items
    await app.catalog.clips.add_item(grant, item.id)
    await app.catalog.inbox.post(grant, item.id)
    names = {"item": item.id, "subscription": str(feed.subscription_ids[0])}
    return {**names, "slug": "boats", "run": (await app.runs.start(grant, "boats")).id, "source": source}


async def test_another_project_s_admin_sees_and_changes_nothing(app, grant, theirs):
    eve = await member(app, "eve", "admin", "other")
    token, session = (
        await app.access.tokens.create(eve, "hers"),
        await member_session(app, "eve", "admin", "other"),
    )
    names = {
        **dict.fromkeys(("id", "itemId", "undo"), theirs["item"]),
        **dict.fromkeys(("feed", "selector"), "boats"),
        **dict.fromkeys(("source", "sourceId"), "private"),
        **dict.fromkeys(("question", "prompt"), "Boats"),
        "run": theirs["run"],
        "project": "default",
        "signal": "REPORT",
        "reason": "SPAM",
    }
    bodies = {
        api.PREFIX + call.path: call.body for group in api.GROUPS for call in group.declared if call.body
    }

    async def walk(client, methods, **credential):
        for method, pattern, need in sorted(CLASSIFIED, key=lambda each: "sign-out" in each[1]):
            # Saving under a slug makes a feed of her own, which the rest of the walk would then find.
            if (
                method not in methods
                or need == "public"
                or (method, pattern) == ("PUT", "/api/v1/feeds/{slug}")
            ):
                continue
            options = {"params": names if method == "GET" else {}}
            if pattern.startswith("/api/") and method != "GET":
                fields = getattr(bodies.get(pattern), "__struct_encode_fields__", ())
                options["json"] = {
                    name: value for name, value in {**names, "closed": True}.items() if name in fields
                }
            elif (method, pattern) == ("POST", "/mcp"):
                options["json"] = {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": "feed_list"},
                }
                options["headers"] = {"Accept": "application/json, text/event-stream"}
            elif method == "POST":
                options["data"] = names
            path = fill(
                pattern, slug="boats", id=next((theirs[kind] for part, kind in NAMED if part in pattern), "1")
            )
            yield method, pattern, await client.request(method, path, **options, **credential)

    def rows():
        with app.db.reading() as connection:
            found = [
                (name, row)
                for name, table in metadata.tables.items()
                if name in ("verdicts", "users") or "project_id" in table.c
                for row in connection.execute(table.select())
                if getattr(row, "project_id", grant.project_id) == grant.project_id
            ]
        return sorted(found, key=repr)

    async with running(app) as client:
        shown = {pattern async for _, pattern, reply in walk(client, ["GET"]) if CANARY in reply.text}
        assert len(shown) >= 25, "the walk must ask for things that exist"
        await app.catalog.tidy()
        before, asked = rows(), len(theirs["source"].log)
        for credential in ({"token": token}, {"session": session}):
            async for method, pattern, reply in walk(
                client, ["GET", "POST", "PUT", "PATCH", "DELETE"], **credential
            ):
                assert CANARY not in reply.text and reply.status != 500, (method, pattern, reply.text)
                if "{" in pattern and "{kind}" not in pattern:
                    refusals = (401, 404) if "greader" in pattern else (403, 404)
                    assert reply.status in refusals, (method, pattern, reply.text)
        assert (await client.put("/api/v1/feeds/boats", {}, token=token)).status == 200
        assert rows() == before and len(theirs["source"].log) == asked
