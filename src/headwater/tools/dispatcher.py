"""The one way to call a tool: budget, grant, arguments, the work, and an audit row whatever came of it."""

import asyncio
import logging
import math

from cachetools import LRUCache
from sqlalchemy.exc import DBAPIError

from headwater.access.audit import outcome_of
from headwater.access.grant import Grant
from headwater.errors import Forbidden, HeadwaterError, NotFound
from headwater.json_text import to_json
from headwater.tools.arguments import read_arguments
from headwater.tools.memory import Memory
from headwater.tools.registry import TOOLS
from headwater.tools.results import present, short
from headwater.tools.services import Services
from headwater.tools.tool import Fields, InRun, Invocation, Tool, ToolResult

# Outside a run this only saves asking a source again, so it may be small.
_CALLERS = 32
_CALLER_MEMORY = 1_000_000

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._memories: LRUCache[object, Memory] = LRUCache(_CALLERS)

    def tools_for(self, grant: Grant) -> list[Tool]:
        return [
            tool
            for tool in TOOLS.values()
            if grant.allows(tool.scope) and not (tool.personal and grant.run_id)
        ]

    async def call(self, grant: Grant, name: str, arguments: object, run: InRun | None = None) -> ToolResult:
        """What a caller could put right comes back as a result with `is_error`."""
        assert (grant.run_id is None) == (run is None), "the guards on a run depend on its InRun"
        memory = run.memory if run else self._memory(grant)
        call = Invocation(services=self._services, grant=grant, memory=memory, run=run)
        outcome, detail = "cancelled", None
        try:
            text = to_json(await self._perform(call, name, arguments))
            result = ToolResult(text, False, call.effects)
            memory.note(call.effects.read)
            outcome = "ok"
        except HeadwaterError as error:
            outcome, detail = outcome_of(error), error.message
            if run and isinstance(error.__cause__, DBAPIError):
                # The model did nothing wrong, and a run waits for the database to return.
                raise
            result = ToolResult(error_text(error), True, call.effects)
        except Exception as error:
            log.exception("Tool crashed", extra={"tool": name})
            outcome, detail = "failed", f"An internal error ({type(error).__name__}). See the server's log."
            result = ToolResult(error_text(HeadwaterError(detail)), True, call.effects)
        finally:
            # A run waits for the database to return, but a person goes on reading without it.
            audit = self._services.access.audit
            record = audit.record if run else audit.record_if_possible
            await asyncio.shield(record(grant, name, arguments, outcome, detail))
        return result

    async def _perform(self, call: Invocation, name: str, arguments: object) -> Fields:
        await self._services.access.limiter.spend(call.grant)
        if (tool := TOOLS.get(name)) is None or (tool.personal and call.run):
            offered = ", ".join(tool.name for tool in self.tools_for(call.grant))
            raise NotFound(f"There is no tool {name[:40]!r}. The tools are: {offered}.", field="name")
        call.grant.require(tool.scope)
        given = read_arguments(tool.arguments, arguments)
        for argument in tool.not_in_runs if call.run else ():
            if getattr(given, argument):
                raise Forbidden(f"{argument}: a run cannot give this argument. Leave it out.", field=argument)
        return await tool.handler(call, given)

    def _memory(self, grant: Grant) -> Memory:
        caller = (grant.project_id, grant.token_id, grant.user_id)
        if caller not in self._memories:
            self._memories[caller] = Memory(_CALLER_MEMORY)
        return self._memories[caller]


def error_text(error: HeadwaterError) -> str:
    wait = error.retry_after and math.ceil(error.retry_after)
    return to_json(present({"error": short(error.message, 600), "field": error.field, "retryAfter": wait}))
