"""What was typed into a form, and how a form that failed gets it back."""

import re
from dataclasses import dataclass
from typing import TypeVar

from starlette.datastructures import FormData, QueryParams, UploadFile

from headwater.errors import Invalid

Number = TypeVar("Number", int, float)

# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Typed:
    """The fields of a form or a query string."""

    def __init__(self, fields: FormData | QueryParams) -> None:
        self._fields = fields
        if any("\0" in value for _, value in fields.multi_items() if isinstance(value, str)):
            raise Invalid("A field holds a NUL character.")

    def all(self, name: str) -> list[str]:
        # Browsers send every line break as CRLF.
        return [value.replace("\r\n", "\n") for value in self._fields.getlist(name) if isinstance(value, str)]

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def own_path(self, name: str) -> str:
        """An address on this server to go to. Anything else becomes the home page."""
        return self.text(name) if _OWN_PATH.fullmatch(self.text(name)) else "/"

    def as_dict(self) -> dict[str, str | list[str]]:
        """Without the fields that Headwater adds to a form, whose names begin with an underscore."""
        found: dict[str, list[str]] = {}
        for name, value in self._fields.multi_items():
            if isinstance(value, str) and not name.startswith("_"):
                found.setdefault(name, []).append(value)
        return {name: values[0] if len(values) == 1 else values for name, values in found.items()}

    def has(self, name: str) -> bool:
        return name in self._fields

    def number(self, name: str, kind: type[Number]) -> Number | None:
        """None if the field is empty."""
        if not (text := self.text(name).strip()):
            return None
        try:
            if abs(number := kind(text)) < 2**63:
                return number
        except ValueError:
            pass
        raise Invalid.at(name, f"{text[:40]!r} is not a number that can be used here.")

    async def files(self, name: str) -> list[tuple[str, bytes]]:
        """Each with its name."""
        uploads = [one for one in self._fields.getlist(name) if isinstance(one, UploadFile)]
        if not (found := [(one.filename, await one.read()) for one in uploads if one.filename]):
            raise Invalid("Choose a file first.", field=name)
        return found


@dataclass
class FormFailure:
    action: str
    typed: Typed
    message: str
    field: str | None
    # Whether the failed form is on the page and shows the message. Otherwise the page's frame does.
    placed: bool = False


class Form:
    """One form of a page, known by the address it posts to."""

    def __init__(self, failure: FormFailure | None, action: str) -> None:
        self.action = action
        self.failure = failure if failure and failure.action == action.partition("?")[0] else None
        self.problem = self.failure and self.failure.message
        if self.failure:
            self.failure.placed = True

    def id(self, name: str) -> str:
        return f"{self.action.partition('?')[0].rpartition('/')[2]}-{name}"

    def value(self, name: str, default: object) -> object:
        if self.failure and self.failure.typed.has(name):
            return self.failure.typed.text(name)
        return "" if default is None else default

    def checked(self, name: str, value: str, default: bool) -> bool:
        return value in self.failure.typed.all(name) if self.failure else default

    def problem_at(self, name: str) -> str | None:
        """The message, if it is about this field, which then shows it instead of the form."""
        if not self.failure or (self.failure.field or "").removeprefix("filter.") != name:
            return None
        self.problem = None
        return self.failure.message.removeprefix(f"{self.failure.field}: ")
