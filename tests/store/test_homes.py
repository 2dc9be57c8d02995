"""A home of every released format opens, whole."""

import json
from pathlib import Path

import pytest

from headwater.app import open_app
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.operations.backup import restore
from tests.store.make_home import row_counts

FORMATS = ["0001", "0002"]


@pytest.mark.parametrize("version", FORMATS)
async def test_a_stored_home_opens_whole(settings, version):
    stored = Path(__file__).with_name("homes") / f"{version}.zip"
    facts = json.loads(stored.with_suffix(".json").read_text())
    restore(settings, stored, force=True)
    async with open_app(settings) as app:
        await app.catalog.index()
        rows, access = await app.db.read(row_counts), app.access
        # Format 0002 adds /all.
        expected = facts["rows"] | {"feeds": 2}
        assert {name: rows[name] for name in expected if name in rows}.items() <= expected.items()
        grant = await access.grants.for_token(facts["token"])
        feed = await app.feeds.get(grant, "found")
        assert (feed.definition.prompt, feed.definition.schedule) == ("Volcanoes", "0 7 * * *")
        assert (await access.feed_keys.grant_for(facts["feedKey"]))[1] == feed.id
        assert await access.sessions.sign_in("reader", "correct horse")
        assert await access.secrets.resolve("{{secret:mail}}", None) == "hunter2"
        assert "quakes" in await app.sources.of(grant.project_id)
        picks = (await app.pager.page(grant, PageRequest(feed="found"))).items
        assert {(pick.title, pick.origin) for pick in picks} == {
            ("Lava reaches the sea", "clipped"),
            ("Lava on the road", "synced"),
        }
        (note,) = (await app.search.find(grant, Wanted(q="smorgas"))).items
        assert (note.title, note.origin) == ("Smörgås ☃", "minted")
        assert len((await app.verdicts.list(grant, feed, None, 10)).verdicts) == 3
        run = await app.runs.get(grant, facts["run"])
        assert run.status == "done" and run.turns
