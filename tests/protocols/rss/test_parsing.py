import calendar
import html
import json
import re

import feedparser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.catalog.enrich.sanitise import safe_entry
from headwater.errors import Invalid, TooLarge
from headwater.protocols.rss.parsing import parse_feed
from headwater.protocols.synced import UNDATED
from headwater.timeline.entry import Enclosure
from tests.support.needs import shared
from tests.support.publisher import item, post, rss

ADDRESS = "https://ada:hunter2@feeds.example.org/private/feed.xml?key=s3cr3t-s3cr3t"


def read(document, content_type=""):
    return parse_feed(document.encode() if isinstance(document, str) else document, ADDRESS, content_type)[1]


def atom(*entries, attributes=""):
    inside = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f"<feed xmlns='http://www.w3.org/2005/Atom' {attributes}><title>T</title>{inside}</feed>"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Q&A &amp; R&D; too", "Q&A & R&D; too"),
        ("Caf&eacute;&nbsp;&mdash; open", "Café — open"),
        ("It&amp;#8217;s &amp;amp; more", "It’s & more"),
        ("It&#146;s", "It’s"),
        ("a\x00b\x08c&#0;&#x1b;d", "abcd"),
        ("&#55357;&#56832; smile &#xD83D;", "😀 smile"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
        ("Vec&lt;T&gt; and &lt;p&gt;", "Vec<T> and <p>"),
        ("The <details> tag", "The <details> tag"),
        ("A <b>bold</b> move", "A bold move"),
        ("<![CDATA[A <em>very</em> good Q&A]]>", "A very good Q&A"),
        ("Hi&lt;script&gt;alert(1)&lt;/script&gt;", "Hi"),
        ("\n  two\r\n lines ", "two lines"),
        ("a <!-- note -->b", "a b"),
    ],
)
def test_titles(written, meant):
    assert [entry.title for entry in read(rss(post(2, title=written), post(1)))] == [meant, "Post 1"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            "<title type='xhtml'><div>A <em>b</em> &lt;c&gt;</div></title>",
            "A b <c>",
        ),
        (
            "<title type='xhtml'><x:div xmlns:x='http://www.w3.org/1999/xhtml'>A<x:br/>b</x:div></title>",
            "A b",
        ),
        ("<title>&lt;b&gt; and &lt;/b&gt;</title>", "<b> and </b>"),
        ("<title type='text'>Write &amp;amp;</title>", "Write &amp;"),
        ("<source><title>Other</title></source><summary>1 &lt; 2</summary>", "1 < 2"),
    ],
)
def test_atom_titles(written, meant):
    assert read(atom(written))[0].title == meant


@pytest.mark.parametrize(
    "damaged",
    [
        post(2, description="one<br>two <p>three &nbsp;<img src=x.png>"),
        post(2, description="<![CDATA[a & b]]> ]]> c"),
        post(2).replace("</item>", "</b></b></b></item>"),
        post(2).replace("</item>", "<media:thumbnail url='/a?b&c'><dc:creator>A</dc:creator></item>"),
        post(2).replace("</item>", ""),
        post(2).replace("<item>", "<item\xa0a='b'>"),
        post(2).replace("</title>", "</TITLE>"),
        post(2).replace("</item>", "<enclosure url=x.mp3 /></item>"),
    ],
)
def test_damage_in_one_entry_costs_no_other(damaged):
    entries = read(rss(post(3), damaged, post(1)))
    assert [(e.title, e.url[-1], e.published_at.day) for e in entries] == [
        (f"Post {n}", str(n), n) for n in (3, 2, 1)
    ]


@pytest.mark.parametrize(
    "around",
    [
        "\ufeff\n\ufeff<?xml version='1.0'?>{}",
        "<br /><b>Warning</b>: on line 3<br />\n<?xml version='1.0'?>{}\n<script>stats()</script>\0",
        "<!-- cached --><?xml version='1.1' encoding='utf-16'?><?xml-stylesheet href='a.xsl'?>{}",
        "<!DOCTYPE rss PUBLIC '-//Netscape Communications//DTD RSS 0.91//EN' 'rss-0.91.dtd'>{}",
        "<?xml version='1.0'?>\n<!-- Not <html>. -->\n<!-- An <rss> feed. -->{}",
        "<!DOCTYPE rss [<!ENTITY eacute '&#233;'>]>{}",
    ],
)
def test_what_surrounds_the_document(around):
    assert read(around.format(rss(post(1, title="Caf&eacute;"))))[0].title == "Café"


@pytest.mark.parametrize(
    ("title", "encoding", "declared", "served"),
    [
        ("“Café” €5", "cp1252", "ISO-8859-1", ""),
        ("“Café” €5", "cp1252", "UTF-8", "utf-8"),
        ("“Café” €5", "utf-8", "ISO-8859-1", "iso-8859-1"),
        ("“Café” €5", "utf-16", "UTF-8", ""),
        ("“Café” €5", "utf-16-le", "UTF-16LE", ""),
        ("Новости", "utf-16-be", "UTF-16BE", ""),
        ("Новости", "koi8-r", "", "koi8-r"),
        ("Новости", "cp1251", "windows-1251", "utf-8"),
        ("朱镕基", "gbk", "gb2312", ""),
        ("港①", "cp932", "Shift_JIS", ""),
        ("港の話", "iso2022_jp", "ISO-2022-JP", ""),
        ("Café", "cp1252", "no-such-encoding", ""),
    ],
)
def test_encodings(title, encoding, declared, served):
    document = f"<?xml version='1.0' encoding='{declared}'?>{rss(post(1, title=title))}"
    assert read(document.encode(encoding), f"text/xml; charset={served}")[0].title == title


def test_a_stray_byte_does_not_garble_the_rest():
    assert read(rss(post(1, title="Новости@")).encode().replace(b"@", b"\x92"))[0].title == "Новости’"


def test_bases_nest():
    document = atom(
        "<title>A</title><link rel='replies' href='/no'/><link href='a'/>",
        "<title>B</title><link xml:base='../x/' href='b'/><content type='html' xml:base='img/'>c</content>",
        attributes="xml:base='https://blog.example.org/notes/'",
    )
    first, second = read(document)
    assert (first.url, second.url) == ("https://blog.example.org/notes/a", "https://blog.example.org/x/b")
    assert second.extras["base"] == "https://blog.example.org/notes/img/"


def test_a_feed_that_is_its_own_base_keeps_its_address_secret():
    content = "<content type='html'>&lt;a href='#note'>1&lt;/a></content>"
    document = (
        f"<feed xml:base='{ADDRESS}'><entry><link href='/post'/>{content}</entry>"
        f"<entry><link href='#top'/>{content}</entry></feed>"
    )
    first, second = map(safe_entry, parse_feed(document.encode(), ADDRESS)[1])
    assert 'href="https://feeds.example.org/post#note"' in first.body
    assert "feeds.example.org" not in repr(second)


def test_no_entry_gives_the_address_away():
    links = [None, "#top", "javascript:alert(1)", ADDRESS, "/public", "?page=2"]
    document = rss(
        *(item(f"T{n}", link) for n, link in enumerate(links)), title=f"Feed of {ADDRESS}", site=ADDRESS
    )
    about, entries = parse_feed(document.encode(), ADDRESS)
    title = about.title
    assert title is None
    assert [entry.url for entry in entries[:5]] == ["", "", "", "", "https://feeds.example.org/public"]
    assert not re.search("hunter2|s3cr3t", repr(entries))


def test_entries_without_links():
    first, second, third = read(
        rss(item("A", guid="https://news.example.org/a"), item("B"), item("C"), item())
    )
    assert first.url == "https://news.example.org/a"
    assert second.url.startswith("https://news.example.org/#") and second.url != third.url


def test_one_date_settles_the_order_of_day_and_month():
    assert [
        e.published_at.month for e in read(rss(post(1, date="14/03/2024"), post(2, date="04/03/2024")))
    ] == [3, 3]


def test_a_useless_published_date_yields_to_updated():
    entries = read(
        atom(
            "<title>A</title><published>0001-01-01T00:00:00Z</published><updated>2024-03-05T00:00:00Z</updated>",
            "<title>B</title><updated>1970-01-01T00:00:00Z</updated>",
        )
    )
    assert [entries[0].published_at.year, entries[1].published_at] == [2024, UNDATED]


def test_enclosures_and_pictures():
    media = (
        "<enclosure url='/a.mp3' type='audio/mpeg' length='12'/><enclosure url='b.mp3' length='lots'/>"
        "<enclosure url='javascript:x'/><m:group xmlns:m='http://search.yahoo.com/mrss/'><m:title>No</m:title>"
        "<m:content url='/a.mp3' type='audio/mpeg'/><m:thumbnail url='https://img.example.org/t.jpg'/></m:group>"
    )
    (entry,) = read(rss(post(1).replace("<title>", media + "<title>")))
    assert entry.enclosures == (
        Enclosure("https://feeds.example.org/a.mp3", "audio/mpeg", 12),
        Enclosure("https://feeds.example.org/private/b.mp3", "audio/mpeg"),
    )
    assert (entry.title, entry.image_url) == ("Post 1", "https://img.example.org/t.jpg")


def test_json_fields_of_the_wrong_type():
    items = [
        {
            "id": 7,
            "title": 1984,
            "url": ["/a"],
            "authors": {"name": "Ada"},
            "tags": "x",
            "date_published": 1709659800,
        },
        None,
        {
            "id": None,
            "title": None,
            "content_text": "1 < 2\0\ud800",
            "author": "Bo",
            "attachments": {"url": "/m"},
        },
        {"id": {}, "title": True, "url": "/c", "tags": [1, None, {}], "attachments": [3], "content_html": 5},
    ]
    first, second, third = read(json.dumps({"version": 1, "title": [], "items": items}))
    assert (first.id, first.title, first.author, first.tags, first.published_at.year) == (
        "7",
        "1984",
        "Ada",
        ("x",),
        2024,
    )
    assert (second.title, second.body, second.author, len(second.enclosures)) == (
        "1 < 2",
        "<p>1 &lt; 2</p>",
        "Bo",
        1,
    )
    assert third.url == "https://feeds.example.org/c"


LAUGHS = "".join(f"<!ENTITY a{n + 1} '{f'&a{n};' * 10}'>" for n in range(9))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        pytest.param(document, cause, id=cause)
        for document, cause in [
            ("", "empty"),
            ("<!doctype html><html><body>Try our <feed>", "web page"),
            ("Rate limit exceeded", "not a feed"),
            ('{"error": "quota"}', "not a JSON Feed"),
            (rss(post(1)).replace("version=", "= "), "beyond repair"),
            ("<opml><body/></opml>", "OPML"),
            (rss(post(1), post(2))[:-40], "cut off"),
            ('{"version": "https://jsonfeed.org/version/1", "items": [{"id": "1', "cut off or damaged"),
            (
                f"<!DOCTYPE rss [<!ENTITY a0 'ha'>{LAUGHS}]>" + rss(post(1, title="&a9;")),
                "nested or external",
            ),
            ("<!DOCTYPE rss [<!ENTITY a SYSTEM 'secret.txt'>]>" + rss(post(1, title="&a;")), "external"),
            (
                f"<!DOCTYPE rss [<!ENTITY a '{'x' * 50_000}'>]>" + rss(post(1, title="&a;" * 50_000)),
                "grow past",
            ),
            (rss("<a>" * 5000 + "</a>" * 5000), "more than 256 deep"),
            ('{"items":' + "[" * 100_000, "nested too deeply"),
            (rss("<item/>" * 20_001), "20,000 entries"),
            (rss("<a/>" * 500_001), "500,000 tags"),
        ]
    ],
)
def test_refusals_name_their_cause(document, cause):
    with pytest.raises((Invalid, TooLarge), match=cause):
        read(document)


@given(st.data())
def test_any_damage_gives_entries_or_a_refusal(data):
    document = rss(post(1, description="<![CDATA[<p>a</p>]]>"), post(2, link="/b")).encode()
    pieces = st.sampled_from(
        [b"<", b">", b"&", b"&#", b"]]>", b"\xff", b"\0", b"'", b"<!--", b"</a>", b"//[", b""]
    )
    for _ in range(3):
        at = data.draw(st.integers(0, len(document)))
        document = document[:at] + data.draw(pieces) + document[at + data.draw(st.integers(0, 5)) :]
    try:
        assert all(entry.title for entry in read(document))
    except Invalid as error:
        assert error.message


def test_real_feeds_agree_with_feedparser():
    files = [path for path in shared("data/feeds").iterdir() if path.suffix in (".rss", ".atom", ".rdf")]
    assert len(files) > 20
    for path in files:
        home = "https://feeds.example.org/feed"
        entries = parse_feed(path.read_bytes(), home)[1]
        others = feedparser.parse(path.read_bytes(), response_headers={"content-location": home}).entries
        others = [other for other in others if other.get("title") or other.get("link")]
        for entry, other in zip(entries, others, strict=True):
            title = " ".join(html.unescape(re.sub("</?(b|sup)>", "", other.get("title", ""))).split())
            assert entry.title == (title or entry.title), path.name
            assert entry.url == other.get("link", entry.url), path.name
            if stated := re.fullmatch(r"(\d+)/(\d+)/(\d+) (\d+):(\d+):(\d+)", other.get("published", "")):
                # feedparser keeps only the year of these.
                moment = tuple(map(int, stated.groups()))
            else:
                moment = other.get("published_parsed") or dict(other).get("updated_parsed")
            assert int(entry.published_at.timestamp()) == (calendar.timegm(moment) if moment else 0), (
                path.name
            )


@pytest.mark.parametrize("name", ["jsonfeed-1.1.json", "jsonfeed-inessential.json"])
def test_real_json_feeds(name):
    data = shared(f"data/feeds/{name}").read_bytes()
    stated = [(one["title"], one["url"], "date_published" in one) for one in json.loads(data)["items"]]
    assert [(entry.title, entry.url, entry.published_at != UNDATED) for entry in read(data)] == stated
