"""The job `sparsity`: the zeros of a model's weights, and of its activations on samples, as a mapping."""

import math
import os
from collections import Counter, abc, defaultdict
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.formats.onnx.reader import without_functions
from stream_sim.formats.pytorch import exported
from stream_sim.formats.workload import read_workload
from stream_sim.model.loops import REDUCTION_LOOPS, C
from stream_sim.model.mapping.widths import tensors_by_key
from stream_sim.model.patterns import Pattern
from stream_sim.model.rules import Mapping, Rule
from stream_sim.model.workload.network import Layer, Operand, Tensor, Workload, tensor_names
from stream_sim.studies.quantize.float_model import MAX_COMPUTED, Cures, check_computable, load_with_weights
from stream_sim.studies.quantize.job import has_runtime
from stream_sim.studies.quantize.samples import Data, inputs_of, shapes_from_data
from stream_sim.studies.quantize.sites import PHASE, value_behind
from stream_sim.studies.quantize.zeros import Zeros
from stream_sim.support.errors import InputError, listing
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.result_files import is_measured_mapping, sealed

_BY_HAND = "state the densities in a mapping"
_CURES = Cures(f"Give an ONNX model with its trained weights, or {_BY_HAND}.", f"Export a part of it, or {_BY_HAND}.")
_PARTS = {4: 1, 8: 4, 16: 8, 2: 1}  # each M, the first preferred, and the length of the parts that its groups join
_CHANCE = 1e-3  # a pattern that zeros would keep more often by accident is not reported
_LEAST_DENSITY = 1e-6  # that a mapping takes

Densities = dict[str, float | None]
"""By tensor. None is not known."""


def measure_sparsity(
    workload: str | os.PathLike[str] | onnx.ModelProto | tuple[Any, Any],
    data: str | os.PathLike[str] | abc.Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    dims: abc.Mapping[str, int] | None = None,
    input_shapes: abc.Mapping[str, tuple[int, ...]] | None = None,
) -> Mapping:
    """A mapping with a rule for each layer that has zeros. Its `notes` say what was not measured.

    Activations and inputs are measured only on `data`, which needs ONNX Runtime. The mapping is written to `out`.
    """
    if out is not None:
        check_file(out, "--out", is_measured_mapping, [workload, data])
    if data is not None and not has_runtime():
        raise InputError(
            '--data needs ONNX Runtime. Install stream-sim with its extra, as pip install ".[quantize]", '
            "or leave --data out to measure only the weights."
        )
    workload = exported(workload, with_weights=True)
    if data is not None and not (dims or input_shapes):
        input_shapes, _ = shapes_from_data(workload, data)
    network = read_workload(workload, dims=dims, input_shapes=input_shapes)
    label, graph = str(workload) if isinstance(workload, str | os.PathLike) else network.name, network.imported
    model = without_functions(load_with_weights(workload, graph, label, _CURES))
    check_computable((x for x in graph.tensors if x.is_constant or data is not None), label, _CURES.large)
    zeros, samples = Zeros(model, graph, label), None if data is None else Data(data, inputs_of(model))
    densities, patterns = _of_weights(network, zeros)
    notes = ["Without --data, only the weights are measured. Activations and inputs count as dense."]
    if samples:
        of_activations, count = _of_activations(network, model, zeros, samples, label)
        densities |= of_activations
        notes = [f"The densities of activations and inputs are means over {count:,} sample(s).", *samples.notes]
    mapping = _as_mapping(network, densities, patterns, notes)
    if out is not None:
        with atomic_path(Path(out)) as scratch:
            scratch.write_bytes(measured_text(mapping).encode())
    return mapping


def measured_text(mapping: Mapping) -> str:
    header = "Measured zeros. A density is the share that is not zero. Give this file as --mapping."
    return sealed(mapping_text(mapping, "\n".join((header, *mapping.notes))))


def _of_weights(network: Workload, zeros: Zeros) -> tuple[Densities, dict[str, list[Pattern]]]:
    """With the patterns that each tensor keeps for all the layers that multiply by it, the sparsest first."""
    readers: dict[tuple[Tensor, ...], list[tuple[Layer, Operand]]] = defaultdict(list)
    for layer in network.layers:
        if weights := layer.weights:
            readers[tuple(dict.fromkeys(source.tensor for source in weights.sources))].append((layer, weights))
    operands = {node.name: node.inputs for node in network.imported.nodes}
    densities: Densities = {}
    patterns: dict[str, list[Pattern]] = {}
    for tensors, uses in readers.items():  # one at a time, since weights are large
        found = {x.name: _weight_mask(x, operands.get(uses[0][0].origin[0], ()), zeros) for x in tensors}
        masks = {name: mask for name, mask in found.items() if mask is not None}
        densities |= {name: None if x is None else _density(np.count_nonzero(x), x.size) for name, x in found.items()}
        is_sparse = len(masks) == len(found) and not all(mask.all() for mask in masks.values())
        for layer, weights in uses:
            kept = _patterns_of(layer, weights, masks) if is_sparse else []
            patterns |= {name: [each for each in patterns.get(name, kept) if each in kept] for name in found}
    return densities, patterns


def _weight_mask(tensor: Tensor, operands: tuple[str, ...], zeros: Zeros) -> np.ndarray | None:
    """`operands` are those of its node. A quantised operator's small weights are read under a name of our own."""
    codes = (name for name in operands if any(zeros.zero_points(name)) and zeros.values[name].is_constant)
    names = [tensor.name] if tensor.name in zeros.values else [*codes]
    names = [name for name in names if zeros.values[name].shape == tensor.shape]
    mask = zeros.nonzeros(names[0], zeros.constant) if len(names) == 1 else None
    return mask if mask is not None and mask.shape == tensor.shape else None


def _patterns_of(layer: Layer, weights: Operand, masks: dict[str, np.ndarray]) -> list[Pattern]:
    """The N:M patterns that its weights keep along C, the sparsest first."""
    loops = [*sorted({loop for axis in weights.axes for loop, _ in axis.terms} - {C}), C]
    if math.prod(layer.dims[loop] for loop in loops) > MAX_COMPUTED:  # a small tensor, repeated
        return []
    depth = layer.dims[C]
    rows = _over_loops(weights, {loop: layer.dims[loop] for loop in loops}, masks).reshape(-1, depth)
    has_taps = math.prod(layer.dims[loop] for loop in REDUCTION_LOOPS) > depth
    found = []
    for group, part in _PARTS.items():
        if depth < group or (depth % group and has_taps):  # on a core, a short group would run on into the next tap
            continue
        kept = int(np.add.reduceat(rows, np.arange(0, depth, group), axis=1, dtype=np.uint8).max())
        if 0 < kept < group and _chance(rows[:, : depth - depth % group], Pattern(kept, group), part) < _CHANCE:
            found.append(Pattern(kept, group))
    return sorted(found, key=lambda pattern: pattern.kept_of(depth))


def _chance(rows: np.ndarray, pattern: Pattern, part: int) -> float:
    """That all groups would keep the pattern if their parts were shuffled. So 2:4 with further zeros is not 7:16."""
    counts = rows.reshape(-1, part).sum(axis=1, dtype=np.uint8)
    of_part = np.array([np.count_nonzero(counts == count) for count in range(part + 1)]) / len(counts)
    of_group = reduce(np.convolve, [of_part] * (pattern.group // part))
    return float(of_group[: pattern.kept + 1].sum() ** (rows.size // pattern.group))


def _over_loops(operand: Operand, sizes: dict[int, int], masks: dict[str, np.ndarray]) -> np.ndarray:
    """An operand's mask with an axis for each of these loops, whatever the layout of its tensors."""
    joined = np.zeros(tuple(sizes.values()), bool)
    for source in operand.sources:
        indices = dict(zip(sizes, np.indices(joined.shape, sparse=True), strict=True))
        is_inside = np.ones((), bool)
        for axes in (operand.axes, *source.view):
            before, indices = indices, {}
            for position, axis in enumerate(axes):
                index = sum((c * before[i] for i, c in axis.terms), np.asarray(axis.offset)) // axis.divisor
                indices[position] = index % axis.size
                if not axis.wraps and (is_outside := index != indices[position]).any():
                    is_inside = is_inside & ~is_outside
        joined |= masks[source.tensor.name][tuple(indices.values())] & is_inside
    return joined


def _of_activations(
    network: Workload, model: onnx.ModelProto, zeros: Zeros, samples: Data, label: str
) -> tuple[Densities, int]:
    """Of the model's inputs too. With the number of samples."""
    from stream_sim.studies.quantize.sessions import Session

    # The tiles that a mask hides are skipped already, so its zeros would count twice.
    masked = {layer.output.name for layer in network.layers if layer.mask and layer.online_outputs}
    after = {layer.output.name: layer.folds[-1].after for layer in network.layers if layer.folds}
    tensors = [x for x in network.operands.values() if x.kind != "constant" and x.name not in masked]
    places = {x.name: place for x in tensors if (place := _place(x, after.get(x.name, x.name), zeros))}
    taps = {name for value, _ in places.values() for name in zeros.needed_for(value)} - inputs_of(model).keys()
    # The oldest that will do, since ONNX Runtime lags behind the onnx package.
    oldest = onnx.helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    model.ir_version = min(model.ir_version, max(oldest, onnx.IR_VERSION_2019_1_22))
    session = Session(model, label, taps, "leave --data out")
    nonzero, total, count = Counter[str](), Counter[str](), 0
    for sample in samples():
        values, count = sample | session.run(sample, taps), count + 1
        for name, (value, part) in places.items():
            if (mask := zeros.nonzeros(value, values.get)) is not None:
                nonzero[name] += int(np.count_nonzero(mask[part]))
                total[name] += mask[part].size
    return {x.name: _density(nonzero[x.name], total[x.name]) if total[x.name] else None for x in tensors}, count


def _place(tensor: Tensor, name: str, zeros: Zeros) -> tuple[str, tuple[slice, ...]] | None:
    """The ONNX value that a tensor holds, and which part of it. `name` is its name after what folds into its layer."""
    if (value := value_behind(name, zeros.values)) is None:
        return None
    stored, shape = zeros.as_stored(value), zeros.values[value].shape
    if value == name or not (phase := PHASE.search(name)):
        return (stored, ()) if math.prod(shape) == math.prod(tensor.shape) else None
    part = tuple(slice(*(int(n) if n else None for n in axis.split(":"))) for axis in phase[1].split(","))
    return (stored, part) if name == value + phase[0] and zeros.values[stored].shape == shape else None


def _density(nonzero: int | np.integer, total: int) -> float:
    return max(float(f"{nonzero / total:.4g}"), _LEAST_DENSITY) if total else 1


def _as_mapping(
    network: Workload, densities: Densities, patterns: dict[str, list[Pattern]], notes: list[str]
) -> Mapping:
    rules, stated = [], set[str]()
    for layer in (layer for layer in network.layers if layer.kind != "host"):
        by_width, weights = tensors_by_key(layer), tensor_names((layer.weights,)) if layer.weights else ()
        names_by_key = {
            "input_density": [tensor.name for tensor in by_width["input_bits"]],
            "weight_density": weights,
            "activation_density": [tensor.name for tensor in by_width["activation_bits"]],
        }
        keys: dict[str, Any] = {}
        for key, names in names_by_key.items():  # a key holds for all its tensors, so they must agree
            if len(found := {densities.get(name) or 1 for name in names}) == 1 and min(found) < 1:
                keys[key] = min(found)
                stated.update(names)
        if len(sparsest := {next(iter(patterns[name]), None) for name in weights}) == 1 and None not in sparsest:
            keys["sparsity"] = sparsest.pop()
        if keys:
            rules.append(Rule(layer.name, **keys))
    if unknown := [name for name, density in densities.items() if density is None]:
        why = "they are packed, inside a fused operator, or have no known zero point"
        notes.append(f"These tensors are not measured and count as dense, since {why}: {listing(unknown)}.")
    if left := [name for name, density in densities.items() if (density or 1) < 1 and name not in stated]:
        why = "a rule gives one density to all the inputs or weights of a layer, and none on the host"
        notes.append(f"These tensors have zeros but count as dense, since {why}: {listing(left)}.")
    return Mapping(rules=tuple(rules), notes=tuple(notes))
