"""The network, as imported and as scheduled."""

from typing import NotRequired

from typing_extensions import TypedDict


class TensorRow(TypedDict):
    name: str
    shape: list[int]
    type: str
    quantization: str | None
    is_constant: bool


class ScheduledTensor(TensorRow):
    bits: int
    layout: str


class ModelEnds(TypedDict):
    inputs: list[TensorRow]
    outputs: list[TensorRow]


class OperandWidths(TypedDict):
    input_bits: int | None
    weight_bits: int | None
    output_bits: int | None


class WidthCount(OperandWidths):
    op: str
    count: int


class BitWidths(TypedDict):
    activations: list[int]
    weights: list[int]
    layers: list[WidthCount]


class NodeRow(TypedDict):
    name: str
    profile_name: NotRequired[str | None]  # an earlier release did not store it
    op: str
    kind: str
    inputs: list[TensorRow]
    outputs: list[TensorRow]
    layers: list[int]
    macs: int


class Imported(TypedDict):
    nodes: list[NodeRow]
    totals: dict[str, int]


class LayerRow(OperandWidths):
    name: str
    op: str
    origin: list[str]
    kind: str
    dims: dict[str, int]
    macs: int
    inputs: list[ScheduledTensor]
    outputs: list[ScheduledTensor]
