"""The folder in which a backup or a restore is prepared."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from headwater.errors import Unavailable

# It holds a copy of the database, so it is not hidden.
_PREFIX = "unfinished-headwater-"
_LOCK = "in-use"


@contextmanager
def staging(parent: Path, *, create: bool = False) -> Iterator[Path]:
    """A private folder beside the result, so that a rename finishes the work."""
    try:
        if create:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        remove_abandoned(parent)
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as stage, FileLock(Path(stage, _LOCK)):
            yield Path(stage)
    except OSError as error:
        name = error.filename if error.filename and _PREFIX not in str(error.filename) else parent
        raise Unavailable(f"Could not use {name}: {error.strerror}.") from None


def remove_abandoned(parent: Path) -> None:
    """Deletes what killed commands left. The system released their locks."""
    for lock in list(parent.glob(f"{_PREFIX}*/{_LOCK}")):
        with suppress(OSError), FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
