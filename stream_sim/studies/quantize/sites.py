"""Where quantisers go: on the values of the ONNX graph that the schedule stores, and nowhere else."""

import re
from collections.abc import Container
from dataclasses import dataclass

from stream_sim.model.mapping.widths import tensors_by_key
from stream_sim.model.workload.network import Layer, Tensor, Workload

Widths = dict[str, int]
"""Bits, by the name of an ONNX value."""
PHASE = re.compile(r"\[([\d:,]+)\]$")
"""Ends the name of a tensor that is a slice of a transposed convolution's result."""


def value_behind(name: str, values: Container[str]) -> str | None:
    """The ONNX value that the tensor of this name holds, in any order, or holds a phase of."""
    whole = PHASE.sub("", name)
    return next((each for each in (name, whole, whole.rpartition("@")[0]) if each in values), None)


@dataclass(frozen=True)
class QuantizerSite:
    """The layers of one ONNX node: usually one, but a transposed convolution has phases, and an LSTM steps."""

    layers: tuple[Layer, ...]
    results: Widths
    weights: Widths

    @property
    def widths(self) -> Widths:
        return self.results | self.weights


class Sites:
    def __init__(self, workload: Workload) -> None:
        self.workload, graph = workload, workload.imported
        self._nodes = {node.name: node for node in graph.nodes}
        self._floats = {name for name, tensor in graph.tensors_by_name.items() if "float" in tensor.dtype}
        # A layer's tensor keeps its layout, though its last folds may come after a transpose.
        self._after = {x.output.name: x.folds[-1].after for x in workload.layers if x.folds}
        families: dict[str, list[Layer]] = {}
        for layer in workload.layers:
            families.setdefault(layer.origin[0], []).append(layer)
        self.by_node = {node: self._site(node, layers) for node, layers in families.items()}
        self.inputs = self._widths([tensor for tensor in workload.tensors.values() if tensor.kind == "input"])

    @property
    def widths(self) -> Widths:
        return self.inputs | {name: bits for site in self.by_node.values() for name, bits in site.widths.items()}

    def value_of(self, tensor: Tensor) -> str | None:
        """The float value that a tensor holds, or holds a phase of. None for integers, and inside a fused operator."""
        return value_behind(self._after.get(tensor.name, tensor.name), self._floats)

    def concatenated(self) -> list[list[str]]:
        """The values that one convolution or matmul reads as one operand. Its integers need one scale."""
        operands = [operand for layer in self.workload.layers if layer.macs for operand in layer.inputs[:2]]
        groups = [list(self._widths([source.tensor for source in operand.sources])) for operand in operands]
        return [group for group in groups if len(group) > 1]

    def _widths(self, tensors: list[Tensor]) -> Widths:
        by_width = sorted(tensors, key=lambda tensor: tensor.bits)
        return {value: tensor.bits for tensor in by_width if (value := self.value_of(tensor))}

    def _site(self, name: str, layers: list[Layer]) -> QuantizerSite:
        written, constants = (
            [tensor for layer in layers for tensor in tensors_by_key(layer)[key]]
            for key in ("activation_bits", "weight_bits")
        )
        results, weights, node = self._widths(written), self._widths(constants), self._nodes[name]
        if len(layers) > 1:  # its layers may know its results and weights only in pieces
            known = self.workload.imported.tensors_by_name
            matrices = [n for n in node.inputs if n in self._floats and known[n].is_constant and known[n].shape[1:]]
            results = results or dict.fromkeys(self._floats.intersection(node.outputs), written[-1].bits)
            bits = max((tensor.bits for tensor in constants), default=0)
            weights = dict.fromkeys(matrices if constants else (), bits) | weights
        return QuantizerSite(tuple(layers), dict(sorted(results.items())), weights)
