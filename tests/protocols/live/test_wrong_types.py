"""Any one value of a row, replaced by any other, costs at most that row."""

import copy
import json

import msgspec
import pytest

from headwater.net.client import Reply
from headwater.protocols.bluesky import Bluesky
from headwater.protocols.freshrss import FreshRss
from headwater.protocols.hackernews import HackerNews
from headwater.protocols.mastodon import Mastodon
from headwater.protocols.miniflux import Miniflux
from headwater.protocols.ode import Ode
from headwater.protocols.usgs import Usgs
from headwater.protocols.wikipedia import Wikipedia
from headwater.timeline.contract import Fetch
from headwater.timeline.entry import Entry
from tests.support.ode_source import OdeSource
from tests.support.services.base import protocol_for
from tests.support.services.bluesky import FakeBluesky
from tests.support.services.freshrss import FakeFreshRss
from tests.support.services.mastodon import FakeMastodon
from tests.support.services.timebound import FakeHackerNews, FakeMiniflux, FakeUsgs

ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1e308,
    float("nan"),
    "",
    "x\0\ud83d",
    "http://[",
    "0001-01-01",
    [7],
    {"a": []},
]


def rows_of(fake):
    return [fake.rows[entry_id] for entry_id in fake.expected[:2]]


def changes():
    row = {"type": "edit", "title": "Tide mill", "revid": 9, "old_revid": 8, "newlen": 5, "tags": ["a"]}
    return [{**row, "rcid": n, "timestamp": "2026-03-01T10:00:00Z"} for n in (2, 1)]


def fresh_rss(rows):
    return {"items": rows, "itemRefs": [{"id": number} for number in FakeFreshRss().expected[:2]]}


CASES = {
    Ode: ("", [OdeSource().add("", n, extras={"a": [1]}, tags=["t"]) for n in "ab"], lambda r: {"items": r}),
    Wikipedia: ("all", changes(), lambda rows: {"query": {"recentchanges": rows}}),
    Usgs: ("all", rows_of(FakeUsgs()), lambda rows: {"features": rows}),
    HackerNews: ("story", rows_of(FakeHackerNews()), lambda rows: {"hits": rows}),
    Miniflux: ("all", rows_of(FakeMiniflux()), lambda rows: {"entries": rows}),
    FreshRss: ("all", rows_of(FakeFreshRss()), fresh_rss),
    Mastodon: ("home", rows_of(FakeMastodon()), lambda rows: rows),
    Bluesky: ("author:ada.example", list(FakeBluesky().rows.values())[1:3], lambda rows: {"feed": rows}),
}


def spoiled(value):
    yield from ODD_VALUES
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for member in spoiled(value[key]):
                changed = copy.copy(value)
                changed[key] = member
                yield changed


class Canned:
    async def request(self, method, url, **_):
        login = url.endswith("ClientLogin")
        return Reply(200, {}, b"Auth=token" if login else json.dumps(self.body).encode(), url)


@pytest.mark.parametrize("kind", CASES)
async def test_a_wrong_value_spares_the_other_rows(kind):
    selector, (first, second), wrap = CASES[kind]
    http = Canned()
    login = {"key": "password", "username": "ada"} if kind is FreshRss else {}
    protocol = protocol_for(kind, http, "https://service.example", **login)
    http.body = wrap([first, second])
    both = {entry.id for entry in (await protocol.fetch(Fetch(selector=selector))).entries}
    http.body = wrap([first])
    [spared] = (await protocol.fetch(Fetch(selector=selector))).entries
    assert len(both) == 2
    for row in spoiled(second):
        http.body = wrap([first, row])
        entries = (await protocol.fetch(Fetch(selector=selector))).entries
        assert spared.id in [entry.id for entry in entries], row
        written = msgspec.json.encode(entries)
        assert b"\\u0000" not in written
        assert msgspec.json.decode(written, type=list[Entry]) == entries
