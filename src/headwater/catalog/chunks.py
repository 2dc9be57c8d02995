"""Reading a selection of items as a stream.

Items, picks and clips are numbered as they arrive, and commit in that order. A position is a range of
those numbers, `floor < n <= ceiling`, and a place `(published_at, id)` within it. Going older keeps the
ceiling, so a scroll never meets an arrival. Going newer finishes the range and then opens the next one,
from the old ceiling to the present, so a backdated arrival is never missed. A pin is a ceiling alone.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import force_setattr
from sqlalchemy import Connection

from headwater import clock
from headwater.catalog.enrich.sanitise import safe_entry
from headwater.catalog.plans import Plan, Terms, chunk_sql, stream_mask
from headwater.catalog.rows import stream_titles
from headwater.catalog.selection import Clips, OfStreams, Picks, Selection
from headwater.errors import Invalid
from headwater.markup import storable
from headwater.store.database import Database
from headwater.timeline.contract import Chunk, Fetch
from headwater.timeline.entry import Entry
from headwater.timeline.filter import Filter, split_terms

_FEW_STREAMS = 24
_FEW_ARRIVALS = 5000
_INLINE_ROWS = 256
_FAR = 2**62

# Runs a query that yields one value.
Run = Callable[[str, dict[str, Any]], Any]
# (published_at, id, stale_since, entry)
Row = tuple[int, int, int, Entry]

_decode_rows = msgspec.json.Decoder(list[Row]).decode


class Position(NamedTuple):
    floor: int
    ceiling: int
    place: tuple[int, int] | None = None


_NO_TERMS = Terms()


class Chunks:
    def __init__(self, db: Database, on_stale: Callable[[], object]) -> None:
        self._db = db
        self._on_stale = on_stale

    async def read(self, project_id: int, selection: Selection, fetch: Fetch, narrow: Filter | None) -> Chunk:
        query = _Query(self._db.is_sqlite, project_id, selection, fetch, _terms(narrow))
        if query.is_quick:
            position, rows = query.rows(self._db.read_inline)
        else:
            position, rows = await self._db.read(lambda connection: query.rows(_runner(connection)))
        more = len(rows) > fetch.limit
        del rows[fetch.limit :]

        prefix = f"{position.floor}_{position.ceiling}"
        entries, stale = [], False
        for published_at, number, stale_since, entry in rows:
            force_setattr(entry, "id", str(number))
            force_setattr(entry, "cursor", f"{prefix}_{published_at}_{number}")
            entries.append(entry)
            if stale_since:
                stale = True
        if stale:
            self._on_stale()
            entries = await asyncio.to_thread(lambda: [safe_entry(r[3]) if r[2] else r[3] for r in rows])
        if not isinstance(selection, OfStreams):
            titles = await self._db.memo(stream_titles, project_id)
            for entry in entries:
                force_setattr(entry, "stream_title", titles.get(entry.selector) or entry.stream_title)

        pin = str(position.ceiling)
        if fetch.direction == "NEWER" and not more:
            return Chunk(entries, pin)
        last = entries[-1].cursor if entries else fetch.cursor or pin
        return Chunk(entries, last, more, None if fetch.cursor else pin)


class _Query:
    def __init__(
        self, sqlite: bool, project_id: int, selection: Selection, fetch: Fetch, terms: Terms
    ) -> None:
        self._sqlite = sqlite
        self._project_id = project_id
        self._selection = selection
        self._fetch = fetch
        self._terms = terms
        self._newer = fetch.direction == "NEWER"
        self.is_quick = (
            sqlite
            and isinstance(selection, OfStreams)
            and terms is _NO_TERMS
            and not self._newer
            and fetch.limit <= _INLINE_ROWS
        )

    def rows(self, run: Run) -> tuple[Position, list[Row]]:
        """One row more than the limit if there is one, and the range that the rows come from."""
        position = _parse(self._fetch.cursor) if self._fetch.cursor else Position(0, self._latest(run))
        if not self._newer:
            position = Position(0, position.ceiling, position.place)
            return position, self._within(run, position)
        if position.place and (rows := self._within(run, position)):
            return position, rows
        position = Position(position.ceiling, max(position.ceiling, self._latest(run)))
        return position, self._within(run, position)

    def _latest(self, run: Run) -> int:
        table = {Picks: "picks", Clips: "clips"}.get(type(self._selection), "items")
        return run(f"SELECT max(id) FROM {table}", {}) or 0

    def _within(self, run: Run, position: Position) -> list[Row]:
        selection, limit, since = self._selection, self._fetch.limit + 1, self._fetch.pushdown.since
        if position.floor == position.ceiling or (isinstance(selection, OfStreams) and not selection.ids):
            return []
        at, number = position.place or ((-_FAR, 0) if self._newer else (_FAR, 0))
        values: dict[str, Any] = {
            "project": self._project_id,
            "floor": position.floor,
            "ceiling": position.ceiling,
            "at": at,
            "id": number,
            "since": clock.to_micros(since) if since else -_FAR,
        }
        if self._terms is not _NO_TERMS:
            values |= {f"t{n}": term for n, term in enumerate(t for group in self._terms for t in group)}
        if isinstance(selection, OfStreams):
            values["base"], values["mask"] = stream_mask(selection)
        rows: list[Row] = []
        for plan in self._plans(position):
            found = run(chunk_sql(self._sqlite, plan, selection, self._newer, limit, self._terms), values)
            rows = _decode_rows(b"[%b]" % found) if found else []
            if len(rows) == limit:
                break
        # Ids differ, so two entries are never compared.
        rows.sort(reverse=not self._newer)
        return rows

    def _plans(self, position: Position) -> tuple[Plan, ...]:
        if isinstance(self._selection, Picks | Clips):
            return ("by_number",)
        if position.floor and position.ceiling - position.floor <= _FEW_ARRIVALS:
            return ("by_number",)
        if not isinstance(self._selection, OfStreams):
            return ("by_time",)
        if len(self._selection.ids) <= _FEW_STREAMS:
            return ("by_stream",)
        return ("by_time_within_budget", "by_stream") if self._terms is _NO_TERMS else ("by_time",)


def _runner(connection: Connection) -> Run:
    return lambda sql, values: connection.exec_driver_sql(sql, values).scalar()


def _parse(cursor: str) -> Position:
    try:
        numbers = [int(part) for part in cursor.split("_")]
    except ValueError:
        numbers = []
    if all(abs(number) < _FAR for number in numbers):
        match numbers:
            case [ceiling]:
                return Position(0, ceiling)
            case [floor, ceiling, at, number]:
                return Position(floor, ceiling, (at, number))
    raise Invalid("cursor: this is not a cursor of the catalog.", field="cursor")


def _terms(narrow: Filter | None) -> Terms:
    if narrow is None or not (narrow.text or narrow.include or narrow.exclude):
        return _NO_TERMS
    terms = Terms(
        tuple((narrow.text or "").casefold().split()),
        tuple(term.casefold() for term in split_terms(narrow.include)),
        tuple(term.casefold() for term in split_terms(narrow.exclude)),
    )
    return terms if all(term == storable(term) for group in terms for term in group) else _NO_TERMS
