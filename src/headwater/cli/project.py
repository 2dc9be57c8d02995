"""`headwater project`."""

from typing import Annotated

import typer

from headwater.cli.support import AsJson, as_operator, asynchronous, group, print_json, print_table

commands = group("Create projects and choose their members.")


@commands.command()
@asynchronous
async def create(name: str) -> None:
    """Create a project: a separate set of sources, feeds, items and members."""
    async with as_operator() as (app, grant):
        project = await app.access.projects.create(grant, name)
    typer.echo(f"Created {project.name}.")


@commands.command("list")
@asynchronous
async def list_projects(as_json: AsJson = False) -> None:
    """List the projects."""
    async with as_operator() as (app, _):
        projects = await app.access.projects.list()
    if as_json:
        return print_json(projects)
    return print_table(("Name",), ([project.name] for project in projects))


@commands.command()
@asynchronous
async def members(project: Annotated[str, typer.Argument()] = "default", as_json: AsJson = False) -> None:
    """List a project's members."""
    async with as_operator(project) as (app, grant):
        found = await app.access.projects.members(grant)
    if as_json:
        return print_json(found)
    return print_table(("Name", "Role"), ((member.name, member.role) for member in found))


@commands.command()
@asynchronous
async def add_member(
    project: str,
    user: str,
    role: Annotated[
        str | None, typer.Option(help="reader, writer or admin. A new member is a reader.")
    ] = None,
) -> None:
    """Make a user a member, or with --role change their role."""
    async with as_operator(project) as (app, grant):
        roles = {member.name: member.role for member in await app.access.projects.members(grant)}
        role = role or roles.get(user.strip().lower(), "reader")
        await app.access.projects.set_member(grant, user, role)
    typer.echo(f"{user} is now {role} in {grant.project}.")


@commands.command()
@asynchronous
async def remove_member(project: str, user: str) -> None:
    """End a membership, with that user's sessions, tokens, feed keys and scheduled runs in the project."""
    async with as_operator(project) as (app, grant):
        await app.access.projects.remove_member(grant, user)
    typer.echo(f"Removed {user} from {grant.project}.")
