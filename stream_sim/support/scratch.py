"""Hidden folders to write in, and the clearing of those that a killed process left."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX, _LOCK = ".writing-", "lock"
# Files are written in NEW. Those that they replace step aside into OLD, and then NEW becomes WHOLE and is emptied.
NEW, OLD, WHOLE, DAMAGED = "new", "old", "whole", "damaged"
_BIRTH_S = 60  # in which a scratch folder may not have its lock yet


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """It has an empty NEW, and is locked while it lasts. The system frees the lock of a process that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        name = stack.enter_context(tempfile.TemporaryDirectory(dir=folder, prefix=_PREFIX, ignore_cleanup_errors=True))
        with suppress(NotImplementedError, OSError):  # where there are no locks, nobody can clear it either
            stack.enter_context(FileLock(Path(name, _LOCK)))
        Path(name, NEW).mkdir()
        yield Path(name)
        _drop_replaced(Path(name))


def clear_abandoned(folder: Path) -> None:
    """An exchange of files that was cut short is first finished or undone, so that one result is whole."""
    for scratch in folder.glob(f"{_PREFIX}*"):
        with suppress(Timeout, NotImplementedError, OSError):
            names = {path.name for path in scratch.iterdir()}
            is_newborn = names <= {_LOCK} and time.time() - scratch.stat().st_mtime < _BIRTH_S
            if is_newborn or scratch.is_symlink() or not names <= {_LOCK, NEW, OLD, WHOLE, DAMAGED}:
                continue
            with FileLock(scratch / _LOCK, timeout=0):
                for file in (scratch / (WHOLE if (scratch / WHOLE).exists() else OLD)).glob("*"):
                    if not os.path.lexists(folder / file.name):
                        file.replace(folder / file.name)
                _drop_replaced(scratch)
            shutil.rmtree(scratch)


def _drop_replaced(scratch: Path) -> None:
    """Before WHOLE goes, without which they would be put back."""
    shutil.rmtree(scratch / OLD, ignore_errors=True)
