"""`headwater secret`."""

from typing import Annotated

import typer

from headwater.cli.asking import ask_hidden
from headwater.cli.support import AsJson, as_operator, asynchronous, group, print_json, print_table

commands = group("Store the credentials that documents name as {{secret:NAME}}.")

Level = Annotated[
    str | None, typer.Option("--project", help="For that project's documents, not the installation's.")
]


@commands.command("set")
@asynchronous
async def set_secret(name: str, project: Level = None) -> None:
    """Store a secret, from a prompt or standard input. It is used from the next call on."""
    async with as_operator(project or "default") as (app, grant):
        await app.access.secrets.set(grant, name, ask_hidden("Value"), grant.project_id if project else None)
    owner = f"the project {grant.project}" if project else "the installation"
    typer.echo(f"Stored. Documents of {owner} can use {{{{secret:{name}}}}}.")


@commands.command("list")
@asynchronous
async def list_secrets(project: Level = None, as_json: AsJson = False) -> None:
    """List the names of the secrets. Their values are never shown."""
    async with as_operator(project or "default") as (app, grant):
        secrets = await app.access.secrets.list(grant, grant.project_id if project else None)
    if as_json:
        return print_json(secrets)
    return print_table(("Name", "Set"), ((s.name, f"{s.updated_at:%Y-%m-%d %H:%M} UTC") for s in secrets))


@commands.command()
@asynchronous
async def delete(name: str, project: Level = None) -> None:
    """Delete a secret."""
    async with as_operator(project or "default") as (app, grant):
        await app.access.secrets.delete(grant, name, grant.project_id if project else None)
    typer.echo(f"Deleted {name}.")
