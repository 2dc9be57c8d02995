"""docs/tools.md, from the declarations: `python -m headwater.tools.reference > docs/tools.md`."""

from headwater.tools.arguments import MAX_LIST, MAX_TEXT, parameters_of
from headwater.tools.registry import TOOLS
from headwater.tools.results import TOKENS_PER_ENTRY
from headwater.tools.tool import RESULT_TOKENS, Tool

_OPENING = f"""\
# Tools

<!-- Generated: python -m headwater.tools.reference > docs/tools.md -->

[MCP clients](mcp.md) and [agent runs](runs.md) call the same tools. Each call is checked against the
caller's scopes, counts towards `HEADWATER_CALLS_PER_MINUTE`, and leaves an audit row, allowed or not.

**Arguments.** A number or list may arrive as text, and `null` or an empty value means "not given". Anything
else that is wrong is an error that names the field: `{{"error": "limit: …", "field": "limit"}}`. Text has at
most {MAX_TEXT:,} characters unless stated, and a list {MAX_LIST} values.

**Results** are JSON objects of about {RESULT_TOKENS:,} tokens at most. A `limit` above 20 allows
{TOKENS_PER_ENTRY} tokens for each entry. Teasers shrink first. Then `leftOut` says what did not fit, and
`nextOffset`, passed as `offset`, continues. Tokens are estimated, by weights set with the tokenizer of
SmolLM2.

Every item shows its `origin`; an entry without one is live. Content policy applies as it stands at the call.
No result holds a feed address, whatever the scopes: it gives the title and an alias, which works wherever
the address does.
"""


def reference() -> str:
    index = [f"| [`{tool.name}`](#{tool.name}) | `{tool.scope}` | {tool.effect} |" for tool in TOOLS.values()]
    table = "\n".join(["| Tool | Scope | Effect |", "|---|---|---|", *index, ""])
    return "\n".join([_OPENING, table, *map(_section, TOOLS.values())])


def _section(tool: Tool) -> str:
    lines = [f"## {tool.name}", "", tool.description, "", "| Argument | Type | Meaning |", "|---|---|---|"]
    for name, parameter in parameters_of(tool.arguments).items():
        schema = parameter.schema
        kind = ", ".join(f"`{choice}`" for choice in schema.get("enum", ())) or schema["type"]
        if parameter.max_length != MAX_TEXT:
            kind += f" of up to {parameter.max_length:,} characters"
        lines.append(
            f"| `{name}`{' (required)' if parameter.required else ''} | {kind} | {schema['description']} |"
        )
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    print(reference(), end="")
