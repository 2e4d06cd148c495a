"""The widths that a search may choose, and a quick guess at what a choice costs."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx

from stream_sim.engine.bounds.layers import least_cost, room_of
from stream_sim.engine.cost.operation import operation_of
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.widths import supports
from stream_sim.model.loops import Role
from stream_sim.model.mapping.constraints import cores_of_kind, with_rules
from stream_sim.model.mapping.widths import tensors_by_key
from stream_sim.model.rules import Rule
from stream_sim.model.workload.network import Layer, Tensor
from stream_sim.studies.quantize.options import ACTIVATION_WIDTHS, WEIGHT_WIDTHS, QuantizeOptions
from stream_sim.studies.quantize.problem import QuantizeProblem
from stream_sim.studies.quantize.sites import Sites

Assignment = tuple[int, ...]
"""Bits, for each choice."""


class WidthChoice(NamedTuple):
    """Tensors that must have one width."""

    tensors: tuple[Tensor, ...]
    values: tuple[str, ...]  # of the ONNX graph
    layers: tuple[int, ...]  # that read or write them

    @property
    def is_of_weights(self) -> bool:
        return self.tensors[0].kind == "constant"

    @property
    def widths(self) -> tuple[int, ...]:
        return WEIGHT_WIDTHS if self.is_of_weights else ACTIVATION_WIDTHS


class WidthChoices:
    """All that neither an option nor the mapping has set."""

    def __init__(self, problem: QuantizeProblem, options: QuantizeOptions, objective: str) -> None:
        self._chip, self._objective = problem.chip, objective
        workload, self._givers, _ = with_rules(problem.mapping, problem.workload, problem.chip)
        self.sites, self._layers = Sites(workload), workload.layers
        self.all = self._open(options)
        self._index_of = {tensor.name: n for n, choice in enumerate(self.all) for tensor in choice.tensors}
        self._costs: dict[tuple[int, ...], float] = {}

    def _open(self, options: QuantizeOptions) -> list[WidthChoice]:
        graph, pinned, settable = nx.Graph(), set(), set()
        for layer, given in zip(self._layers, self._givers, strict=True):
            for key, tensors in tensors_by_key(layer).items():
                nx.add_path(graph, tensors)
                graph.add_edges_from((tensor, value) for tensor in tensors if (value := self.sites.value_of(tensor)))
                if key in given or (options.weight_bits if key == "weight_bits" else options.activation_bits):
                    pinned.update(tensors)
                if cores_of_kind(layer, self._chip):
                    settable.update(tensors)
        for group in self.sites.concatenated():
            nx.add_path(graph, group)
        touched = [{s.tensor for x in layer.inputs + layer.outputs for s in x.sources} for layer in self._layers]
        choices = []
        for members in nx.connected_components(graph):
            own = sorted((member for member in members if isinstance(member, Tensor)), key=lambda tensor: tensor.name)
            is_alike = len({tensor.kind == "constant" for tensor in own}) == 1
            if is_alike and settable.issuperset(own) and pinned.isdisjoint(own) and all(map(self.sites.value_of, own)):
                values = tuple(sorted(member for member in members if isinstance(member, str)))
                choices.append(
                    WidthChoice(tuple(own), values, tuple(n for n, its in enumerate(touched) if its & members))
                )
        return choices

    def uniform(self, activation_bits: int, weight_bits: int) -> Assignment:
        return tuple(weight_bits if choice.is_of_weights else activation_bits for choice in self.all)

    def rules(self, assignment: Assignment) -> list[Rule]:
        rules = []
        for layer in self._layers:
            first = {key: tensors[0].name for key, tensors in tensors_by_key(layer).items() if tensors}
            own: dict[str, Any] = {k: assignment[self._index_of[n]] for k, n in first.items() if n in self._index_of}
            if own and cores_of_kind(layer, self._chip):
                rules.append(Rule(layer.name, **own, where="--min-snr"))
        return rules

    def cost(self, assignment: Assignment, layers: Iterable[int] | None = None) -> float:
        """As if each layer ran alone, to and from off-chip memory. It is infinite where no core supports the widths."""
        return math.fsum(
            self._layer_cost(n, assignment) for n in (range(len(self._layers)) if layers is None else layers)
        )

    def _layer_cost(self, index: int, assignment: Assignment) -> float:
        layer = self._layers[index]
        tensors = [source.tensor for operand in layer.inputs + layer.outputs for source in operand.sources]
        bits = {t.name: assignment[self._index_of[t.name]] if t.name in self._index_of else t.bits for t in tensors}
        if (key := (index, *bits.values())) not in self._costs:
            own = layer.with_tensors({t.name: replace(t, bits=bits[t.name], packed_bits=None) for t in tensors})
            self._costs[key] = self._priced(own, self._givers[index].get("cores"))
        return self._costs[key]

    def _priced(self, layer: Layer, giver: Rule | None) -> float:
        chip, able = self._chip, cores_of_kind(layer, self._chip)
        if not able:
            return 0.0
        given = (chip.cores[core] for core in able if giver is None or core in (giver.cores or ()))
        allowed = [replace(core, cost_model=None) for core in given]  # a user's has no bound, so ours guides
        if not (cores := tuple(core for core in allowed if supports(core, layer.operand_bits))):
            return math.inf
        least = least_cost(operation_of(layer), layer.dims, cores, None, room_of(layer))
        roles: list[Role] = ["weights" if x.is_constant else "inputs" for x in layer.inputs]
        roles += ["outputs" for _ in layer.outputs]
        moved_cycles = moved_pj = 0.0
        for operand, role in zip(layer.inputs + layer.outputs, roles, strict=True):
            bits = min(math.prod(axis.size for axis in operand.axes), math.prod(layer.dims)) * operand.bits
            bits_per_cycle, pj_per_bit = _offchip_prices(chip, role)
            moved_cycles, moved_pj = moved_cycles + bits / bits_per_cycle, moved_pj + bits * pj_per_bit
        if self._objective == "energy":
            return least.op_energy_pj + least.access_energy_pj + moved_pj
        return 1 / sum(1 / cycles for cycles in least.cycles) + moved_cycles


def _offchip_prices(chip: Accelerator, role: Role) -> tuple[float, float]:
    """The bits a cycle of the ports that may carry an operand, and the least energy of a bit there."""
    memories, rate = [memory for memory in chip.offchip if role in memory.holds and not memory.is_endpoint], 0.0
    for memory in memories:
        ports = [link for link in chip.links if link.memory == memory.name]
        shared = [link for link in ports if link.direction in ("both", "write" if role == "outputs" else "read")]
        own = [link for link in ports if link.direction == role]  # only weights can have ports of their own
        rate += sum(link.bits_per_cycle for link in own or shared)
    return rate, min(memory.write_pj_per_bit if role == "outputs" else memory.read_pj_per_bit for memory in memories)
