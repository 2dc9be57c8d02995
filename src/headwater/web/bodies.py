"""JSON bodies, forms and query strings as typed values, or an error that names the field."""

import codecs
from typing import Any, TypeVar

import msgspec
from starlette.datastructures import FormData
from starlette.requests import Request

from headwater.config.documents import invalid_field
from headwater.config.feed import MAX_STREAMS
from headwater.errors import Invalid

T = TypeVar("T")

MAX_NESTING = 32
MAX_FILES = 100
# Room for a feed's streams in the editor, with all else on that form.
MAX_FORM_FIELDS = 2 * MAX_STREAMS


async def read_json(request: Request, kind: type[T]) -> T:
    """An empty body is `{}`, and a null field has its default."""
    data = (await request.body()).removeprefix(codecs.BOM_UTF8).strip()
    try:
        value = msgspec.json.decode(data or b"{}")
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None
    value = _cleaned(value, "", 1)
    if isinstance(value, dict):
        request.scope["fields"] = value
    return _convert(value, kind, strict=True)


async def read_form(request: Request) -> FormData:
    return await request.form(max_files=MAX_FILES, max_fields=MAX_FORM_FIELDS)


def read_query(request: Request, kind: type[T]) -> T:
    """An empty parameter has its default."""
    return _convert({name: text for name, text in request.query_params.items() if text}, kind, strict=False)


def _convert(value: Any, kind: type[T], *, strict: bool) -> T:
    if not isinstance(value, dict):
        raise Invalid("The body must be a JSON object.")
    # An entry calls its source `source`, and a call `sourceId`. Either is understood.
    if "source" in value and "sourceId" in getattr(kind, "__struct_encode_fields__", ()):
        value.setdefault("sourceId", value.pop("source"))
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid_field(error) from None


def _cleaned(value: Any, field: str, depth: int) -> Any:
    if isinstance(value, str):
        if "\0" in value:
            raise Invalid.at(field[:80], "holds a NUL character.")
    elif isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise _too_deep()
        if isinstance(value, list):
            for index, member in enumerate(value):
                value[index] = _cleaned(member, field, depth + 1)
            return value
        return {
            _cleaned(name, field or "body", depth): _cleaned(member, field or name, depth + 1)
            for name, member in value.items()
            if member is not None
        }
    return value


def _too_deep() -> Invalid:
    return Invalid(f"The body is nested more than {MAX_NESTING} levels deep.")
