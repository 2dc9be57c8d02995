"""The files of an import: OPML, exports of stars, and zips of those. All are read before any is used."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from headwater.errors import Invalid, TooLarge
from headwater.subscriptions.opml import Outline, parse_opml
from headwater.subscriptions.stars.reading import ExportedStar, read_export

# All files together, and a zip by what it unpacks to.
MAX_IMPORT_BYTES = 64 * 1024 * 1024
MAX_STARS = 50_000
_MAX_MEMBERS = 5000

# It is taken for JSON if a bracket comes before any tag.
_JSON = re.compile(rb"[^<\[{]{0,4096}[\[{]")


@dataclass
class Upload:
    outlines: list[Outline] = field(default_factory=list)
    stars: list[ExportedStar] = field(default_factory=list)
    # Each names a file, and says what of it was left out.
    notes: list[tuple[str, str]] = field(default_factory=list)
    has_opml: bool = False
    has_stars: bool = False
    size: int = 0


def read_upload(files: Iterable[tuple[str, bytes]]) -> Upload:
    upload = Upload()
    for name, data in files:
        try:
            if data.startswith(b"PK"):
                _read_zip(upload, data)
            else:
                _count(upload, len(data))
                _read(upload, name, data)
        except (Invalid, TooLarge) as error:
            raise type(error)(f"Nothing was imported. {name[:100]}: {error.message}", field="files") from None
    return upload


def _read(upload: Upload, name: str, data: bytes) -> None:
    if not _JSON.match(data):
        if b"<" not in data[:4096]:
            raise Invalid("It is not OPML, an export of starred entries in JSON, or a zip of those.")
        upload.outlines += parse_opml(data)
        upload.has_opml = True
        return
    export = read_export(data)
    upload.stars += export.stars
    upload.notes += ((name, note) for note in export.notes)
    upload.has_stars = True
    if len(upload.stars) > MAX_STARS:
        raise TooLarge(f"One import takes at most {MAX_STARS:,} stars.")


def _read_zip(upload: Upload, data: bytes) -> None:
    usable = 0
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if len(archive.infolist()) > _MAX_MEMBERS:
                raise TooLarge(f"A zip may hold at most {_MAX_MEMBERS:,} files.")
            for member in archive.infolist():
                path = PurePosixPath(member.filename)
                # macOS adds a hidden twin of each file.
                if path.suffix.lower() not in (".json", ".opml", ".xml") or path.name.startswith("."):
                    continue
                _count(upload, member.file_size)
                try:
                    with archive.open(member) as file:
                        _read(upload, path.name, file.read(member.file_size))
                    usable += 1
                except Invalid as error:
                    # An account's export also holds settings, friends and the like.
                    upload.notes.append((path.name, error.message))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        raise Invalid("The zip is damaged, or has a password. Unpack it, and import its files.") from None
    if not usable:
        raise Invalid("The zip holds no OPML file and no export of starred entries that can be read.")


def _count(upload: Upload, size: int) -> None:
    upload.size += size
    if upload.size > MAX_IMPORT_BYTES:
        raise TooLarge(f"One import takes at most {MAX_IMPORT_BYTES >> 20} MB. Import fewer files at a time.")
