import pytest

from headwater.markup import plain_text, teaser, web_url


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
