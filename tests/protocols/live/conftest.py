from datetime import UTC, datetime, timedelta

import pytest

from tests.support.wiki import running_wiki

# Seconds in which articles of the real feeds appeared too, and years between and around them.
BURSTS = [
    (datetime(2015, 9, 25, 14, 26, 40, tzinfo=UTC), 3),
    (datetime(2018, 1, 31, 7, 26, 5, tzinfo=UTC), 22),
    (datetime(2018, 1, 31, 7, 26, 5, tzinfo=UTC) + timedelta(seconds=1), 2),
    (datetime(2023, 7, 23, 17, 38, 30, tzinfo=UTC), 3),
]
TITLES = ["Tide mill", "Talk:Tide mill", "Salt & pepper?", "Category:Mühlen", "Template:Box", "Tide mill"]


@pytest.fixture(scope="session")
def wiki(tmp_path_factory):
    """Few pages, and many edits in one second. Tests may add to it, so they ask `changes` what it holds."""
    times = [time for time, count in BURSTS for _ in range(count)]
    with running_wiki(tmp_path_factory.mktemp("wiki")) as running:
        running.edit(*((TITLES[n % len(TITLES)], f"text {n}", time) for n, time in enumerate(times)))
        yield running
