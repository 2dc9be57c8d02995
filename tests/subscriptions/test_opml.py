import pytest
from lxml import etree

from headwater.errors import Invalid, TooLarge
from headwater.subscriptions.opml import Outline, parse_opml, write_opml
from tests.support.needs import shared
from tests.support.publisher import CASES, cases, rss


def opml(inside):
    return f"<opml version='2.0'><head><title>Mine</title></head><body>{inside}</body></opml>"


@pytest.mark.parametrize("case", cases("opml"), ids=lambda case: case["file"])
def test_cases(case):
    expected = [Outline(one["url"], one["title"], one["folder"]) for one in case["expect"]["feeds"]]
    assert parse_opml((CASES / case["file"]).read_bytes()) == expected


def test_real_exports():
    titled, untitled = (
        parse_opml(shared(f"data/feeds/{name}.opml").read_bytes())
        for name in ("opml-subs", "opml-no-title-attributes")
    )
    assert len(titled) == 207 and titled == untitled
    assert set(parse_opml(write_opml(titled))) == set(titled)


def test_a_file_written_by_hand():
    text = opml(
        '<outline text="Café & bar"><outline text="The "best" <news>"'
        ' XMLURL=" feed://a.example/?a=1&copy=2 "/>'
        '<outline text="Again" xmlUrl="http://a.example/?a=1&amp;copy=2"/><outline text="A note"/></outline>'
        '<outline type="rss" url="b.example/feed" category="/Tech/Web, Daily"/>'
    )
    assert parse_opml(f"\n\n<?xml version='1.0'?>{text}".encode("cp1252")) == [
        Outline("http://a.example/?a=1&copy=2", 'The "best" <news>', "Café & bar"),
        Outline("https://b.example/feed", "", "Tech/Web"),
        Outline("https://b.example/feed", "", "Daily"),
    ]


def test_export_reads_back():
    subscriptions = [
        Outline("https://a.example/?a=1&b=2", 'A "b" <c> & d', "Boats/Wooden"),
        Outline("https://b.example/", "B", "News / Politics"),
        Outline("https://b.example/", "B"),
    ]
    assert parse_opml(write_opml(subscriptions)) == subscriptions


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(text, cause, id=cause)
        for text, cause in [
            ("", "not OPML"),
            ("<html><body>Sign in</body></html>", "web page"),
            (rss(), "a feed, not OPML"),
            (opml("<outline xmlUrl='https://a.example/'/>")[:-9], "cut off"),
            ("<!DOCTYPE opml [<!ENTITY a SYSTEM 'secret.txt'>]>" + opml("&a;"), "entities"),
            (opml("<outline text='a'>" * 300 + "</outline>" * 300), "256 deep"),
            (
                opml("".join(f"<outline xmlUrl='https://a.example/{n}'/>" for n in range(10_001))),
                "10,000 feeds",
            ),
            (opml(" " * 2**23), "8 MB"),
        ]
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises((Invalid, TooLarge), match=cause):
        parse_opml(text.encode())


def test_a_slash_in_a_name_does_not_nest_the_folder():
    folders = ("AI/ML", "Boats", "Boats/Wooden")
    body = etree.fromstring(write_opml([Outline("https://a.example/", "A", one) for one in folders]))[1]
    assert body.xpath("outline/@text") == ["AI/ML", "Boats"]
    assert body.xpath("outline/outline[outline]/@text") == ["Wooden"]
