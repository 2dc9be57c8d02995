import random

import lxml.html
import pytest

from headwater.markup import plain_text, sanitize

BASE = "https://a.example/post/"
REL = ' rel="noopener noreferrer nofollow"'
BLANK = "data:image/gif;base64,R0lGODlhAQABAAAAACw="
HALF = "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>"

LAZY = [
    '<img src="spinner.gif" data-src="p.jpg">',
    "<IMG DATA-LAZY-SRC=p.jpg SRC=blank.gif width=1 height=1>",
    '<img src="https://a.example/small.jpg" data-original="p.jpg" title="a > b">',
    f'<img src="{BLANK}" srcset="s.jpg 400w, p.jpg 1600w, huge.jpg 4000w">',
    '<img src="data:image/svg+xml,%3Csvg%3E" data-srcset="s.jpg, p.jpg 2x">',
    '<img src="https://a.example/placeholder.png" srcset="p.jpg 800w">',
    '<picture><source srcset="p.jpg 2x"><img></picture>',
    f'<img src="{BLANK}"><noscript><img src="p.jpg"></noscript>',
    '<noscript><img src="p.jpg"></noscript><img data-src="p.jpg">',
    '<amp-img src="p.jpg"></amp-img>',
    '<img src="p.jpg" data-url="https://a.example/share"><noscript><img src="t.gif" width="1"></noscript>',
]
YOUTUBE = "https://www.youtube.com/watch?v=abcdefghijk"
FRAMES = {
    '<iframe src="https://video.example/embed/1?a=1&copy=2"></iframe>': "https://video.example/embed/1?a=1&copy=2",
    '<iframe src="//www.youtube-nocookie.com/embed/abcdefghijk?start=9"/>': YOUTUBE + "&t=9",
    '<iframe src="about:blank" data-src="https://player.vimeo.com/video/7?h=k">x</iframe>': "https://vimeo.com/7/k",
    '<lite-youtube videoid="abcdefghijk"></lite-youtube>': YOUTUBE,
    '<object><param name="movie" value="http://youtube.com/v/abcdefghijk"><embed src="x"></object>': YOUTUBE,
    '<embed src="plan.pdf">': BASE + "plan.pdf",
}
PLAYERS = [
    '<video autoplay preload="auto" poster="p.jpg" src="v.mp4">Get a browser</video>',
    '<video><source data-src="v.mp4" type="video/mp4"><source src="v.webm"></video>',
    '<audio src="v.mp4"/>',
]
FORMULAS = [
    HALF,
    HALF.replace("<", "<mml:").replace("<mml:/", "</mml:"),
    f'<span>{HALF}<span class="katex-html" aria-hidden="true"><span>2</span><span>1</span></span></span>',
    HALF.replace("</math>", "<annotation>\\frac12</annotation></math>")
    + '<img class="mwe-math-fallback-image">',
]
NOTES = [
    '<sup id="r"><a href="#n:1">1</a></sup><p id="n:1">Note <a href="#r">back</a></p>',
    f'<a name="r" href="{BASE}#%C3%A9">1</a><section><a href="/post#r" id="é">back</a></section>',
]
HOSTILE = [
    '<iframe src="javascript:x()"></iframe>',
    '<video src="javascript:x()" poster="javascript:x()" onplay="x()"></video>',
    '<img data-src="javascript:x()//." onerror="x()">',
    f'<a class="embed" data-frame="x()" href="data:text/html,x()">a</a><img src="{BLANK}">',
    '<img src="data:image/svg+xml;base64,x()">',
    '<math href="javascript:x()"><mtext><table><mglyph><style><img src onerror="x()"></style></math>',
    '<noscript><img src="a.png" title="</noscript><img src onerror=x()>"></noscript>',
]


def shown(markup):
    return lxml.html.fragment_fromstring(sanitize(markup + "<p>After</p>", BASE), create_parent=True)


def test_sanitize_keeps_content_and_drops_what_acts():
    dirty = (
        '<p onclick="x()">Hi<script>x()</script> <a href="javascript:x()">a</a><img src="i.png"><input></p>'
    )
    assert sanitize(dirty, BASE) == f'<p>Hi <a{REL}>a</a><img src="{BASE}i.png"></p>'
    assert "sign-out" not in sanitize('<img src="/-/sign-out">')


def test_endless_nesting_is_reduced_to_its_text():
    assert sanitize("<div>" * 200_000 + "a &lt;b&gt;") == "<p>a &lt;b&gt;</p>"


@pytest.mark.parametrize("markup", LAZY)
def test_a_lazy_picture_shows_once(markup):
    assert shown(markup).xpath("//img[not(@width)]/@src") == [BASE + "p.jpg"]


@pytest.mark.parametrize("markup", FRAMES)
def test_a_frame_becomes_a_link(markup):
    body = shown(markup)
    assert body.xpath("//a[@class='embed']/@href") == [FRAMES[markup]]
    assert body[-1].text == "After" and not body.xpath("//iframe | //object | //embed")


def test_a_drawing_leaves_a_note_and_an_icon_nothing():
    drawings = '<svg width="600"><title>Tides</title><path/></svg><svg width="16"><title>Share</title></svg>'
    assert sanitize(drawings) == "<em>[Drawing on the original page: Tides]</em>"


def test_a_hidden_frame_leaves_nothing():
    assert sanitize('<iframe src="https://t.example/" width="0" height="0"></iframe>') == ""


@pytest.mark.parametrize("markup", PLAYERS)
def test_a_player_waits_to_be_pressed_and_holds_a_link(markup):
    player, after = shown(markup)
    assert player.get("preload") == "none" and "controls" in player.attrib and "autoplay" not in player.attrib
    assert player.xpath(".//@src")[0] == player.xpath(".//a/@href")[0] == BASE + "v.mp4"
    assert after.text == "After"


@pytest.mark.parametrize("markup", FORMULAS)
def test_a_formula_shows_once(markup):
    clean = sanitize(markup)
    assert HALF in clean and "<img" not in clean
    assert plain_text(markup) == plain_text(clean) == "1/2"


def test_formulas_as_text():
    root = "<msqrt><msup><mi>x</mi><mn>2</mn></msup><mo>&lt;</mo><mn>1</mn></msqrt>"
    assert plain_text(f"<math><mfrac>{root}<mn>10</mn></mfrac></math>") == "(√(x^2<1))/10"
    assert sanitize('<script type="math/tex; mode=display">a<b</script>') == "<code>a&lt;b</code>"


@pytest.mark.parametrize("markup", NOTES)
def test_footnotes_stay_inside_and_no_other_id_does(markup):
    body = shown(markup + '<a id="toast" href="#elsewhere">on the page</a>')
    *inside, outside = body.xpath("//a/@href")
    assert sorted(inside) == sorted("#" + id for id in body.xpath("//@id")) and len(inside) == 2
    assert outside == BASE + "#elsewhere"


@pytest.mark.parametrize("markup", HOSTILE)
def test_nothing_that_acts_survives_a_repair(markup):
    assert not [value for value in shown(markup).xpath("//@*") if "x()" in value]


def test_sanitising_again_changes_nothing():
    broken = ['<font id="z"><a href="#z">z</a></font>', "<video>", "</video>", "<noscript>", "<p>", "<img>"]
    parts = [*LAZY, *FRAMES, *PLAYERS, *FORMULAS, *NOTES, *HOSTILE[:5], *broken]
    chance = random.Random(1)
    for _ in range(500):
        markup, base = " ".join(chance.choices(parts, k=4)), chance.choice([BASE, None])
        clean = sanitize(markup, base)
        assert sanitize(clean, base) == clean, markup
