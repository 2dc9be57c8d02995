import base64
import io
import random

import lxml.html
import pytest
from PIL import Image

from headwater.catalog.enrich.sanitise import MAX_BODY_LENGTH
from headwater.markup import sanitize
from headwater.protocols.mail.message import fields_of, list_of, parse
from tests.support.mail import mail


def picture(side):
    noise = Image.frombytes("RGB", (side, side), random.Random(1).randbytes(3 * side * side))
    noise.save(file := io.BytesIO(), "PNG", compress_level=0)
    return file.getvalue()


def body(message):
    markup = fields_of(parse(bytes(message)))["body"]
    assert sanitize(markup) == markup and len(markup) < MAX_BODY_LENGTH
    return lxml.html.fragment_fromstring(markup, create_parent=True)


@pytest.mark.parametrize(
    ("headers", "named"),
    [
        ("List-Id: =?utf-8?q?B=C3=BCro?= <News.Example.org>", ("list:news.example.org", "Büro")),
        ('List-Id: <t.example>\nFrom: "Tides, weekly" <a@b.example>', ("list:t.example", "Tides, weekly")),
        (
            "List-Id: 0123456789abcdefmc list <1.example>\nFrom: Gull <a@b.example>",
            ("list:1.example", "Gull"),
        ),
        ("From: Zoë <ZOE@example.org>", ("from:zoe@example.org", "Zoë")),
        ("From: a@b.example", ("from:a@b.example", "a@b.example")),
        ("Subject: nobody", ("from:unknown", "Unknown sender")),
    ],
)
def test_the_list_of_a_mail(headers, named):
    assert list_of(parse(headers.encode() + b"\n\n")) == named


def test_attached_pictures_are_inline_and_a_large_one_is_shrunk():
    message = mail("Boats", '<img src="cid:small%40x"><p>Text</p><img src="cid:large"><img src="cid:bad">')
    for name, data in {"small@x": picture(2), "large": picture(700), "bad": b"<svg/>"}.items():
        message.add_related(data, "image", "png", cid=f"<{name}>")
    message.add_attachment(picture(3), "image", "png", filename="unnamed.png")
    found = body(message)
    sizes = [
        Image.open(io.BytesIO(base64.b64decode(src.partition(",")[2]))).width for src in found.xpath("//@src")
    ]
    assert sizes == [2, 700, 3] and "cannot be shown" in found.text_content()


def test_trackers_go_and_pictures_stay():
    trackers = [
        '<img src="https://t.example/a.png" width="1" height="1" alt="logo">',
        '<img src="https://t.example/a.jpg" style="height: 1px !important">',
        '<div style="display: none"><img src="https://t.example/b.jpg" width="600"></div>',
        '<a href="https://t.example/"><img src="https://t.example/wf/open?u=7"></a>',
        '<img src="https://t.example/e.gif?u=7"><image src="https://t.example/c.gif">',
        '<noscript><img src="https://t.example/n.gif"></noscript><img srcset="https://t.example/s.gif">',
        '<video poster="https://t.example/p.gif" src="https://t.example/v.mp4"></video>',
    ]
    message = mail("News", "".join(trackers) + '<img src="https://c.example/1?w=6&h=4" width="600">')
    assert body(message).xpath("//img/@src | //@poster") == ["https://c.example/1?w=6&h=4"]


def test_layout_tables_go_and_data_stays():
    data = "<table><tr><td>High</td><td>6</td></tr><tr><td>Low</td><td>1</td></tr></table>"
    found = body(mail("Tides", f"<title>Hidden</title><table><tr><td>Hello</td><td>{data}</td></tr></table>"))
    assert found.xpath("//td/text()") == ["High", "6", "Low", "1"] and found[0].text == "Hello"


def test_the_copy_on_the_web():
    linked = mail(
        "A",
        '<a href="https://a.example/off">Unsubscribe</a><a href="https://a.example/1">View in browser</a>',
    )
    plain = (
        b"Subject: B\n\nView this post on the web at https://b.example/p/2\n\nSee <https://c.example/?a&b>."
    )
    assert [fields_of(parse(bytes(one)))["url"] for one in (linked, plain, mail("C"))] == [
        "https://a.example/1",
        "https://b.example/p/2",
        None,
    ]
    assert body(plain).xpath("//a/@href")[-1] == "https://c.example/?a&b"
