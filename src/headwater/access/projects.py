"""Projects and their members."""

from __future__ import annotations

import builtins

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from headwater.access.grant import Grant
from headwater.access.granting import (
    NOBODY,
    OPERATOR,
    Role,
    as_owner,
    check_role,
    member_grant,
    require_operator,
)
from headwater.access.names import checked_name
from headwater.access.users import end_sessions, user_id_of
from headwater.errors import Conflict, Invalid, NotFound
from headwater.store.database import Database, insert_or_replace, lock
from headwater.store.tables.access import feed_keys, members, projects, sessions, tokens, users
from headwater.store.tables.feeds import feeds


class ProjectRow(Struct, frozen=True):
    id: int
    name: str


class Member(Struct, frozen=True):
    name: str
    role: Role


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def list(self) -> builtins.list[ProjectRow]:
        """Every project. To show projects to a person, use `open_to`."""
        return await self._db.read(_all)

    async def open_to(self, grant: Grant) -> builtins.list[ProjectRow]:
        if grant.token_id or grant.user_id is None:
            return [ProjectRow(grant.project_id, grant.project)]
        return await self._db.read(projects_of, grant.user_id)

    async def name_of(self, id: int) -> str:
        for project in await self.list():
            if project.id == id:
                return project.name
        raise NotFound("There is no such project.")

    async def create(self, grant: Grant, name: str) -> ProjectRow:
        require_operator(grant, "create projects")
        name = checked_name(name, "project").lower()

        def store(connection: Connection) -> ProjectRow:
            lock(connection, "projects")
            if connection.scalar(select(projects.c.id).where(projects.c.name == name)):
                raise Conflict(f"The project {name} exists already.", field="name")
            addition = insert(projects).values(name=name).returning(projects.c.id)
            return ProjectRow(connection.execute(addition).scalar_one(), name)

        return await self._db.write(store)

    async def members(self, grant: Grant) -> builtins.list[Member]:
        """The operator is an admin of every project without being listed."""
        grant.require("admin")
        query = select(users.c.name, members.c.role).join(members)
        query = query.where(members.c.project_id == grant.project_id).order_by(users.c.name)
        return await self._db.read(lambda connection: [Member(*row) for row in connection.execute(query)])

    async def grant_of(self, grant: Grant, user: str) -> Grant:
        """What a member holds in the grant's project."""
        require_operator(grant, "act as another user")
        held = await self._db.read(lambda c: member_grant(c, grant.project_id, user_id_of(c, user)))
        if held is None:
            raise NotFound(f"{user.strip()} is not a member of {grant.project}.", field="user")
        return held

    async def set_member(self, grant: Grant, user: str, role: str, *, was: str | None = None) -> None:
        """Adds a user to the grant's project, or changes their role.

        With `was`, that must still be their role. The empty string says that they are not a member.
        """
        grant.require("admin")
        check_role(role)

        def store(connection: Connection) -> None:
            lock(connection, "members")
            row = {"project_id": grant.project_id, "user_id": _member_id(connection, user)}
            now = connection.scalar(select(members.c.role).filter_by(**row)) or ""
            if was is not None and was != now:
                state = f"is {now} in {grant.project}" if now else f"is no longer in {grant.project}"
                raise Conflict(f"{user.strip()} {state}, so nothing was changed.", field="user")
            connection.execute(insert_or_replace(connection, members), row | {"role": role})

        await self._db.write(store)

    async def remove_member(self, grant: Grant, user: str) -> None:
        """Ends their sessions, tokens, feed keys and runs here. Adding them again brings none back."""
        grant.require("admin")

        def remove(connection: Connection) -> None:
            lock(connection, "members")
            user_id = _member_id(connection, user)
            for table in (members, sessions, feed_keys, tokens):
                theirs = (table.c.project_id == grant.project_id, table.c.user_id == user_id)
                if not connection.execute(delete(table).where(*theirs)).rowcount and table is members:
                    raise NotFound(f"{user.strip()} is not a member of {grant.project}.", field="user")
            if not projects_of(connection, user_id):
                end_sessions(connection, user_id, "")
            owned = (feeds.c.project_id == grant.project_id, feeds.c.owner == as_owner(user_id))
            connection.execute(update(feeds).where(*owned).values(owner=NOBODY))

        await self._db.write(remove)


def projects_of(connection: Connection, user_id: int) -> list[ProjectRow]:
    if connection.scalar(select(users.c.name).where(users.c.id == user_id)) == OPERATOR:
        return _all(connection)
    joined = set(connection.scalars(select(members.c.project_id).where(members.c.user_id == user_id)))
    return [project for project in _all(connection) if project.id in joined]


def _all(connection: Connection) -> list[ProjectRow]:
    return [
        ProjectRow(row.id, row.name) for row in connection.execute(select(projects).order_by(projects.c.id))
    ]


def _member_id(connection: Connection, user: str) -> int:
    if user.strip().lower() == OPERATOR:
        raise Invalid("The operator is an admin of every project, always.", field="user")
    return user_id_of(connection, user)
