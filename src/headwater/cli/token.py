"""`headwater token`."""

from typing import Annotated

import typer

from headwater.cli.support import AsJson, Project, as_operator, asynchronous, group, print_json, print_table
from headwater.errors import Invalid, NotFound

commands = group("Make and revoke tokens for the API and MCP.")


@commands.command()
@asynchronous
async def create(
    name: Annotated[str, typer.Argument(help="What the token is for.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(
            help="feeds:read, feeds:write, catalog:read, catalog:write, runs:write, signals:write or admin. "
            "Repeat it for several. Without it, the token has all."
        ),
    ] = None,
    project: Project = "default",
    user: Annotated[str | None, typer.Option(help="The member it belongs to, if not the operator.")] = None,
    days: Annotated[float | None, typer.Option(help="Expire after this many days.")] = None,
) -> None:
    """Print a new token. It cannot be shown again. A project that does not exist is created."""
    from headwater.access.tokens import in_days
    from headwater.timeline.filter import split_terms

    scopes = split_terms(",".join(scope)) if scope else None
    async with as_operator(project, create=not user) as (app, grant):
        if user is not None:
            grant = await app.access.projects.grant_of(grant, user)
        typer.echo(await app.access.tokens.create(grant, name, scopes, in_days(days)))


@commands.command("list")
@asynchronous
async def list_tokens(project: Project = "default", as_json: AsJson = False) -> None:
    """List a project's tokens."""
    async with as_operator(project) as (app, grant):
        tokens = await app.access.tokens.list(grant)
    if as_json:
        return print_json(tokens)
    rows = []
    for token in tokens:
        expires = f"{token.expires_at:%Y-%m-%d %H:%M} UTC" if token.expires_at else "never"
        rows.append(
            (
                token.id,
                token.name,
                token.user,
                "expired" if token.expired else expires,
                " ".join(token.scopes),
            )
        )
    return print_table(("Id", "Name", "User", "Expires", "Scopes"), rows)


@commands.command()
@asynchronous
async def revoke(
    token: Annotated[str, typer.Argument(help="Its name or id, as `token list` shows them.")],
    project: Project = "default",
) -> None:
    """End a token at once, in every process."""
    async with as_operator(project) as (app, grant):
        tokens = await app.access.tokens.list(grant)
        found = [each for each in tokens if str(each.id) == token] or [t for t in tokens if t.name == token]
        if not found:
            raise NotFound(f"The project {grant.project} has no such token. See `headwater token list`.")
        if len(found) > 1:
            ids = ", ".join(str(each.id) for each in found)
            raise Invalid(f"{len(found)} tokens have that name. Give one of their ids: {ids}.")
        await app.access.tokens.revoke(grant, found[0].id)
    typer.echo(f"Revoked {found[0].name}.")
