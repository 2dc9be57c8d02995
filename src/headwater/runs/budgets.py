"""How many runs and model tokens a project may spend in a day, counted in UTC."""

from msgspec import Struct
from sqlalchemy import Connection, select

from headwater import clock
from headwater.errors import TooMany
from headwater.settings import Settings
from headwater.store.database import upsert
from headwater.store.tables.runs import spending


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
    query = select(spending.c.runs, spending.c.tokens).where(
        spending.c.project_id == project_id, spending.c.day == clock.now() // clock.DAY
    )
    runs, tokens = connection.execute(query).first() or (0, 0)
    return Budget(runs, settings.runs_per_day, tokens, settings.tokens_per_day)


def spend(connection: Connection, project_id: int, *, runs: int = 0, tokens: int = 0) -> None:
    connection.execute(
        upsert(connection, spending)
        .values(project_id=project_id, day=clock.now() // clock.DAY, runs=runs, tokens=tokens)
        .on_conflict_do_update(
            index_elements=["project_id", "day"],
            set_={"runs": spending.c.runs + runs, "tokens": spending.c.tokens + tokens},
        )
    )


def _spent(limit: int, what: str) -> TooMany:
    return TooMany(
        f"The project has spent today's budget of {limit:,} {what}. It renews at midnight UTC; "
        f"the operator can raise it with HEADWATER_{what.upper()}_PER_DAY.",
        retry_after=(clock.DAY - clock.now() % clock.DAY) / clock.SECOND,
    )
