"""An entry in hand and the index give the same answer to every query."""

import pytest

from headwater.feeds.paging.request import PageRequest
from headwater.timeline.filter import Filter
from tests.support.items import entry, follow_streams, store

TEXTS = {
    "rain": "It said rain again",
    "ai": "The AI's elections 🔥",
    "learning": "Machine learning, briefly",
    "machine": "Learning a machine",
    "tokyo": "明日東京都で会議",
    "moscow": "Новости Москвы",
}
CASES = [
    ({"include": "AI"}, "ai"),
    ({"exclude": "AI, machines, 会議, новости"}, "rain"),
    ({"include": "election"}, "ai"),
    ({"include": "electi*"}, "ai"),
    ({"include": "elec"}, ""),
    ({"include": "rains*, brief*"}, "learning rain"),
    ({"include": "machine learning"}, "learning"),
    ({"include": "machine lea*"}, "learning"),
    ({"include": "東京"}, "tokyo"),
    ({"include": "京東"}, ""),
    ({"include": "моск*"}, "moscow"),
    ({"include": "🔥"}, "ai"),
    ({"include": "?!"}, ""),
    ({"include": "Doe"}, ""),
    ({"include": "entry it"}, ""),
    ({"text": "doe rain"}, "rain"),
    ({"text": "learning machine"}, "learning machine"),
    ({"text": 'rain OR machine -"machine learning"'}, "machine rain"),
]


def entries():
    return [entry(name, title="Entry", body=text, author="Jane Doe") for name, text in TEXTS.items()]


@pytest.mark.parametrize(("fields", "expected"), CASES)
def test_a_live_entry(fields, expected):
    criteria = Filter(**fields).checked().criteria()
    assert sorted(each.id for each in entries() if criteria.passes(each, 0)) == expected.split()


async def test_an_item(app, grant):
    (subscription,) = await follow_streams(app, grant)
    names = dict(zip(await store(app, grant, subscription, *entries()), TEXTS, strict=True))
    for fields, expected in CASES:
        page = await app.pager.page(grant, PageRequest(feed="all", filter=Filter(**fields)))
        assert sorted(names[each.id] for each in page.items) == expected.split(), fields
