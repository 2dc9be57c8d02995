import pytest

from headwater.config.documents import parse_document
from headwater.config.policy import policy_of


@pytest.mark.parametrize(
    ("written", "blocked"),
    [
        ('["Doe, Jane"]', {"doe, jane"}),
        ("\n  - Doe, Jane", {"doe, jane"}),
        ('Spammer, "Doe, Jane"', {"spammer", "doe, jane"}),
        ('"Doe, Jane"', {"doe, jane", "doe", "jane"}),
    ],
)
def test_an_author_with_a_comma_is_blocked(written, blocked):
    document = parse_document("rss", f"blockedAuthors: {written}", level=None, by_operator=True)
    assert policy_of(document).blocked_authors == blocked
