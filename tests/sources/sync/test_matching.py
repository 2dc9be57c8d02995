import pytest
from headwater.catalog.synced import Known

from headwater.protocols.rss.parsing import parse_feed
from headwater.sources.sync.matching import arrivals, match
from tests.support.publisher import item, post, rss

SHOW = "https://news.example.org/show"


def arrive(items):
    return arrivals(parse_feed(rss(*items).encode(), "https://news.example.org/feed")[1])


def paired(before, after):
    """For each entry of `after`, its position in `before`, or None if it is new."""
    known = [
        Known(n, key, e.url, e.title, 0, fingerprint)
        for n, (key, fingerprint, e) in enumerate(arrive(before))
    ]
    arrived = arrive(after)
    pairs = match(arrived, known)
    return [pairs[n].id if n in pairs else None for n in range(len(arrived))]


@pytest.mark.parametrize("guids", [{}, {"guid": None}, {"guid": "same"}], ids=str)
@pytest.mark.parametrize(
    "edit",
    [
        {"description": "More"},
        {"title": "Better"},
        {"date": "2024-04-01"},
        {"link": "https://news.example.org/moved"},
        {"guid": "other"},
        {"guid": "other", "title": "Better"},
        {"guid": "other", "link": "https://news.example.org/moved"},
    ],
    ids=str,
)
def test_an_edit_is_the_same_entry(guids, edit):
    before = [post(2, **guids), post(1, **guids)]
    assert paired(before, [post(3, **guids), post(2, **guids | edit), before[1]]) == [None, 0, 1]


@pytest.mark.parametrize(
    "shared",
    [
        {"guid": "same"},
        {"link": SHOW},
        {"link": SHOW, "guid": None},
        {"link": SHOW, "guid": SHOW},
        {"link": SHOW, "title": "Forecast"},
        {"link": None, "guid": None},
        {"date": "2024-03-01"},
        {"date": None, "link": SHOW},
        {"date": None, "guid": "same"},
        {"date": None, "guid": None, "link": None},
    ],
    ids=str,
)
def test_a_repeated_field_does_not_merge_entries(shared):
    one, two, three = (post(n, **shared) for n in (1, 2, 3))
    assert paired([two, one], [three, two]) == [None, 0]
    assert paired([two, one], [three]) == [None]
    assert paired([one], [two, one]) == [None, 0]


@pytest.mark.parametrize("shared", [{"guid": "same"}, {"link": SHOW}, {"link": SHOW, "guid": None}], ids=str)
def test_a_feed_of_one_entry_does_not_overwrite_it(shared):
    assert paired([post(1, **shared)], [post(2, **shared)]) == [None]


def test_an_entry_listed_twice_is_one():
    assert len(arrive([post(1), post(1), item(description="a"), item(description="b")])) == 3
