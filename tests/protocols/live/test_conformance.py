"""Every live protocol passes the shipped checks, and the checks catch the usual mistakes."""

from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.metadata import entry_points

import pytest
from msgspec.structs import replace

from headwater.protocols import conformance
from headwater.protocols.base import LiveProtocol
from headwater.protocols.ode import Ode
from headwater.protocols.wikipedia import Wikipedia
from headwater.timeline.contract import Capabilities, Chunk
from headwater.timeline.entry import Entry
from tests.support.ode_source import START, OdeSource
from tests.support.services.base import AGES, protocol_for
from tests.support.services.bluesky import FakeBluesky
from tests.support.services.freshrss import FakeFreshRss
from tests.support.services.mastodon import IDS, FakeMastodon
from tests.support.services.timebound import FakeHackerNews, FakeMiniflux, FakeUsgs

FAKES = {
    "usgs": FakeUsgs,
    "hackernews": FakeHackerNews,
    "miniflux": FakeMiniflux,
    "freshrss": FakeFreshRss,
    **{server: partial(FakeMastodon, server) for server in IDS},
    "bluesky": FakeBluesky,
    "bluesky open server": partial(FakeBluesky, "open", "home", page=5),
    "bluesky search": partial(FakeBluesky, selector="search:tide mill"),
}


@pytest.mark.parametrize("name", FAKES)
async def test_protocol_conforms(name, serve, http):
    fake = FAKES[name]()
    protocol = await fake.connect(serve, http)
    await conformance.check(protocol, fake.selector, fake.expected, delete=fake.delete)


async def test_ode_conforms(serve, http):
    source = await OdeSource(key="k", maxPageSize=6, pushdownSince=True).start(serve)
    for n, age in enumerate(reversed(AGES)):
        source.add("harbour", f"a {n}", START - timedelta(seconds=age), **({"url": 7} if n in (4, 5) else {}))
    expected = [item["id"] for item in source.items("harbour") if item["url"] != 7]
    await conformance.check(
        protocol_for(Ode, http, source.url, "k"), "harbour", expected, delete=source.remove
    )


def test_no_built_in_is_left_out():
    points = [point for point in entry_points(group="headwater.protocols") if point.dist.name == "headwater"]
    live = {point.load() for point in points if issubclass(point.load(), LiveProtocol)}
    # The wiki is checked against the real program, in test_wikipedia.py.
    assert live == {Ode, Wikipedia, *(fake().protocol for fake in FAKES.values())}


class InMemory(LiveProtocol):
    """Correct, until it is given a fault."""

    def __init__(self, fault=None):
        self.fault = fault
        self.rows = [(-age, 100 - n) for n, age in enumerate(AGES)]
        self.unshowable = {self.rows[3], self.rows[4]}
        self.expected = [str(row[1]) for row in self.rows if row not in self.unshowable]

    def delete(self, entry_id):
        self.rows = [row for row in self.rows if str(row[1]) != entry_id]

    async def capabilities(self):
        return Capabilities(supports_newer_direction=True, pushdown_since=True)

    async def fetch(self, request):
        fault, older = self.fault, request.direction == "OLDER"
        rows = self.rows if older or fault == "newer is newest first" else self.rows[::-1]
        if request.cursor:
            mark = tuple(map(int, request.cursor.split()))
            if fault == "resumes by time alone":
                rows = [row for row in rows if (row[0] < mark[0] if older else row[0] > mark[0])]
            elif fault == "drops the first row unseen":
                rows = [row for row in rows if (row <= mark if older else row >= mark)][1:]
            elif fault == "inclusive cursor":
                rows = [row for row in rows if row <= mark]
            else:
                rows = [row for row in rows if (row < mark if older else row > mark)]
        if since := request.pushdown.since:
            rows = [r for r in rows if r[0] >= since.timestamp() + (fault == "since is exclusive")]
        page = rows[: request.limit]
        entries = [self.entry(row) for row in page if row not in self.unshowable]
        if fault == "time depends on the page":
            entries = [replace(entry, published_at=entries[0].published_at) for entry in entries]
        if fault == "only the page has a cursor":
            entries = [replace(entry, cursor=entries[-1].cursor) for entry in entries]
        cursor = self.entry(page[-1]).cursor if page else request.cursor
        if fault == "does not pass unshowable rows":
            cursor = entries[-1].cursor if entries else request.cursor
        has_more = {"ends at an empty chunk": bool(entries), "never ends": True}
        return Chunk(entries, cursor, has_more.get(fault, len(rows) > len(page)))

    def entry(self, row):
        return Entry(
            id=str(row[1]),
            published_at=datetime.fromtimestamp(-row[0] if self.fault == "out of order" else row[0], UTC),
            title="Title",
            url="https://news.example/",
            cursor=f"{row[0]} {row[1]}" + " " * 300 * (self.fault == "long cursor"),
        )


async def test_a_correct_protocol_passes():
    protocol = InMemory()
    await conformance.check(protocol, "", protocol.expected, delete=protocol.delete)


@pytest.mark.parametrize(
    ("fault", "breach"),
    [
        ("resumes by time alone", "Reading 1 at a time lost"),
        ("inclusive cursor", "is repeated"),
        ("drops the first row unseen", "after the deleted 100 lost"),
        ("newer is newest first", "NEWER after .* changed the order"),
        ("does not pass unshowable rows", "does not move"),
        ("ends at an empty chunk", "lost"),
        ("never ends", "does not move"),
        ("only the page has a cursor", "OLDER after 100 lost"),
        ("time depends on the page", "Reading 1 at a time lost"),
        ("since is exclusive", "Reading since .* lost"),
        ("out of order", "is newer than"),
        ("long cursor", "too long"),
    ],
)
async def test_a_faulty_protocol_fails(fault, breach):
    protocol = InMemory(fault)
    with pytest.raises(conformance.Violation, match=breach):
        await conformance.check(protocol, "", protocol.expected, delete=protocol.delete)
