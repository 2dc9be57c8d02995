import pytest

from headwater.markup import plain_text, sanitize, teaser, web_url


def test_sanitize_keeps_content_and_drops_what_acts():
    dirty = (
        '<p onclick="x()">Hi<script>x()</script> <a href="javascript:x()">a</a><img src="i.png"><input></p>'
    )
    assert sanitize(dirty, "https://a.example/post/") == (
        '<p>Hi <a rel="noopener noreferrer nofollow">a</a><img src="https://a.example/post/i.png"></p>'
    )
    assert sanitize('<img src="/-/sign-out">') == "<img>"


def test_endless_nesting_is_reduced_to_its_text():
    assert sanitize("<div>" * 200_000 + "a &lt;b&gt;") == "<p>a &lt;b&gt;</p>"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>One</p><p>t<b>w</b>o</p>", "One two"),
        ("a &lt;b&gt; &amp; c < d", "a <b> & c < d"),
        ("<style>p{}</style>x<!-- y -->", "x"),
    ],
)
def test_plain_text(markup, text):
    assert plain_text(markup) == text


def test_teaser():
    assert teaser("one two three", 10) == "one two…"
    assert teaser("短" * 20, 10) == "短" * 9 + "…"


def test_only_web_urls_become_links():
    assert web_url(" /a ", "https://a.example/b") == "https://a.example/a"
    assert web_url("javascript:x()", "https://a.example/") is None
    assert web_url("//[", "https://a.example/") is None
