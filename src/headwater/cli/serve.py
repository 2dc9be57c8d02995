"""`headwater serve`."""

from typing import Annotated

import typer

from headwater.cli.support import as_operator

commands = typer.Typer()

_LOCK_SECONDS = 2


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8420,
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many processes serve.")] = 1,
    link: Annotated[
        bool, typer.Option(help="Print the sign-in link. Leave it out where the output is kept as a log.")
    ] = True,
) -> None:
    """Run the server, and print a link that signs the operator in once."""
    import asyncio

    from headwater.operations.configuration import check_settings
    from headwater.operations.logs import configure_logging
    from headwater.settings import load_settings
    from headwater.web import process

    settings = load_settings()
    check_settings(settings)
    configure_logging(settings)
    with process.listen(host, port) as listener:
        path, made = asyncio.run(_prepare(link))
        name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        local = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        # The link goes to standard output, because the log on standard error must hold no credential.
        typer.echo(f"Headwater is at {local}, with its home in {settings.home}")
        how = "the link works once" if made else "or make a link with `headwater user link`"
        typer.echo(f"Sign in ({how}): {(settings.public_url or local).rstrip('/')}{path}")
        process.run(listener, workers)


async def _prepare(link: bool) -> tuple[str, bool]:
    """Creates or migrates the home. Returns the path to sign in at, and whether that is a one-time link."""
    import logging

    from headwater.access.granting import OPERATOR
    from headwater.access.sessions import LINK_PATH
    from headwater.errors import Conflict, Unavailable
    from headwater.store.outages import keep_reserve

    async with as_operator() as (app, grant):
        app.access.keyring.check()
        if app.db.is_sqlite:
            keep_reserve(app.settings.home)
        try:
            await app.access.secrets.check_key()
        except Conflict as error:
            # Sources that need no secret still work.
            logging.getLogger(__name__).error(error.message)
        # People can still read while the database takes no writes, so the server starts without a link.
        try:
            if link and app.db.is_locked(_LOCK_SECONDS):
                raise Unavailable("Another program has locked the database.")
            if link:
                return LINK_PATH + await app.access.sessions.create_link(grant, OPERATOR), True
        except Unavailable as error:
            logging.getLogger(__name__).error(error.message)
        return LINK_PATH.rstrip("/"), False
