"""Where each tensor may begin, and where its elements must get to."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from stream_sim.bounds.footprints import Read, elements_read
from stream_sim.hardware.places import Place
from stream_sim.loops import LOOP_COUNT, Role
from stream_sim.mapping.constraints import Constraints
from stream_sim.tiling.homes import homes_of
from stream_sim.workload.model import Tensor

Places = frozenset[int]


class Journey(NamedTuple):
    tensor: Tensor
    home: int
    origins: Places  # each element begins in one of these
    reads: dict[Places, set[Read]]  # each element of such a read must reach one of these
    preloads: Places  # where it may lie at cycle 0

    def bits_to(self, is_goal: Callable[[Places], bool]) -> int:
        """Of the distinct elements that are read in such places."""
        reads = {read for places, reads in self.reads.items() if is_goal(places) for read in reads}
        return elements_read(self.tensor.shape, reads) * self.tensor.bits


def journeys_of(constraints: Constraints, places: tuple[Place, ...]) -> list[Journey]:
    workload = constraints.workload
    homes = dict(
        zip(workload.tensors, homes_of(workload, constraints.accelerator, places).places.tolist(), strict=True)
    )
    place_of = {served: n for n, place in enumerate(places) if place.kind == "core" for served in place.serves}

    def kept_in(cores: tuple[int, ...] | None, role: Role, tensor: Tensor) -> Places:
        """The host works on a tensor in its home, which is also where an output ends."""
        return frozenset([place_of[core, role] for core in cores] if cores else [homes[tensor.name]])

    origins = {name: frozenset([home]) for name, home in homes.items()}
    reads: dict[str, dict[Places, set[Read]]] = {name: defaultdict(set) for name in homes}
    preloads: dict[str, Places] = dict.fromkeys(homes, frozenset())
    readers = [
        (x.dims, x.reads, rule.cores, rule.preload) for x, rule in zip(workload.layers, constraints.rules, strict=True)
    ]
    for dims, operands, cores, may_preload in [*readers, ((1,) * LOOP_COUNT, workload.outputs, (), False)]:
        for operand in operands:
            for source in operand.sources:
                tensor, is_constant = source.tensor, source.tensor.kind == "constant"
                goals = kept_in(cores, "weights" if is_constant else "inputs", tensor)
                reads[tensor.name][goals].add(Read(dims, (operand.axes, *source.view)))
                if is_constant and may_preload:
                    preloads[tensor.name] |= goals
    for layer, rule in zip(workload.layers, constraints.rules, strict=True):
        for tensor in (operand.sources[0].tensor for operand in layer.outputs):
            origins[tensor.name] = kept_in(rule.cores, "outputs", tensor)
    return [Journey(t, homes[name], origins[name], reads[name], preloads[name]) for name, t in workload.tensors.items()]


def preload_room_bits(journeys: list[Journey], places: tuple[Place, ...]) -> int:
    return sum(places[n].capacity_bits or 0 for n in frozenset().union(*(journey.preloads for journey in journeys)))
