"""A digest as Markdown. Whatever a model or a source wrote is escaped, so every link is made here."""

import re
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from headwater.feeds.definition import Feed
from headwater.markup import web_url
from headwater.runs.digest.summaries import Part
from headwater.runs.digest.window import Story, Window
from headwater.timeline.contract import Note

# In characters. Past it, the remaining parts keep their summaries and count their entries.
MAX_LINKS_LENGTH = 400_000

_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]|^[#=+-]|(?<=^\d)[.)]")


def title_of(feed: Feed, window: Window) -> str:
    return f"{feed.title}, {window.marks.until.astimezone(_zone(feed)):%Y-%m-%d %H:%M}"


def coverage_of(window: Window) -> str:
    count = len(window.stories)
    clauses = [f"summarised {count:,} of {_counted(count, 'entry', 'entries')}"]
    if window.repeats:
        clauses.append(f"{_counted(window.repeats, 'repeat', 'repeats')} left out")
    if window.unavailable:
        clauses.append(f"{_counted(len(window.unavailable), 'stream', 'streams')} unavailable")
    return "; ".join(clauses)


def link_of(story: Story) -> str | None:
    """The story's URL, with nothing in it that would end a Markdown link."""
    return web_url(quote(story.url, safe="%/:?#@!$&'()*+,;=[]"))


def markdown_of(feed: Feed, window: Window, overview: str, parts: Sequence[Part]) -> str:
    since = _moment(feed, window.since)
    if parts:
        blocks = [
            _escape(overview),
            f"{_counted(len(window.stories), 'new entry', 'new entries')} since {since}.",
        ]
    elif window.unavailable:
        blocks = [f"Nothing to report since {since}, but not every stream could be read."]
    else:
        blocks = [f"Nothing to report: no new entries since {since}."]
    if window.unavailable:
        blocks += [
            "## Unavailable",
            "These streams could not be read in full. A later digest covers what they had.",
            "\n".join(map(_trouble, window.unavailable)),
        ]
    length = 0
    for number, part in enumerate(parts, 1):
        links = "\n".join(map(_bullet, part.stories))
        length += len(links)
        if length > MAX_LINKS_LENGTH:
            links = f"{_counted(len(part.stories), 'entry', 'entries')}, not listed for lack of room."
        heading = (
            [f"## Part {number} of {len(parts)}", _escape(part.summary)] if len(parts) > 1 else ["## Entries"]
        )
        blocks += [*heading, links]
    return "\n\n".join(blocks)


def _trouble(note: Note) -> str:
    stream = f"{note.source}:{note.selector}"
    return "- " + _escape(f"{note.stream_title or note.source} ({stream}): {note.message}")


def _bullet(story: Story) -> str:
    title, link = _escape(story.title), link_of(story)
    # Unescaped, `&copy;` in a URL would be read as a character.
    linked = f"[{title}](<{link.replace('&', '&amp;')}>)" if link else title
    return f"- {linked} · {_escape(story.stream)}"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _moment(feed: Feed, moment: datetime) -> str:
    return f"{moment.astimezone(_zone(feed)):%Y-%m-%d %H:%M %Z}"


def _zone(feed: Feed) -> ZoneInfo:
    return ZoneInfo(feed.definition.timezone or "UTC")
