"""Members and tokens for tests."""

from tests.support.server import sign_in


async def member(app, name, role, project="default"):
    """Makes `name` a member, adding the user and the project as needed, and returns their grant."""
    access = app.access
    operator = await access.grants.operator("default")
    if project not in [each.name for each in await access.projects.list()]:
        await access.projects.create(operator, project)
    if name not in [each.name for each in await access.users.list(operator)]:
        await access.users.add(operator, name)
    operator = await access.grants.operator(project)
    await access.projects.set_member(operator, name, role)
    return await access.projects.grant_of(operator, name)


async def member_session(app, name, role, project="default"):
    await member(app, name, role, project)
    session = await sign_in(app, name)
    await app.access.sessions.switch_project(session, project)
    return session


def stored_text(app):
    """Everything in the access tables, to show what is not in them."""
    from headwater.store.tables import access, metadata

    tables = [table for name, table in metadata.tables.items() if hasattr(access, name)]
    with app.db.reading() as connection:
        return repr([connection.execute(table.select()).all() for table in tables])
