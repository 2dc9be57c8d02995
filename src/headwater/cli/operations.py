"""Looking after an installation: backup, restore, move-to-postgres and doctor."""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.support import as_operator, asynchronous, printable
from headwater.errors import Conflict

if TYPE_CHECKING:
    from headwater.settings import Settings

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[
        Path, typer.Argument(help="The zip file to write, or a folder for a dated one.")
    ] = Path(),
) -> None:
    """Save the database, the key and the operator's files. The server can keep running."""
    from headwater.operations.backup import back_up, timestamp
    from headwater.settings import load_settings

    archive = file / f"headwater-{timestamp()}.zip" if file.is_dir() else file
    settings = load_settings()
    _unwind_when_stopped()
    if shortfall := back_up(settings, archive):
        raise Conflict(f"{archive} was written, but do not rely on it. {shortfall}")
    _audit(settings)
    typer.echo(f"Saved {settings.home} as {archive}. It holds the key to your secrets, so keep it private.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `headwater backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a home that holds data.")] = False,
) -> None:
    """Put a backup into this home, on SQLite or PostgreSQL."""
    from headwater.operations import backup
    from headwater.settings import load_settings

    settings = load_settings()
    _unwind_when_stopped()
    aside = backup.restore(settings, file, force=force)
    _audit(settings)
    typer.echo(f"Restored {file} into {settings.home}.")
    if aside:
        typer.echo(f"What was there before is in {aside}.")


@commands.command()
def move_to_postgres(
    url: Annotated[
        str | None, typer.Argument(help="postgresql://user@host/database; by default HEADWATER_DATABASE_URL.")
    ] = None,
) -> None:
    """Copy this home's SQLite database into an empty PostgreSQL one, and check the copy."""
    from msgspec.structs import replace

    from headwater.operations import move
    from headwater.settings import load_settings

    settings = load_settings()
    settings = replace(settings, database_url=url or settings.database_url)
    counts = move.move_to_postgres(settings)
    _audit(settings)
    typer.echo(f"Copied and checked {sum(counts.values()):,} rows in {len(counts)} tables.")
    typer.echo(
        "From now on, set HEADWATER_DATABASE_URL for every command. The SQLite file is left as it was."
    )


@commands.command()
@asynchronous
async def doctor() -> None:
    """Check the installation, and name each problem with its cure."""
    from headwater.operations.doctor import examine
    from headwater.settings import load_settings

    problems = 0
    async for finding in examine(load_settings()):
        problems += finding.level == "problem"
        typer.echo(printable(f"{finding.level:<8} {finding.subject}: {finding.message}"))
    typer.echo(f"Problems found: {problems}.")
    raise typer.Exit(1 if problems else 0)


@asynchronous
async def _audit(settings: "Settings") -> None:
    """The row is written afterwards, since a restore or a move replaces the trail."""
    async with as_operator(settings=settings):
        pass


def _unwind_when_stopped() -> None:
    """By default these signals end the process at once, and the staged copy of the database would stay."""
    if threading.current_thread() is not threading.main_thread():
        return
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        # Under `nohup`, a hang-up stays ignored.
        if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
            signal.signal(signal.Signals[name], lambda number, _: sys.exit(128 + number))
