"""`headwater source`: add, list, check and remove sources."""

from typing import Annotated

import typer

from headwater.cli.support import (
    AsJson,
    Project,
    as_operator,
    asynchronous,
    group,
    print_json,
    print_table,
    printable,
)
from headwater.errors import Invalid

commands = group("Add, list, check and remove sources.")

Id = Annotated[str, typer.Argument(help="The source's id.")]
Level = Annotated[str | None, typer.Option("--project", help="For this project, not the whole installation.")]


@commands.command()
@asynchronous
async def add(
    id: Id,
    protocol: Annotated[str | None, typer.Option(help="Start from this protocol's template.")] = None,
    file: Annotated[typer.FileBinaryRead | None, typer.Option(help="Start from this YAML document.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Where the service is.")] = None,
    api_key: Annotated[str | None, typer.Option(help="Stored encrypted. With -, it is asked for.")] = None,
    fields: Annotated[list[str] | None, typer.Option("--set", help="FIELD=VALUE; repeatable.")] = None,
    project: Level = None,
) -> None:
    """Store a source document, or replace the stored one of this id."""
    from pathlib import Path

    from headwater.config.documents import parse_document
    from headwater.config.yaml_fields import MAX_DOCUMENT_BYTES
    from headwater.protocols.registry import protocol_names
    from headwater.sources.templates import template, with_fields

    values = {"baseUrl": base_url} if base_url else {}
    for field in fields or ():
        name, equals, value = field.partition("=")
        if not equals:
            raise Invalid("--set takes FIELD=VALUE, such as --set language=de.")
        values[name.strip()] = value.strip()
    if values.get("path"):
        values["path"] = str(Path(values["path"]).expanduser().absolute())
    api_key = values.pop("apiKey", api_key)
    if file:
        document = parse_document(
            id, file.read(MAX_DOCUMENT_BYTES + 1), level=None, location=file.name, by_operator=True
        )
        if document.error:
            raise Invalid(document.error)
        text, values = document.text, values | ({"protocol": protocol} if protocol else {})
    elif protocol or id in protocol_names():
        text = template(protocol or id).text
    else:
        raise Invalid(f"Give --file, or --protocol with one of: {', '.join(protocol_names())}.")
    if api_key == "-":
        api_key = typer.prompt("API key", hide_input=True, err=True)

    async with as_operator(project or "default") as (app, grant):
        level = grant.project_id if project else None
        await app.source_editor.add(grant, id, with_fields(text, values), level, api_key=api_key)
    where = f" --project {project}" if project else ""
    typer.echo(f"Added {id}. Try it with: headwater source check {id}{where}")


@commands.command("list")
@asynchronous
async def list_sources(project: Project = "default", as_json: AsJson = False) -> None:
    """List a project's sources, without contacting any."""
    async with as_operator(project) as (app, grant):
        sources = await app.sources.describe(grant, ask=False)
    if as_json:
        print_json({"sources": sources})
        return
    print_table(
        ("ID", "PROTOCOL", "BASE URL", "DEFINED IN", "STATE"),
        (
            (s.id, s.protocol, s.base_url, s.location, s.error or ("on" if s.enabled else "off"))
            for s in sources
        ),
    )


@commands.command()
@asynchronous
async def check(
    id: Annotated[str | None, typer.Argument(help="By default, every source that is not built in.")] = None,
    selector: Annotated[str | None, typer.Option(help="The stream to try.")] = None,
    project: Project = "default",
) -> None:
    """Check a source's document, and read from the source."""
    import asyncio

    async with as_operator(project) as (app, grant):
        sources = await app.sources.describe(grant, ask=False)
        ids = [id] if id else [s.id for s in sources if s.level != "built-in" and (s.enabled or s.error)]
        checks = await asyncio.gather(*(app.sources.check(grant, each, selector) for each in ids))
    for result in checks:
        typer.echo(printable(f"{result.id}: {'ok' if result.ok else 'FAILED'}. {result.message}"))
    if not checks:
        typer.echo("There are only built-in sources. Name one to check it.")
    if not all(result.ok for result in checks):
        raise typer.Exit(1)


@commands.command()
@asynchronous
async def remove(id: Id, project: Level = None) -> None:
    """Delete a stored source document. Its picked and clipped items stay."""
    async with as_operator(project or "default") as (app, grant):
        await app.source_editor.remove(grant, id, grant.project_id if project else None)
    typer.echo(f"Removed {id}.")


@commands.command("template")
def show_template(
    protocol: Annotated[str | None, typer.Argument(help="By default, list them.")] = None,
) -> None:
    """Print the document that a protocol starts from."""
    from headwater.sources.templates import template, templates

    if protocol:
        typer.echo(template(protocol).text, nl=False)
    else:
        print_table(("PROTOCOL", "TITLE"), ((each.protocol, each.title) for each in templates()))
