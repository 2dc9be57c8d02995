"""A message as each service takes it. Foreign text mentions nobody, and none of it is read as markup."""

import html
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from yarl import URL

from headwater.markup import teaser
from headwater.runs.alerts.message import Headline, Message
from headwater.runs.alerts.webhook import Destination

MAX_LISTED = 10
_MAX_LINK_LENGTH = 600
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f]")
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>#\[\]():-]")
# This cannot be seen, and keeps an @ or a / from being read together with the name after it.
WORD_JOINER = "\u2060"

Post = tuple[URL, dict[str, Any]]


def post_for(destination: Destination, message: Message) -> Post:
    """Where to post which JSON."""
    return _POSTS[destination.webhook.format](destination, message)


def heading(message: Message) -> str:
    title, count = _line(message.title, 100) or "Headwater", len(message.headlines)
    return f"{count:,} new in {title}" if count > 1 else title


def subject(message: Message) -> str:
    """For a notification or a mail, where a lone headline matters more than its feed."""
    return _title(message.headlines[0]) if len(message.headlines) == 1 else heading(message)


def as_text(
    message: Message,
    limit: int,
    escape: Callable[[str], str] = str,
    link: str = "{}",
    listed: int = MAX_LISTED,
    encoding: str = "utf-16-le",
) -> str:
    """The heading and as many headlines as fit in `limit` bytes of `encoding`. The rest are counted."""

    def paragraph(words: str, url: str | None) -> str:
        return "\n".join(filter(None, (escape(words), (url := _link(url)) and link.format(url))))

    top = escape(heading(message))
    parts = [paragraph(_words(one), one.url) for one in message.headlines[:listed]]
    body, length = _CONTROLS.sub("", message.text), limit
    while True:
        left = len(message.headlines) - len(parts)
        ending = paragraph(f"And {left:,} more." if left else teaser(body, length), message.link)
        text = "\n\n".join(filter(None, (top, *parts, ending if left or message.text else "")))
        if len(text.encode(encoding)) <= limit or length < 10:
            return text
        if parts:
            parts.pop()
        else:
            length = length * 3 // 4


def _json(destination: Destination, message: Message) -> Post:
    kind = "entries" if message.headlines else "test"
    body = {"type": kind, "feed": message.feed, "title": message.title, "items": message.headlines}
    return destination.url, {"type": "digest", **message.digest} if message.digest else body


def _ntfy(destination: Destination, message: Message) -> Post:
    root, _, topic = destination.url.path.rstrip("/").rpartition("/")
    # ntfy takes 8 KB in all, and JSON can double the text. A title that opens the text is not repeated.
    title, text = subject(message), as_text(message, 3000, encoding="utf-8")
    body = {"topic": topic, "title": title, "message": text.removeprefix(f"{title}\n\n")}
    # A message that is sent again then replaces the first.
    body["sequence_id"] = message.id
    if click := _link(message.headlines[0].url if len(message.headlines) == 1 else message.link):
        body["click"] = click
    return destination.url.with_path(f"{root}/", keep_query=True), body


def _slack(destination: Destination, message: Message) -> Post:
    blocks: list[dict[str, Any]] = []

    def add(words: str, url: str | None = None) -> None:
        # A section has 3,000 characters, and an entity takes up to five for one.
        escaped = html.escape(words, quote=False)
        text = escaped if len(escaped) <= 3000 else html.escape(teaser(words, 590), quote=False)
        blocks.append({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}})
        if url := _link(url):
            link = {"type": "mrkdwn", "text": f"<{url.replace('&', '&amp;')}>", "verbatim": True}
            blocks.append({"type": "context", "elements": [link]})

    add(heading(message))
    for one in message.headlines[:MAX_LISTED]:
        add(_words(one), one.url)
    if (left := len(message.headlines) - MAX_LISTED) > 0 or message.text:
        add(teaser(message.text, 2800) or f"And {left:,} more.", message.link)
    notification = html.escape(_without_mentions(subject(message)), quote=False)
    return destination.url, {"text": notification, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _discord(destination: Destination, message: Message) -> Post:
    def escape(text: str) -> str:
        return _DISCORD_MARKUP.sub(r"\\\g<0>", _without_mentions(text))

    body = {"content": as_text(message, 2 * 2000, escape, "<{}>"), "allowed_mentions": {"parse": []}}
    # Without `wait`, Discord reports no error for a message that it loses.
    return destination.url.update_query(wait="true"), body


def _telegram(destination: Destination, message: Message) -> Post:
    def escape(text: str) -> str:
        return re.sub(r"(?<!\S)/", f"/{WORD_JOINER}", _without_mentions(text))

    return destination.url, {
        "chat_id": destination.webhook.chat,
        "text": as_text(message, 2 * 4096, escape),
        "link_preview_options": {"is_disabled": len(message.headlines) != 1},
    }


_POSTS = {"json": _json, "ntfy": _ntfy, "slack": _slack, "discord": _discord, "telegram": _telegram}


def _line(text: str, length: int) -> str:
    return teaser(" ".join(_CONTROLS.sub("", text).split()), length)


def _title(headline: Headline) -> str:
    return _line(headline.title, 200) or "Untitled"


def _words(headline: Headline) -> str:
    by = "written by a model" if headline.by_model else _line(headline.stream_title or "", 60)
    line = f"{_title(headline)} · {by}" if by else _title(headline)
    if not headline.reason or headline.reason == headline.title:
        return line
    return f"{line}\nWhy: {_line(headline.reason, 240)}"


def _link(url: str | None) -> str | None:
    """The address, with nothing left in it that could end a link early."""
    quoted = quote(url or "", safe="%/:?#@!$&'()+,;=")
    return quoted if quoted.startswith(("http://", "https://")) and len(quoted) <= _MAX_LINK_LENGTH else None


def _without_mentions(text: str) -> str:
    return text.replace("@", f"@{WORD_JOINER}")
