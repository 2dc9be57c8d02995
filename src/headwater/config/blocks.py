"""A project's own blocks on a source.

They add to the policy in the source's document and never replace it, so an admin can block an author on a
source whose document only the operator may write.
"""

import msgspec
from sqlalchemy import Connection, delete, insert, select

from headwater.access.credentials import digest
from headwater.access.grant import Grant
from headwater.errors import Conflict, Invalid
from headwater.store.database import Database, lock
from headwater.store.tables.access import project_policies
from headwater.timeline.policy import NO_POLICY, Policy

MAX_BLOCKS = 1000


class Blocks:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def get(self, grant: Grant, source: str) -> Policy:
        grant.require("admin")
        return (await self._db.read(blocks_of, grant.project_id)).get(source, NO_POLICY)

    async def put(self, grant: Grant, source: str, policy: Policy, version: str) -> None:
        """`version` is that of the blocks which the caller has seen."""
        grant.require("admin")
        if len(policy.blocked_hosts) + len(policy.blocked_authors) > MAX_BLOCKS:
            raise Invalid(f"A project can block at most {MAX_BLOCKS:,} sites and authors on one source.")
        own = {"project_id": grant.project_id, "source": source}

        def store(connection: Connection) -> None:
            lock(connection, "blocks")
            if version_of(blocks_of(connection, grant.project_id).get(source, NO_POLICY)) != version:
                raise Conflict(
                    "Someone changed these blocks meanwhile, so nothing was saved. Open them again."
                )
            connection.execute(delete(project_policies).filter_by(**own))
            if policy != NO_POLICY:
                connection.execute(insert(project_policies).values(**own, policy=_as_json(policy)))

        await self._db.write(store)


def blocks_of(connection: Connection, project_id: int) -> dict[str, Policy]:
    rows = connection.execute(select(project_policies).where(project_policies.c.project_id == project_id))
    return {row.source: msgspec.json.decode(row.policy, type=Policy) for row in rows}


def version_of(policy: Policy) -> str:
    return digest(_as_json(policy))


def _as_json(policy: Policy) -> str:
    return msgspec.json.encode(policy, order="deterministic").decode()
