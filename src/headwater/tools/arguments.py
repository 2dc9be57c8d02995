"""A tool's arguments: their flat schema, and reading them from a caller that often gets them wrong."""

import functools
import re
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from headwater.errors import Invalid
from headwater.markup import storable
from headwater.timeline.filter import split_terms

A = TypeVar("A", bound=Struct)

MAX_TEXT = 4000
MAX_LIST = 500

_NOTHING: tuple[object, ...] = (None, "", [], {}, "null")
# An address may hold commas, so after one a comma separates only with a space behind it.
_LISTED = re.compile(r"[^,]*://(?:[^,]|,(?=\S))*|[^,]+")


class Parameter(Struct, frozen=True):
    name: str
    annotation: Any
    required: bool
    schema: dict[str, Any]
    max_length: int


@functools.cache
def parameters_of(arguments: type[Struct]) -> dict[str, Parameter]:
    """Each field is text, a choice, a number, a flag or a list, annotated with its description."""
    parameters = {}
    for field in msgspec.structs.fields(arguments):
        described = inspect.type_info(field.type)
        assert isinstance(described, inspect.Metadata)
        kind = described.type
        if isinstance(kind, inspect.UnionType):
            kind = next(option for option in kind.types if not isinstance(option, inspect.NoneType))
        schema = {**_schema(kind), **(described.extra_json_schema or {})}
        limit = getattr(kind, "max_length", None) or MAX_TEXT
        parameters[field.name] = Parameter(field.name, field.type, field.required, schema, limit)
    return parameters


def schema_of(arguments: type[Struct]) -> dict[str, Any]:
    """Only the keywords that every model server passes on, so ranges are stated in the descriptions."""
    parameters = parameters_of(arguments).values()
    return {
        "type": "object",
        "properties": {parameter.name: parameter.schema for parameter in parameters},
        "required": [parameter.name for parameter in parameters if parameter.required],
    }


def read_arguments(arguments: type[A], given: object) -> A:
    """Accepts what has one plain meaning, and otherwise raises an Invalid that names the field."""
    if not isinstance(given, dict):
        raise Invalid.at("arguments", "must be one complete JSON object.")
    parameters = parameters_of(arguments)
    values = {}
    for name, value in given.items():
        if value in _NOTHING:
            continue
        if name not in parameters:
            known = ", ".join(parameters) or "no arguments"
            name = storable(name[:40])
            raise Invalid.at(name, f"no such argument. This tool takes {known}.")
        if (value := _read(parameters[name], value)) != "":
            values[name] = value
    for name, parameter in parameters.items():
        if parameter.required and name not in values:
            raise Invalid.at(name, f"is required. {parameter.schema['description']}")
    return arguments(**values)


def _schema(kind: inspect.Type) -> dict[str, Any]:
    match kind:
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.VarTupleType():
            return {"type": "array", "items": {"type": "string"}}
    return {
        "type": {inspect.StrType: "string", inspect.IntType: "integer", inspect.BoolType: "boolean"}[
            type(kind)
        ]
    }


def _read(parameter: Parameter, value: object) -> object:
    name, schema = parameter.name, parameter.schema
    if schema["type"] == "array":
        return _read_list(parameter, value)
    if schema["type"] == "string":
        value = _read_text(parameter, value)
    if "enum" in schema:
        if (choice := str(value).lower()) not in schema["enum"]:
            raise Invalid.at(name, f"must be one of {', '.join(schema['enum'])}.")
        return choice
    try:
        return msgspec.convert(value, parameter.annotation, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid.at(name, f"{error}. {schema['description']}") from None


def _read_text(parameter: Parameter, value: object) -> str:
    name = parameter.name
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Invalid.at(name, f"must be text. {parameter.schema['description']}")
    text = storable(str(value)).strip()
    if len(text) > parameter.max_length:
        raise Invalid.at(name, f"at most {parameter.max_length:,} characters.")
    return text


def _read_list(parameter: Parameter, value: object) -> tuple[str, ...]:
    name = parameter.name
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            # Some models quote as Python does.
            value = msgspec.json.decode(value if '"' in value else value.replace("'", '"'))
        except (ValueError, RecursionError):
            raise Invalid(f'{name}: must be a JSON list, such as ["a", "b"].', field=name) from None
    elif isinstance(value, str):
        value = _LISTED.findall(_read_text(parameter, value))
    parts = value if isinstance(value, list) else [value]
    if len(parts) > MAX_LIST:
        raise Invalid.at(name, f"at most {MAX_LIST} values.")
    return split_terms(_read_text(parameter, _flat(part)) for part in parts if part is not None)


def _flat(part: object) -> object:
    """A stream as the API spells it is accepted too."""
    if isinstance(part, dict) and "source" in part and part.keys() <= {"source", "selector"}:
        return f"{part['source']}:{part.get('selector') or ''}"
    return part
