"""Where each tensor may begin, and where its elements must get to."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeVar

from stream_sim.engine.bounds.footprints import Footprint, elements_read
from stream_sim.engine.tiling.backing_stores import backing_stores_of
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.loops import LOOP_COUNT, Role
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.workload.network import Tensor, Workload, tensor_names

Memories = frozenset[int]
_T = TypeVar("_T")


class Journey(NamedTuple):
    tensor: Tensor
    backing_store: int
    origins: Memories  # each element begins in one of these
    reads: dict[Memories, set[Footprint]]  # each element of such a read must reach one of these
    preloads: Memories  # where it may lie at cycle 0
    visible_share: float  # of what its readers' loops touch, that their masks do not hide

    def bits_to(self, is_goal: Callable[[Memories], bool]) -> int:
        """Of the distinct elements that are read in such memories."""
        reads = {read for memories, reads in self.reads.items() if is_goal(memories) for read in reads}
        return int(int(elements_read(self.tensor.shape, reads) * self.visible_share) * self.tensor.stored_bits)


class Crossing(NamedTuple):
    """One kind of traffic over the border of a group of memories."""

    bits: int
    is_constant: bool
    is_outbound: bool
    sources: Memories  # each bit begins in one of these
    targets: Memories  # and must reach one of these


def choices_of(kinds: Sequence[_T]) -> Iterator[tuple[_T, ...]]:
    """Kinds of traffic may share resources or have their own, so each choice of them gives a limit."""
    return (choice for count in range(len(kinds)) for choice in combinations(kinds, count + 1))


def journeys_of(constraints: Constraints, memories: tuple[Memory, ...]) -> list[Journey]:
    workload = constraints.workload
    backing_stores = dict(
        zip(
            workload.tensors,
            backing_stores_of(workload, constraints.accelerator, memories).memories.tolist(),
            strict=True,
        )
    )
    memory_of = {served: n for n, memory in enumerate(memories) if memory.kind == "core" for served in memory.serves}

    def kept_in(cores: tuple[int, ...] | None, role: Role, tensor: Tensor) -> Memories:
        """The host works on a tensor in its backing store, which is also where an output ends."""
        return frozenset([memory_of[core, role] for core in cores] if cores else [backing_stores[tensor.name]])

    origins = {name: frozenset([backing_store]) for name, backing_store in backing_stores.items()}
    reads: dict[str, dict[Memories, set[Footprint]]] = {name: defaultdict(set) for name in backing_stores}
    preloads: dict[str, Memories] = dict.fromkeys(backing_stores, frozenset())
    readers = [
        (x.dims, x.reads, rule.cores, rule.preload) for x, rule in zip(workload.layers, constraints.rules, strict=True)
    ]
    for dims, operands, cores, may_preload in [*readers, ((1,) * LOOP_COUNT, workload.outputs, (), False)]:
        for operand in operands:
            for source in operand.sources:
                tensor, is_constant = source.tensor, source.tensor.kind == "constant"
                goals = kept_in(cores, "weights" if is_constant else "inputs", tensor)
                reads[tensor.name][goals].add(Footprint(dims, (operand.axes, *source.view)))
                if is_constant and may_preload:
                    preloads[tensor.name] |= goals
    for layer, rule in zip(workload.layers, constraints.rules, strict=True):
        for tensor in (operand.sources[0].tensor for operand in layer.outputs):
            origins[tensor.name] = kept_in(rule.cores, "outputs", tensor)
    shares = _visible_shares(workload)
    return [
        Journey(t, backing_stores[name], origins[name], reads[name], preloads[name], shares.get(name, 1))
        for name, t in workload.tensors.items()
    ]


def _visible_shares(workload: Workload) -> dict[str, float]:
    """Of the tensors that a masked layer reads along both rows and keys. One piece of several may be all hidden."""
    shares: dict[str, float] = {}
    for layer in workload.layers:
        for operand in layer.reads:
            loops = {loop for axis in operand.axes for loop, _ in axis.terms}
            if layer.mask and loops >= {layer.mask.rows, layer.mask.keys}:
                is_plain = len(operand.sources) == 1 and operand in layer.inputs
                for name in tensor_names((operand,)):
                    shares[name] = min(shares.get(name, 1), layer.visible_share * is_plain)
    return shares


def preload_room_bits(journeys: list[Journey], memories: tuple[Memory, ...]) -> int:
    return sum(memories[n].capacity_bits or 0 for n in frozenset().union(*(journey.preloads for journey in journeys)))
