"""What the reader needs to know about one operator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.operators.nest import Nest, OutputPhase
from stream_sim.model.workload.views import Shape, View


class TensorType(NamedTuple):
    shape: Shape
    element_type: int


@dataclass(frozen=True)
class OperatorRule:
    """`lower` turns a node into a loop nest, phases, or a view per output. It may raise `Unsupported`."""

    lower: Callable[[Node], Nest | list[OutputPhase] | dict[int, View]]
    # Those that it accounts for; any other sends the node to the host. A user's rule has None, and sees them all.
    attributes: tuple[str, ...] | None = ()
    infer: Callable[[Node], list[TensorType]] | None = None  # in place of ONNX's shape inference
    # Only for an operator that works element by element, and so may fold into its producer: its
    # inputs, each with a shape that broadcasts to the output's.
    pointwise: Callable[[Node], list[tuple[Value, Shape]]] | None = None
