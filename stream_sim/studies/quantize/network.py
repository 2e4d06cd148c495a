"""A float model with its samples, calibrated."""

from functools import cached_property

import numpy as np
import onnx
from onnx import numpy_helper

from stream_sim.formats.onnx.operators import layout
from stream_sim.studies.quantize.calibration import PRODUCTS, RangeCalibration, joined, maskable
from stream_sim.studies.quantize.float_model import producers_of
from stream_sim.studies.quantize.samples import Samples
from stream_sim.studies.quantize.sessions import Session
from stream_sim.studies.quantize.sites import Sites
from stream_sim.studies.quantize.weights import channel_axes
from stream_sim.support.errors import InputError

_VANISHING = ("Softmax", "Sigmoid", "HardSigmoid", "Exp", "Softplus")  # their results fade to zero by design
_SELECTING = ("MaxPool", "GlobalMaxPool", "AveragePool", "GlobalAveragePool", "ReduceMax", "ReduceMean", "Dropout")


class FloatNetwork:
    def __init__(self, model: onnx.ModelProto, sites: Sites, samples: Samples, percentile: float, label: str) -> None:
        self.model, self.samples, self.label, self.producers = model, samples, label, producers_of(model)
        graph, stored = sites.workload.imported, sites.widths
        self._graph, self._leads = graph, set(sites.by_node)
        known, static = graph.tensors_by_name, self._static_values(sites)
        self.outputs = [tensor.name for tensor in graph.outputs if "float" in tensor.dtype and not tensor.is_constant]
        self.axes = channel_axes(model, {name: len(known[name].shape) for name in stored if name in static})
        self.products = [node for node in model.graph.node if node.op_type in PRODUCTS and node.name in sites.by_node]
        biases = [name for node in self.products for name in node.input[2:] if name in static and name not in stored]
        ranged = [name for name in stored if name not in self.axes]
        raw = [node.output[0] for node in self.products]
        initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        computed = [name for name in (*self.axes, *biases) if name not in initializers]
        self.session = Session(model, label, [*ranged, *raw, *computed])

        self.constants = self.session.run(next(samples()), computed) | {
            name: numpy_helper.to_array(initializers[name]) for name in (*self.axes, *biases) if name in initializers
        }
        if bad := next((name for name, values in self.constants.items() if not np.isfinite(values).all()), None):
            raise InputError(
                f'{label}: the weights "{bad}" have NaN or infinity. Export a model that was trained well.'
            )
        calibration = RangeCalibration(self.session, samples, maskable(model), label)
        clipped = [name for name in ranged if not known[name].is_constant]
        self.ranges = joined(calibration.ranges([*ranged, *raw], clipped, percentile), sites.concatenated())
        self.masked = calibration.masked

    def is_view(self, node: onnx.NodeProto) -> bool:
        """It only moves elements of its first input, or of all if it concatenates."""
        return node.op_type in layout.RULES or (node.op_type in ("Gather", "Resize") and node.name not in self._leads)

    @cached_property
    def probabilities(self) -> set[str]:
        """The results of a softmax, a sigmoid or the like, and what is picked, pooled or multiplied from them alone."""
        found: set[str] = set()
        is_constant = {name: tensor.is_constant for name, tensor in self._graph.tensors_by_name.items()}
        for node in self.model.graph.node:
            takes_all = node.op_type in ("Mul", "Concat")
            data = [name for name in node.input[: None if takes_all else 1] if not is_constant.get(name)]
            passes = takes_all or node.op_type in (*_SELECTING, "Div") or self.is_view(node)
            if node.op_type in _VANISHING or (passes and data and found.issuperset(data)):
                found.update(node.output)
        return found

    @cached_property
    def plain_session(self) -> Session:
        return Session(self.model, self.label)

    def _static_values(self, sites: Sites) -> set[str]:
        """The constants that do not even depend on an input's shape."""
        graph = sites.workload.imported
        varying = {tensor.name for tensor in graph.inputs}
        for node in graph.nodes:
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
        return {tensor.name for tensor in graph.tensors if tensor.is_constant} - varying
