"""`headwater user`."""

from typing import Annotated

import typer

from headwater.cli.asking import ask_hidden
from headwater.cli.support import AsJson, Project, as_operator, asynchronous, group, print_json, print_table

commands = group("Add and remove the people who can sign in.")


@commands.command()
@asynchronous
async def add(
    name: str,
    project: Project = "default",
    role: Annotated[str, typer.Option(help="In that project: reader, writer or admin.")] = "reader",
    password: Annotated[
        bool, typer.Option(help="Ask for a password, or read it from standard input.")
    ] = True,
) -> None:
    """Add a user, as a member of one project."""
    async with as_operator(project) as (app, grant):
        given = ask_hidden("Password", confirm=True) if password else None
        user = await app.access.users.add(grant, name, given, role=role)
    typer.echo(f"Added {user.name} to {grant.project} as {role}.")
    if not password:
        typer.echo(f"`headwater user link {user.name}` makes a link that signs them in.")


@commands.command("password")
@asynchronous
async def set_password(name: str) -> None:
    """Set a user's password, from a prompt or standard input, and end their sessions."""
    async with as_operator() as (app, grant):
        await app.access.users.set_password(grant, name, ask_hidden("New password", confirm=True))
    typer.echo("The password is set.")


@commands.command("list")
@asynchronous
async def list_users(as_json: AsJson = False) -> None:
    """List the users and their projects."""
    from headwater.access.granting import OPERATOR

    async with as_operator() as (app, grant):
        users = await app.access.users.list(grant)
    if as_json:
        return print_json(users)
    rows = []
    for user in users:
        roles = ", ".join(f"{project} ({role})" for project, role in user.roles.items())
        rows.append(
            (user.name, "set" if user.has_password else "none", "all" if user.name == OPERATOR else roles)
        )
    return print_table(("Name", "Password", "Projects"), rows)


@commands.command()
@asynchronous
async def remove(name: str) -> None:
    """Remove a user with their sessions, tokens and feed keys. Their feeds stay."""
    async with as_operator() as (app, grant):
        await app.access.users.remove(grant, name)
    typer.echo(f"Removed {name}.")


@commands.command()
@asynchronous
async def link(
    name: Annotated[str, typer.Argument()] = "operator",
    url: Annotated[
        str | None, typer.Option(help="The server's address, if not HEADWATER_PUBLIC_URL or the default.")
    ] = None,
) -> None:
    """Print a link that signs a user in once, within a day."""
    from headwater.access.sessions import LINK_PATH

    async with as_operator() as (app, grant):
        base = url or app.settings.public_url or "http://127.0.0.1:8420"
        typer.echo(base.rstrip("/") + LINK_PATH + await app.access.sessions.create_link(grant, name))


@commands.command()
@asynchronous
async def links(as_json: AsJson = False) -> None:
    """List the sign-in links that are still unused."""
    async with as_operator() as (app, grant):
        unused = await app.access.sessions.unused_links(grant)
    if as_json:
        return print_json(unused)
    rows = ((each.id, each.user, f"{each.expires_at:%Y-%m-%d %H:%M} UTC") for each in unused)
    return print_table(("Id", "User", "Expires"), rows)


@commands.command()
@asynchronous
async def revoke_link(id: Annotated[str, typer.Argument(help="As `user links` shows it.")]) -> None:
    """End an unused sign-in link."""
    async with as_operator() as (app, grant):
        await app.access.sessions.revoke_link(grant, id)
    typer.echo("The link is revoked.")
