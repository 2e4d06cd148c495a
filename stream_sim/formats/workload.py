"""The way in: a workload from a file, the name of a bundled example, or an object."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.pytorch import exported
from stream_sim.model.patterns import Pattern
from stream_sim.model.workload.decoders import as_decoder, with_kv_bits, with_tokens
from stream_sim.model.workload.experts import has_experts
from stream_sim.model.workload.limits import MAX_BITS, MAX_EXTENT, within_limits
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.samples import with_own_batch
from stream_sim.support.errors import InputError, errors_of

if TYPE_CHECKING:
    import onnx

DEFAULT_BITS = 8


def read_workload(
    source: "str | os.PathLike[str] | onnx.ModelProto | Mapping[str, Any] | list[Any] | Workload",
    *,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    expert_skew: float | None = None,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, tuple[int, ...]] | None = None,
    split_transposed: bool = True,
) -> Workload:
    """Reads a network: ONNX, whose weights need not be there, a list of layers, or a peer's file.

    Float tensors take `activation_bits` or `weight_bits`, and a KV cache `kv_bits`. `expert_skew` is the exponent of
    Zipf's law for the load on experts. `dims` sets open dimensions and numbers that the data decide, by their names.
    `input_shapes` sets the shapes of inputs, open or not. Without `split_transposed`, a transposed convolution is one
    layer over its zero-filled input.
    """
    skew, source = _skew(expert_skew), exported(source)
    widths = (
        None if activation_bits is None else _width("--activation-bits", activation_bits),
        None if weight_bits is None else _width("--weight-bits", weight_bits),
    )
    sizes = checked_dims(dims)
    shapes = {name: _shape(f"--input-shape {name}", shape) for name, shape in (input_shapes or {}).items()}
    read = partial(_read, widths=widths, sizes=sizes, shapes=shapes, split_transposed=split_transposed, skew=skew)
    if isinstance(source, Workload):
        if sizes or shapes or skew or widths != (None, None):
            raise InputError(
                f"{source.name}: a Workload's shapes and widths are fixed. Set them when it is first read."
            )
        workload = source
    elif is_built_to_size(source):
        workload = _built_to_size(source, sizes, read)
    elif isinstance(source, str | os.PathLike):
        workload = read(locate(source, "workloads"), str(source))
    else:
        workload = read(source, "workload")
    if skew and not has_experts(workload):
        raise InputError(f"{workload.name}: --expert-skew: it has no mixture of experts. Leave this out.")
    return workload if kv_bits is None else with_kv_bits(workload, _width("--kv-bits", kv_bits))


def _built_to_size(name: str, sizes: dict[str, int], read: Callable[..., Workload]) -> Workload:
    from stream_sim.formats.onnx.transformers import build_transformer

    model, note = build_transformer(name, sizes)
    workload = read(model, name, sizes={})
    if name != "bert" and not workload.tokens:  # with no past, it has no cache to be known by
        workload = as_decoder(workload, math.prod(workload.tensors["tokens"].shape), "reading a prompt")
    return replace(workload, assumptions=(*workload.assumptions, note))


def _read(
    found: object,
    place: str,
    widths: tuple[int | None, int | None],
    sizes: dict[str, int],
    shapes: dict[str, tuple[int, ...]],
    split_transposed: bool,
    skew: float,
) -> Workload:
    # Late, so that a wrong option or path is reported at once.
    import onnx

    from stream_sim.formats.layers.reader import TEXT_SUFFIXES, read_layers
    from stream_sim.formats.onnx.reader import convert, load_model

    notes: list[str] = []
    patterns: dict[str, Pattern] = {}
    model: Path | onnx.ModelProto
    if isinstance(found, Path) and found.suffix.lower() not in TEXT_SUFFIXES:
        model, name = found, found.stem
    elif isinstance(found, onnx.ModelProto):
        model, name = found, found.graph.name or "model"
        place = name
    elif isinstance(found, Path | Mapping | list):
        layers, notes, patterns = read_layers(found, place, sizes, shapes)
        if isinstance(layers, Workload):
            if widths != (None, None):
                raise InputError(f"{place}: this file gives its own bit widths. Change them there, or in a mapping.")
            return with_own_batch(within_limits(layers, place))
        model, name, shapes = layers, layers.graph.name, {}
    else:
        raise InputError(
            f"A {type(found).__name__} is no workload. "
            "Give a path, the name of a bundled example, an onnx.ModelProto, a dict of layers, a Workload, "
            "or a PyTorch module with its example inputs, as a pair."
        )
    bits = widths[0] or DEFAULT_BITS, widths[1] or DEFAULT_BITS
    with errors_of(place):
        loaded = load_model(model) if isinstance(model, Path) else model
        workload = convert(loaded, name, *bits, sizes, shapes, split_transposed, model is found, skew)
    if patterns:
        weights = ((x.inputs[1].sources[0].tensor, patterns[x.name]) for x in workload.layers if x.name in patterns)
        workload = workload.with_tensors({tensor.name: replace(tensor, pattern=each) for tensor, each in weights})
    return with_tokens(replace(within_limits(workload, place), assumptions=(*workload.assumptions, *notes)))


def with_ifmaps(
    shapes: Mapping[str, tuple[int, ...]] | None, ifmap: object, ifmap3d: object
) -> dict[str, tuple[int, ...]]:
    """Adds the inputs of an ASV list, whose sizes are given from the width to the channels."""
    found = dict(shapes or {})
    for name, axes, sizes in (("ifmap", "W H C", ifmap), ("ifmap3d", "W H D C", ifmap3d)):
        if sizes is None:
            continue
        if not isinstance(sizes, Iterable) or len(shape := _shape(f"--{name}", sizes)) != len(axes.split()):
            raise InputError(f"--{name}: {sizes!r} will not do. Give {axes}.")
        if name in found:
            raise InputError(f"--{name}: --input-shape gives this input too. Keep one.")
        found[name] = (1, *shape[::-1])
    return found


def positive(option: str, number: object, most: int = MAX_EXTENT) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 1:
        raise InputError(f"{option}: {number!r} is not a size. Give a whole number of 1 or more.")
    if int(number) > most:
        raise InputError(f"{option}: this is too large. Give a whole number from 1 to {most:,}.")
    return int(number)


def checked_dims(dims: Mapping[str, int] | None) -> dict[str, int]:
    """The model tells which may be 0, as the length of a cache or a condition may. A condition may be a bool."""
    return {
        name: int(size) if isinstance(size, Integral) and size in (0, 1) else positive(f"--dim {name}", size)
        for name, size in (dims or {}).items()
    }


def _skew(skew: object) -> float:
    if skew is not None and (isinstance(skew, bool) or not isinstance(skew, Real) or not 0 <= float(skew) <= 10):
        raise InputError(f"--expert-skew: {skew!r} will not do. Give a number from 0, which is an even load, to 10.")
    return float(skew or 0)


def _width(option: str, bits: object) -> int:
    return positive(option, bits, MAX_BITS)


def _shape(option: str, shape: object) -> tuple[int, ...]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InputError(f"{option}: {shape!r} is not a shape. Give one size per axis, as (1, 3, 224, 224).")
    return tuple(positive(option, size) for size in shape)
