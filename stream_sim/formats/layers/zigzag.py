"""Reads a workload file of ZigZag. Its layers are loop nests with widths already, so they need no ONNX."""

import graphlib
import math
from collections import defaultdict
from dataclasses import replace
from typing import Literal

from stream_sim.formats.layers.zigzag_nest import ZigZagNest, nest_of
from stream_sim.formats.layers.zigzag_schema import LayerEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.loops import REDUCTION_LOOPS
from stream_sim.model.workload.network import Axis, IndexMap, Layer, Operand, Source, Tensor, Workload
from stream_sim.model.workload.views import Shape, View, shape_of, whole
from stream_sim.support.errors import listing

_OWN_WIDTHS = (
    'Tensors have the widths in the file. Partial sums have the width of the hardware\'s accumulator, not that of "O".'
)
_PADDED = "The file gives no padding, so windows that overhang the layer they read are centred on it: {}."
_RESHAPED = "These read another layer's output in a different shape, which is taken as a reshape: {}."
_UNJOINED = "These do not fit the layer that they name as their source, so they read an input of their own: {}."
_RENAMED = "A name that is repeated gets its layer's id appended: {}."
_OTHER_WIDTH = 'An operand has the width of its source\'s "O_final", not its own, in: {}.'


def zigzag_workload(root: YamlNode, name: str) -> Workload:
    entries: dict[int, tuple[LayerEntry, YamlNode]] = {}
    for index in range(len(root.data)):
        entry = root[index].validate(LayerEntry)
        if entries.setdefault(entry.id, (entry, root[index]))[0] is not entry:
            raise root[index]["id"].error(f"another layer has the id {entry.id}. Give each its own.")
    if not entries:
        raise root.error("the list has no layers. Add one.")
    network = _Network({entry.name or f"Layer{own}" for own, (entry, _) in entries.items()})
    for layer_id in _in_order(entries, root):
        network.add(*entries[layer_id])
    return network.workload(name)


def _in_order(entries: dict[int, tuple[LayerEntry, YamlNode]], root: YamlNode) -> list[int]:
    """The order of the file, unless a layer there reads a later one."""
    sources = {own: set(entry.operand_source.values()) - {own} for own, (entry, _) in entries.items()}
    for own, (_, node) in entries.items():
        if missing := sources[own] - entries.keys():
            raise node["operand_source"].error(
                f"no layer has the id {min(missing)}. For an input, give its own, {own}."
            )
    position = {own: index for index, own in enumerate(entries)}
    if all(position[source] < position[own] for own in entries for source in sources[own]):
        return list(entries)
    try:
        return list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        raise root.error(f'the layers {error.args[1]} read each other. Check their "operand_source".') from None


class _Network:
    def __init__(self, given_names: set[str]) -> None:
        self._given_names = given_names
        self._layers: dict[int, Layer] = {}
        self._names: set[str] = set()
        self._unread: dict[str, Tensor] = {}
        self._notes: dict[str, list[str]] = defaultdict(list)

    def add(self, entry: LayerEntry, node: YamlNode) -> None:
        name, nest = entry.name or f"Layer{entry.id}", nest_of(entry, node)
        if name in self._names:
            while name in self._names or name in self._given_names:
                name += f"_{entry.id}"
            self._notes[_RENAMED].append(name)
        self._names.add(name)
        inputs = tuple(self._input(name, operand, entry, nest) for operand in "IW" if operand in nest.axes)
        output = _own_operand(f"{name}[O]", nest.axes["O"], entry.operand_precision.O_final, "activation")
        self._layers[entry.id] = layer = Layer(name, nest.op, nest.kind, nest.dims, inputs, (output,), (name,))
        self._unread[layer.output.name] = layer.output

    def workload(self, name: str) -> Workload:
        outputs = tuple(Operand(whole(tensor.shape), (Source(tensor),)) for tensor in self._unread.values())
        notes = [sentence.format(listing(dict.fromkeys(names))) for sentence, names in self._notes.items()]
        return Workload(name, tuple(self._layers.values()), outputs, (_OWN_WIDTHS, *notes))

    def _input(self, name: str, operand: str, entry: LayerEntry, nest: ZigZagNest) -> Operand:
        axes, bits = nest.axes[operand], getattr(entry.operand_precision, operand)
        source = entry.operand_source.get(operand, entry.id)
        if source == entry.id:
            return _own_operand(f"{name}[{operand}]", axes, bits, "constant" if operand == "W" else "input")
        tensor = self._layers[source].output
        fitted = _fitted(axes, tensor.shape, nest)
        if math.prod(shape_of(fitted)) != math.prod(tensor.shape):
            self._notes[_UNJOINED].append(name)
            return _own_operand(f"{name}[{operand}]", axes, bits, "input")
        applies = {
            _PADDED: any(new.size < old.size for new, old in zip(fitted, axes, strict=True)),
            _RESHAPED: shape_of(fitted) != tensor.shape,
            _OTHER_WIDTH: bits != tensor.bits,
        }
        for sentence in filter(applies.get, applies):
            self._notes[sentence].append(name)
        self._unread.pop(tensor.name, None)
        return Operand(fitted, View.of(tensor).reshaped(shape_of(fitted)).sources)


def _fitted(axes: IndexMap, shape: Shape, nest: ZigZagNest) -> IndexMap:
    """The axes, with their open windows laid over a producer's shape if all of them then fit it."""
    # A map of one position has no spatial axes, though a padded window may read it.
    padded = (*shape, *[1] * (len(axes) - len(shape)))
    fitted = tuple(_laid_over(axis, size, nest) for axis, size in zip(axes, padded, strict=False))
    return fitted if shape_of(fitted) == padded else axes


def _laid_over(axis: Axis, size: int, nest: ZigZagNest) -> Axis:
    if not axis.terms or not nest.open_windows.issuperset(loop for loop, _ in axis.terms):
        return axis
    stride, positions = next(((c, nest.dims[x]) for x, c in axis.terms if x not in REDUCTION_LOOPS), (axis.size, 1))
    window, overhang = axis.size - stride * (positions - 1), axis.size - size
    # Neither a whole further window is left unread, nor does one lie wholly in the padding.
    if not -stride < overhang <= 2 * (window - 1):
        return axis
    return replace(axis, size=size, offset=-(max(overhang + 1, 0) // 2))


def _own_operand(name: str, axes: IndexMap, bits: int, kind: Literal["input", "constant", "activation"]) -> Operand:
    return Operand(axes, (Source(Tensor(name, shape_of(axes), bits, kind)),))
