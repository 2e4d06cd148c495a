"""The inputs that a model is calibrated and measured on. They are read one at a time."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from stream_sim.formats.onnx.graph_inputs import declared_shape, fed_inputs
from stream_sim.formats.onnx.reader import load_model
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.studies.quantize.float_model import MAX_COMPUTED, producers_of, upstream
from stream_sim.support.errors import InputError

Sample = dict[str, np.ndarray]
Samples = Callable[[], Iterator[Sample]]
"""Each call begins again."""
RANDOM_SAMPLES = 8
_SUFFIXES = (".npy", ".npz")
# Of a damaged header, which is Python's text, and of an archive that is damaged, encrypted or packed some other way.
_UNREADABLE = (
    *(OSError, ValueError, EOFError, SyntaxError, tokenize.TokenError),
    *(zipfile.BadZipFile, zlib.error, RuntimeError),
)


class Input(NamedTuple):
    dtype: np.dtype
    shape: tuple[int | None, ...] | None  # None is open


class _Stack(NamedTuple):
    """An array whose elements are read from its start."""

    shape: tuple[int, ...]
    take: Callable[[int], np.ndarray]


def inputs_of(model: onnx.ModelProto) -> dict[str, Input]:
    inputs = {}
    for info in fed_inputs(model.graph):
        if not _is_tensor(info):
            raise InputError(
                f'The model\'s input "{info.name}" is no tensor of a known type. Export it without that one.'
            )
        shape = declared_shape(info.type)
        sizes = None if shape is None else tuple(size if isinstance(size, int) else None for size in shape)
        inputs[info.name] = Input(helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type), sizes)
    return inputs


def _is_tensor(info: onnx.ValueInfoProto) -> bool:
    return info.type.tensor_type.elem_type in helper.get_all_tensor_dtypes()


def shapes_from_data(source: Any, data: Any) -> tuple[dict[str, tuple[int, ...]] | None, list[str]]:
    """The first sample's, if the model leaves more than its batch open; and a note that says so."""
    is_onnx = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".onnx"
    try:
        model = load_model(Path(source)) if is_onnx else source
    except InputError:  # the reader words it
        return None, []
    has_types = isinstance(model, onnx.ModelProto) and all(map(_is_tensor, model.graph.input))
    inputs = inputs_of(model) if has_types else {}
    if all(given.shape is not None and None not in given.shape[1:] for given in inputs.values()):
        return None, []
    shapes = Data(data, inputs).first_shapes
    listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
    return shapes, [f"The model leaves sizes open, so it is scheduled at those of the first sample: {listed}."]


def random_samples(model: onnx.ModelProto, graph: ImportedGraph, seed: int) -> Samples:
    """Floats are standard normal, indices are uniform over their table, and other integers are 1."""
    known, producers, rows = graph.tensors_by_name, producers_of(model), {}
    for node in graph.nodes:
        if node.op == "Gather" and known[node.inputs[0]].is_constant:
            for name in upstream([node.inputs[1]], producers, ("Shape",)):
                rows[name] = known[node.inputs[0]].shape[0]

    def samples() -> Iterator[Sample]:
        rng = np.random.default_rng(seed)

        def draw(name: str, given: Input) -> np.ndarray:
            shape = known[name].shape if name in known else tuple(size or 1 for size in given.shape or ())
            if math.prod(shape) > MAX_COMPUTED:  # one that no node reads, since the others were checked
                raise InputError(
                    f'The unused input "{name}" of shape {shape} is too large. Export the model without it.'
                )
            if given.dtype.kind == "f":
                return np.asarray(rng.standard_normal(shape), given.dtype)
            return np.asarray(rng.integers(rows[name], size=shape) if name in rows else np.ones(shape), given.dtype)

        for _ in range(RANDOM_SAMPLES):
            yield {name: draw(name, given) for name, given in inputs_of(model).items()}

    return samples


class Data:
    """The user's samples."""

    def __init__(self, source: Any, inputs: dict[str, Input]) -> None:
        self._inputs, self.notes = inputs, dict[str, None]()
        self._parts = [source] if isinstance(source, Mapping) else self._files(source)
        if (first := next(self(), None)) is None:
            raise InputError(f"{_label(self._parts[0])}: there is no sample here. Give at least one.")
        self.first_shapes = {name: array.shape for name, array in first.items()}

    def __call__(self) -> Iterator[Sample]:
        for part in self._parts:
            try:
                with _opened(part) as stacks:
                    yield from self._samples(self._by_input(stacks, _label(part)), _label(part))
            except InputError:
                raise
            except _UNREADABLE as error:
                cause = getattr(error, "strerror", None) or "it is cut short, or not NumPy's arrays of numbers"
                raise InputError(f"{_label(part)}: cannot be read: {cause}. Save it with numpy.savez.") from None

    def _files(self, source: Any) -> list[Any]:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"data: expected a path, or a dict of arrays by input, not {type(source).__name__}.")
        if not (path := Path(source)).is_dir():
            return [path]
        visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        files = [file for file in visible if file.suffix.lower() in _SUFFIXES]
        if not files:
            raise InputError(f"{path}: there is no .npy or .npz file here. Save the model's inputs with numpy.save.")
        if len(files) < len(visible):
            self.notes[f"Of the data's folder, {len(visible) - len(files)} other entries are not read."] = None
        return files

    def _by_input(self, stacks: dict[str, _Stack], label: str) -> dict[str, _Stack]:
        if len(stacks) == len(self._inputs) == 1:
            return dict(zip(self._inputs, stacks.values(), strict=True))
        if missing := [name for name in self._inputs if name not in stacks]:
            raise InputError(
                f'{label}: there is no array for the input "{missing[0]}", only {", ".join(stacks) or "none"}. '
                f"Save a .npz with one for each of: {', '.join(self._inputs)}."
            )
        if unused := [name for name in stacks if name not in self._inputs]:
            self.notes[f"These arrays of the data are no inputs, and are not used: {', '.join(unused)}."] = None
        return {name: stacks[name] for name in self._inputs}

    def _samples(self, stacks: dict[str, _Stack], label: str) -> Iterator[Sample]:
        shapes, counts = {}, {}
        for name, stack in stacks.items():
            shapes[name], counts[name] = _one_sample(stack.shape, self._inputs[name], f'{label}: "{name}"')
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
            raise InputError(f"{label}: the inputs differ in their numbers of samples: {listed}. Give each as many.")
        for number in range(min(counts.values())):
            yield {
                name: self._typed(stacks[name].take(math.prod(shape)).reshape(shape), name, f"{label}: sample {number}")
                for name, shape in shapes.items()
            }

    def _typed(self, array: np.ndarray, name: str, where: str) -> np.ndarray:
        dtype = self._inputs[name].dtype
        if array.dtype.kind not in "fiub":
            raise InputError(f'{where} of "{name}" has the type {array.dtype}. Give numbers.')
        with np.errstate(over="ignore", invalid="ignore"):
            typed = array.astype(dtype)
        if not (np.isfinite(array).all() and np.isfinite(typed).all()):
            raise InputError(f'{where} of "{name}" has NaN or infinity. Mend that sample, or leave it out.')
        if dtype.kind != "f" and (typed != array).any():
            raise InputError(f'{where} of "{name}" has values that are no {dtype}, as the model takes. Give such.')
        if dtype.kind == "f" != array.dtype.kind:
            self.notes[f'The data for "{name}" is {array.dtype}. It is taken as floats, with no scaling.'] = None
        return typed


def _one_sample(shape: tuple[int, ...], given: Input, where: str) -> tuple[tuple[int, ...], int]:
    """The shape of what the model takes at once, and how many such an array holds."""
    wanted = given.shape if given.shape is not None else (None,) * len(shape)
    batch = (wanted[0] or 1) if wanted else 1
    forms: list[tuple[tuple[int, ...], int]] = [(shape[1:], shape[0]), ((1, *shape), 1)] if shape else [((), 1)]
    if shape and shape[0] % batch == 0:
        forms.insert(0, ((batch, *shape[1:]), shape[0] // batch))
    for own, count in forms:
        if len(own) == len(wanted) and all(size in (None, n) and n for size, n in zip(wanted, own, strict=True)):
            return own, count
    words = ["any" if size is None else str(size) for size in wanted]
    first = "samples" if batch == 1 else f"a multiple of {batch}"
    raise InputError(
        f"{where} has the shape {list(shape)}, and the model takes [{', '.join(words)}]. "
        f"Give [{', '.join([first, *words[1:]])}], with the axes in that order."
    )


def _label(part: Any) -> str:
    return "data" if isinstance(part, Mapping) else str(part)


@contextmanager
def _opened(part: Any) -> Iterator[dict[str, _Stack]]:
    with ExitStack() as stack:
        if isinstance(part, Mapping):
            yield {name: _in_memory(np.asarray(array)) for name, array in part.items()}
        elif part.suffix.lower() == ".npy":
            yield {"one with no name": _streamed(stack.enter_context(part.open("rb")), part.stat().st_size, str(part))}
        else:
            archive = stack.enter_context(zipfile.ZipFile(part))
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            yield {
                name: _streamed(stack.enter_context(archive.open(member)), member.file_size, f'{part}: "{name}"')
                for name, member in members.items()
            }


def _streamed(file: IO[bytes], size: int, where: str) -> _Stack:
    """numpy.load would read an archive's whole array."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize > size:
        raise EOFError

    def take(count: int) -> np.ndarray:
        if count > MAX_COMPUTED:
            raise InputError(
                f"{where}: {count:,} elements would be read at once, past the limit of {MAX_COMPUTED:,}. "
                "Save smaller samples, in C order."
            )
        return np.frombuffer(file.read(count * dtype.itemsize), dtype, count)

    return _in_memory(take(math.prod(shape)).reshape(shape, order="F")) if is_fortran else _Stack(shape, take)


def _in_memory(array: np.ndarray) -> _Stack:
    start = 0

    def take(count: int) -> np.ndarray:
        nonlocal start
        start += count
        return array.flat[start - count : start]

    return _Stack(array.shape, take)
