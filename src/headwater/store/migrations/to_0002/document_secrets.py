"""The keys and logins that format 0001 kept in clear in stored documents become secrets."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from urllib.parse import unquote

import yaml

from headwater.store.migrations.to_0002 import sql
from headwater.store.migrations.to_0002.logins import store_secrets

# A value is replaced where it stands, so that the document keeps its comments and its layout.
_FIELD = r"""((?:^|[{,])[ \t]*["']?(apiKey|baseUrl)["']?[ \t]*:[ \t]*)"""
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'"""
_ON_A_LINE = re.compile(rf"""^(?![ \t]*#){_FIELD}({_QUOTED}|[^\s"'#>|&*!](?:\S|[ \t]+(?=[^\s#]))*)""", re.M)
_IN_BRACES = re.compile(rf"""{_FIELD}({_QUOTED}|[^\s"',{{}}]+)""", re.M)
_LOGIN = re.compile(r"(?<=://)(?!\{\{secret:)[^/?#]+(?=@)")
_NAME_LENGTH = 64

# A secret's level and name.
_Key = tuple[int | None, str]


def upgrade() -> None:
    taken = {(level, name) for level, name in sql.run("SELECT project_id, name FROM secrets")}
    moved: dict[_Key, str] = {}
    query = "SELECT id, project_id, kind, name, text FROM documents WHERE kind IN ('source', 'model')"
    for id, level, kind, name, text in sql.run(query).all():
        wanted = f"source.{name}" if kind == "source" else f"model-{name}"
        rewrite = partial(_with_references, level=level, wanted=wanted, taken=taken, moved=moved)
        if (changed := _in_any_layout(rewrite(text), rewrite)) != text:
            sql.run("UPDATE documents SET text = :text WHERE id = :id", text=changed, id=id)
    store_secrets([(level, None, name, value) for (level, name), value in moved.items()])


def _in_any_layout(text: str, rewrite: Callable[[str], str]) -> str:
    """A value that is folded, or on a line of its own, is found only once the document is written anew."""
    with suppress(yaml.YAMLError, TypeError, ValueError):
        flat = json.dumps(yaml.safe_load(text), ensure_ascii=False)
        if (changed := rewrite(flat)) != flat:
            return yaml.safe_dump(json.loads(changed), sort_keys=False, allow_unicode=True)
    return text


def _with_references(
    text: str, level: int | None, wanted: str, taken: set[_Key], moved: dict[_Key, str]
) -> str:
    def reference(name: str, value: str) -> str:
        names = (f"{n}.{name}"[:_NAME_LENGTH] if n > 1 else name[:_NAME_LENGTH] for n in count(1))
        free = next(one for one in names if (level, one) not in taken)
        taken.add((level, free))
        moved[level, free] = value
        return f"{{{{secret:{free}}}}}"

    def replaced(found: re.Match[str]) -> str:
        start, field, written = found.groups()
        try:
            value = yaml.safe_load(written) if written[0] in "\"'" else written
        except yaml.YAMLError:
            return found[0]
        if field == "baseUrl":
            new = _LOGIN.sub(lambda login: reference(f"login.{wanted}", unquote(login[0])), value, 1)
        elif written in ("null", "~") or ("{{" in value and not value.startswith("{noop}")):
            new = value
        else:
            key = value.strip().removeprefix("{noop}")
            new = reference(wanted, key) if key else value
        return found[0] if new == value else start + json.dumps(new, ensure_ascii=False)

    return (_IN_BRACES if text.lstrip().startswith("{") else _ON_A_LINE).sub(replaced, text)
