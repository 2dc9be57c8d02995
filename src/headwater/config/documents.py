"""Source, model and webhook documents: the operator's files, and the rows that commands and pages store."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from headwater.access.credentials import digest
from headwater.access.grant import Grant
from headwater.access.granting import require_level
from headwater.access.names import checked_name
from headwater.config.yaml_fields import MAX_DOCUMENT_BYTES, read_fields
from headwater.errors import Conflict, Invalid, NotFound
from headwater.store.database import Database, lock
from headwater.store.tables.access import documents, projects

T = TypeVar("T")
DocumentKind = Literal["source", "model", "webhook"]
DATABASE = "database"

# A file's name, with what changes when it is edited or replaced.
_Stamp = tuple[str, int, int, int]
_Row = tuple[str, str, bool]
# A level, its folder in the home, and its stored documents.
_Level = tuple[int | None, str, list[_Row]]

_looked_at: ContextVar[tuple[object, dict[str, list[_Stamp]]]] = ContextVar("a task, and the folders it saw")


class Document(Struct, frozen=True):
    id: str
    # A project's id, or None for the installation.
    level: int | None
    fields: dict[str, Any]
    text: str
    # A path within the home, or `database`.
    location: str
    by_operator: bool
    # Why it cannot be read, naming the file and the line.
    error: str | None = None
    spellings: dict[str, str] = {}

    @property
    def version(self) -> str:
        """A form carries this, to show which text it was opened on."""
        return digest(self.text)

    @property
    def label(self) -> str:
        return f"the stored document {self.id}" if self.location == DATABASE else self.location


def parse_document(
    id: str, data: bytes | str, *, level: int | None, location: str = DATABASE, by_operator: bool
) -> Document:
    text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    document = Document(id, level, {}, text, location, by_operator)
    try:
        values, spellings = read_fields(data)
    except Invalid as error:
        return msgspec.structs.replace(document, error=f"{document.label}: {error.message}")
    return msgspec.structs.replace(document, fields=values, spellings=spellings)


def convert(document: Document, kind: type[T]) -> T:
    """The document as the Struct `kind`. A field left empty has its default."""
    if document.error:
        raise Invalid(document.error)
    fields = {name: value for name, value in document.fields.items() if value is not None}
    for field in msgspec.structs.fields(kind):  # type: ignore[arg-type]
        if field.encode_name in document.spellings and str in (field.type, *get_args(field.type)):
            fields[field.encode_name] = document.spellings[field.encode_name]
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = invalid_field(error)
        raise Invalid(f"{document.label}: {problem.message}", field=problem.field) from None


def invalid_field(error: msgspec.ValidationError) -> Invalid:
    """msgspec's complaint, as an error that names the field."""
    problem, _, path = str(error).partition(" - at `$")
    path = path.strip(".`")
    if problem.startswith(("Object missing required field", "Object contains unknown field")):
        path = f"{path}.{problem.partition('`')[2].rstrip('`')[:80]}".lstrip(".")
        problem = "this field is required" if "missing required" in problem[:30] else "there is no such field"
    return Invalid(f"{path}: {problem[:200]}" if path else problem[:200], field=path or None)


class Documents:
    def __init__(self, db: Database, home: Path) -> None:
        self._db = db
        self._home = home
        self._rows: dict[tuple[DocumentKind, int | None], tuple[int, list[_Level]]] = {}
        self._known: dict[tuple[DocumentKind, int | None], tuple[object, list[Document]]] = {}

    async def put(self, grant: Grant, kind: DocumentKind, id: str, text: str, level: int | None) -> Document:
        require_level(grant, level, f"{kind}s")
        id = checked_name(id, kind, "id")
        document = parse_document(id, text, level=level, by_operator=grant.operator)
        if document.error:
            raise Invalid(document.error, field="text")
        values = {"project_id": level, "kind": kind, "name": id, "text": text, "by_operator": grant.operator}

        def store(connection: Connection) -> None:
            lock(connection, "documents")
            _delete(connection, kind, id, level)
            connection.execute(insert(documents).values(values))

        await self._db.write(store)
        return document

    async def in_force(self, kind: DocumentKind, id: str, level: int | None) -> Document | None:
        return next((document for document in await self.list(kind, level) if document.id == id), None)

    async def require_version(self, kind: DocumentKind, id: str, level: int | None, version: str) -> None:
        """Refuses to replace or hide a document that the caller has not seen. "" stands for a new one."""
        current = await self.in_force(kind, id, level)
        if version == (current.version if current else ""):
            return
        if not version:
            raise Conflict(
                f"There is a {kind} {id} already. Choose another id, or edit that one.", field="id"
            )
        change = "changed" if current else "removed"
        raise Conflict(f"{id} was {change} after this form was opened, so nothing was saved. Open it again.")

    async def delete(self, grant: Grant, kind: DocumentKind, id: str, level: int | None) -> None:
        require_level(grant, level, f"{kind}s")
        id = checked_name(id, kind, "id")
        if await self._db.write(_delete, kind, id, level):
            return
        for document in await self.list(kind, level):
            if (document.id, document.level) == (id, level):
                raise Conflict(f"{id} is the operator's file {document.location}; delete that file instead.")
        raise NotFound(f"There is no stored {kind} {id!r} at this level.", field="id")

    def _read(self, folder: str, name: str, level: int | None) -> Document:
        id, location = os.path.splitext(name)[0], f"{folder}/{name}"
        try:
            with (self._home / location).open("rb") as file:
                data = file.read(MAX_DOCUMENT_BYTES + 1)
        except OSError as error:
            return Document(id, level, {}, "", location, True, f"{location}: {error.strerror}")
        return parse_document(id, data, level=level, location=location, by_operator=True)

    async def list(self, kind: DocumentKind, project_id: int | None) -> list[Document]:
        """The cascade, innermost first, so the first document of an id wins.

        While nothing changes, this is the same list object.
        """
        revision = await self._db.revision("documents")
        read_at, stored = self._rows.get((kind, project_id), (-1, []))
        if read_at != revision:
            stored = await self._db.read(_levels, kind, project_id)
            self._rows[kind, project_id] = (revision, stored)
        levels = [(level, folder, _stamps(f"{self._home}/{folder}"), rows) for level, folder, rows in stored]
        seen, cascade = self._known.get((kind, project_id), (None, []))
        if levels != seen:
            cascade = []
            for level, folder, stamps, rows in levels:
                cascade += [self._read(folder, stamp[0], level) for stamp in stamps]
                cascade += [parse_document(id, text, level=level, by_operator=by) for id, text, by in rows]
            self._known[kind, project_id] = (levels, cascade)
        return cascade


@contextmanager
def one_look_at_files() -> Iterator[None]:
    """Within it, this task lists each folder once. One page asks for the documents a dozen times."""
    token = _looked_at.set((asyncio.current_task(), {}))
    try:
        yield
    finally:
        _looked_at.reset(token)


def _stamps(folder: str) -> list[_Stamp]:
    task, seen = _looked_at.get((None, {}))
    # A task that a request starts inherits its context, and may outlive it.
    if task is not asyncio.current_task():
        return _list(folder)
    if folder not in seen:
        seen[folder] = _list(folder)
    return seen[folder]


def _list(folder: str) -> list[_Stamp]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        # Going on without these documents would drop their content policy.
        raise Conflict(f"The folder {folder} cannot be read: {error.strerror}.") from None
    stamps = []
    for name in sorted(names):
        # Editors and macOS leave hidden files beside the real ones.
        if name.lower().endswith((".yaml", ".yml")) and name.isprintable() and not name.startswith("."):
            try:
                status = os.stat(f"{folder}/{name}")
                stamps.append((name, status.st_ino, status.st_ctime_ns, status.st_size))
            except OSError:
                stamps.append((name, 0, 0, 0))
    return stamps


def _levels(connection: Connection, kind: DocumentKind, project_id: int | None) -> list[_Level]:
    folders: dict[int | None, str] = {}
    if project := connection.scalar(select(projects.c.name).where(projects.c.id == project_id)):
        folders[project_id] = f"projects/{project}/{kind}s"
    folders[None] = f"{kind}s"
    query = select(documents).where(documents.c.kind == kind).order_by(documents.c.name)
    return [
        (
            level,
            folder,
            [
                (row.name, row.text, row.by_operator)
                for row in connection.execute(query.where(documents.c.project_id == level))
            ],
        )
        for level, folder in folders.items()
    ]


def _delete(connection: Connection, kind: DocumentKind, id: str, level: int | None) -> int:
    where = (documents.c.kind == kind, documents.c.name == id, documents.c.project_id == level)
    return connection.execute(delete(documents).where(*where)).rowcount
