"""Lists that go into a statement, or come out of one, as a single value.

A statement with a parameter for each member is put together anew at every call. And each row that is fetched
lets another thread take the interpreter.
"""

from typing import Any

import msgspec
from sqlalchemy import ARRAY, JSON, ColumnElement, Text, bindparam, cast, func
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _written(test: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in test.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"


def one_of(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """The statement's parameter of that name is a list."""
    return _OneOf(column, bindparam(parameter, type_=JSON().with_variant(ARRAY(column.type), "postgresql")))


def gathered(column: ColumnElement[int]) -> ColumnElement[str]:
    """An aggregate, which `numbers_in` reads. Those of one query are in the same order."""
    return func.aggregate_strings(cast(column, Text), ",")


def numbers_in(text: str | None) -> list[int]:
    return msgspec.json.decode(f"[{text or ''}]", type=list[int])
