"""Reads our own short list of layers into an ONNX model."""

import math
from collections import Counter
from collections.abc import Mapping

import onnx

from stream_sim.formats.layers.layer_ops import OPS, LayerCall
from stream_sim.formats.layers.layer_schema import LayerListFile, ListEntry
from stream_sim.formats.layers.onnx_builder import Array, OnnxBuilder
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.workload.limits import MAX_ELEMENTS
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError, did_you_mean
from stream_sim.support.spelling import spelled

_INPUT = "input"
_MAKE_FEATURE_MAPS = ("conv", "maxpool", "avgpool")
_REARRANGE = ("flatten", "reshape", "transpose")


def layer_list_model(root: YamlNode, input_shapes: Mapping[str, Shape]) -> onnx.ModelProto:
    """`input_shapes` replace those of the file, and all other shapes follow. The graph has the file's name."""
    file = root.validate(LayerListFile)
    network = _Network(input_shapes)
    if file.input:
        network.results[_INPUT] = network.input(_INPUT, file.input, root["input"])
    nodes = [root["layers"][index] for index in range(len(file.layers))]
    entries = list(map(_entry, nodes))
    for name, entry, node in zip(_names(entries, nodes), entries, nodes, strict=True):
        network.add(name, entry, node)
    for name in input_shapes:
        if name not in network.inputs:
            hint = did_you_mean(name, network.inputs)
            raise InputError(f'{root.file}: --input-shape {name}: no input is "{name}". {hint}')
    model = network.builder.model()
    model.graph.name = file.name or ""
    return model


def _entry(node: YamlNode) -> ListEntry:
    op = spelled(node.get("op"), OPS)
    if not isinstance(op, str):
        raise node.error('each layer needs an "op", as in `{op: conv, channels: 64, kernel: 3}`.')
    if op not in OPS:
        raise node["op"].error(f'there is no op "{op}". {did_you_mean(op, OPS, len(OPS))}')
    return node.validate(OPS[op].entry).model_copy(update={"op": op})


def _names(entries: list[ListEntry], nodes: list[YamlNode]) -> list[str]:
    """A layer without a name is numbered among those of its op: conv1, conv2."""
    taken = {_INPUT}
    for entry, node in zip(entries, nodes, strict=True):
        if entry.name in taken:
            raise node["name"].error(f'the name "{entry.name}" is taken. Choose another.')
        taken.update([entry.name] if entry.name else [])
    names, counts = [], Counter[str]()
    for entry in entries:
        counts[entry.op] += 1
        name = entry.name or f"{entry.op}{counts[entry.op]}"
        while not entry.name and name in taken:
            name += "_"
        names.append(name)
    return names


class _Network:
    def __init__(self, input_shapes: Mapping[str, Shape]) -> None:
        self.builder = OnnxBuilder()
        self.inputs: list[str] = []
        self.results: dict[str, Array] = {}
        self._input_shapes = input_shapes
        self._feature_maps: set[Array] = set()

    def input(self, name: str, shape: list[int], node: YamlNode) -> Array:
        self.inputs.append(name)
        return _countable(self.builder.input(name, self._input_shapes.get(name, tuple(shape))), node)

    def add(self, name: str, entry: ListEntry, node: YamlNode) -> None:
        inputs = self._operands(name, entry, node)
        reads_map = not self._feature_maps.isdisjoint(inputs)
        result = OPS[entry.op].build(entry, LayerCall(name, inputs, reads_map, node, self.builder))
        if entry.op in _MAKE_FEATURE_MAPS or (reads_map and entry.op not in _REARRANGE):
            self._feature_maps.add(result)
        self.results[name] = _countable(result, node)

    def _operands(self, name: str, entry: ListEntry, node: YamlNode) -> list[Array]:
        op = OPS[entry.op]
        if entry.input:
            if entry.reads:
                raise node.error('give either "reads", or an "input" of its own.')
            suffixes = ["", *range(2, op.least_inputs + 1)]
            return [self.input(f"{name}.{_INPUT}{suffix}", entry.input, node["input"]) for suffix in suffixes]
        if not self.results:
            raise node.error("nothing comes before this layer. Give it or the file an `input: [1, 3, 224, 224]`.")
        names = [spelled(name, self.results) for name in entry.reads or ()] or [next(reversed(self.results))]
        for index, source in enumerate(names):
            if source not in self.results:
                hint = did_you_mean(source, self.results)
                raise node["reads"][index].error(f'no layer above this one is "{source}". {hint}')
        if not op.least_inputs <= len(names) <= op.most_inputs:
            wanted = "one layer, as in `reads: a`" if op.most_inputs == 1 else "two layers, as in `reads: [a, b]`"
            raise node["reads"].error(f"{entry.op} cannot read {len(names)}. Name {wanted}.")
        return [self.results[source] for source in names]


def _countable(array: Array, node: YamlNode) -> Array:
    if math.prod(array.shape) > MAX_ELEMENTS:
        raise node.error(f"a tensor of shape {list(array.shape)} is too large to count. Check the sizes.")
    return array
