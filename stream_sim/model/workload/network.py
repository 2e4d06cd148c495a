"""A network as loop nests over tensors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from stream_sim.model.loops import LOOPS, Extents, Kind, OperandBits
from stream_sim.model.patterns import Pattern
from stream_sim.model.rules import Mapping as OwnMapping
from stream_sim.model.workload.imported import ImportedGraph, ImportedNode, ImportedTensor
from stream_sim.model.workload.masks import Mask
from stream_sim.model.workload.timing import Timing

if TYPE_CHECKING:
    import networkx as nx

Box = tuple[tuple[int, int], ...]
"""A half-open range per axis."""
Function = Literal["exp", "div", "sqrt"]
"""A slow operation. Any other transcendental function is as slow as `exp`."""


@dataclass(frozen=True)
class Tensor:
    """Data that is stored and moved. A view of a tensor is not one."""

    name: str
    shape: tuple[int, ...]
    bits: int  # of one element
    kind: Literal["input", "constant", "activation"]
    scales: "tuple[Source, ...]" = ()  # and zero points, if it is quantised; their views lead from its own axes
    density: float | None = None  # the share that is not zero, if that is known
    pattern: Pattern | None = None
    packed_bits: float | None = None  # of one element in the mean, with metadata, if it is compressed

    @property
    def stored_bits(self) -> float:
        """Of one element, in memories and on links."""
        return self.packed_bits or self.bits

    @property
    def size_bits(self) -> int:
        return math.ceil(math.prod(self.shape) * self.stored_bits)


@dataclass(frozen=True)
class Axis:
    """How the index along one axis follows from the indices of another space.

    The first index touched is `(sum(coefficient * index[source]) + offset) // divisor`, and `span`
    indices are touched from there. With `wraps` they are taken modulo `size`, as a reshape does.
    Without it, those outside `range(size)` are padding, or another tensor's share of a concat.
    """

    size: int
    terms: tuple[tuple[int, int], ...] = ()  # (source axis, coefficient)
    offset: int = 0
    divisor: int = 1
    span: int = 1
    wraps: bool = False


IndexMap = tuple[Axis, ...]


@dataclass(frozen=True)
class Source:
    """A tensor behind an operand. `view` leads, map by map, from the operand's axes to the tensor's."""

    tensor: Tensor
    view: tuple[IndexMap, ...] = ()


@dataclass(frozen=True)
class Operand:
    """An input or output as the operator sees it. `axes` are affine in the layer's loops.

    A concatenated input has several sources. An output has one, with no view.
    """

    axes: IndexMap
    sources: tuple[Source, ...]
    added_axes: int = 0  # that a batch has put before the operator's own

    @property
    def is_constant(self) -> bool:
        return all(source.tensor.kind == "constant" for source in self.sources)

    @property
    def bits(self) -> int:
        return max(source.tensor.bits for source in self.sources)

    @property
    def stored_bits(self) -> float:
        return max(source.tensor.stored_bits for source in self.sources)

    @property
    def density(self) -> float:
        tensors = [source.tensor for source in self.sources]
        sizes = [math.prod(tensor.shape) for tensor in tensors]
        return sum(n * (x.density or 1) for n, x in zip(sizes, tensors, strict=True)) / (sum(sizes) or 1) or 1

    @property
    def scales(self) -> tuple[Source, ...]:
        """Those of its tensors, as seen from its own axes."""
        return tuple(Source(scale.tensor, s.view + scale.view) for s in self.sources for scale in s.tensor.scales)


@dataclass(frozen=True)
class Fold:
    """A step that a layer applies to each result: one node, or several that branch and join, as `x * sigmoid(x)`."""

    name: str  # the one that it would have as a layer
    op: str
    origin: tuple[str, ...]
    ops_per_point: int
    activations: tuple[str, ...]  # what a core must fold to apply it: nothing, for a bias or a scale
    before: str  # the names of the tensors that it would read and write
    after: str
    before_bits: int
    parameters: tuple[Source, ...] = ()  # as a layer's
    functions: tuple[Function, ...] | None = None  # likewise

    def is_among(self, activations: tuple[str, ...]) -> bool:
        return set(self.activations) <= {"Swish" if name == "Silu" else name for name in activations}


@dataclass(frozen=True, eq=False)
class Layer:
    """A loop nest over `LOOPS`. A convolution or matmul has its data first and its weights second.

    A layer of kind "host" is an operator that we cannot model: its loops are all 1, but for a batch,
    and its axes span its operands whole. Only such a layer may have several outputs.
    """

    name: str
    op: str
    kind: Kind | Literal["host"]
    dims: Extents
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    origin: tuple[str, ...] = ()  # the ONNX nodes, its own first and then those folded into it
    ops_per_point: int = 1  # operations at each point of the loop nest; a MAC is one
    whole_loops: frozenset[int] = frozenset()  # loops that only one core may take, as a norm's axis; see `uncut_loops`
    # If not one for each point: fewer at the rim of a transposed convolution, more for keys that no query sees.
    counted_macs: int | None = None
    folds: tuple[Fold, ...] = ()  # in the order in which they apply
    parameters: tuple[Source, ...] = ()  # its bias, or a norm's scale and bias; their views lead from the output's axes
    host_operations: int | None = None  # of one sample, in a layer of kind "host"; None if they cannot be known
    functions: tuple[Function, ...] | None = None  # among the operations of a point; None is those of its op type
    mask: Mask | None = None  # in attention
    online_outputs: int = 0  # of a softmax that may run online: the running outputs that each of its rows rescales
    is_routed: bool = False  # a TopK picks its weights among more experts, so they cannot be fetched sooner

    @property
    def uncut_loops(self) -> frozenset[int]:
        """Those that no tile may cut."""
        return frozenset() if self.online_outputs else self.whole_loops

    @property
    def online_loop(self) -> int | None:
        return min(self.whole_loops) if self.online_outputs else None

    @property
    def visible_share(self) -> float:
        """Of its points, that its mask does not hide."""
        return self.mask.visible_share(self.dims) if self.mask else 1.0

    @cached_property
    def reads(self) -> tuple[Operand, ...]:
        """All that a tile needs: the inputs, which pass through the array, and then the parameters and scales."""
        parameters = (*self.parameters, *(source for fold in self.folds for source in fold.parameters))
        operands = (*self.inputs, *(Operand(self.outputs[0].axes, (s,)) for s in dict.fromkeys(parameters)))
        scales = (Operand(o.axes, (source,)) for o in operands + self.outputs for source in o.scales)
        return (*operands, *dict.fromkeys(scales))

    @property
    def macs(self) -> int:
        if self.counted_macs is not None:
            return self.counted_macs
        return math.prod(self.dims) if self.kind in ("conv", "matmul") else 0

    @property
    def output(self) -> Tensor:
        return self.outputs[0].sources[0].tensor

    @property
    def weights(self) -> Operand | None:
        """The constant that a convolution or matmul multiplies by."""
        factors = self.inputs[1::-1] if self.kind in ("conv", "matmul") else ()
        return next((operand for operand in factors if operand.is_constant), None)

    @property
    def operand_bits(self) -> OperandBits:
        if self.kind in ("conv", "matmul") and len(self.inputs) > 1:
            return OperandBits(*(x.bits for x in sorted(self.inputs[:2], key=lambda x: x.is_constant)))
        data = () if self.op.startswith("Gather") else (x for x in self.inputs if not x.is_constant)
        return OperandBits(max(x.bits for x in (*data, *self.outputs)))

    @property
    def named_dims(self) -> dict[str, int]:
        return dict(zip(LOOPS, self.dims, strict=True))

    def with_tensors(self, tensors: Mapping[str, Tensor]) -> "Layer":
        layer = self.with_parameters(lambda sources: _sources_with(sources, tensors))
        return replace(layer, inputs=_with_tensors(self.inputs, tensors), outputs=_with_tensors(self.outputs, tensors))

    def with_parameters(self, changed: Callable[[tuple[Source, ...]], tuple[Source, ...]]) -> "Layer":
        folds = tuple(replace(fold, parameters=changed(fold.parameters)) for fold in self.folds)
        return replace(self, parameters=changed(self.parameters), folds=folds)

    def __repr__(self) -> str:
        sizes = " ".join(f"{loop}={size}" for loop, size in self.named_dims.items() if size > 1)
        return f"<Layer {self.name}: {self.op} {sizes}>"


@dataclass(frozen=True, eq=False)
class Workload:
    """Layers with unique names, each after those that it reads."""

    name: str
    layers: tuple[Layer, ...]
    outputs: tuple[Operand, ...]  # what must end off-chip; their axes span them whole
    assumptions: tuple[str, ...] = ()
    batch: int = 1  # how many inferences it is
    tokens: int = 0  # that one inference takes in, if it is a decoder
    networks: tuple[str, ...] = ()  # if it is several: their names, with which those of layers and tensors begin
    imported: ImportedGraph = field(default_factory=ImportedGraph)  # if not given, its layers are its nodes
    own_batch: int = 1  # the factor of `batch` that the model has in its own shapes
    timings: tuple[Timing, ...] = ()  # of each of `networks`, if it is a scenario
    mappings: tuple[OwnMapping, ...] = ()  # likewise, until they are applied

    def __post_init__(self) -> None:
        if not self.imported.nodes:
            object.__setattr__(self, "imported", _as_imported(self))

    @property
    def total_macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        operands = [operand for layer in self.layers for operand in layer.reads + layer.outputs]
        return {s.tensor.name: s.tensor for operand in (*operands, *self.outputs) for s in operand.sources}

    @cached_property
    def reused(self) -> frozenset[str]:
        """The constants that every frame reads alike. The data pick among experts, and among the rows of a table."""
        picked = {x for y in self.layers if y.is_routed or y.op.startswith("Gather") for x in tensor_names(y.reads)}
        return frozenset(name for name, t in self.tensors.items() if t.kind == "constant" and name not in picked)

    @property
    def operands(self) -> dict[str, Tensor]:
        """The tensors but those that are only parameters or scales."""
        operands = (*(operand for layer in self.layers for operand in layer.inputs + layer.outputs), *self.outputs)
        return {name: self.tensors[name] for name in tensor_names(operands)}

    @cached_property
    def graph(self) -> "nx.DiGraph":
        """The layers as nodes. An edge's `tensors` are the names of those that it carries."""
        import networkx as nx

        graph = nx.DiGraph(name=self.name)
        graph.add_nodes_from(self.layers)
        producer = {out.sources[0].tensor.name: layer for layer in self.layers for out in layer.outputs}
        for layer in self.layers:
            for name in dict.fromkeys(s.tensor.name for operand in layer.inputs for s in operand.sources):
                if name in producer:
                    graph.add_edge(producer[name], layer)
                    graph.edges[producer[name], layer].setdefault("tensors", []).append(name)
        return graph

    def with_tensors(self, tensors: Mapping[str, Tensor]) -> "Workload":
        """The same, with these tensors in place of those that have the keys' names."""
        layers = tuple(layer.with_tensors(tensors) for layer in self.layers)
        return replace(self, layers=layers, outputs=_with_tensors(self.outputs, tensors))

    def __repr__(self) -> str:
        return f"<Workload {self.name}: {len(self.layers)} layers, {self.total_macs:,} MACs>"


def tensor_names(operands: tuple[Operand, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source.tensor.name for operand in operands for source in operand.sources))


def _with_tensors(operands: tuple[Operand, ...], tensors: Mapping[str, Tensor]) -> tuple[Operand, ...]:
    return tuple(replace(operand, sources=_sources_with(operand.sources, tensors)) for operand in operands)


def _sources_with(sources: tuple[Source, ...], tensors: Mapping[str, Tensor]) -> tuple[Source, ...]:
    found = (tensors.get(source.tensor.name, source.tensor) for source in sources)
    return tuple(
        Source(replace(tensor, scales=_sources_with(tensor.scales, tensors)) if tensor.scales else tensor, source.view)
        for source, tensor in zip(sources, found, strict=True)
    )


def _as_imported(workload: Workload) -> ImportedGraph:
    own = workload.tensors
    tensors = {name: ImportedTensor(name, t.shape, f"{t.bits} bit", t.kind == "constant") for name, t in own.items()}
    return ImportedGraph(
        tuple(ImportedNode(x.name, x.op, tensor_names(x.inputs), tensor_names(x.outputs)) for x in workload.layers),
        tuple(tensors.values()),
        tuple(tensors[name] for name, tensor in own.items() if tensor.kind == "input"),
        tuple(tensors[name] for name in tensor_names(workload.outputs)),
    )
