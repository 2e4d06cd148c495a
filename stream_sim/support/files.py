"""Writes files whole or not at all, and never over an input or a user's own file."""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stream_sim.support.errors import InputError
from stream_sim.support.result_files import Mark, is_ours
from stream_sim.support.scratch import NEW, OLD, WHOLE, clear_abandoned, scratch_in


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path to write to, with the same name. It replaces `path` if the block ends well."""
    target = Path(path)
    try:
        clear_abandoned(target.parent)
        with scratch_in(target.parent) as scratch:
            yield (file := scratch / NEW / target.name)
            _flush(file)
            file.replace(target)
    except OSError as error:
        raise cannot_write(target, error) from error


@contextmanager
def atomic_files(folder: Path, stale: Iterable[str] = ()) -> Iterator[Path]:
    """A scratch folder to write in. If the block ends well, its files move to `folder`, and our stale ones go."""
    try:
        clear_abandoned(folder)
        with scratch_in(folder) as scratch:
            yield scratch / NEW
            _swap(folder, scratch, stale)
    except OSError as error:
        raise cannot_write(folder, error) from error
    except InputError as error:  # of a writer that knows only the scratch folder
        if isinstance(error.__cause__, OSError):
            raise cannot_write(folder, error.__cause__) from error
        raise


def write_texts(folder: Path, texts: Mapping[str, str], newline: str | None = None) -> None:
    """By file name: all of them, or none."""
    with atomic_files(folder) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8", newline=newline)


def _swap(folder: Path, scratch: Path, stale: Iterable[str]) -> None:
    """All files or none, so that a folder never mixes two results."""
    new, old, whole = scratch / NEW, scratch / OLD, scratch / WHOLE
    written = sorted(file.name for file in new.iterdir())
    for name in written:
        _flush(new / name)  # some file systems tell only now that they are full
        _check_replaceable(folder / name, "--out")
    leaving = {*written, *(name for name in stale if is_ours(folder / name))}
    old.mkdir()
    try:
        for name in sorted(leaving):
            if (folder / name).is_file():
                (folder / name).replace(old / name)
        new.replace(whole)
        for name in written:
            (whole / name).replace(folder / name)
    except BaseException:
        if whole.exists():
            for name in written:
                if not (whole / name).exists():
                    (folder / name).replace(whole / name)
            whole.replace(new)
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


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[object] = ()) -> None:
    """Refuses as well if a file of these names is there, and is one of the `inputs` or is not an earlier result's."""
    check_folder(folder)
    clear_abandoned(folder)
    for name in names:
        _check_replaceable(folder / name, "--out", inputs)


def check_file(
    path: str | os.PathLike[str], flag: str, mark: Mark, inputs: Sequence[object] = (), suffixes: Sequence[str] = ()
) -> None:
    """The same for a file that the user names. `mark` knows an earlier one of ours."""
    if not isinstance(path, str | os.PathLike) or Path(path).is_dir():
        raise InputError(f"{flag}: {path} is not a file's name. Give one.")
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{flag}: {path} must end in {' or '.join(suffixes)}.")
    check_folder(Path(path).parent, flag)
    _check_replaceable(Path(path), flag, inputs, mark)


def _check_replaceable(path: Path, flag: str, inputs: Sequence[object] = (), mark: Mark | None = None) -> None:
    if not os.path.lexists(path):
        return
    if path.is_dir():
        raise InputError(f"{path}: cannot be written, since it is a folder. Move it, or choose another {flag}.")
    if _is_among(path, inputs):
        raise InputError(f"The result would overwrite {path}, which is an input. Choose another {flag}.")
    is_empty = path.is_file() and not path.stat().st_size  # as mktemp leaves it
    if not (is_empty or is_ours(path, mark)):
        raise InputError(
            f"{path}: the result would overwrite this file, which stream-sim did not write, or which was changed "
            f"since. Move it, or choose another {flag}."
        )


def _is_among(path: Path, given: object) -> bool:
    """Under any of its names. An input may be an object, an example's name, or a list of these."""
    if isinstance(given, list | tuple):
        return any(_is_among(path, each) for each in given)
    with suppress(OSError, ValueError):
        return isinstance(given, str | os.PathLike) and path.samefile(given)
    return False


def default_folder(workloads: Iterable[str], hardware: str, suffix: str = "") -> Path:
    stems = "+".join(Path(workload).stem for workload in workloads)
    return Path("outputs", re.sub(r"[^\w.+-]", "_", f"{stems}-{Path(hardware).stem}{suffix}"))
