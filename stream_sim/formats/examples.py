"""Finds an input by its path, or by the name of a bundled example."""

import os
from pathlib import Path
from typing import Literal, TypeGuard

from stream_sim.support.errors import InputError
from stream_sim.support.spelling import spelled

Folder = Literal["workloads", "hardware", "mappings", "sweeps"]
_SUFFIXES = (".onnx", ".txt", ".yaml")
TRANSFORMERS = ("bert", "llama_prefill", "llama_decode")  # workloads that are built to size, and have no file


def bundled(folder: Folder) -> dict[str, Path]:
    """The bundled examples by name: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    root = package / "inputs" if (package / "inputs").is_dir() else package.parent / "inputs"
    return {path.stem: path for path in sorted((root / folder).iterdir()) if path.suffix in _SUFFIXES}


def is_built_to_size(given: object, start: Path = Path()) -> TypeGuard[str]:
    """Whether it names a bundled transformer, and no file."""
    return isinstance(given, str) and given in TRANSFORMERS and not (start / given).is_file()


def locate(given: str | os.PathLike[str], folder: Folder, start: Path = Path()) -> Path:
    """The file that `given` stands for, seen from `start`. A file of that name wins over an example."""
    path = start / given
    if path.is_file():
        return path
    examples = bundled(folder)
    if (name := spelled(str(given), examples)) in examples:
        return examples[name]
    problem = "this is a folder, not a file" if path.is_dir() else "no such file"
    if near := [suffix for suffix in _SUFFIXES if Path(f"{path}{suffix}").is_file()]:
        raise InputError(f'{given}: {problem}. Did you mean "{given}{near[0]}"?')
    names = [*examples, *(TRANSFORMERS if folder == "workloads" else ())]
    raise InputError(f"{given}: {problem}. Give the path of a file, or a bundled example: {', '.join(names)}.")
