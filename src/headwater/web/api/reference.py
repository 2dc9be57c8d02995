"""The reference in docs/api.md. `python -m headwater.web.api.reference docs/api.md` brings it up to date."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from headwater.web.api import document
from headwater.web.api.calls import OPML_TYPE, PREFIX
from headwater.web.api.description import Json, name_of

MARKER = "<!-- Below is generated: python -m headwater.web.api.reference docs/api.md -->"


def updated(page: str) -> str:
    """The page, with all that follows its marker written anew."""
    return "\n".join((page.partition(MARKER)[0] + MARKER, *_calls(document()), *_objects(document()), ""))


def _calls(api: Json) -> Iterator[str]:
    heading = None
    for path, methods in api["paths"].items():
        for method, call in methods.items():
            if call["tags"] != heading:
                heading = call["tags"]
                yield f"\n## {heading[0]}\n"
                yield "| Call | Scope | What it does | Takes | Answers |\n|---|---|---|---|---|"
            scope = f"`{call['security'][0]['token'][0]}`"
            takes = [
                _field(each["name"], each["schema"], each["required"])
                for each in call["parameters"]
                if each["in"] == "query"
            ] + _content(call.get("requestBody", {}))
            status, answer = next(iter(call["responses"].items()))
            cells = (scope, call["summary"], "<br>".join(takes), " ".join([status, *_content(answer)]))
            yield f"| `{method.upper()} {path.removeprefix(PREFIX)}` | {' | '.join(cells)} |"


def _objects(api: Json) -> Iterator[str]:
    yield "\n## Objects\n\n**Bold** is required, and `?` allows null. Times are ISO 8601 strings in UTC."
    for name, schema in sorted(api["components"]["schemas"].items()):
        fields = (_field(key, each, key in schema["required"]) for key, each in schema["properties"].items())
        yield f"\n### {name}\n\n{' · '.join(fields)}"


def _content(part: Json) -> list[str]:
    return [
        "OPML" if media == OPML_TYPE else _type(each["schema"])
        for media, each in part.get("content", {}).items()
    ]


def _field(name: str, schema: Json, required: bool) -> str:
    default = schema.get("default")
    shown = f" = `{json.dumps(default)}`" if default and not isinstance(default, dict) else ""
    return f"**`{name}`** {_type(schema)}" if required else f"`{name}` {_type(schema)}{shown}"


def _type(schema: Json) -> str:
    if "$ref" in schema:
        return f"[{name_of(schema)}](#{name_of(schema).lower()})"
    if "anyOf" in schema:
        choices = [_type(choice) for choice in schema["anyOf"]]
        return " or ".join(choice for choice in choices if choice != "null") + "?" * ("null" in choices)
    if "enum" in schema:
        return f"({', '.join(map(str, schema['enum']))})"
    if schema.get("type") == "array":
        return f"list of {_type(schema.get('items') or {})}"
    if "minimum" in schema and "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']}"
    return str(schema.get("type", "any"))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.write_text(updated(target.read_text("utf-8")), "utf-8")
