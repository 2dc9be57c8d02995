"""Reading the fields of one YAML document, within limits."""

from typing import Any, NamedTuple

import yaml

from headwater.errors import Invalid
from headwater.markup import storable

MAX_DOCUMENT_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000


class YamlFields(NamedTuple):
    values: dict[str, Any]
    # Top-level numbers and truth values as they were typed: `no` is a language too, and `007` a key.
    spellings: dict[str, str]


class _Loader(yaml.SafeLoader):
    def fetch_flow_mapping_start(self) -> None:
        """`{{secret:name}}` and `{noop}value` are text, also without quotes."""
        if not self.flow_level and self.prefix(6).startswith(("{{", "{noop}")):
            self.fetch_plain()
        else:
            super().fetch_flow_mapping_start()

    def scan_to_next_token(self) -> None:
        """YAML allows a tab wherever it does not indent; PyYAML allows none."""
        super().scan_to_next_token()
        while self.peek() == "\t":
            width = 1
            while self.peek(width) in " \t":
                width += 1
            if self.allow_simple_key and not self.flow_level and self.peek(width) not in "#\r\n\0":
                return
            self.forward(width)
            super().scan_to_next_token()


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_fields(data: bytes | str) -> YamlFields:
    """Errors name the line but never quote it, since it may hold a credential."""
    if len(data) > MAX_DOCUMENT_BYTES:
        raise Invalid(f"a document can have at most {MAX_DOCUMENT_BYTES // 1024} KB")
    try:
        loader = _Loader(data)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise Invalid("expected lines of the form `field: value`")
        _check(root)
        typed = {key.value: node.value for key, node in root.value if isinstance(node, yaml.ScalarNode)}
        values = {str(key): value for key, value in loader.construct_document(root).items()}
    except yaml.MarkedYAMLError as error:
        # Where a quote or a colon is missing, the line to fix is where the scanner began.
        began = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
        mark, problem = began or error.problem_mark, error.problem or "not valid YAML"
        if "'\\t'" in problem:
            problem = "indent with spaces, not tabs"
        elif "cannot start any token" in problem:
            problem += "; put the value in quotes"
        elif "alias" in problem or "tag" in problem:
            problem = "a value that starts with *, & or ! needs quotes"
        if mark and "\xa0" in (mark.buffer or ""):
            problem += " (the document has no-break spaces, which YAML does not take for spaces)"
        raise Invalid(f"line {mark.line + 1 if mark else 1}: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise Invalid(f"{error.reason} at position {error.position}; save the file as UTF-8") from None
    except RecursionError:
        raise Invalid(f"nested more than {MAX_DEPTH} levels deep") from None
    except (ValueError, TypeError, LookupError, ArithmeticError):
        raise Invalid("a value does not fit its type; put it in quotes") from None
    return YamlFields(values, {key: typed[key] for key in typed if isinstance(values.get(key), int | float)})


def _check(root: yaml.Node) -> None:
    """Walks the document with its aliases expanded, as anyone who uses it will."""
    pending, seen, length = [(root, 1)], 0, 0
    while pending:
        node, depth = pending.pop()
        line = f"line {node.start_mark.line + 1}"
        seen, length = seen + 1, length + len(node.value)
        if depth > MAX_DEPTH:
            raise Invalid(f"{line}: nested more than {MAX_DEPTH} levels deep")
        if seen > MAX_VALUES or length > 2 * MAX_DOCUMENT_BYTES:
            raise Invalid(f"too large with its aliases expanded; the limit is {MAX_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            names = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise Invalid(f"{line}: a value that starts with {{ needs quotes here")
                if key.value in names:
                    raise Invalid(f"line {key.start_mark.line + 1}: {key.value[:40]!r} is given twice")
                names.add(key.value)
                pending += [(key, depth + 1), (value, depth + 1)]
        elif isinstance(node, yaml.SequenceNode):
            pending += [(value, depth + 1) for value in node.value]
        elif storable(node.value) != node.value:
            raise Invalid(f"{line}: an escape that is not a character")
