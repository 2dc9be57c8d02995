"""`pytest tests/store/make_home.py` stores a home of the current format, for later releases to open."""

import json
from pathlib import Path

from sqlalchemy import func, select

from headwater.feeds.paging.request import PageRequest
from headwater.operations.backup import back_up
from headwater.store.schema import VERSION
from headwater.store.tables import metadata
from headwater.timeline.entry import Stream
from tests.support.sifting import LIVE, Sifting


def row_counts(connection):
    return {
        name: connection.scalar(select(func.count()).select_from(table))
        for name, table in metadata.tables.items()
    }


async def test_store_a_home(app, grant, serve, settings):
    access = app.access
    await access.users.add(grant, "reader", "correct horse")
    await access.projects.set_member(grant, "reader", "reader")
    await access.secrets.set(grant, "mail", "hunter2", None)
    await app.source_editor.add(grant, "quakes", "protocol: usgs\nbaseUrl: https://quakes.example", None)
    sifting = await Sifting().start(app, grant, serve)
    sifting.add("Lava reaches the sea")
    sifting.add("Bakery opens")
    await sifting.save(
        streams=(LIVE, await sifting.publish("blog", "Lava on the road")), schedule="0 7 * * *"
    )
    run = await sifting.run()
    await app.verdicts.correct(grant, sifting.feed, (await sifting.verdicts())["Bakery opens"].id, False)
    note = await app.catalog.mint(grant, title="Smörgås ☃", markdown="A **note**.", allowed_urls=())
    await app.catalog.inbox.post(grant, note.id)
    await app.catalog.clips.add_item(grant, note.id)
    await app.catalog.index()
    facts = {
        "token": await access.tokens.create(grant, "laptop"),
        "feedKey": await access.feed_keys.create(grant, sifting.feed.id, "reader"),
        "run": run.id,
        "rows": await app.db.read(row_counts),
    }
    assert len((await app.pager.page(grant, PageRequest(streams=(Stream("catalog", "all"),)))).items) == 3
    # These name servers that end with this test.
    for document in settings.home.glob("*/*.yaml"):
        document.unlink()
    stored = Path(__file__).with_name("homes") / f"{VERSION}.zip"
    back_up(settings, stored)
    stored.with_suffix(".json").write_text(json.dumps(facts, indent=1) + "\n")
