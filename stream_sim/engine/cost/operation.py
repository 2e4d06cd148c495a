"""All that the cost of a layer's tiles depends on. Layers that differ only in name are one operation."""

import math
from typing import NamedTuple

from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import FX, FY, FZ, OX, OY, OZ, REDUCTION_LOOPS, B, Extents, OperandBits, Role
from stream_sim.model.patterns import Pattern
from stream_sim.model.workload.network import Axis, Function, Layer, Operand, Source
from stream_sim.model.workload.vector_work import functions_of, vector_work_of
from stream_sim.model.workload.views import box_behind

# The new maximum, the difference, its exponential, the old sum times that, the new sum, and the outputs' factor.
_ONLINE_OPS = 6
CARRIED = 2  # values of each row of an online softmax: its running maximum and sum
_SELECTIONS = ("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin")  # a running maximum is no wider than its inputs


class Window(NamedTuple):
    """An axis indexed by `stride * loop + dilation * tap`."""

    loop: int
    tap: int
    stride: int
    dilation: int
    positions: int  # that the tensor has


class ArrayOperand(NamedTuple):
    """An operand as the array sees it."""

    name: str
    role: Role  # of the outermost memory that it lies in
    inner_role: Role | None  # of the inner memories that it passes, if any
    bits: int
    loops: frozenset[int]  # those that index it
    windows: tuple[Window, ...]
    grows: bool = False  # its partial results need the accumulator's width
    passes: int = 1  # how often the array reads each element, or writes it, where plain arithmetic would once
    packing: float = 1  # its bits in the outermost memory, over its own
    density: float = 1
    pattern: Pattern | None = None

    @property
    def least_bits(self) -> float:
        """That an element has in any access. Results are packed once they are written."""
        return self.bits * (1 if self.role == "outputs" else min(self.packing, 1))

    def elements(self, extents: Extents) -> int:
        """That a tile touches. Padding is there, but an axis has no more positions than the tensor."""
        in_windows = {loop for window in self.windows for loop in (window.loop, window.tap)}
        elements = math.prod(extents[loop] for loop in self.loops - in_windows)
        for loop, tap, stride, dilation, positions in self.windows:
            common = math.gcd(stride, dilation)
            repeats = max(0, extents[loop] - dilation // common) * max(0, extents[tap] - stride // common)
            elements *= min(extents[loop] * extents[tap] - repeats, positions)
        return elements


class Parameter(NamedTuple):
    """A bias, a scale or the like. A tile reads its share once, straight from the outermost memory."""

    role: Role
    bits: int  # of one element
    elements: int
    loops: tuple[tuple[int, int], ...]  # those that index it, with their sizes

    def bits_in(self, extents: Extents) -> int:
        share = math.prod(extents[loop] for loop, _ in self.loops), math.prod(size for _, size in self.loops)
        return -(-self.elements * share[0] // share[1]) * self.bits


class Work(NamedTuple):
    """Operations, and the slow functions among them."""

    ops: int = 0
    functions: tuple[Function, ...] = ()

    def ops_on(self, core: CoreType) -> int:
        """In plain operations that take as long."""
        return self.ops + sum(int(getattr(core.function_times, function)) - 1 for function in self.functions)


class Operation(NamedTuple):
    operands: tuple[ArrayOperand, ...]  # the output first
    per_point: Work
    has_filters: bool  # else its channels are G, which a dataflow's K unrolls
    bits: OperandBits
    rows: tuple[int, ...] = ()  # the loops besides OX that count the same kind of rows, and may take its lanes
    parameters: tuple[Parameter, ...] = ()
    per_result: Work = Work()  # what is folded into it
    per_row: Work = Work()
    row_loops: frozenset[int] = frozenset()  # along which points are reduced together
    per_online_row: Work = Work()  # of a softmax's tile that takes up a running maximum and sum
    active_share: float = 1  # of its operations, that meet no zero which the core skips or gates

    @property
    def is_online(self) -> bool:
        return self.per_online_row.ops > 0

    def ops_on(self, core: CoreType) -> int:
        """At each point."""
        return self.per_point.ops_on(core)


class TileShape(NamedTuple):
    extents: Extents
    begins: bool = True  # its reduction; else it takes up partial sums
    ends: bool = True  # its reduction; else it leaves partial sums


def operation_of(layer: Layer) -> Operation:
    has_filters = layer.kind in ("conv", "matmul")
    reduces = has_filters or any(layer.dims[loop] > 1 for loop in REDUCTION_LOOPS)
    operands = [_operand(layer, layer.outputs[0], "outputs", "outputs", "outputs" if reduces else None)]
    work = vector_work_of(layer)
    operands[0] = operands[0]._replace(grows=layer.op not in _SELECTIONS, passes=work.writes)
    for index, operand in enumerate(layer.inputs):
        role: Role = "weights" if operand.is_constant else "inputs"
        inner_role: Role | None = None
        if has_filters and index < 2:
            inner_role = "weights" if index else "inputs"
        name = inner_role or role
        is_taken = any(other.name == name for other in operands)
        seen = _operand(layer, operand, f"{name} {index + 1}" if is_taken else name, role, inner_role)
        operands.append(seen._replace(passes=1 if index else work.reads))
    parameters = tuple(_parameter(operand, layer.dims) for operand in layer.reads[len(layer.inputs) :])
    folded = tuple(function for fold in layer.folds for function in functions_of(fold))
    return Operation(
        operands=tuple(operands),
        per_point=Work(layer.ops_per_point, work.functions),
        has_filters=has_filters,
        bits=layer.operand_bits,
        rows=_rows(layer, operands),
        parameters=parameters,
        per_result=Work(sum(fold.ops_per_point for fold in layer.folds), folded),
        per_row=Work(len(work.row_functions), work.row_functions),
        row_loops=layer.whole_loops.union(REDUCTION_LOOPS) if work.row_functions else frozenset(),
        per_online_row=Work(_ONLINE_OPS + layer.online_outputs, ("exp",)) if layer.online_outputs else Work(),
    )


def _parameter(operand: Operand, dims: Extents) -> Parameter:
    (source,) = operand.sources
    seen = Source(source.tensor, (operand.axes, *source.view))
    indexing = {}
    for loop in (loop for loop, size in enumerate(dims) if size > 1):
        reached = {loop}
        for axes in seen.view:
            reached = {n for n, axis in enumerate(axes) if axis.size > 1 and reached & dict(axis.terms).keys()}
        if reached:
            indexing[loop] = dims[loop]
    box = box_behind(seen, tuple((0, size) for size in dims))
    elements = 0 if box is None else math.prod(stop - start for start, stop in box)
    role: Role = "weights" if operand.is_constant else "inputs"
    return Parameter(role, operand.bits, elements, tuple(indexing.items()))


def _rows(layer: Layer, operands: list[ArrayOperand]) -> tuple[int, ...]:
    """Samples that share their weights are rows of one product. They are no more pixels for a window to slide over."""
    slides = any(layer.dims[tap] > 1 for tap in (FZ, FY, FX)) and any(layer.dims[n] > 1 for n in (OZ, OY, OX))
    of_weights = operands[2].loops if layer.kind in ("conv", "matmul") and len(operands) > 2 else ()
    loops = (B, OZ, OY) if layer.kind == "matmul" else () if slides else (B,)
    return tuple(loop for loop in loops if layer.dims[loop] > 1 and loop not in of_weights)


def _operand(layer: Layer, operand: Operand, name: str, role: Role, inner_role: Role | None) -> ArrayOperand:
    loops = frozenset(loop for axis in operand.axes for loop, _ in axis.terms)
    windows = tuple(
        window for axis in operand.axes if operand is not layer.outputs[0] and (window := _window(layer, axis))
    )
    seen = ArrayOperand(name, role, inner_role, operand.bits * math.prod(x.span for x in operand.axes), loops, windows)
    patterns = {source.tensor.pattern for source in operand.sources}
    return seen._replace(
        packing=operand.stored_bits / operand.bits,
        density=operand.density,
        pattern=patterns.pop() if len(patterns) == 1 else None,
    )


def _window(layer: Layer, axis: Axis) -> Window | None:
    terms = list(axis.terms)
    if len(terms) == 1 and 1 in layer.dims:  # a window of one tap or one position may still reach into padding
        terms.insert(terms[0][0] not in REDUCTION_LOOPS, (layer.dims.index(1), 1))
    elif len(terms) == 2 and sum(loop in REDUCTION_LOOPS for loop, _ in terms) == 1:
        terms.sort(key=lambda term: term[0] in REDUCTION_LOOPS)
    else:
        return None
    (loop, stride), (tap, dilation) = terms
    points = layer.dims[loop] * layer.dims[tap]
    if points <= axis.size and (len(axis.terms) == 1 or stride >= layer.dims[tap] * dilation):
        return None  # each point has a position of its own, as along the channels of a grouped convolution
    return Window(loop, tap, stride, dilation, axis.size)


def flattened(operation: Operation, groups: tuple[tuple[int, ...], ...]) -> Operation:
    """The operation with each group of loops merged into its first."""
    leader = {loop: group[0] for group in groups for loop in group}
    operands = tuple(
        operand._replace(
            loops=frozenset(leader.get(loop, loop) for loop in operand.loops),
            windows=tuple(w for w in operand.windows if w.loop not in leader and w.tap not in leader),
        )
        for operand in operation.operands
    )
    return operation._replace(operands=operands)


def flattened_extents(extents: Extents, groups: tuple[tuple[int, ...], ...]) -> Extents:
    sizes = list(extents)
    for leader, *others in groups:
        for loop in others:
            sizes[leader], sizes[loop] = sizes[leader] * sizes[loop], 1
    return tuple(sizes)
