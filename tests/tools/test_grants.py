"""Every tool, with too small a grant and with another project's. A new tool fails here until it is listed."""

import json

from msgspec.structs import replace

from headwater.access.grant import ALL_SCOPES
from headwater.tools.registry import TOOLS
from tests.support.model import scripted_model

# For each tool: its scope, and whether another project's call is refused or answered from that project alone.
CLASSIFIED = {
    "mark_read": ("feeds:read", "refused", lambda ids: {"ids": [ids["item"]]}),
    "feed_sources": ("feeds:read", "own", lambda ids: {"source": "rss"}),
    "feed_list": ("feeds:read", "refused", lambda ids: {"feed": "news"}),
    "feed_read": ("feeds:read", "refused", lambda ids: {"feed": "news"}),
    "feed_item": ("feeds:read", "refused", lambda ids: {"source": "rss", "id": ids["item"]}),
    "catch_up": ("feeds:read", "refused", lambda ids: {"feed": "watch"}),
    "manual_read": ("feeds:read", "own", lambda ids: {"name": "digests"}),
    "run_get": ("feeds:read", "refused", lambda ids: {"id": ids["run"]}),
    "search_items": ("catalog:read", "own", lambda ids: {"query": "ice"}),
    "get_item": ("catalog:read", "refused", lambda ids: {"id": ids["item"]}),
    "add_item": ("catalog:write", "refused", lambda ids: {"id": ids["item"]}),
    "mint_item": ("catalog:write", "own", lambda ids: {"title": "Note", "body": "Text"}),
    "analyze_item": ("catalog:write", "refused", lambda ids: {"id": ids["item"]}),
    "inbox_post": ("catalog:write", "refused", lambda ids: {"id": ids["item"]}),
    "feed_create": ("feeds:write", "own", lambda ids: {"slug": "fresh", "prompt": "Anything"}),
    "feed_run": ("runs:write", "refused", lambda ids: {"feed": "watch"}),
    "source_sync": ("runs:write", "refused", lambda ids: {"feed": "news"}),
    "run_cancel": ("runs:write", "refused", lambda ids: {"id": ids["run"]}),
}


def test_every_tool_is_classified():
    assert {name: tool.scope for name, tool in TOOLS.items()} == {n: c[0] for n, c in CLASSIFIED.items()}


async def test_each_tool_needs_its_scope_and_stays_in_its_project(world, app, grant, serve):
    await scripted_model(serve, app.settings, "A summary.")
    ids = {"item": await world.id_of("Ferry cancelled"), "run": (await app.runs.start(grant, "watch")).id}
    await app.access.projects.create(grant, "other")
    stranger = await app.access.grants.operator("other")
    before = await world.items(), await app.feeds.list(grant)

    for name, (scope, abroad, arguments) in CLASSIFIED.items():
        small = replace(grant, scopes=ALL_SCOPES - {scope})
        assert name not in [tool.name for tool in app.tools.tools_for(small)]
        assert scope in (await world.call(name, arguments(ids), small))["error"], name
        assert [(row.tool, row.outcome) for row in (await world.audit())[-1:]] == [(name, "denied")]

        answer = await world.call(name, arguments(ids), stranger)
        assert ("error" in answer) == (abroad == "refused"), (name, answer)
        assert not any(word in json.dumps(answer) for word in ("Ferry", "The Paper", "address:")), name

    assert (await world.items(), await app.feeds.list(grant)) == before
    assert (await app.runs.get(grant, ids["run"])).status == "queued"
    # The refusals were not for the arguments: the same calls work for the project's own grant.
    for name, (_, _, arguments) in CLASSIFIED.items():
        assert "error" not in await world.call(name, arguments(ids)), name


async def test_another_project_cannot_use_an_alias_or_an_entry_that_this_one_read(world, app, grant):
    [alias] = [row["stream"] for row in (await world.call("feed_sources", {"source": "rss"}))["streams"]]
    item = await world.id_of("Ferry cancelled")
    await app.access.projects.create(grant, "other")
    stranger = await app.access.grants.operator("other")
    assert not (await world.call("feed_read", {"streams": [alias]}, stranger)).get("entries")
    assert (await world.call("add_item", {"id": "harbour-0"}, stranger))["field"] == "id"
    assert (await world.call("feed_item", {"id": item}, stranger))["field"] == "id"
