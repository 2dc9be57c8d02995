"""Markdown that a model wrote, as HTML that cannot carry data out.

What the model read may have told it to put a secret into a URL. So there is no raw HTML and no image,
and a link is made only for a URL that it read, exactly as it read it.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from markdown_it import MarkdownIt
from markdown_it.token import Token

from headwater.markup import sanitize, storable, web_url

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_BARE_URL = re.compile(r"https?://[^\s<>]+")


def render(markdown: str, allowed_urls: Collection[str]) -> str:
    allowed = {_MARKDOWN.normalizeLink(url): url for url in map(storable, allowed_urls) if web_url(url)}
    blocks = _MARKDOWN.parse(storable(markdown))
    for block in blocks:
        if block.children:
            block.children = list(_inline(block.children, allowed))
    return sanitize(_MARKDOWN.renderer.render(blocks, _MARKDOWN.options, {}))


def _inline(tokens: list[Token], allowed: Mapping[str, str]) -> Iterator[Token]:
    links: list[str | None] = []
    for token in tokens:
        if token.type == "image":
            yield _text(token.content)
        elif token.type == "link_open":
            links.append(url := allowed.get(str(token.attrs["href"])))
            if url:
                yield _link(url)
        elif token.type == "link_close":
            if links.pop():
                yield token
        elif token.type == "text" and not any(links):
            yield from _linked(token.content, allowed)
        else:
            yield token


def _linked(text: str, allowed: Mapping[str, str]) -> Iterator[Token]:
    done = 0
    for bare in _BARE_URL.finditer(text):
        for written in (bare[0], bare[0].rstrip(".,;:!?"), bare[0].rstrip(".,;:!?)]\"'")):
            if url := allowed.get(_MARKDOWN.normalizeLink(written)):
                yield from (
                    _text(text[done : bare.start()]),
                    _link(url),
                    _text(written),
                    Token("link_close", "a", -1),
                )
                done = bare.start() + len(written)
                break
    yield _text(text[done:])


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _link(url: str) -> Token:
    return Token("link_open", "a", 1, attrs={"href": url})
