"""The SQL that reads a chunk of items.

Three ways lead to the next rows of a set of streams, and all give the same answer:

- `by_stream` seeks in each stream. It costs the number of streams, however quiet they are.
- `by_time` walks the project's items and tests each against a mask of stream ids. It costs little when
  the streams are many, and after a budget of rows it gives up in favour of `by_stream`.
- `by_number` sorts a short range of arrivals.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

from headwater.catalog.selection import Clips, OfStreams, Picks, Selection

# A seek in one stream costs about as much as walking past this many rows.
_ROWS_PER_SEEK = 10

Plan = Literal["by_stream", "by_time", "by_time_within_budget", "by_number"]


class Terms(NamedTuple):
    """What an item's filter text must hold: all `words`, any of `include`, none of `exclude`."""

    words: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


@lru_cache(256)
def stream_mask(selection: OfStreams) -> tuple[int, bytes]:
    """A byte for each stream id above a base. Unlike a long IN list, it costs nothing to set up."""
    base = min(selection.ids) - 1
    mask = bytearray(max(selection.ids) - base)
    for stream_id in selection.ids:
        mask[stream_id - base - 1] = 1
    return base, bytes(mask)


@lru_cache(512)
def chunk_sql(sqlite: bool, plan: Plan, selection: Selection, newer: bool, limit: int, terms: Terms) -> str:
    """A query whose one value is the rows as JSON: one step of the database, and one decode."""

    def value(name: str) -> str:
        return f":{name}" if sqlite else f"%({name})s"

    def scan(index: str, *more: str, count: int = limit) -> str:
        hint = (f"INDEXED BY {index}" if index else "NOT INDEXED") if sqlite else ""
        where = " AND ".join((*conditions, *more, *text))
        return f"SELECT published_at, id, stream_id FROM items i {hint} WHERE {where} {order} LIMIT {count}"

    order = "ORDER BY published_at, id" if newer else "ORDER BY published_at DESC, id DESC"
    conditions = [
        f"project_id = {value('project')}",
        f"(published_at, id) {'>' if newer else '<'} ({value('at')}, {value('id')})",
        f"published_at >= {value('since')}",
    ]
    text = [_text_condition("instr" if sqlite else "strpos", terms, value)] if any(terms) else []
    member = "TRUE"
    if isinstance(selection, Picks | Clips):
        owned = f"clips WHERE project_id = {value('project')}"
        if isinstance(selection, Picks):
            owned = f"picks WHERE feed_id = {selection.feed_id:d}"
        conditions.append(f"id IN (SELECT item_id FROM {owned} AND id <= {value('ceiling')})")
        conditions.append(f"id NOT IN (SELECT item_id FROM {owned} AND id <= {value('floor')})")
    else:
        # The sum keeps a planner from preferring the range of numbers to the order of time.
        number = "id" if plan == "by_number" else "id + 0"
        conditions.append(f"{number} <= {value('ceiling')}")
        if newer:
            conditions.append(f"{number} > {value('floor')}")
    if isinstance(selection, OfStreams):
        one = "x'01'" if sqlite else "'\\x01'"
        byte = f"substr({value('mask')}, CAST(stream_id - {value('base')} AS INTEGER), 1)"
        # Unwrapped, PostgreSQL takes the test to be selective and scans the whole table.
        member = f"coalesce(stream_id > {value('base')} AND {byte} = {one}, FALSE)"

    if isinstance(selection, OfStreams) and plan == "by_stream":
        ids = ",".join(f"{stream_id:d}" for stream_id in set(selection.ids))
        if sqlite:
            chosen = scan("ix_items_by_stream", f"stream_id IN ({ids})")
        else:
            each = scan("", "stream_id = s")
            chosen = f"SELECT e.* FROM unnest(ARRAY[{ids}]) s, LATERAL ({each}) e {order} LIMIT {limit}"
    elif isinstance(selection, OfStreams) and plan == "by_time_within_budget":
        walked = scan("ix_items_by_project", count=limit + _ROWS_PER_SEEK * len(selection.ids))
        # SQLite keeps the inner order, and would walk the whole budget to sort it again.
        chosen = f"SELECT * FROM ({walked}) w WHERE {member} {'' if sqlite else order} LIMIT {limit}"
    else:
        chosen = scan("" if plan == "by_number" else "ix_items_by_project", member)

    row = "'[' || c.published_at || ',' || c.id || ',' || coalesce(stale_since, 0) || ',' || entry || ']'"
    if sqlite:
        joined = "CROSS JOIN item_entries ON item_id = c.id"
        return f"SELECT CAST(group_concat({row}) AS BLOB) FROM ({chosen}) c {joined}"
    joined = "JOIN item_entries ON item_id = c.id"
    return f"SELECT convert_to(string_agg({row}, ','), 'UTF8') FROM ({chosen}) c {joined}"


def _text_condition(find: str, terms: Terms, value: Callable[[str], str]) -> str:
    tests = (f"{find}(filter_text, {value(f't{n}')}) > 0" for n in range(sum(map(len, terms))))
    parts = [next(tests) for _ in terms.words]
    if terms.include:
        parts.append(f"({' OR '.join([next(tests) for _ in terms.include])})")
    parts += [f"NOT {test}" for test in tests]
    # A stale item has no text yet, so it passes, and the reader's filter decides.
    return f"coalesce((SELECT {' AND '.join(parts)} FROM item_texts WHERE item_id = i.id), TRUE)"
