"""Whole scrolls against a plain sort. Every page starts cold, from the cursor's text alone."""

import random
import zlib

import pytest
from msgspec.structs import replace

from headwater.feeds.paging.builder import MAX_ROUNDS
from headwater.timeline.contract import Chunk
from headwater.timeline.entry import Enclosure
from headwater.timeline.lanes import LOOK_AHEAD
from tests.timeline.world import Stream, ids, page, plain_sort, random_streams, scroll

SEEDS = range(100)
SIZES = (1, 2, 7, 20)


def each_seed(test):
    def run():
        for seed in SEEDS:
            try:
                test(random.Random(seed))
            except AssertionError as error:
                error.add_note(f"seed {seed}")
                raise

    return run


def first_page(streams, size):
    """Page 1 with every stream answering in full, so that each is pinned to its first entry."""
    return page(streams, size, rounds=200)


def arrive(chance, streams, arrived):
    """A new head for some stream, often in the same second as the old one."""
    stream = chance.choice(streams)
    arrived.append(stream.add(max(909, stream.latest) + chance.choice([0, 0, 1])).id)


def delete(chance, streams, deleted, head=0.5):
    stream = chance.choice(streams)
    if stream.rows:
        key = max(stream.rows) if chance.random() < head else chance.choice(sorted(stream.rows))
        deleted.add(stream.rows.pop(key).id)


@each_seed
def test_ties_short_pages_and_empty_pages(chance):
    streams = random_streams(chance)
    for size in SIZES:
        delivered, _ = scroll(streams, size)
        assert ids(delivered) == plain_sort(stream.listing() for stream in streams)
        assert not any(one.late for one in delivered)


@each_seed
def test_a_filter_that_rejects_nearly_everything(chance):
    def passes(entry):
        return entry.id.startswith("s0") or zlib.crc32(entry.id.encode()) % 15 == 0

    streams = random_streams(chance)
    expected = plain_sort(list(filter(passes, stream.listing())) for stream in streams)
    for size in SIZES:
        assert ids(scroll(streams, size, passes=passes)[0]) == expected


@each_seed
def test_outages_lose_nothing_and_mark_what_is_late(chance):
    streams = random_streams(chance)

    def weather():
        for stream in streams:
            stream.down = chance.random() < 0.3

    weather()
    delivered, _ = scroll(streams, chance.choice(SIZES), between=weather)
    for stream in streams:
        own = [id for id in ids(delivered) if id.startswith(stream.name)]
        assert own == [entry.id for entry in stream.listing()]
    oldest = None
    for one in delivered:
        assert one.late == (oldest is not None and one.entry.published_at > oldest)
        oldest = min(oldest or one.entry.published_at, one.entry.published_at)


@each_seed
def test_arrivals_and_deletions_mid_scroll_then_newer(chance):
    streams, size = random_streams(chance), chance.choice(SIZES)
    before = plain_sort(stream.listing() for stream in streams)
    arrived, deleted = [], set()

    def change():
        if len(arrived) < 40:
            arrive(chance, streams, arrived)
            if chance.random() < 0.5:
                delete(chance, streams, deleted)

    first = first_page(streams, size)
    for _ in range(4):
        change()
    rest, last = (
        scroll(streams, size, first.next_cursor, between=change) if first.next_cursor else ([], first)
    )
    older = ids(first.delivered + rest)
    assert len(older) == len(set(older)) and set(older) <= set(before)
    assert [id for id in older if id not in deleted] == [id for id in before if id not in deleted]
    assert last.newer_cursor == first.newer_cursor

    above = [[entry for entry in stream.listing() if entry.id in arrived] for stream in streams]
    for size in SIZES:
        assert ids(scroll(streams, size, first.newer_cursor, "NEWER")[0]) == plain_sort(
            above, oldest_first=True
        )


@each_seed
def test_polling_newer_through_changes_and_outages(chance):
    streams, size = random_streams(chance), chance.choice(SIZES)
    cursor = first_page(streams, size).newer_cursor
    arrived, deleted, seen = [], set(), []
    for _ in range(25):
        for _ in range(chance.choice([0, 1, 3, 15])):
            arrive(chance, streams, arrived)
        delete(chance, streams, deleted, head=0.3)
        for stream in streams:
            stream.down = chance.random() < 0.2
        polled = page(streams, size, cursor, "NEWER")
        seen += ids(polled.delivered)
        cursor = chance.choice([polled.next_cursor, None]) or polled.newer_cursor
    for stream in streams:
        stream.down = False
    # The first pass ends the one that was under way; the second starts after the last arrival.
    for _ in range(2):
        delivered, last = scroll(streams, size, cursor, "NEWER")
        seen, cursor = seen + ids(delivered), last.newer_cursor
    assert len(seen) == len(set(seen)) and set(seen) <= set(arrived)
    assert set(seen) - deleted == set(arrived) - deleted
    assert page(streams, size, cursor, "NEWER").delivered == []


@each_seed
def test_a_source_out_of_order_costs_order_but_no_entry(chance):
    streams = random_streams(chance)
    for _ in range(20):
        streams[0].add(chance.randrange(900, 910), stamped=chance.randrange(880, 930))
    first = first_page(streams, 1)
    scrolls = [ids(first.delivered + scroll(streams, size, first.next_cursor)[0]) for size in SIZES]
    assert sorted(scrolls[0]) == sorted(plain_sort(stream.listing() for stream in streams))
    assert all(other == scrolls[0] for other in scrolls)


@each_seed
def test_duplicates_do_not_depend_on_page_size(chance):
    streams = random_streams(chance, ragged=False)
    for _ in range(150):
        chance.choice(streams).add(
            chance.randrange(900, 910), url=f"https://example.org/{chance.randrange(40)}"
        )
    by_id = {entry.id: (stream.name, entry.url) for stream in streams for entry in stream.listing()}
    listings = [stream.listing() for stream in streams]
    soon_repeated = {
        entry.id
        for listing in listings
        for n, entry in enumerate(listing, 1)
        if entry.url in [later.url for later in listing[n : n + LOOK_AHEAD]]
    }
    expected, hides = [], {}
    for id in plain_sort(listings):
        name, url = by_id[id]
        earlier = [other for other in expected[-128:] if by_id[other][1] == url]
        if len(earlier) == 1 and name not in hides[earlier[0]] and id not in soon_repeated:
            hides[earlier[0]].add(name)
        else:
            expected.append(id)
            hides[id] = {name}
    for size in (1, 7, 200):
        assert ids(scroll(streams, size, rounds=MAX_ROUNDS)[0]) == expected


def streams_of(*names, **options):
    return [Stream(name, random.Random(0), **options) for name in names]


def test_the_survivor_names_its_duplicates_and_a_stream_may_repeat_itself():
    podcast, mirror = streams = streams_of("podcast", "mirror")
    episodes = [podcast.add(second, url="https://show.example/") for second in (905, 903)]
    copy = mirror.add(904, url="http://www.show.example?utm_source=x")
    chapter = mirror.add(902, url="https://show.example/#2")
    delivered = page(streams, 20).delivered
    assert ids(delivered) == [*(episode.id for episode in episodes), chapter.id]
    assert [one.hidden for one in delivered] == [[(1, copy)], [], []]


@pytest.mark.parametrize("options", [{}, {"chunk": 1}, {"chunk": 3, "ragged": True}])
def test_two_streams_that_repeat_one_link_do_not_hide_each_other(options):
    streams = streams_of("one", "other", **options)
    for stream in streams:
        for second in range(900, 910):
            stream.add(second, url="https://network.example/")
    for size in (1, 50):
        assert len(scroll(streams, size)[0]) == 20


def test_episodes_that_link_to_a_home_page_repeat_nothing():
    streams, sound = streams_of("one", "other"), (Enclosure("https://a.example/1", "audio/mpeg"),)
    for stream in streams:
        stream.add(900, url="https://network.example/")
        stream.rows = {key: replace(entry, enclosures=sound) for key, entry in stream.rows.items()}
    assert len(page(streams, 20).delivered) == 2


def test_entries_without_a_url_repeat_nothing():
    streams = streams_of("one", "other")
    for stream in streams:
        stream.add(900)
        stream.rows = {key: replace(entry, url="") for key, entry in stream.rows.items()}
    assert len(page(streams, 20).delivered) == 2


def test_a_stream_is_not_asked_until_the_scroll_nears_it():
    busy, quiet = streams = streams_of("busy", "quiet")
    for second in range(800, 900):
        busy.add(second)
    quiet.add(10)
    cursor = None
    for _ in range(15):
        cursor = page(streams, 5, cursor).next_cursor
    assert quiet.requests == 1


def test_a_stream_silent_at_the_start_is_pinned_by_the_clock():
    up, down = streams = streams_of("up", "down")
    old, missed = up.add(900), down.add(950)
    down.down = True
    first = page(streams, 20)
    assert ids(first.delivered) == [old.id] and first.only_silent
    down.down, arrival = False, down.add(1001)
    second = page(streams, 20, first.next_cursor)
    assert [(one.entry, one.late) for one in second.delivered] == [(missed, True)]
    assert second.next_cursor is None
    assert ids(page(streams, 20, first.newer_cursor, "NEWER").delivered) == [arrival.id]


@pytest.mark.parametrize("fault", ["stands still", "starts again", "resumes at the cursor"])
def test_a_source_with_a_faulty_cursor_neither_spins_nor_repeats(fault):
    (stream,) = streams = streams_of("faulty", chunk=3)
    for second in range(900, 910):
        stream.add(second)
    sound = stream.fetch

    def faulty(cursor, direction):
        if cursor and fault == "stands still":
            return Chunk([], cursor, True)
        if cursor and fault == "resumes at the cursor":
            second, serial, _ = cursor.split("|")
            return sound(f"{second}|{int(serial) + 1}|0", direction)
        return sound(None, direction)

    stream.fetch = faulty
    listing = [entry.id for entry in stream.listing()]
    assert ids(scroll(streams, 3)[0]) == (listing if fault == "resumes at the cursor" else listing[:3])
