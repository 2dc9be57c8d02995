import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.errors import Invalid
from headwater.timeline import cursor as codec
from headwater.timeline.cursor import read_cursor, write_cursor
from headwater.timeline.links import normalised, short_hash
from headwater.timeline.position import LanePosition, Pin, Scroll

NOW = 1_800_000_000_000_000
SCROLL = Scroll("OLDER", NOW, positions={0: LanePosition(Pin(NOW, b"id", "cursor"), "further")})
CURSOR = write_cursor(SCROLL, b"key", b"feed")


def test_round_trip():
    assert read_cursor(CURSOR, b"key", b"feed", "OLDER") == SCROLL


@pytest.mark.parametrize(
    ("key", "binding", "direction", "why"),
    [
        (b"other", b"feed", "OLDER", "another installation"),
        (b"key", b"other", "OLDER", "other streams"),
        (b"key", b"feed", "NEWER", "direction OLDER"),
    ],
)
def test_a_cursor_is_bound(key, binding, direction, why):
    with pytest.raises(Invalid, match=why):
        read_cursor(CURSOR, key, binding, direction)


def test_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(codec, "VERSION", "9")
    with pytest.raises(Invalid, match="another version"):
        read_cursor(CURSOR, b"key", b"feed", "OLDER")


@given(st.integers(0, len(CURSOR)), st.integers(0, len(CURSOR)), st.text(st.characters(), max_size=3))
def test_any_damage_is_refused(start, length, insert):
    damaged = CURSOR[:start] + insert + CURSOR[start + length :]
    if damaged != CURSOR:
        with pytest.raises(Invalid):
            read_cursor(damaged, b"key", b"feed", "OLDER")


def test_300_synced_and_20_live_streams_fit_in_6_kb():
    chance, scroll = random.Random(0), Scroll("OLDER", NOW, NOW)
    for lane in range(300, 321):
        first, last = (f"{chance.getrandbits(50)}|{chance.getrandbits(40)}" for _ in range(2))
        pin = Pin(NOW - chance.getrandbits(40), short_hash(first), first, True)
        scroll.positions[lane] = LanePosition(pin, last, -pin.time + 99, since=NOW)
    for number in range(1000):
        scroll.recent_links.add(short_hash(str(number)), chance.randrange(320))
        for _ in range(3):
            scroll.recent_links.hide(1, chance.randrange(320))
    cursor = write_cursor(scroll, b"key", b"feed")
    assert len(cursor) < 6000
    assert read_cursor(cursor, b"key", b"feed", "OLDER") == scroll


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("https://www.A.example:443/x/?utm_source=a&b=1&fbclid=2", "http://a.example/x?b=1", True),
        ("https://a.example/x#one", "https://a.example/x#two", False),
        ("https://a.example/x?id=1", "https://a.example/x?id=2", False),
        ("https://a.example/X", "https://a.example/x", False),
        ("https://a.example:8080/x", "https://a.example/x", False),
    ],
)
def test_which_urls_are_one_story(one, other, same):
    assert (normalised(one) == normalised(other)) is same


@given(st.text("a/?#:.&=\n w"))
def test_tracking_never_changes_a_story(path):
    url = "https://a.example/" + path.partition("#")[0].rstrip()
    assert normalised(url + ("&" if "?" in url else "?") + "utm_x=1") == normalised(url)
