"""Holds each product, as ONNX Runtime computes it from the file, against integer arithmetic on the same inputs."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np
import onnx

from stream_sim.studies.quantize.float_model import attributes_of
from stream_sim.studies.quantize.integer_ops import accumulate
from stream_sim.studies.quantize.network import FloatNetwork
from stream_sim.studies.quantize.qdq import FixedPoint, operand_quantizer
from stream_sim.studies.quantize.sessions import Session
from stream_sim.studies.quantize.sites import Sites
from stream_sim.studies.quantize.weights import Quantizer, for_range

CHECKED_SAMPLES = 8
_FLOAT32_ROUNDING = 2.0**-24


@dataclass
class BitTrueOutcome:
    difference_steps: int = 0
    accumulator_bits: int = 1  # that the samples need
    worst_accumulator_bits: int = 0  # that any input would


def check_products(network: FloatNetwork, fixed: FixedPoint, sites: Sites) -> dict[str, BitTrueOutcome]:
    """By node. One with an operand that is not integers of one scale is left out."""
    twins = {node.name: node for node in fixed.model.graph.node}
    products = [_Product(network, fixed, node, twins[node.name], sites) for node in network.products]
    products = [product for product in products if all(product.quantizers)]
    taps = [name for product in products for name in product.taps]
    session = Session(fixed.model, network.label, taps)
    for sample in islice(network.samples(), CHECKED_SAMPLES):
        values = session.run(sample, taps)
        for product in products:
            product.compare(values)
    return {product.node.name: product.outcome for product in products}


class _Product:
    def __init__(
        self, network: FloatNetwork, fixed: FixedPoint, node: onnx.NodeProto, twin: onnx.NodeProto, sites: Sites
    ) -> None:
        self._network, self._fixed, self.node, self._twin, self._sites = network, fixed, node, twin, sites
        self._factors: list[list[tuple[str, int]]] = [[], []]  # of each operand: a scalar, and its power
        self.quantizers = [self._quantizer_of(node.input[n], self._factors[n]) for n in (0, 1)]
        bits = sites.by_node[node.name].layers[0].output.bits
        self._step = float(for_range(network.ranges[node.output[0]], bits).scale)
        self.taps = [*filter(None, twin.input), twin.output[0], *(name for each in self._factors for name, _ in each)]
        self.outcome = BitTrueOutcome()

    def _quantizer_of(self, name: str, factors: list[tuple[str, int]]) -> Quantizer | None:
        """It looks through a scalar that the layer applies to its results instead, as attention's is."""
        network, known = self._network, self._sites.workload.imported.tensors_by_name
        while not (quantizer := operand_quantizer(network, self._fixed.quantizers, name)) and name in network.producers:
            node = network.producers[name]
            scalars = [x for x in node.input if x and known[x].is_constant and math.prod(known[x].shape) == 1]
            if (node.op_type == "Mul" and len(scalars) == 1) or (node.op_type == "Div" and scalars == [node.input[1]]):
                factors.append((scalars[0], 1 if node.op_type == "Mul" else -1))
                name = next(each for each in node.input if each != scalars[0])
            elif network.is_view(node) and node.op_type != "Concat":
                name = node.input[0]
            else:
                break
        return quantizer

    def compare(self, values: dict[str, np.ndarray]) -> None:
        theirs, attributes, outcome = values[self._twin.output[0]], attributes_of(self.node), self.outcome
        (data, data_scale), (weights, weight_scale) = (self._operand(n, values, theirs.shape) for n in (0, 1))
        bias, real_bias = self._bias(values, theirs.shape)
        sums = accumulate(self.node, data, weights, theirs.shape) + bias
        scale = data_scale * weight_scale * attributes.get("alpha", 1)
        ours = sums * scale + real_bias

        # ONNX Runtime adds in float32, so it may be off by the rounding of its partial sums, and by no more.
        magnitudes = (accumulate(self.node, np.abs(data), np.abs(weights), theirs.shape) + abs(bias)) * abs(scale)
        terms = self._sites.by_node[self.node.name].layers[0].macs / max(theirs.size, 1)
        rounding = (8 + terms) * _FLOAT32_ROUNDING * (magnitudes + abs(real_bias)) * self._has_our_constants(values)
        errors = np.abs(ours - theirs)
        steps = math.ceil(np.nan_to_num(errors[~(errors <= rounding)], nan=2.0**64).max(initial=0) / self._step)
        outcome.difference_steps = max(outcome.difference_steps, steps)
        outcome.accumulator_bits = max(outcome.accumulator_bits, _signed_bits(sums))
        if not outcome.worst_accumulator_bits:
            data, weights = self._largest(0, data), self._largest(1, weights)
            worst = accumulate(self.node, data, weights, theirs.shape) + abs(bias)
            outcome.worst_accumulator_bits = _signed_bits(worst)

    def _has_our_constants(self, values: dict[str, np.ndarray]) -> bool:
        """If not, no rounding is forgiven: in a long sum, it could hide a weight that is off by one."""
        quantizers = [*self.quantizers, self._fixed.biases.get(self.node.name)]
        return all(
            np.allclose(quantizer.integers(values[own]), quantizer.integers(self._network.constants[name]), 1e-6, 0)
            for name, own, quantizer in zip(self.node.input, self._twin.input, quantizers, strict=False)
            if quantizer and name in self._network.constants
        )

    def _operand(
        self, position: int, values: dict[str, np.ndarray], shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its integers, and its scale along the result's axes. Weights come from the float model, not from the file."""
        name, quantizer = self.node.input[position], self.quantizers[position]
        assert quantizer is not None
        if name in self._network.constants:
            integers = quantizer.integers(self._network.constants[name])
            if quantizer.axis is None:
                return integers, quantizer.scale.astype(np.float64)
            is_vector = self.node.op_type == "MatMul" and len(shape) < integers.ndim
            axis = 1 if self.node.op_type.startswith("Conv") else len(shape) - (1 if position or is_vector else 2)
            return integers, _along(quantizer.scale, axis, shape)
        factor = math.prod(float(values[each].item()) ** power for each, power in self._factors[position])
        scale = quantizer.scale.astype(np.float64) * factor
        return np.rint(values[self._twin.input[position]].astype(np.float64) / (scale or 1)), scale

    def _largest(self, position: int, integers: np.ndarray) -> np.ndarray:
        quantizer = self.quantizers[position]
        assert quantizer is not None
        is_fixed = self.node.input[position] in self._network.constants
        return np.abs(integers) if is_fixed else np.full(integers.shape, float(quantizer.reach))

    def _bias(self, values: dict[str, np.ndarray], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """What the accumulator begins with, and what is added after it is scaled."""
        node, constants, none = self.node, self._network.constants, np.zeros(())
        if len(node.input) < 3 or not node.input[2]:
            return none, none
        real = constants[node.input[2]] if node.input[2] in constants else values[self._twin.input[2]]
        if quantizer := self._fixed.biases.get(node.name):
            return _along(quantizer.integers(real), 1, shape), none
        return none, real * attributes_of(node).get("beta", 1) if node.op_type == "Gemm" else _along(real, 1, shape)


def _along(values: np.ndarray, axis: int, shape: tuple[int, ...]) -> np.ndarray:
    """A transposed convolution's groups repeat one set of scales."""
    aligned = [-1 if n == axis else 1 for n in range(len(shape))]
    return np.resize(values.astype(np.float64), shape[axis]).reshape(aligned)


def _signed_bits(sums: np.ndarray) -> int:
    """Only the final sums matter: in two's complement, an overflow on the way is undone."""
    return int(max(sums.max(initial=0), -sums.min(initial=0) - 1)).bit_length() + 1
