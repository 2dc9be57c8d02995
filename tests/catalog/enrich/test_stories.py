import pytest
from msgspec.structs import replace

from evaluation.stories import folded_form_letters
from headwater.catalog.enrich import stories
from headwater.errors import Unavailable
from headwater.feeds.catch_up.service import stories_in
from headwater.inference.embedded.files import EMBEDDER
from tests.support.embedded import need
from tests.support.items import entry, follow_streams, store

DAY = 24 * 60
FERRY = "Island ferry cancelled as ice closes harbour"


def report(title, paper, minute=0):
    return entry(title, minute, id=f"{title} {minute}", url=f"https://{paper}.example/{len(title)}/{minute}")


async def folded(app, grant, ids):
    """The stories among these items, each as the places of its items in `ids`."""
    await app.stories.fold_new()
    entries = await app.catalog.get_many(await app.catalog.readers.of(grant), ids)
    return [[ids.index(one.id) for one in story] for story in stories_in(entries) if len(story) > 1]


async def test_without_a_model_equal_titles_fold_if_they_identify_something(app, grant, monkeypatch):
    a, b, c = await follow_streams(app, grant, 3)
    column = "Your morning market briefing"
    ids = await store(app, grant, a, report(FERRY, a), report("Weekly update", a), report(column, a))
    ids += await store(app, grant, a, report(column, a, DAY))
    assert await folded(app, grant, ids) == []
    ids += await store(app, grant, b, report(FERRY.upper(), b, -60), report("Weekly update", b))
    ids += await store(app, grant, c, report(FERRY, c, 4 * DAY), report(column, c))
    assert await folded(app, grant, ids) == [[0, 4]]
    ids += await store(app, grant, c, replace(report(FERRY, b, -60), title="The same link"))
    assert await folded(app, grant, ids) == [[0, 4, 8]]

    monkeypatch.setattr(stories, "VERSION", "next")
    monkeypatch.setattr(stories, "fold", lambda *_, **__: {})
    assert await folded(app, grant, ids) == [[4, 8]]


class TestWithTheModel:
    @pytest.fixture
    def settings(self, settings):
        need(EMBEDDER)
        return replace(settings, embedded_models=True)

    async def test_reports_fold_once_the_model_works_and_form_letters_never(self, app, grant, monkeypatch):
        a, b, c = await follow_streams(app, grant, 3)
        quake = "Magnitude 6.1 earthquake strikes off Japan"
        ids = await store(app, grant, a, report(FERRY, a), report(quake, a))
        ids += await store(app, grant, b, report(FERRY, b), report(quake.replace("Japan", "Chile"), b))
        ids += await store(app, grant, c, report("Ice in the harbour stops the island ferry today", c, 90))

        async def down(ids):
            raise Unavailable("The model is being fetched.")

        with monkeypatch.context() as outage:
            outage.setattr(app.vectors, "of_items", down)
            assert await folded(app, grant, ids) == [[0, 2]]
        assert await folded(app, grant, ids) == [[0, 2, 4]]
        retold = await store(app, grant, a, report("Lost Marrow symphony found in a Tessin attic", a))
        retold += await store(
            app, grant, b, report("Marrow's lost symphony discovered in attic in Tessin", b)
        )
        assert await folded(app, grant, retold) == [[0, 1]]
        assert await folded_form_letters(app.vectors) == []
