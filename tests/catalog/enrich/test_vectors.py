import asyncio

import numpy as np
import pytest
from msgspec.structs import replace
from sqlalchemy import select

from headwater.app import open_app
from headwater.background import working
from headwater.catalog.enrich import embedding
from headwater.config.feed import Definition
from headwater.errors import Unavailable
from headwater.inference.embedded.files import EMBEDDER
from headwater.store.tables.catalog import items
from tests.support.embedded import need
from tests.support.sifting import Sifting, ago


async def ids_by_title(app):
    return dict(await app.db.read(lambda c: c.execute(select(items.c.title, items.c.id)).all()))


async def test_recent_and_kept_items_are_embedded_once_newest_first_for_each_model(
    app, grant, serve, settings
):
    site, asked = await Sifting().start(app, grant, serve), []
    with pytest.raises(Unavailable, match="switched off"):
        await app.vectors.of_texts(["Lava"])

    def embed(body):
        asked.extend(body["input"])
        return {"data": [{"embedding": [3, 1] if "ava" in text else [0, 2]} for text in body["input"]]}

    site.model.script = [embed]
    site.model.install(settings, roles={"embedding": "one"})
    for title, days in (("Lava", 3), ("Buses", 1), ("Old and kept", 200), ("Old", 100)):
        stream = await site.publish("post", title, ago(days=days), guid=title.replace(" ", "-"))
    await app.feeds.put(grant, "post", Definition(streams=(stream,)))
    await site.publish("post", "Lava", ago(days=3), guid="Lava")
    ids = await ids_by_title(app)
    await app.catalog.clips.add(grant, await app.catalog.get(grant, str(ids["Old and kept"])))
    for _ in range(2):
        await app.vectors.embed_missing()
    assert [text.partition(".")[0] for text in asked] == ["Buses", "Lava", "Old and kept"]
    ((nearest, cosine),) = await app.vectors.nearest(grant.project_id, "More lava", 1)
    assert nearest == ids["Lava"] and cosine > 0.999
    assert await app.vectors.nearest(grant.project_id + 1, "Lava", 5) == []

    assert await app.vectors.of_items([ids["Old"]], embed=False) == {}
    assert np.allclose((await app.vectors.of_items([ids["Old"], 1]))[ids["Old"]], [0, 1])
    await app.vectors.tidy()
    await site.publish("post", "Buses in lava", ago(days=1), guid="Buses")
    assert (await app.vectors.of_items(ids.values(), embed=False)).keys() == {
        ids["Lava"],
        ids["Old and kept"],
    }
    site.model.install(settings, roles={"embedding": "another"})
    assert await app.vectors.of_items(ids.values(), embed=False) == {}


@pytest.mark.only_on("sqlite")
async def test_a_server_embeds_what_arrives_with_the_built_in_model(settings, serve, monkeypatch):
    need(EMBEDDER)
    monkeypatch.setattr(embedding, "QUIET_SECONDS", 0.05)
    async with open_app(replace(settings, embedded_models=True)) as app, working(app):
        grant = await app.access.grants.operator("default")
        site = await Sifting().start(app, grant, serve)
        await site.publish("post", "A ferry ran aground")
        await app.feeds.put(grant, "post", Definition(streams=(await site.publish("post", "Bake a cake"),)))
        async with asyncio.timeout(60):
            while len(found := await app.vectors.nearest(grant.project_id, "ships", 5)) < 2:
                await asyncio.sleep(0.1)
        assert found[0][0] == (await ids_by_title(app))["A ferry ran aground"]
