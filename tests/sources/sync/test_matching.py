import random
from datetime import UTC, datetime, timedelta

import pytest

from headwater.catalog.changes import Known, wordings
from headwater.catalog.rows import link_of
from headwater.protocols.rss.parsing import parse_feed
from headwater.sources.sync.fingerprints import listed_once
from headwater.sources.sync.matching import match
from tests.support.publisher import item, post, rss

SHOW = "https://news.example.org/show"


def arrive(items):
    return listed_once(parse_feed(rss(*items).encode(), "https://news.example.org/feed")[1])


def pair_up(stored, listed, *, old_format=False):
    """For each listed entry, its position in `stored`, which is in the order of arrival, or None."""
    known = [
        Known(n, key, link_of(1, entry), entry.title, stated, 0, "1f.2e" if old_format else fingerprint)
        for n, (entry, key, stated, fingerprint) in enumerate(stored)
    ]
    pairs = match(1, listed, known, lambda entry, old: wordings(entry, stored[old.id].entry))
    return [pairs[n].id if n in pairs else None for n in range(len(listed))]


def paired(before, after):
    """For each entry of `after`, its position in `before`, or None if it is new."""
    found = pair_up(arrive(before)[::-1], arrive(after))
    return [None if n is None else len(before) - 1 - n for n in found]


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


TEMPLATE = (
    "The harbour office issues this forecast each morning for all vessels in the sound and the approaches to "
    "it, and masters are reminded to keep a listening watch on the usual channel. Wind {} knots."
)


@pytest.mark.parametrize("guid", ["{city}", "{city}-{day}", ""])
@pytest.mark.parametrize("title", ["{city}", "{city} on day {day}"])
@pytest.mark.parametrize("text", ["Wind {} knots", TEMPLATE], ids=["short", "template"])
@pytest.mark.parametrize("cities", [["Leith"], ["Leith", "Oban", "Wick"]], ids=len)
def test_each_days_forecast_at_one_link_is_new(guid, title, text, cities):
    def forecasts(day):
        names = [{"city": city, "day": day} for city in cities]
        return [
            post(
                day,
                link=f"{SHOW}/{one['city']}",
                guid=guid.format(**one),
                title=title.format(**one),
                description=text.format(day),
            )
            for one in names
        ]

    assert paired(forecasts(1), forecasts(2)) == [None] * len(cities)


def test_a_forecast_may_repeat_the_words_of_an_earlier_one():
    one, two, three = (
        post(day, link=SHOW, title="Forecast", description=text)
        for day, text in enumerate(["Sun", "Rain", "Sun"], 1)
    )
    assert paired([two, one], [three, two]) == [None, 0]
    assert paired([two, one], [three]) == [None]


@pytest.mark.parametrize(
    "edit",
    [
        {"description": TEMPLATE + " Update: it is over.", "date": "2024-03-09"},
        {"title": "Better", "date": "2024-03-09"},
        {"title": "Removed", "description": "This post was removed"},
        {"title": "Better", "link": SHOW},
    ],
    ids=list,
)
def test_an_only_entry_can_be_edited(edit):
    assert paired([post(1, description=TEMPLATE)], [post(1, **{"description": TEMPLATE} | edit)]) == [0]


SEEDS = 3
START = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
# Each gives a field from the post's number, its place in the feed and the number of the poll.
GUIDS = {
    "own": lambda n, place, poll: f"id-{n}",
    "none": lambda n, place, poll: None,
    "one": lambda n, place, poll: "same",
    "restarting": lambda n, place, poll: str(n % 7),
    "by position": lambda n, place, poll: str(place),
    "fresh": lambda n, place, poll: f"{n}-{poll}",
}
LINKS = {
    "own": lambda n, place, poll: f"{SHOW}/{n}",
    "none": lambda n, place, poll: None,
    "one": lambda n, place, poll: SHOW,
    "tracked": lambda n, place, poll: f"{SHOW}/{n}?utm_campaign={poll}",
    "by position": lambda n, place, poll: f"{SHOW}/{place}",
}
DATES = {
    "own": lambda n, place, poll: (START + timedelta(hours=25 * n)).isoformat(),
    "none": lambda n, place, poll: None,
    "day only": lambda n, place, poll: (START + timedelta(hours=8 * n)).date().isoformat(),
    "of the poll": lambda n, place, poll: (START + timedelta(days=poll)).isoformat(),
}


def simulate(seed, guid, link, date):
    """The posts that were overwritten, and those that were stored twice, in six polls."""
    chance = random.Random(seed)
    size, newest, stored, numbers, lost, doubled = chance.choice([4, 8]), 10, [], [], [], []
    texts = [[f"w{chance.randrange(5000)}" for _ in range(chance.choice([4, 40]))] for _ in range(80)]
    for poll in range(6):
        newest += chance.choice([0, 1, 2, size])
        window = range(newest, newest - size, -1)
        if link in ("own", "tracked") and chance.random() < 0.5:
            texts[chance.choice(window)].append("Updated.")
        fields = (LINKS[link], GUIDS[guid], DATES[date])
        listed = arrive(
            item(f"Post {n}", *(field(n, place, poll) for field in fields), " ".join(texts[n]))
            for place, n in enumerate(window)
        )
        found = pair_up(stored, listed, old_format=poll == 1 and seed % 2)
        for n, one, at in reversed(list(zip(window, listed, found, strict=True))):
            if at is None:
                doubled += [n] * (n in numbers)
                stored.append(one)
                numbers.append(n)
            else:
                lost += [numbers[at]] * (numbers[at] != n)
                stored[at], numbers[at] = one, n
    return lost, doubled


@pytest.mark.parametrize("guid", GUIDS)
def test_misbehaving_publishers_neither_lose_nor_double_a_post(guid):
    runs = [(seed, guid, link, date) for seed in range(SEEDS) for link in LINKS for date in DATES]
    assert {run: faults for run in runs if any(faults := simulate(*run))} == {}
