"""A float network on a chip, and the widths that options and rules give it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from stream_sim.api import explore
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.mapping.constraints import Constraints, as_folded_on, cores_of_kind, resolve
from stream_sim.model.mapping.widths import WIDTH_KEYS, tensors_by_key
from stream_sim.model.rules import Mapping, Rule
from stream_sim.model.workload.network import Workload, tensor_names
from stream_sim.studies.quantize.float_model import check_is_float
from stream_sim.studies.quantize.options import ACTIVATION_WIDTHS, WEIGHT_WIDTHS, QuantizeOptions
from stream_sim.studies.quantize.samples import shapes_from_data
from stream_sim.support.errors import InputError

Front = list[StreamCostModelEvaluation]


@dataclass(frozen=True)
class QuantizeProblem:
    workload: Workload  # at the widths of the options, before any rule
    chip: Accelerator
    mapping: Mapping  # the user's, and then the rules for the model's inputs and outputs
    reading: dict[str, Any]  # the keywords with which `workload` was read
    search: dict[str, Any]  # those of `explore`

    def with_rules(self, rules: Iterable[Rule]) -> "QuantizeProblem":
        return replace(self, mapping=replace(self.mapping, rules=(*self.mapping.rules, *rules)))

    def constraints(self) -> Constraints:
        return resolve(self.mapping, self.workload, self.chip)

    def read(self, model: Any, **changes: Any) -> Workload:
        return replace(read_workload(model, **self.reading | changes), name=self.workload.name)

    def scheduled(self, workload: Workload) -> Front:
        return explore(workload, self.chip, self.mapping, **self.search)


def read_problem(
    model: Any, hardware: Any, mapping: Any, options: QuantizeOptions, search: dict[str, Any]
) -> tuple[QuantizeProblem, str, list[str]]:
    """With the model's name for errors, and what was assumed."""
    chip = read_hardware(hardware)
    reading = {key: getattr(options, key) for key in ("activation_bits", "weight_bits", "dims", "input_shapes")}
    notes: list[str] = []
    if options.data is not None and not (options.dims or options.input_shapes):
        reading["input_shapes"], notes = shapes_from_data(model, options.data)
    workload = read_workload(model, **reading)
    label = str(model) if isinstance(model, str | os.PathLike) else workload.name
    check_is_float(workload.imported, label)
    rules = read_mapping(mapping, workload)
    if options.mode:
        check_rule_widths(rules)
    edges, unreached = edge_rules(workload, chip, options)
    problem = QuantizeProblem(workload, chip, rules, reading, search | {"progress": False})
    return problem.with_rules(edges), label, notes + unreached


def check_rule_widths(mapping: Mapping) -> None:
    for rule in mapping.rules:
        for key in WIDTH_KEYS:
            allowed = WEIGHT_WIDTHS if key == "weight_bits" else ACTIVATION_WIDTHS
            if getattr(rule, key) not in (None, *allowed):
                raise InputError(
                    f"{rule.where}.{key}: ONNX Runtime cannot run {getattr(rule, key)} bits. "
                    f"Give {' or '.join(map(str, allowed))}, or --mode 0."
                )


def edge_rules(workload: Workload, chip: Accelerator, options: QuantizeOptions) -> tuple[list[Rule], list[str]]:
    """Rules for --input-bits and --output-bits, and notes on the tensors that they cannot reach."""
    integers, workload = workload.imported.integer_names, as_folded_on(chip, workload)
    inputs = {tensor.name for tensor in workload.tensors.values() if tensor.kind == "input"}
    edges = {
        ("--input-bits", "input_bits", options.input_bits): inputs,
        ("--output-bits", "activation_bits", options.output_bits): set(tensor_names(workload.outputs)),
    }
    rules, notes = [], []
    for (flag, key, bits), names in edges.items():
        if bits is None:
            continue
        reached: set[str] = set()
        for layer in workload.layers:
            own = {tensor.name for tensor in tensors_by_key(layer)[key]}
            if own and own <= names - integers and cores_of_kind(layer, chip):
                given: dict[str, Any] = {key: bits}
                rules.append(Rule(layer.name, **given, where=flag))
                reached |= own
        if left := sorted(names - reached):
            notes.append(f"{flag} has no effect on integers, or on what only the host touches: {', '.join(left)}.")
    return rules, notes
