"""A folder on this machine, mirrored into the catalog."""

import asyncio
import os
import stat
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from headwater.errors import Invalid, NotFound
from headwater.protocols import maildir
from headwater.protocols.base import NoOptions
from headwater.protocols.rss.text import clean
from headwater.protocols.synced import NO_HEADERS, Headers, NotAsked, Snapshot, SyncedProtocol
from headwater.timeline.contract import Capabilities
from headwater.timeline.entry import Entry, Kind

MAX_FILE_BYTES = 50 * 1024 * 1024
MAX_FILES = 100_000
# One poll reads files for about this long, or until it holds this much text. The next goes on from there.
_PART_SECONDS = 2
_PART_LENGTH = 16_000_000
# A link or a pipe may take a file's place. Windows has neither flag, and relies on the check in `_read`.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)

_TYPES: dict[str, tuple[Kind, str]] = {
    ".md": ("text", "text/markdown"),
    ".markdown": ("text", "text/markdown"),
    ".txt": ("text", "text/plain"),
    ".text": ("text", "text/plain"),
    ".html": ("html", "text/html"),
    ".htm": ("html", "text/html"),
    ".pdf": ("pdf", "application/pdf"),
    ".eml": ("email", "message/rfc822"),
    ".png": ("image", "image/png"),
    ".jpg": ("image", "image/jpeg"),
    ".jpeg": ("image", "image/jpeg"),
    ".gif": ("image", "image/gif"),
    ".webp": ("image", "image/webp"),
    ".avif": ("image", "image/avif"),
}


class _File(NamedTuple):
    # The path within the folder.
    name: str
    # It changes whenever the content may have.
    stamp: str
    modified: float


class FolderOptions(NoOptions, frozen=True):
    path: str
    # The `Reader` applies this, at each read of a mail.
    remote_pictures: bool = False


class Folder(SyncedProtocol):
    title = "Folder"
    template = """\
protocol: folder
# Markdown, text, HTML, PDF, mail (.eml or Maildir) and images in this folder and below it.
path: ~/Documents/notes
"""
    Options = FolderOptions
    needs_base_url = False
    mirror = True

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            pushdown_since=True, supports_newer_direction=True, carries_full_body=True, max_page_size=200
        )

    def check_selector(self, selector: str) -> str | None:
        return "A folder has one stream: leave the selector empty." if selector else None

    async def poll(
        self, selector: str, state: Mapping[str, Any], *, forced: bool = False, headers: Headers = NO_HEADERS
    ) -> Snapshot:
        return await asyncio.to_thread(self._poll, state)

    async def file(self, entry_id: str) -> tuple[bytes, str]:
        def read() -> bytes:
            root, home = self._places()
            # Only a scan can tell what a Maildir's file is called by now.
            is_moving = "/cur/" in "/" + entry_id
            return _read(root, home, _scan(root, home)[0][entry_id].name if is_moving else _name(entry_id))

        try:
            data = await asyncio.to_thread(read)
        except (OSError, Invalid, KeyError):
            raise NotFound("This item's file is gone, or can no longer be read.") from None
        return data, _TYPES[_suffix(_name(entry_id))][1]

    def _places(self) -> tuple[Path, Path]:
        """The folder and the home, without links."""
        given = os.path.expanduser(self.config.options.path.strip())
        if not os.path.isabs(given) or "\0" in given:
            raise self._problem("is not given in full. Set path to something like /srv/notes or ~/notes.")
        root = Path(os.path.realpath(given))
        if not self.config.home or root.is_relative_to(home := self.config.home.resolve()):
            raise self._problem("is inside Headwater's home, which is never read. Choose another path.")
        return root, home

    def _problem(self, what: str) -> NotAsked:
        return NotAsked(f"The folder of source {self.config.id} {what}")

    def _poll(self, state: Mapping[str, Any]) -> Snapshot:
        """`state` holds each file's stamp as it was last read, and why some could not be."""
        from headwater.protocols.folder_files import read_entry

        root, home = self._places()
        before, started = state.get("files", {}), time.thread_time()
        try:
            found, closed = _scan(root, home)
        except OSError as error:
            why = (
                "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read ({error.strerror})"
            )
            raise self._problem(
                f"{why}. Its items are kept. Check its path, and that its disk is mounted."
            ) from None
        if before and not found:
            raise self._problem("is suddenly empty. Its items are kept. Check that its disk is mounted.")
        if len(found) > MAX_FILES:
            raise self._problem(f"has more than {MAX_FILES:,} files, the limit. Choose a smaller one.")
        cost = time.thread_time() - started
        files = {id: stamp for id, stamp in before.items() if id in found or id.startswith(closed)}
        skipped = {id: why for id, why in state.get("skipped", {}).items() if id in files}
        entries: list[Entry] = []
        length, partial = 0, False
        for id, (name, stamp, seconds) in sorted(found.items()):
            if files.get(id) == stamp:
                continue
            if partial := length > _PART_LENGTH or time.thread_time() - started > cost + _PART_SECONDS:
                break
            files[id] = stamp
            try:
                modified = datetime.fromtimestamp(seconds, UTC)
                entries.append(
                    read_entry(id, _shown(id), *_TYPES[_suffix(_name(id))], _read(root, home, name), modified)
                )
                length += len(entries[-1].body or "")
                skipped.pop(id, None)
            except FileNotFoundError:
                # It was renamed since the scan, and the next poll will read it.
                files[id] = ""
            # Parsers of damaged files raise anything, and one file must not stop the rest.
            except Exception as error:
                skipped[id] = _reason(error)
        return Snapshot(
            entries=entries if files != before else None,
            state={"files": files, "skipped": skipped},
            present=frozenset(files.keys() | found.keys()),
            cost=cost,
            partial=partial,
            warning=_warning(skipped | dict.fromkeys(closed, "it cannot be opened")),
        )


def _scan(root: Path, home: Path) -> tuple[dict[str, _File], tuple[str, ...]]:
    """The files by id, and the ids of subfolders that could not be listed. No link is followed."""
    found: dict[str, _File] = {}
    closed, waiting = [], [("", str(root))]
    while waiting and len(found) <= MAX_FILES:
        prefix, folder = waiting.pop()
        try:
            if is_maildir := maildir.is_maildir(folder):
                for lasting, name, status in maildir.mails(folder):
                    # Renaming changes the ctime, and a mail's content never changes.
                    mail = _File(_name(prefix) + name, str(status.st_size), status.st_mtime)
                    found[f"{prefix}cur/{quote(os.fsencode(lasting))}.eml"] = mail
            with os.scandir(folder) as listing:
                for one in listing:
                    if is_maildir and one.is_dir(follow_symlinks=False):
                        is_read = maildir.is_subfolder(one)
                    else:
                        # "~$" starts the lock files of office programs.
                        is_read = not one.name.startswith((".", "~$"))
                    if not is_read or one.path == str(home):
                        continue
                    id = prefix + quote(os.fsencode(one.name))
                    if one.is_dir(follow_symlinks=False):
                        waiting.append((id + "/", one.path))
                    elif one.is_file(follow_symlinks=False) and _suffix(one.name) in _TYPES:
                        status = one.stat(follow_symlinks=False)
                        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                        found[id] = _File(_name(id), stamp, status.st_mtime)
        except OSError:
            if not prefix:
                raise
            closed.append(prefix)
    return found, tuple(closed)


def _read(root: Path, home: Path, name: str) -> bytes:
    path = root / name
    with open(path, "rb", opener=lambda one, flags: os.open(one, flags | _CAREFULLY)) as file:
        status = os.fstat(file.fileno())
        # The file is checked once it is open, so that a link swapped in since the scan leads nowhere.
        unlinked = Path(os.path.realpath(path)) == path and os.path.samestat(status, path.lstat())
        if not (unlinked and stat.S_ISREG(status.st_mode)) or path.is_relative_to(home):
            raise Invalid("it is not a plain file in the folder")
        if status.st_size > MAX_FILE_BYTES:
            raise Invalid(f"it is larger than {MAX_FILE_BYTES >> 20} MB, the limit")
        return file.read(status.st_size)


def _name(id: str) -> str:
    """An id is the percent-encoded path, since a file's name need not be valid text."""
    return unquote(id, errors="surrogateescape")


def _shown(id: str) -> str:
    return clean(unquote(id))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _reason(error: Exception) -> str:
    if isinstance(error, Invalid):
        return error.message
    return error.strerror.lower() if isinstance(error, OSError) and error.strerror else "it is damaged"


def _warning(skipped: Mapping[str, str]) -> str | None:
    if not skipped:
        return None
    named = ", ".join(f"{_shown(id)} ({why})" for id, why in sorted(skipped.items())[:5])
    more = f" and {len(skipped) - 5:,} more" if len(skipped) > 5 else ""
    return f"Could not read {named}{more}. The other files were read. Repair or remove these."
