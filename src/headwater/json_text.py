"""JSON as text, for a column, a prompt or a tool's result."""

import msgspec


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
