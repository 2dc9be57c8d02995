from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from headwater.errors import Invalid
from headwater.timeline.contract import Capabilities, Pushdown
from headwater.timeline.entry import Entry
from headwater.timeline.filter import Filter, join_terms, resolve_since, split_terms
from headwater.timeline.policy import Policy

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def entry(**fields):
    return Entry(**{"id": "1", "published_at": NOW, "title": "Ferry", "url": "https://a.example/1", **fields})


@pytest.mark.parametrize(
    ("filter", "fields", "passes"),
    [
        (Filter(include="tide, FERRY"), {}, True),
        (Filter(include=("tide",)), {}, False),
        (Filter(exclude="crypto"), {"tags": ("Crypto",)}, False),
        (Filter(exclude="crypto"), {"body": "<p>cry<b>pto</b></p>"}, False),
        (Filter(exclude="span"), {"body": "<span>markup is not text</span>"}, True),
        (Filter(text="ferry monday"), {"summary": "Back on Monday."}, True),
        (Filter(text="ferry tuesday"), {"summary": "Back on Monday."}, False),
        (Filter(languages="de"), {}, True),
        (Filter(languages="de, en"), {"language": "en-GB"}, True),
        (Filter(languages="de"), {"language": "en"}, False),
    ],
)
def test_post_filter(filter, fields, passes):
    assert filter.checked().criteria().passes(entry(**fields), 0) is passes


def test_what_was_sent_is_not_checked_again_but_for_since():
    filter = Filter(text="tariffs", languages="en", exclude="crypto", since=NOW.isoformat()).checked()
    able = Capabilities(pushdown_text_search=True, pushdown_language=True, pushdown_since=True)
    sent = filter.pushdown(able, NOW)
    assert sent == Pushdown(text="tariffs", languages=("en",), since=NOW)
    assert filter.pushdown(Capabilities(), NOW) == Pushdown()
    passes = partial(filter.criteria(sent).passes, start=0)
    assert passes(entry(title="Zölle", language="de"))
    assert not passes(entry(published_at=NOW - timedelta(seconds=1)))
    assert not passes(entry(title="Crypto"))


@pytest.mark.parametrize("since", ["-1d", "24h", "-1440m", "2026-02-28", "2026-02-28T01:00:00+01:00"])
def test_since(since):
    assert resolve_since(since, NOW) == NOW - timedelta(days=1)


@pytest.mark.parametrize(
    "filter", [Filter(since="yesterday"), Filter(since="-999999999w"), Filter(include=("x" * 501,))]
)
def test_a_bad_filter_names_its_field(filter):
    with pytest.raises(Invalid, match=r"filter\.(since|include)"):
        filter.checked()


def test_policy():
    policy = Policy.of(True, ["*.B.example", "https://c.example/path"], ["@spam@d.example"])
    assert policy.allows(entry())
    assert policy.allows(entry(url="https://notb.example/"))
    assert policy.allows(entry(url="https://[broken"))
    assert not policy.allows(entry(url="https://www.b.example./x"))
    assert not policy.allows(entry(url="https://c.example:8443/"))
    assert not policy.allows(entry(author="spam@d.example"))
    assert not policy.allows(entry(extras={"sensitive": True}))


@pytest.mark.parametrize("terms", [("Doe, Jane",), ("a", "Doe, Jane", "1,000"), ('"a b"', 'c"', "d")])
def test_a_term_with_a_comma_comes_through_a_text_field(terms):
    assert split_terms(join_terms(terms)) == terms
