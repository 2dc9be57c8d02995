"""Items as Markdown files with front matter."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from markdownify import MarkdownConverter

from headwater.errors import Invalid
from headwater.markup import plain_text
from headwater.timeline.entry import ENTRY_ID, MODEL_SUMMARY, SUMMARY_MODEL, Entry

_NAME_LENGTH = 50


class Exported(NamedTuple):
    written: int
    # The names of the files that were left as they are.
    edited: list[str]


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: Any) -> str:
        # Before a link, `!` would make it an image.
        return re.sub(r"!\Z", r"\\!", super().escape(text, parent_tags))  # type: ignore[misc]

    def convert_pre(self, el: Any, text: str, parent_tags: Any) -> str:
        # The fence is longer than any run of backticks in the code, which would otherwise end the block.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        code = text.strip("\n")
        return f"\n\n{fence}\n{code}\n{fence}\n\n"


_CONVERTER = _Converter(heading_style="atx", bullets="-", escape_misc=True)


def to_markdown(item: Entry) -> str:
    front = {
        "title": item.title,
        "source": item.source,
        "stream": item.stream_title,
        "author": item.author,
        "date": item.published_at.isoformat(),
        "url": item.url,
        "language": item.language,
        "tags": list(item.tags),
        "enclosures": [enclosure.url for enclosure in item.enclosures],
        "id": item.id,
        "origin": item.origin,
        "kind": item.kind,
        "feed": item.feed,
        "run": item.run,
    } | {name: item.extras.get(name) for name in (ENTRY_ID, MODEL_SUMMARY, SUMMARY_MODEL)}
    given = {name: value for name, value in front.items() if value}
    header = yaml.safe_dump(given, sort_keys=False, allow_unicode=True, width=2**20)
    return f"---\n{header}---\n\n{_body(item)}\n"


def file_name(item: Entry) -> str:
    """Safe on any file system, and unique by the item's id."""
    words = "-".join(re.findall(r"[^\W_]+", item.title.lower()))[:_NAME_LENGTH].strip("-")
    return "-".join(filter(None, (item.published_at.date().isoformat(), words, item.id))) + ".md"


async def export_items(pages: AsyncIterator[list[Entry]], folder: Path) -> Exported:
    """Writes a file for each item, except where someone has edited the file since an earlier export."""
    written, edited = 0, list[str]()
    async for items in pages:
        try:
            spared = await asyncio.to_thread(_write, folder, items)
        except OSError as error:
            raise Invalid(f"Could not write to {folder} after {written} items: {error.strerror}.") from None
        written, edited = written + len(items) - len(spared), edited + spared
    return Exported(written, edited)


def _write(folder: Path, items: list[Entry]) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    edited = []
    for item in items:
        file, text = folder / file_name(item), to_markdown(item).encode()
        if file.exists() and not _is_as_exported(file.read_bytes(), text):
            edited.append(file.name)
            continue
        # An earlier export stays whole if this one is cut short.
        partial = folder / f".{item.id}.partial"
        partial.write_bytes(text.replace(b"\n", b"\n" + _checksum_line(text), 1))
        partial.replace(file)
    return edited


def _is_as_exported(stored: bytes, fresh: bytes) -> bool:
    """The first line of a file's front matter is the checksum of all the rest."""
    opening, _, rest = stored.partition(b"\n")
    line, _, rest = rest.partition(b"\n")
    return stored == fresh or line + b"\n" == _checksum_line(opening + b"\n" + rest)


def _checksum_line(text: bytes) -> bytes:
    return b"checksum: c%08x\n" % zlib.crc32(text)


def _body(item: Entry) -> str:
    if not item.body:
        return _CONVERTER.escape(item.summary or "", set())
    try:
        return _CONVERTER.convert(item.body).strip()
    except RecursionError:
        return _CONVERTER.escape(plain_text(item.body), set())
