import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.errors import Invalid
from headwater.tools.arguments import read_arguments
from headwater.tools.dispatcher import error_text
from headwater.tools.registry import TOOLS


def read(tool, given):
    return read_arguments(TOOLS[tool].arguments, given)


@pytest.mark.parametrize(
    ("tool", "field", "value", "meant"),
    [
        ("feed_read", "limit", "10", 10),
        ("feed_read", "limit", 10.0, 10),
        ("feed_read", "limit", None, 20),
        ("feed_read", "limit", "null", 20),
        ("feed_read", "exclude", '["lottery", "horoscope"]', ("lottery", "horoscope")),
        ("feed_read", "exclude", "['lottery', 'horoscope']", ("lottery", "horoscope")),
        ("feed_read", "exclude", "lottery, horoscope", ("lottery", "horoscope")),
        ("feed_read", "exclude", "lottery", ("lottery",)),
        ("feed_read", "include", [2024, None, " a "], ("2024", "a")),
        ("feed_read", "streams", [{"source": "usgs", "selector": "m6"}], ("usgs:m6",)),
        ("feed_read", "streams", "rss:https://a.example/f?ids=1,2", ("rss:https://a.example/f?ids=1,2",)),
        ("feed_read", "streams", "usgs:m6, wikipedia-en:all", ("usgs:m6", "wikipedia-en:all")),
        ("feed_read", "feed", " ", None),
        ("search_items", "query", 2024, "2024"),
        ("search_items", "query", "a\0b\ud800", "ab"),
        ("search_items", "kind", "PDF", "pdf"),
        ("search_items", "kind", "null", None),
        ("get_item", "id", 7, "7"),
    ],
)
def test_an_argument_with_one_plain_meaning_is_read(tool, field, value, meant):
    assert getattr(read(tool, {field: value}), field) == meant


def test_a_flag_in_quotes_is_not_simply_true():
    assert read("feed_create", {"slug": "a", "replace": "false"}).replace is False


@pytest.mark.parametrize(
    ("tool", "given", "field"),
    [
        ("search_items", {"kind": "invoices", "query": "2024"}, "kind"),
        ("search_items", {"query": {"text": "a"}}, "query"),
        ("search_items", {"query": "a" * 4001}, "query"),
        ("feed_read", {"limit": "many"}, "limit"),
        ("feed_read", {"limit": 0}, "limit"),
        ("feed_read", {"limit": 10**30}, "limit"),
        ("feed_read", {"limit": True}, "limit"),
        ("feed_read", {"exclude": '["a", '}, "exclude"),
        ("feed_read", {"exclude": [["a"]]}, "exclude"),
        ("feed_read", {"page": "abc"}, "page"),
        ("get_item", {}, "id"),
        ("get_item", {"id": None}, "id"),
        ("mint_item", {"title": "a", "body": "b", "origin": "synced"}, "origin"),
        ("mint_item", {"title": " ", "body": "b"}, "title"),
        ("get_item", '{"id": "1', "arguments"),
    ],
)
def test_a_wrong_argument_is_named(tool, given, field):
    with pytest.raises(Invalid) as refusal:
        read(tool, given)
    assert refusal.value.field == field
    assert refusal.value.message.startswith(f"{field}: ")


TEXT = st.text(st.characters(exclude_categories=()), max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | TEXT.map("[{}".format),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.sampled_from(list(TOOLS)), st.data())
def test_any_arguments_are_read_or_refused(tool, data):
    names = st.sampled_from(list(TOOLS[tool].schema["properties"])) | TEXT
    try:
        assert isinstance(
            read(tool, data.draw(st.dictionaries(names, JSON, max_size=3))), TOOLS[tool].arguments
        )
    except Invalid as refusal:
        assert '"field"' in error_text(refusal) or not refusal.field


def test_schemas_are_flat():
    for tool in TOOLS.values():
        for schema in tool.schema["properties"].values():
            assert schema.keys() <= {"type", "description", "enum", "items"}
            assert schema["type"] in ("string", "integer", "boolean", "array")
            assert schema["description"]
