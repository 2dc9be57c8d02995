"""`headwater model`: the servers that judge, summarise and answer."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from headwater.cli.support import AsJson, as_operator, asynchronous, group, print_json, print_table, printable
from headwater.errors import Invalid, Unavailable

commands = group("Connect and check models.")


@commands.command()
@asynchronous
async def add(
    address: Annotated[
        str, typer.Argument(help="Ollama: http://127.0.0.1:11434. llama.cpp: http://127.0.0.1:8080.")
    ],
    model: Annotated[
        str | None, typer.Option(help="The model for every role. Needed if there are several.")
    ] = None,
    role: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=MODEL", help="A model for one role.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option("--key", "--api-key", help="The API key, or - to read it from standard input."),
    ] = None,
    id: Annotated[str, typer.Option(help="A name for this server. Adding it again replaces it.")] = "default",
    context: Annotated[int | None, typer.Option(help="The context size in tokens.")] = None,
    embeddings: Annotated[bool, typer.Option(help="Download the small embedding model now (23 MB).")] = True,
) -> None:
    """Connect Ollama, llama.cpp or a hosted OpenAI-compatible endpoint."""
    if any("=" not in pair for pair in role or ()):
        raise Invalid("--role takes ROLE=MODEL, as in fast=qwen3:1.7b.")
    roles = {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in role or ())}
    if key == "-":
        key = typer.prompt("API key", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    async with as_operator() as (app, grant):
        server = await app.models.add(
            grant, address, id=id, api_key=key, model=model, roles=roles, context=context
        )
        typer.echo(printable(f"Added {server.id}: {_roles(server.roles)} at {server.base_url}."))
        typer.echo(f"It serves {', '.join(server.serves) or 'no role: other servers name them first'}.")
        if embeddings and (local := app.models.local_embedder) and await app.models.embedder() is local:
            try:
                await local.start()
            except Unavailable as error:
                typer.echo(f"{error} Headwater tries again when it needs it.", err=True)


@commands.command("list")
@asynchronous
async def list_(as_json: AsJson = False) -> None:
    """Show each server and the roles that go to it."""
    async with as_operator() as (app, _):
        servers = await app.models.list()
    if as_json:
        print_json(servers)
    elif not servers:
        typer.echo("No model is configured. Add one with `headwater model add`.")
    else:
        print_table(
            ("id", "address", "models", "serves", "from"),
            (
                (s.id, s.base_url, s.error or _roles(s.roles), ", ".join(s.serves), s.location)
                for s in servers
            ),
        )


@commands.command()
@asynchronous
async def remove(id: str) -> None:
    """Forget a server and its key."""
    async with as_operator() as (app, grant):
        await app.models.remove(grant, id)
    typer.echo(printable(f"Removed {id}."))


@commands.command()
@asynchronous
async def check(
    name: Annotated[
        str | None, typer.Argument(help="A role or a server's id. By default, all that runs use.")
    ] = None,
    max_context: Annotated[int, typer.Option(min=512, help="The longest prompt to try, in tokens.")] = 16384,
    as_json: AsJson = False,
) -> None:
    """Measure a call, a tool loop and the usable context, and say which modes a model can drive."""
    from headwater.runs.check import check_model

    async with as_operator() as (app, _):
        reports = [
            await check_model(
                model, progress=lambda step: typer.echo(printable(step), err=True), max_context=max_context
            )
            for model in await app.models.named(name)
        ]
    if as_json:
        print_json(reports)
        return
    for report in reports:
        typer.echo(printable(report.model))
        rows = (
            (c.name, "passed" if c.passed else "failed", f"{c.seconds:.1f}", c.detail) for c in report.checks
        )
        print_table(("check", "result", "seconds", "detail"), rows)
        for verb, able in (("Can", True), ("Cannot", False)):
            if modes := [mode for mode, drives in report.modes.items() if drives == able]:
                typer.echo(f"{verb} drive: {', '.join(modes)}.")


def _roles(roles: Mapping[Any, str]) -> str:
    return ", ".join(f"{role}={name}" for role, name in roles.items())
