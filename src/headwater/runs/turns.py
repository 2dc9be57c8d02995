"""One row for each model request and its reply.

The turns of a run repeat its instructions, so each is deflated with the run's first turn as the
dictionary. Any of them can still be read without the ones between.
"""

import zlib
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, insert, select

from headwater.catalog.hiding import hidden_in
from headwater.catalog.reader import Reader
from headwater.runs.provenance import Provenance, is_unchanged, why_withheld
from headwater.runs.record import Turn
from headwater.store.tables.runs import turns

_FIRST = select(turns.c.body).where(turns.c.run_id == bindparam("run"), turns.c.number == 1)


class _Exchange(msgspec.Struct):
    request: dict[str, Any]
    response: dict[str, Any]
    provenance: Provenance = Provenance()


def store_turn(connection: Connection, run_id: str, number: int, body: bytes, **columns: object) -> None:
    deflater = zlib.compressobj(zdict=_first(connection, run_id) if number > 1 else b"")
    packed = deflater.compress(body) + deflater.flush()
    connection.execute(insert(turns), {"run_id": run_id, "number": number, "body": packed, **columns})


def stored_body(connection: Connection, run_id: str, key: str) -> bytes | None:
    query = select(turns.c.body).where(turns.c.run_id == run_id, turns.c.key == key)
    packed = connection.execute(query).scalar()
    return None if packed is None else _inflate(packed, _first(connection, run_id))


def read_turns(connection: Connection, reader: Reader, run_id: str, after: int, limit: int) -> list[Turn]:
    """A turn that this reader may not see is listed without its request and response."""
    query = select(turns).where(turns.c.run_id == run_id, turns.c.number > after)
    rows = connection.execute(query.order_by(turns.c.number).limit(limit)).all()
    if not rows:
        return []
    first = _first(connection, run_id)
    # The first turn's policies count for all, because a resumed run goes on with what it read before.
    read_under = msgspec.json.decode(first, type=_Exchange).provenance.policies
    same_policies = is_unchanged(reader, read_under)
    found = []
    for row in rows:
        exchange = msgspec.json.decode(_inflate(row.body, first), type=_Exchange)
        withheld = why_withheld(reader, exchange.provenance.quoted, same_policies=same_policies)
        found.append(
            Turn(
                number=row.number,
                role=row.role,
                model=row.model,
                seconds=row.milliseconds / 1000,
                request={} if withheld else hidden_in(exchange.request, reader.all_secrets),
                response={} if withheld else hidden_in(exchange.response, reader.all_secrets),
                withheld=withheld,
            )
        )
    return found


def _first(connection: Connection, run_id: str) -> bytes:
    return zlib.decompress(connection.execute(_FIRST, {"run": run_id}).scalar_one())


def _inflate(packed: bytes, first: bytes) -> bytes:
    return zlib.decompressobj(zdict=first).decompress(packed)
