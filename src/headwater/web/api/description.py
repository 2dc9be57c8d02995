"""The OpenAPI document, from the declared calls."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from headwater.web.api.calls import OPML_TYPE, PREFIX, ApiCall, Calls
from headwater.web.problems import PROBLEM_TYPE, Problem

Json = dict[str, Any]


def describe(groups: Sequence[Calls]) -> Json:
    calls = [(group, call) for group in groups for call in group.declared]
    used = (kind for _, call in calls for kind in (call.query, call.body, call.answer))
    kinds = [*dict.fromkeys(kind for kind in used if kind not in (None, bytes)), Problem]
    references, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    for component in components.values():
        # A class's docstring is written for those who read the code.
        component.pop("description", None)
    schemas = dict(zip(kinds, references, strict=True))
    queries = {call.query for _, call in calls if call.query}
    schemas |= {query: components.pop(name_of(schemas[query])) for query in queries}
    paths: dict[str, Json] = {}
    for group, call in calls:
        operation = {"tags": [group.title], **_operation(call, schemas)}
        paths.setdefault(PREFIX + call.path, {})[call.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Headwater", "version": version("headwater")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def name_of(reference: Json) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _operation(call: ApiCall, schemas: dict[Any, Json]) -> Json:
    def content(kind: Any) -> Json:
        media, schema = (
            (OPML_TYPE, {"type": "string"}) if kind is bytes else ("application/json", schemas[kind])
        )
        return {"content": {media: {"schema": schema}}}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", call.path)
    ]
    if call.query:
        query = schemas[call.query]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": _not_null(schema)}
            for name, schema in query["properties"].items()
        ]
    return {
        "operationId": call.function.__name__,
        "summary": call.description,
        # A clip is a person's own, so reading the catalog is enough to make one.
        "security": [{"token": ["catalog:read" if call.needs == "clips" else call.needs]}],
        "parameters": parameters,
        **({"requestBody": {"required": True, **content(call.body)}} if call.body else {}),
        "responses": {
            str(call.status): {"description": "Success.", **(content(call.answer) if call.answer else {})},
            "default": {"description": "A problem.", "content": {PROBLEM_TYPE: {"schema": schemas[Problem]}}},
        },
    }


def _not_null(schema: Json) -> Json:
    """A query string has no null: the parameter is left out."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    return choices[0] if len(choices) == 1 else schema
