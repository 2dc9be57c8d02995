"""`headwater model`: the servers that judge, summarise and answer."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from headwater.cli.support import AsJson, as_operator, asynchronous, group, print_json, print_table, printable
from headwater.errors import Conflict, Invalid, Unavailable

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
    use: Annotated[
        bool, typer.Option("--use", help="Send it every role, also those that others have.")
    ] = False,
    embeddings: Annotated[bool, typer.Option(help="Download the small embedding model now (24 MB).")] = True,
) -> None:
    """Connect Ollama, llama.cpp or a hosted OpenAI-compatible endpoint."""
    if any("=" not in pair for pair in role or ()):
        raise Invalid("--role takes ROLE=MODEL, as in fast=qwen3:1.7b.")
    roles = {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in role or ())}
    if key == "-":
        key = typer.prompt("API key", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    async with as_operator() as (app, grant):
        server = await app.models.add(
            grant, address, id=id, api_key=key, model=model, roles=roles, context=context, use=use
        )
        typer.echo(printable(f"Added {server.id}: {_roles(server.roles)} at {server.base_url}."))
        idle = f"no role until you run `headwater model use {server.id}`"
        typer.echo(printable(f"It serves {', '.join(server.serves) or idle}."))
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


@commands.command("use")
@asynchronous
async def use_(
    id: Annotated[str, typer.Argument(help="The server's id.")],
    role: Annotated[list[str] | None, typer.Option(help="Only this role. By default, all.")] = None,
) -> None:
    """Send roles to another server."""
    async with as_operator() as (app, grant):
        await app.models.use(grant, id, role or ())
        serves = next(server.serves for server in await app.models.list() if server.id == id)
    typer.echo(printable(f"{id} serves {', '.join(serves)}."))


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
    from headwater.runs.model_check import check_model

    def progress(step: str) -> None:
        typer.echo(printable(step), err=True)

    reports = []
    async with as_operator() as (app, grant):
        for model in await app.models.named(name):
            reports.append(report := await check_model(model, progress=progress, max_context=max_context))
            if report.loop and model.is_same(await app.models.find("agent")):
                try:
                    await app.models.note_loop(grant, model.server, report.loop)
                except Conflict as error:
                    progress(error.message)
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
        if report.loop == "led":
            typer.echo("In agent runs, Headwater does the searching and this model judges what is found.")


def _roles(roles: Mapping[Any, str]) -> str:
    return ", ".join(f"{role}={name}" for role, name in roles.items())
