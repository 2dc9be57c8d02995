"""How many runs and model tokens a project may spend in a day, counted in UTC."""

from msgspec import Struct
from sqlalchemy import Connection, bindparam, select, update

from headwater import clock
from headwater.errors import TooMany
from headwater.settings import Settings
from headwater.store.database import upsert
from headwater.store.tables.runs import spending

# These statements are built once, since every turn runs them.
_TODAY = (spending.c.project_id == bindparam("project"), spending.c.day == bindparam("today"))
_READ = select(spending.c.runs, spending.c.tokens).where(*_TODAY)
_ADD = (
    update(spending)
    .where(*_TODAY)
    .values(
        runs=spending.c.runs + bindparam("more_runs"), tokens=spending.c.tokens + bindparam("more_tokens")
    )
)


class Budget(Struct, frozen=True, rename="camel"):
    runs: int
    runs_per_day: int
    tokens: int
    tokens_per_day: int

    def require_run(self) -> None:
        if self.runs >= self.runs_per_day:
            raise _spent(self.runs_per_day, "runs")

    def require_tokens(self) -> None:
        if self.tokens >= self.tokens_per_day:
            raise _spent(self.tokens_per_day, "tokens")


def read_budget(connection: Connection, settings: Settings, project_id: int) -> Budget:
    runs, tokens = connection.execute(_READ, _today(project_id)).first() or (0, 0)
    return Budget(runs, settings.runs_per_day, tokens, settings.tokens_per_day)


def spend(connection: Connection, project_id: int, *, runs: int = 0, tokens: int = 0) -> None:
    values = {**_today(project_id), "more_runs": runs, "more_tokens": tokens}
    if not connection.execute(_ADD, values).rowcount:
        first = {"project_id": project_id, "day": values["today"], "runs": 0, "tokens": 0}
        connection.execute(upsert(connection, spending).on_conflict_do_nothing(), first)
        connection.execute(_ADD, values)


def _today(project_id: int) -> dict[str, int]:
    return {"project": project_id, "today": clock.now() // clock.DAY}


def _spent(limit: int, what: str) -> TooMany:
    return TooMany(
        f"The project has spent today's budget of {limit:,} {what}. It renews at midnight UTC; "
        f"the operator can raise it with HEADWATER_{what.upper()}_PER_DAY.",
        retry_after=(clock.DAY - clock.now() % clock.DAY) / clock.SECOND,
    )
