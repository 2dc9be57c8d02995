"""A digest as Markdown. Whatever a model or a source wrote is escaped, so every link is made here."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote
from zoneinfo import ZoneInfo

from headwater.config.feed import Feed
from headwater.markup import counted, teaser, web_url
from headwater.runs.digest.summaries import Summary
from headwater.runs.digest.window import DigestSection, DigestStory, DigestWindow
from headwater.timeline.entry import Entry

# How many subscriptions are named with their counts, and how many that were down.
_NAMED, _NAMED_DOWN = 8, 4
_NAME_LENGTH = 40
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]|^[#=+-]|(?<=^\d)[.)]")


def title_of(feed: Feed, window: DigestWindow) -> str:
    return f"{feed.title}, {window.until.astimezone(_zone(feed)):%Y-%m-%d %H:%M}"


def coverage_of(window: DigestWindow, sentences: Sequence[Summary]) -> str:
    listed = sum(story.count for story in window.stories)
    clauses = [f"listed {listed:,} of {counted(window.total, 'entry', 'entries')}"]
    if sentences:
        clauses.append(f"summarised {counted(len(sentences), 'story', 'stories')}")
    if window.unavailable:
        clauses.append(f"{counted(len(window.unavailable), 'stream')} unavailable")
    return "; ".join(clauses)


def link_of(entry: Entry) -> str:
    """Its URL, with nothing in it that would end a Markdown link."""
    return web_url(quote(entry.url, safe="%/:?#@!$&'()*+,;=[]")) or ""


def markdown_of(feed: Feed, window: DigestWindow, sentences: Sequence[Summary]) -> str:
    since = f"{window.since.astimezone(_zone(feed)):%Y-%m-%d %H:%M %Z}"
    blocks = [
        *map(_sentence, sentences),
        f"{counted(window.total, 'new entry', 'new entries')} since {since}.",
    ]
    for part in window.parts:
        if part.stories:
            blocks += [f"## {_name(part.title)}", "\n".join(_bullets(part))]
    if rest := [part for part in window.parts if not part.stories]:
        lines = [f"- {_name(part.title)}: {part.count:,}" for part in rest[:_NAMED]]
        if others := rest[_NAMED:]:
            lines.append(f"- {counted(len(others), 'other')}: {sum(part.count for part in others):,}")
        blocks += ["## The rest", "\n".join(lines)]
    if down := window.unavailable:
        lines = [
            f"- {_name(note.stream_title or note.source)}: {_escape(teaser(note.message, 80))}"
            for note in down[:_NAMED_DOWN]
        ]
        lines += [f"- and {len(down) - _NAMED_DOWN:,} more"] if down[_NAMED_DOWN:] else []
        blocks += ["## Could not be read", "A later digest covers what these had.", "\n".join(lines)]
    return "\n\n".join(blocks)


def _sentence(sentence: Summary) -> str:
    sources = (_linked(_name(entry.stream_title or entry.source), entry) for entry in sentence.reports)
    return f"{_escape(sentence.text)} ({', '.join(sources)})"


def _bullets(part: DigestSection) -> Iterator[str]:
    yield from (_bullet(story, named=part.kind != "subscription") for story in part.stories)
    if unlisted := part.count - sum(story.count for story in part.stories):
        yield f"- and {unlisted:,} more"


def _bullet(story: DigestStory, *, named: bool) -> str:
    lead, others = story.reports[0], story.count + story.twins - 1
    source = f" · {_name(lead.stream_title or lead.source)}" if named else ""
    return f"- {_linked(_escape(lead.title), lead)}{source}{f' and {others:,} more' if others else ''}"


def _linked(text: str, entry: Entry) -> str:
    # Unescaped, `&copy;` in a URL would be read as a character.
    return f"[{text}](<{link.replace('&', '&amp;')}>)" if (link := link_of(entry)) else text


def _name(title: str) -> str:
    return _escape(teaser(title, _NAME_LENGTH))


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _zone(feed: Feed) -> ZoneInfo:
    return ZoneInfo(feed.definition.timezone or "UTC")
