from datetime import UTC, datetime

import lxml.html
import pytest

from headwater.errors import Unavailable
from headwater.net.client import Reply
from headwater.protocols.rss.article import extract
from headwater.timeline.entry import Entry

URL = "https://a.example/post/"
OPENING = "<p>The harbour board met on Monday and agreed to deepen the eastern channel before the winter.</p>"
TEXT = OPENING + "".join(
    f"<p>Pilots asked for the work {n} times, because larger ferries touch the mud at spring tides.</p>"
    for n in range(9)
)
COOKIES = "<p>We and our partners use cookies to improve your visit. By going on, you consent to that.</p>"


def article(page, body="Short.", title="Channel"):
    entry = Entry(id="1", published_at=datetime.now(UTC), title=title, url=URL, body=body)
    reply = Reply(200, {}, f"<html><body><article>{page}</article></body></html>".encode(), URL)
    return lxml.html.fragment_fromstring(extract(reply, entry), create_parent=True)


def test_code_formulas_players_and_lazy_pictures_come_through():
    found = article(
        f"{TEXT}<p>Call <code>depth()</code> with <math><msup><mi>x</mi><mn>2</mn></msup></math> first.</p>"
        "<pre><code>for buoy in buoys:\n    check(buoy)</code></pre>"
        "<table><tr><th>Tide</th><th>Metres</th></tr><tr><td>High</td><td>6</td></tr></table>"
        '<iframe src="https://video.example/embed/1"></iframe><iframe src="https://ads.example/1"></iframe>'
        '<video><source src="v.mp4"></video><p><img src="blank.gif" data-lazy-src="p.jpg"></p>'
        "<p>Dredging starts in June and should take eleven weeks, if the weather holds.</p>"
    )
    assert [p.text_content() for p in found.xpath("//p[code][math/msup]")] == ["Call depth() with x2 first."]
    assert [pre.text_content() for pre in found.iter("pre")] == ["for buoy in buoys:\n    check(buoy)"]
    assert found.xpath("//td/text()") == ["High", "6"]
    assert found.xpath("//a[@class='embed']/@href") == ["https://video.example/embed/1"]
    assert found.xpath("//@src") == [URL + "v.mp4", URL + "p.jpg"]


def test_wrapped_players_captions_and_footnotes_come_through():
    found = article(
        f'{TEXT}<figure class="wp-block-embed"><div class="embed-wrapper">'
        '<iframe src="https://video.example/embed/1"></iframe></div></figure>'
        '<figure><img src="p.jpg"><figcaption class="caption">The new crane.</figcaption></figure>'
        '<p>It is nine metres deep<sup id="r"><a href="#n">1</a></sup> along the whole quay.</p>'
        '<ol><li id="n"><p>That is at low tide, and in calm weather. <a href="#r">back</a></p></li></ol>'
    )
    assert found.xpath("//a/@href") == ["https://video.example/embed/1", "#in-n", "#in-r"]
    assert found.xpath("//@id") == ["in-r", "in-n"] and "The new crane." in found.text_content()


def test_the_feeds_picture_is_kept_and_not_doubled():
    body = f'<img src="{URL}gulls-300x200.png">'
    assert article(TEXT, body).xpath("//@src") == [URL + "gulls-300x200.png"]
    assert article(f'{TEXT}<img src="gulls.png">{OPENING}', body).xpath("//@src") == [URL + "gulls.png"]


@pytest.mark.parametrize(
    ("page", "body", "cause"),
    [
        (COOKIES, TEXT, "cookie notice"),
        ("<p>We use cookies. " + "They help us to run this site well. " * 15, "Short.", "cookie notice"),
        (COOKIES * 30, "Short.", "cookie notice"),
        ("<p>Wir verwenden Cookies, um Ihnen das beste Erlebnis zu bieten.</p>", "", "cookie notice"),
        ("<p>Please enable JavaScript so that we can see that you are human.</p>", "Short.", "robots"),
        (OPENING + "<p>Subscribe to continue reading this and all our stories.</p>", OPENING, "subscribe"),
        ("<p>Sorry, the page you asked for does not exist. Try our search.</p>", "Short.", "error page"),
        ("<p>Our shop sells mugs, shirts and posters of every lighthouse.</p>" * 30, TEXT, "does not hold"),
        (OPENING, OPENING + "<p>And a little more.</p>", "no more than"),
    ],
    ids=range(9),
)
def test_a_page_that_is_worse_than_the_entry_is_refused(page, body, cause):
    with pytest.raises(Unavailable, match=cause):
        article(page, body)


def test_an_article_may_be_about_cookies():
    recipe = "".join(f"<p>Bake cookie tray {n} until the edges of the cookies brown.</p>" for n in range(9))
    assert "tray 8" in article(recipe, "A favourite from our grandmother.", "Oat cookies").text_content()
    opening = "<p>Regulators ruled that cookie banners must offer refusal as plainly as consent.</p>"
    page = opening + "".join(
        f"<p>Site {n} set a cookie without consent, and was fined.</p>" for n in range(9)
    )
    assert "Site 8" in article(page, opening, "Cookie banners").text_content()
