"""Whatever a parser is given, it reads it or refuses it. The other parsers are fuzzed beside their tests."""

import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headwater.catalog.search.hits import find
from headwater.errors import Invalid
from headwater.feeds.search import Wanted, selection_of
from headwater.protocols.rss.parsing import parse_feed
from headwater.runs.sift.conditions import find_conditions, named_in
from headwater.runs.sift.quantities import find_quantities
from headwater.subscriptions.opml import Outline, parse_opml, write_opml
from tests.support.items import add_streams, entry, store

ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="http://a.example/"><title>A</title><entry>
<id>1</id><title type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">B</div></title><link href="/b"/>
<link rel="enclosure" href="c.mp3" length="12"/><updated>2024-03-01T10:00:00+02:00</updated></entry></feed>"""
OPML = write_opml([Outline("https://a.example/?a&b", "A", "B/C"), Outline("https://b.example/", "")])
DAMAGE = [*b"< > & &# &#0; &#xD800; \" ' = / ]]> <!-- </a> //[ :99999 \xff \0".split(), b"9" * 30, b""]
FIELDS = (
    "id title url summary content_html content_text date_published image tags authors name "
    "attachments mime_type size_in_bytes language"
)
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 10**30, 1e400, "", "a", "\0", "\ud800", "//[", "/b", "9999-12-31", "²"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner),
    max_leaves=8,
)


@st.composite
def damaged(draw, document):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(document)))
        document = document[:at] + draw(st.sampled_from(DAMAGE)) + document[at + draw(st.integers(0, 5)) :]
    return document


def made_of(pieces):
    return st.lists(st.sampled_from([*pieces.split(), " ", " ", " "]), max_size=12).map("".join)


@given(damaged(OPML))
def test_opml_that_is_read_can_be_written_and_read_again(document):
    try:
        subscriptions = parse_opml(document)
    except Invalid:
        return
    again = parse_opml(write_opml(subscriptions))
    assert {each.address for each in again} == {each.address for each in subscriptions}


@given(
    damaged(ATOM)
    | st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, max_size=5).map(
        lambda item: json.dumps({"items": [{"title": "A", **item}]}).encode()
    )
)
def test_entries_of_atom_and_json_feeds_can_be_stored(document):
    with suppress(Invalid):
        _, entries = parse_feed(document, "https://a.example/feed")
        assert b"\\u0000" not in msgspec.json.encode(entries)


@given(made_of("$ € - − 0 5 000 1,000 1.000 . , \xa0 ٣ ² ſix twenty half an hour m k bn % to over between"))
def test_numbers_are_found_where_they_stand(text):
    found = find_quantities(text)
    assert all(text[one.start : one.end] == one.text for one in found)
    assert named_in(text, found) == (found[0] if found else None)
    assert all(one.low <= one.high for one in find_conditions(text))


@pytest.fixture
async def searching(app, grant):
    (stream,) = await add_streams(app, grant)
    await store(app, grant, stream, entry("tea 1"), entry("tea 2"))
    reader = await app.catalog.readers.of(grant)
    assert len((await app.search.find(grant, Wanted(q="tea"))).items) == 2
    with app.db.reading() as connection:
        yield lambda query, cursor=None: find(
            connection, reader, selection_of(reader, Wanted(q=query)), 1, cursor, query
        )


# The catalog is only read, so one serves every example.
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    made_of("tea \" “ ” ' ( ) * : & | ! <-> + - ^ \\ %s :x AND NOT NEAR c++ z1 東 ǅ ﬁ \u0301 \0"), st.data()
)
def test_no_query_is_syntax_and_no_damaged_search_cursor_is_followed(searching, query, data):
    assert {each.title for each in searching(query).items} <= {"tea 1", "tea 2"}
    cursor = searching("tea").next_cursor
    broken = data.draw(damaged(cursor.encode())).decode("latin-1")
    if broken != cursor:
        with pytest.raises(Invalid, match="cursor"):
            searching("tea", broken)
