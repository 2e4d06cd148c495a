"""Writes files whole or not at all."""

import errno
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stream_sim.errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path to write to, with the same suffix. It replaces `path` if the block ends well."""
    target = Path(path)
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.tmp{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            _flush(scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(target, error) from error


@contextmanager
def atomic_files(folder: Path, stale: Iterable[str] = ()) -> Iterator[Path]:
    """A scratch folder to write in. If the block ends well, its files move to `folder` and the stale ones go."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            _swap(folder, new, old, stale)
    except OSError as error:
        raise cannot_write(folder, error) from error
    except InputError as error:  # of a writer that knows only the scratch folder
        if isinstance(error.__cause__, OSError):
            raise cannot_write(folder, error.__cause__) from error
        raise


def _swap(folder: Path, new: Path, old: Path, stale: Iterable[str]) -> None:
    """All files or none, so that a folder never mixes two results."""
    written = sorted(file.name for file in new.iterdir())
    for name in written:
        _flush(new / name)  # some file systems tell only now that they are full
    try:
        for name in (*written, *stale):
            if (folder / name).is_file():
                (folder / name).replace(old / name)
            if name in written:
                (new / name).replace(folder / name)
    except BaseException:
        for name in written:
            if not (new / name).exists():
                (folder / name).unlink()
        for file in old.iterdir():
            file.replace(folder / file.name)
        raise


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def cannot_write(path: Path, error: OSError) -> InputError:
    cure = "Make room, or choose" if error.errno == errno.ENOSPC else "Choose"
    return InputError(f"{path}: cannot be written ({error.strerror or error}). {cure} another place.")


def check_folder(folder: Path, flag: str = "--out") -> None:
    """Refuses a folder that cannot be written, before any time goes into a search. It changes nothing."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{folder}: {existing} is a file, not a folder. Choose another {flag}.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{folder}: you may not write to {existing}. Choose another {flag}.")


def check_file(path: str | os.PathLike[str], flag: str, suffixes: Sequence[str] = ()) -> None:
    """The same for a file."""
    if not isinstance(path, str | os.PathLike) or Path(path).is_dir():
        raise InputError(f"{flag}: {path} is not a file's name. Give one.")
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{flag}: {path} must end in {' or '.join(suffixes)}.")
    check_folder(Path(path).parent, flag)


def default_folder(workloads: Iterable[str], hardware: str, suffix: str = "") -> Path:
    stems = "+".join(Path(workload).stem for workload in workloads)
    return Path("outputs", re.sub(r"[^\w.+-]", "_", f"{stems}-{Path(hardware).stem}{suffix}"))
