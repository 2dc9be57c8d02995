"""A digest as Markdown. Whatever a model or a source wrote is escaped, so every link is made here."""

import re
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from headwater.catalog.service import MAX_MINTED_LENGTH
from headwater.config.feed import Feed
from headwater.markup import counted, web_url
from headwater.runs.digest.summaries import Part
from headwater.runs.digest.window import Story, Window
from headwater.timeline.contract import Note

_CUT = "\n\nAll entries were summarised, but this digest is too long to list the oldest of them."
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]|^[#=+-]|(?<=^\d)[.)]")


def title_of(feed: Feed, window: Window) -> str:
    return f"{feed.title}, {window.marks.until.astimezone(_zone(feed)):%Y-%m-%d %H:%M}"


def coverage_of(window: Window) -> str:
    count = len(window.stories)
    clauses = [f"summarised {count:,} of {counted(count, 'entry', 'entries')}"]
    if window.repeats:
        clauses.append(f"{counted(window.repeats, 'repeat')} left out")
    if window.unavailable:
        clauses.append(f"{counted(len(window.unavailable), 'stream')} unavailable")
    return "; ".join(clauses)


def link_of(story: Story) -> str | None:
    """The story's URL, with nothing in it that would end a Markdown link."""
    return web_url(quote(story.url, safe="%/:?#@!$&'()*+,;=[]"))


def markdown_of(feed: Feed, window: Window, overview: str, parts: Sequence[Part]) -> str:
    since = _moment(feed, window.since)
    if parts:
        blocks = [
            _escape(overview),
            f"{counted(len(window.stories), 'new entry', 'new entries')} since {since}.",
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
    return _fitted("\n\n".join(blocks), parts)


def _fitted(head: str, parts: Sequence[Part]) -> str:
    """Adds the parts. If an item cannot hold it all, the oldest links go first, and then the oldest parts."""
    summaries = [f"## Part {n} of {len(parts)}\n\n{_escape(part.summary)}" for n, part in enumerate(parts, 1)]
    if len(parts) == 1:
        summaries = ["## Entries"]
    limit = MAX_MINTED_LENGTH - len(_CUT)
    room = limit - len(head) - sum(len(summary) + 4 for summary in summaries)
    blocks = [head]
    for summary, part in zip(summaries, parts, strict=True):
        links = "\n".join(map(_bullet, part.stories))
        room -= len(links)
        blocks += [summary, links] if room >= 0 else [summary]
    text = "\n\n".join(blocks)
    return text if room >= 0 else text[:limit] + _CUT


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


def _moment(feed: Feed, moment: datetime) -> str:
    return f"{moment.astimezone(_zone(feed)):%Y-%m-%d %H:%M %Z}"


def _zone(feed: Feed) -> ZoneInfo:
    return ZoneInfo(feed.definition.timezone or "UTC")
