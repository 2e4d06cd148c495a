"""The zeros that a mapping gives each layer, and how the chip stores such tensors."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stream_sim.model.hardware.accelerator import Accelerator, Compression, CoreType, Encoding
from stream_sim.model.hardware.macros import is_programmed_by_transfers
from stream_sim.model.hardware.skipping import skipped_pattern
from stream_sim.model.loops import REDUCTION_LOOPS
from stream_sim.model.mapping.widths import tensors_by_key
from stream_sim.model.rules import Rule
from stream_sim.model.workload.network import Layer, Tensor, Workload
from stream_sim.support.errors import InputError, listing

SPARSITY_KEYS = ("sparsity", "input_density", "weight_density", "activation_density")
_ALL_DENSE = "No tensor is said to have zeros, so the chip gains nothing from sparsity or compression."
_RUN_BITS = 4  # of the count of zeros before a value, as in EIE (Han et al., 2016)
_GRAIN = 2**20  # so that a count of elements times their bits is exact


def with_sparsity(workload: Workload, givers: list[dict[str, Rule]], accelerator: Accelerator) -> Workload:
    """`givers` has, for each layer and key, the rule that gives it."""
    given: dict[str, dict[str, Any]] = {}  # by tensor
    idle = {f"{rule.where}.{key}": None for own in givers for key, rule in own.items() if key in SPARSITY_KEYS}
    for layer, own in zip(workload.layers, givers, strict=True):
        for key, tensor in _tensors(layer) if own.keys() & SPARSITY_KEYS else ():
            if key in own:
                value, field = getattr(own[key], key), "pattern" if key == "sparsity" else "density"
                idle.pop(where := f"{own[key].where}.{key}", None)
                if (first := given.setdefault(tensor.name, {}).setdefault(field, value)) != value:
                    raise InputError(
                        f'{where}: "{layer.name}" shares "{tensor.name}" with a layer that gives it {first}. '
                        "Give both the same."
                    )
    if not (given or idle or any(tensor.density or tensor.pattern for tensor in workload.tensors.values())):
        is_for_zeros = accelerator.compression != Compression() or any(x.skips or x.gates for x in accelerator.cores)
        return _noted(workload, [_ALL_DENSE]) if is_for_zeros else workload
    readers = {s.tensor.name: layer for layer in workload.layers if layer.weights for s in layer.weights.sources}
    tensors = {
        name: _stored(tensor, given.get(name, {}), readers.get(name), accelerator)
        for name, tensor in workload.tensors.items()
    }
    notes = [f"{where} has no effect: its layers have no such tensor." for where in idle]
    sparse = [name for name in readers if tensors[name].density]
    if in_cells := [name for name in sparse if _may_lie_in_cells(readers[name], accelerator)]:
        notes.append(f"A macro may hold these weights, so they are stored as dense: {listing(in_cells)}.")
    if unused := [x for x in sparse if tensors[x].pattern and not tensors[x].packed_bits and x not in in_cells]:
        notes.append(f"No core skips their pattern, so these weights are stored as dense: {listing(unused)}.")
    return _noted(workload.with_tensors(tensors), notes)


def _noted(workload: Workload, notes: list[str]) -> Workload:
    earlier = (note for note in workload.assumptions if note != _ALL_DENSE)
    return replace(workload, assumptions=tuple(dict.fromkeys((*earlier, *notes))))


def _cores_for(layer: Layer, accelerator: Accelerator) -> list[CoreType]:
    return [core for core in set(accelerator.cores) if core.can_run(layer.kind, layer.op)]


def _may_lie_in_cells(reader: Layer, accelerator: Accelerator) -> bool:
    """Whichever cores a mapping pins, so that the mapping of a result gives its figures again."""
    return any(map(is_programmed_by_transfers, _cores_for(reader, accelerator)))


def _tensors(layer: Layer) -> Iterator[tuple[str, Tensor]]:
    by_width = tensors_by_key(layer)
    yield from (("input_density", tensor) for tensor in by_width["input_bits"])
    yield from (("activation_density", tensor) for tensor in by_width["activation_bits"])
    for source in layer.weights.sources if layer.weights else ():
        yield from (("sparsity", source.tensor), ("weight_density", source.tensor))


def _stored(tensor: Tensor, given: dict[str, Any], reader: Layer | None, accelerator: Accelerator) -> Tensor:
    """`reader` is a layer whose weights it is."""
    pattern = given.get("pattern", tensor.pattern)
    pattern = None if pattern == "none" else pattern
    density, bits = given.get("density", tensor.density), None
    encoding = accelerator.compression.weights if tensor.kind == "constant" else accelerator.compression.activations
    if pattern and reader:
        depth = math.prod(reader.dims[loop] for loop in REDUCTION_LOOPS)
        share = pattern.kept_of(depth) / depth
        density = min(density or 1, share)
        if "pattern" in given or any(skipped_pattern(core, pattern) for core in _cores_for(reader, accelerator)):
            bits = share * (tensor.bits + pattern.index_bits)
    if density and encoding and not bits:
        bits = _encoded_bits(encoding, tensor.bits, density)
    if reader and _may_lie_in_cells(reader, accelerator):  # a zero takes a cell too
        bits = None
    return replace(tensor, density=density, pattern=pattern, packed_bits=bits and max(_exact(bits), 1))


def _encoded_bits(encoding: Encoding, bits: int, density: float) -> float:
    if encoding == "bitmask":
        return density * bits + 1
    entries = density / (1 - (1 - density) ** 2**_RUN_BITS)  # a run that is too long takes an entry of its own
    return float(entries * (bits + _RUN_BITS))


def _exact(bits: float) -> float:
    return math.floor(round(bits * _GRAIN, 3)) / _GRAIN
