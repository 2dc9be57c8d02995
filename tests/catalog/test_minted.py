import lxml.html
import pytest

from headwater.catalog.minted import render

READ = ["https://news.example/a?x=1&y=2", "https://de.example/Köln_(Stadt)"]


def targets(markdown):
    return [
        link for _, _, link, _ in lxml.html.fragment_fromstring(render(markdown, READ), "div").iterlinks()
    ]


@pytest.mark.parametrize("form", ["[text]({})", "<{}>", "See {}.", "[text][r]\n\n[r]: {}", "|a|\n|-|\n|{}|"])
@pytest.mark.parametrize("url", READ)
def test_a_url_that_was_read_is_a_link(form, url):
    assert targets(form.format(url)) == [url]


@pytest.mark.parametrize(
    "markdown",
    [
        "[text](https://evil.example/?d=secret)",
        f"[text]({READ[0]}&d=secret) {READ[0]}#secret",
        "<https://evil.example> https://evil.example <a@evil.example>",
        f"![text]({READ[0]})",
        "[![text](https://evil.example/i.png)](https://evil.example)",
        '<img src="https://evil.example/i.png"> <a href="https://evil.example">text</a>',
        "[a](javascript:x()) [b](/api/v1/feeds) [c](//evil.example) [d](mailto:a@evil.example) [e]()",
        "> " * 500 + "[text](https://evil.example)",
    ],
)
def test_nothing_else_is_a_link_or_an_image(markdown):
    assert targets(markdown) == []


def test_the_words_stay():
    html = render("![A lamp](https://evil.example/i.png) is [cheap](https://evil.example) <b>\0", READ)
    assert html == "<p>A lamp is cheap &lt;b&gt;</p>\n"
