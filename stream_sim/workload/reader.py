"""The way in: a workload from a file, the name of a bundled example, or an object."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from stream_sim.errors import InputError
from stream_sim.examples import locate
from stream_sim.workload.model import Workload

if TYPE_CHECKING:
    import onnx

DEFAULT_BITS = 8


def read_workload(
    source: "str | os.PathLike[str] | onnx.ModelProto | Workload",
    *,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, tuple[int, ...]] | None = None,
) -> Workload:
    """Reads a network. Its weights need not be there.

    Float tensors take `activation_bits` or `weight_bits`. `dims` sets open dimensions by their names,
    and `input_shapes` sets the shapes of inputs, open or not.
    """
    bits = (
        DEFAULT_BITS if activation_bits is None else _positive("--activation-bits", activation_bits),
        DEFAULT_BITS if weight_bits is None else _positive("--weight-bits", weight_bits),
    )
    sizes = {name: _positive(f"--dim {name}", size) for name, size in (dims or {}).items()}
    shapes = {name: _shape(f"--input-shape {name}", shape) for name, shape in (input_shapes or {}).items()}
    if isinstance(source, Workload):
        if sizes or shapes or (activation_bits, weight_bits) != (None, None):
            raise InputError(
                f"{source.name}: a Workload's shapes and widths are fixed. Set them when it is first read."
            )
        return source
    found = locate(source, "workloads") if isinstance(source, str | os.PathLike) else source

    # Late, so that a wrong option or path is reported at once.
    import onnx

    from stream_sim.workload.onnx_file import convert, load_model

    if isinstance(found, Path):
        name, place = found.stem, str(source)
    elif isinstance(found, onnx.ModelProto):
        name = place = found.graph.name or "model"
    else:
        raise InputError(
            f"A {type(source).__name__} is no workload. "
            "Give a path, the name of a bundled example, an onnx.ModelProto or a Workload."
        )
    try:
        model = load_model(found) if isinstance(found, Path) else found
        return convert(model, name, *bits, sizes, shapes)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _positive(option: str, number: object) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 1:
        raise InputError(f"{option}: {number!r} is not a size. Give a whole number of 1 or more.")
    return int(number)


def _shape(option: str, shape: object) -> tuple[int, ...]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InputError(f"{option}: {shape!r} is not a shape. Give one size per axis, as (1, 3, 224, 224).")
    return tuple(_positive(option, size) for size in shape)
