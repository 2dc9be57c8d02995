"""The audit trail: one row for each tool call, and for each change or refusal on a page, API or command."""

import json
import logging
import math
import re
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from typing import Any

from cachetools import TTLCache
from msgspec import Struct
from sqlalchemy import delete, insert, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.names import is_row_id
from headwater.access.redaction import REDACTED, SECRET_NAME, safe_to_log
from headwater.errors import Forbidden, HeadwaterError, Invalid, NotFound, TooMany, Unauthenticated
from headwater.markup import storable
from headwater.store.database import Database
from headwater.store.tables.access import audit, users

MAX_ROWS = 500
_MAX_TEXT = 500
_MAX_MEMBERS = 30
_MAX_DEPTH = 3

_SECRET_FIELD = re.compile(rf"{SECRET_NAME}|^key$", re.I)
# These fields say what was acted on. Any other could hold a secret under any name, so only its name is kept.
_IDENTIFYING = re.compile(
    r"(item_?|source_?)?id|name|user|role|project|level|scopes?|days|slug|feeds?|title|source|kind|mode|closed|do",
    re.I,
)

log = logging.getLogger(__name__)


class AuditRow(Struct, frozen=True, rename="camel"):
    id: int
    made_at: datetime
    actor: str
    person: str | None
    run: str | None
    tool: str
    arguments: Any
    outcome: str
    detail: str | None


def redact(value: Any, depth: int = 0) -> Any:
    """A bounded copy of `value` that JSON can hold, without credentials or the private parts of addresses."""
    if value is None or (isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)):
        return value
    if isinstance(value, dict | list | tuple) and depth >= _MAX_DEPTH:
        return "…"
    if isinstance(value, dict):
        return {
            redact(str(name)): REDACTED if _SECRET_FIELD.search(str(name)) else redact(member, depth + 1)
            for name, member in islice(value.items(), _MAX_MEMBERS)
        }
    if isinstance(value, list | tuple):
        return [redact(member, depth + 1) for member in value[:_MAX_MEMBERS]]
    text = safe_to_log(storable(str(value)[: 8 * _MAX_TEXT]))
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"


def outcome_of(error: HeadwaterError) -> str:
    if isinstance(error, Unauthenticated | Forbidden | TooMany):
        return "denied"
    return "invalid" if isinstance(error, Invalid | NotFound) else "failed"


class Audit:
    def __init__(self, db: Database, keep_days: int) -> None:
        self._db = db
        self._keep_days = keep_days
        self._refused: TTLCache[object, bool, int] = TTLCache(4096, clock.MINUTE, lambda: clock.now())

    async def record_request(
        self, grant: Grant, action: str, fields: Mapping[str, object], error: HeadwaterError | None
    ) -> None:
        outcome = outcome_of(error) if error else "ok"
        if error and outcome == "denied":
            # A client that is refused in a loop must not fill the disk.
            refusal = (grant.project_id, grant.actor, grant.user_id, action, error.message)
            if refusal in self._refused:
                return
            self._refused[refusal] = True
        arguments = {
            name: value if _IDENTIFYING.fullmatch(name) else "…"
            for name, value in fields.items()
            if value not in (None, "")
        }
        await self.record_if_possible(grant, action, arguments, outcome, error.message if error else None)

    async def record_if_possible(
        self, grant: Grant, tool: str, arguments: Any, outcome: str, detail: str | None
    ) -> None:
        """The change has been made, so its reply does not wait for a database that takes no writes."""

        async def write() -> None:
            try:
                await self.record(grant, tool, arguments, outcome, detail)
            except HeadwaterError as error:
                log.error(
                    "%r by %s is missing from the audit trail. %s", redact(tool), grant.actor, error.message
                )

        await self._db.outage.attempt(write())

    async def record(
        self, grant: Grant, tool: str, arguments: Any, outcome: str, detail: str | None = None
    ) -> None:
        row = {
            "project_id": grant.project_id,
            "actor": grant.actor,
            "person": select(users.c.name).where(users.c.id == grant.user_id).scalar_subquery(),
            "run_id": grant.run_id,
            "tool": redact(tool),
            "arguments": json.dumps(redact(arguments)),
            "outcome": outcome,
            "detail": redact(detail),
            "made_at": clock.now(),
        }
        await self._db.change(insert(audit).values(row))

    async def list(
        self, grant: Grant, *, run_id: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[AuditRow]:
        """Newest first. `before` is the id of the last row seen."""
        grant.require("admin")
        query = select(audit).where(audit.c.project_id == grant.project_id)
        if run_id is not None:
            query = query.where(audit.c.run_id == run_id)
        if before is not None:
            if not is_row_id(before):
                raise Invalid.at("before", "this is not the id of a row.")
            query = query.where(audit.c.id < before)
        query = query.order_by(audit.c.id.desc()).limit(min(max(limit, 1), MAX_ROWS))
        return [
            AuditRow(
                row.id,
                clock.from_micros(row.made_at),
                row.actor,
                row.person,
                row.run_id,
                row.tool,
                json.loads(row.arguments),
                row.outcome,
                row.detail,
            )
            for row in await self._db.rows(query)
        ]

    async def tidy(self) -> None:
        old = audit.c.made_at < max(0, clock.now() - self._keep_days * clock.DAY)
        await self._db.change(delete(audit).where(old))
