"""Finds by experiment what each tile depends on, and holds that against its declared reads.

Nothing here maps a loop or an axis to another: ONNX Runtime runs the nodes, and the oracle compares.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

REDUCTIONS = ("C", "FZ", "FY", "FX")
PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
VIEWS = {
    *("Concat", "Split", "Slice", "Pad", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"),
    *("Tile", "ScatterND"),
}


MOVERS = {
    "Resize",
    "Gather",
    "GatherElements",
    "GatherND",
    "DepthToSpace",
    "SpaceToDepth",
    "Identity",
    "Cast",
    "Dropout",
}


def region(box):
    return tuple(slice(*span) for span in box)


def in_model(name, box):
    """A box of a stored tensor as part of the model's. A phase's name says which slice it is: `y[:,:,1::2]`."""
    name, _, slices = name.partition("@")[0].rstrip("]").partition("[")
    if not slices:
        return name, box
    combs = [(0, 1) if text == ":" else map(int, text.split("::")) for text in slices.split(",")]
    return name, [(first + a * step, first + b * step, step) for (a, b), (first, step) in zip(box, combs, strict=True)]


def _bases(names):
    return {name.partition("@")[0].partition("[")[0] for name in names}


def shape_of(value):
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)


class Probe:
    """The nodes that compute one tensor from the stored tensors before it, ready to run.

    `sources` has ordinary values for those stored tensors, weights included. If the layer is a
    product, `terms` selects the terms that it sums, by masking its second operand.
    """

    def __init__(self, model, target, stored, layer=None):
        graph = model.graph
        self.rng = np.random.default_rng(0)
        self.shapes = {v.name: shape_of(v) for v in (*graph.input, *graph.value_info, *graph.output)}
        self.shapes |= {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        self.nodes = _nodes_behind(graph, target, stored)
        self.ops = {node.op_type for node in self.nodes}
        self.product = next((node for node in self.nodes if node.op_type in PRODUCTS), None)
        self.fixed = _fix_parameters(graph, self.nodes, layer)
        inner = {"", *self.fixed, *(name for node in self.nodes for name in node.output)}
        names = sorted({name for node in self.nodes for name in node.input} - inner)
        least = 0.1 if "Sqrt" in self.ops else -1
        self.sources = {name: self.rng.uniform(least, 1, self.shapes[name]).astype("f4") for name in names}
        self.flags = {v.name for v in graph.value_info if v.type.tensor_type.elem_type == TensorProto.BOOL} & {*names}
        # ONNX Runtime's LRN keeps a running sum, so a huge value leaves rounding errors outside its window.
        self.running_sum = "LRN" in self.ops
        self.large, self.tolerance = (8, 1e-3) if self.running_sum else (1000, 1e-6)
        self.all_terms = None
        nodes, inputs = list(self.nodes), [self._declared(name) for name in names]
        if self.product:
            self.all_terms = np.ones(self.shapes[self.product.input[1]], "f4")
            inputs.append(_float("terms", self.all_terms.shape))
            masking = helper.make_node("Mul", [self.product.input[1], "terms"], ["masked"])
            nodes.insert(nodes.index(self.product), masking)
            self.product.input[1] = "masked"
        nodes.append(helper.make_node("Cast", [target], ["as floats"], to=TensorProto.FLOAT))
        outputs = [_float("as floats", self.shapes[target])]
        self.session = _session(model, helper.make_graph(nodes, "probe", inputs, outputs, self.fixed.values()))

    def _declared(self, name):
        element_type = TensorProto.BOOL if name in self.flags else TensorProto.FLOAT
        return helper.make_tensor_value_info(name, element_type, self.shapes[name])

    def run(self, values, terms=None):
        values = values | {name: values[name] > 0 for name in self.flags}
        if self.product:
            values = values | {"terms": self.all_terms if terms is None else terms}
        return self.session.run(None, values)[0]

    def terms(self, ranges):
        """The mask for the terms within `ranges` of the reduction loops."""
        if self.product.op_type == "Conv":
            axes = {"C": 1, "FZ": -3, "FY": -2, "FX": -1}
        elif any(attribute.name == "transB" and attribute.i for attribute in self.product.attribute):
            axes = {"C": 1}
        else:
            axes = {"C": max(self.all_terms.ndim - 2, 0)}
        index = [slice(None)] * self.all_terms.ndim
        for loop, (start, stop) in ranges.items():
            index[axes[loop]] = slice(start, stop)
        mask = np.zeros_like(self.all_terms)
        mask[tuple(index)] = 1
        return mask

    def slack(self):
        """How far a read may stick out of the box of the elements that matter.

        A read with gaps takes its enclosing box. Where padding or a seam cuts that box short, what is
        left may end in a gap.
        """
        gap, cut_short = 1, bool(self.ops & {"Concat", "Pad"})
        for node in self.nodes:
            given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            gap *= max([1, *given.get("strides", ()), *given.get("dilations", ())])
            if node.op_type == "Slice" and len(node.input) > 4:
                gap *= int(abs(numpy_helper.to_array(self.fixed[node.input[4]])).max())
            padded = any(given.get("pads", ())) or given.get("auto_pad", b"").startswith(b"SAME")
            cut_short |= padded or bool(given.get("ceil_mode"))
        return gap - 1 if cut_short else 0

    def changed(self, overwritten, terms=None, *, with_nan=False):
        """Which outputs change when the elements in the masks `overwritten` are overwritten.

        A ReLU, a maximum or a minimum hides a change in one direction, so each is tried in both.
        NaN also finds the elements that take part but cancel, or are multiplied by zero.
        """
        before = self.run(self.sources, terms)
        assert np.isfinite(before).all()
        sizes = {name: self.large * self.rng.uniform(1, 2, mask.shape) for name, mask in overwritten.items()}
        mixed = {name: size * self.rng.choice([-1, 1], size.shape) for name, size in sizes.items()}
        changed = np.zeros(before.shape, bool)
        trials = [(sizes, 1), (sizes, -1), (mixed, 1), (mixed, -1)]
        if with_nan and not self.running_sum:
            trials.append((sizes, np.nan))
        for noise, factor in trials:
            values = dict(self.sources)
            for name, mask in overwritten.items():
                values[name] = np.where(mask, factor * noise[name], values[name]).astype("f4")
            changed |= ~(abs(self.run(values, terms) - before) <= self.tolerance * (1 + abs(before)))
        return changed


def _float(name, shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _session(model, graph):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    part = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return onnxruntime.InferenceSession(part.SerializeToString(), options)


def _nodes_behind(graph, target, stored):
    """Copies of the nodes between `target` and the nearest stored tensors, in the order of the graph."""
    wanted, nodes = {target}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted |= set(node.input) - stored
            nodes.insert(0, onnx.NodeProto.FromString(node.SerializeToString()))
    return nodes


def _fix_parameters(graph, nodes, layer):
    """Gives each use of a constant that is no operand a copy of its own, and returns those by name.

    They are shapes, axes, and scalars. Anything larger, and any
    factor of a product, is an operand whatever the schedule says.
    """
    constants = {tensor.name: tensor for tensor in (*graph.initializer, *_absent_biases(graph))}
    fixed, declared = {}, layer["inputs"] if layer else ()
    for node in nodes:
        for position, name in enumerate(node.input):
            if name not in constants:
                continue
            value = numpy_helper.to_array(constants[name])
            data = node.op_type in VIEWS or (node.op_type in PRODUCTS and position < 2)
            is_merged = node.op_type == "BatchNormalization" and position > 2  # into its scale and bias
            is_setting = value.dtype != np.float32 or (node.op_type == "Resize" and position)
            if is_setting or is_merged or (value.size == 1 and not data and name not in declared):
                node.input[position] = f"{name}.fixed"
                fixed[f"{name}.fixed"] = numpy_helper.from_array(value, f"{name}.fixed")
    return fixed


def _absent_biases(graph):
    """Values for the inputs that serve only as biases: they are parameters left out of the file."""
    uses = [(name, node.op_type, position) for node in graph.node for position, name in enumerate(node.input)]
    data = {name for name, op, position in uses if op not in PRODUCTS or position < 2}
    return [
        numpy_helper.from_array(np.ones(shape_of(value), "f4"), value.name)
        for value in graph.input
        if value.name not in data
    ]


@dataclass
class Claim:
    """That `writes` of the probe's tensor depend on nothing but the boxes `reads` of each tensor."""

    who: str
    probe: Probe
    writes: list
    reads: dict = field(repr=False)
    terms: np.ndarray | None = field(default=None, repr=False)

    def touches(self, mask):
        return any(mask[region(box)].any() for box in self.writes)

    def holds(self):
        outside = {name: np.ones(values.shape, bool) for name, values in self.probe.sources.items()}
        for name, mask in outside.items():
            for box in self.reads.get(name, ()):
                mask[region(box)] = False
        return not self.touches(self.probe.changed(outside, self.terms))

    def surplus(self):
        """The reads that stick out of the enclosing box of the elements that change what is written."""
        slack, found = self.probe.slack(), []
        for name, boxes in self.reads.items():
            if slack and not self._depends_on(name, 0, 0, None):
                continue  # all of the tensor lies in a gap
            for axis in range(len(boxes[0])):
                low, high = min(box[axis][0] for box in boxes), max(box[axis][1] for box in boxes)
                if slack >= high - low:
                    continue
                for start, stop in ((low, low + slack + 1), (high - slack - 1, high)):
                    if not self._depends_on(name, axis, start, stop):
                        found.append(f"{self.who} reads {name} at [{start}, {stop}) of axis {axis} for nothing")
        return found

    def _depends_on(self, name, axis, start, stop):
        slab = np.zeros(self.probe.sources[name].shape, bool)
        slab.swapaxes(0, axis)[start:stop] = True
        return self.touches(self.probe.changed({name: slab}, self.terms, with_nan=True))


class Oracle:
    """The claims that a schedule makes about a model."""

    def __init__(self, model, schedule):
        self.model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        self.schedule = schedule
        self.layers = {layer["name"]: layer for layer in schedule["layers"]}
        # A layer that copies an input, or the phases of a tensor, computes nothing.
        self.residencies = {
            name for name, layer in self.layers.items() if _bases(layer["outputs"]) & _bases(layer["inputs"])
        }
        working = [layer for name, layer in self.layers.items() if name not in self.residencies]
        writers = {name: layer for layer in working for name in _bases(layer["outputs"])}
        self.stored, self.gaps = set(writers), self._gaps()
        # Readers go past the copy that is made of a view, if it is an output.
        read = _bases(name for layer in working for name in layer["inputs"])
        views = {name for name, layer in writers.items() if layer["op"] in VIEWS | MOVERS} - read
        self.probes = {name: Probe(self.model, name, self.stored - views, layer) for name, layer in writers.items()}

    def _gaps(self):
        """For each tensor that is stored in phases, the slices that no phase holds: they can only be constant."""
        held = defaultdict(set)
        for tensor in self.schedule["tensors"]:
            name, box = in_model(tensor["name"], [(0, 1)] * len(tensor["shape"]))
            if "[" in tensor["name"]:
                held[name, tuple(step for _, _, step in box)].add(tuple(start for start, _, _ in box))
        return {
            name: [
                [(start, None, step) for start, step in zip(starts, steps, strict=True)]
                for starts in np.ndindex(steps)
                if starts not in phases
            ]
            for (name, steps), phases in held.items()
        }

    def broken(self):
        """The claims that are false."""
        return [claim for claim in self.claims() if not claim.holds()]

    def claims(self):
        return [*self.of_tiles(), *self.of_steps(), *self.of_host_calls(), *self.of_outputs(), *self.of_gaps()]

    def of_gaps(self):
        whole = {tensor["name"]: [[]] for tensor in self.schedule["tensors"] if tensor["kind"] == "constant"}
        return [Claim(f"gaps of {name}", self.probes[name], gaps, whole) for name, gaps in self.gaps.items() if gaps]

    def of_tiles(self):
        """A claim for each tile, or for the chain of tiles along a cut reduction."""
        for chain in self._chains():
            yield from self._claims(_describe(chain[-1]), chain, chain)

    def of_steps(self):
        """A claim for each tile along the cut reduction of a product, about the terms that it adds."""
        for chain in self._chains():
            layer = self.layers[chain[0]["layer"]]
            probe = self.probes.get(layer["outputs"][0].partition("[")[0])
            if len(chain) == 1 or not probe.product or layer["op"] == "ConvTranspose":  # its taps are renumbered
                continue
            for tile in chain:
                ranges = {
                    loop: span
                    for loop, span in tile["ranges"].items()
                    if loop in REDUCTIONS and layer["dims"][loop] > 1
                }
                yield from self._claims(f"step {_describe(tile)}", [tile], chain, probe.terms(ranges))

    def of_host_calls(self):
        for call in self.schedule["host_calls"]:
            yield from self._claims(f"host call {call['layer']}", [call], [call])

    def of_outputs(self):
        """A claim for each output of the model: what ends off-chip is enough to make it."""
        graph = self.model.graph
        kept = {value.name: [[]] for value in (*graph.input, *graph.initializer)}  # whole, from the start
        for tensor in self.schedule["tensors"]:
            for name, box in (in_model(tensor["name"], box) for box in tensor["output_boxes"]):
                kept.setdefault(name, []).append(box)
        for output in graph.output:
            name, whole = output.name, [[0, size] for size in shape_of(output)]
            yield Claim(f"output {name}", self._unchanged(name), [whole], self._with_gaps(kept))

    def _unchanged(self, name):
        """A probe that starts from the value itself, if that is stored."""
        graph = self.model.graph
        (value, *_) = (each for each in (*graph.output, *graph.input) if each.name == name)
        copy = onnx.ModelProto.FromString(self.model.SerializeToString())
        copy.graph.node.append(helper.make_node("Identity", [name], ["result"]))
        copy.graph.value_info.append(_float("result", shape_of(value)))
        return Probe(copy, "result", self.stored)

    def _chains(self):
        """The tiles, grouped by the partial sums that they share."""
        blocks, chains = self.schedule["blocks"], defaultdict(list)
        for index, tile in enumerate(self.schedule["tiles"]):
            sums = frozenset(block for block in tile["reads"] + tile["writes"] if blocks[block].get("partial"))
            chains[sums or index].append(tile)
        return chains.values()

    def _claims(self, who, readers, writers, terms=None):
        written = self._boxes(writers, "writes")
        assert written, f"{who} writes nothing"
        for name, boxes in written.items():
            probe = self._unchanged(name) if writers[0]["layer"] in self.residencies else self.probes[name]
            yield Claim(who, probe, boxes, self._with_gaps(self._boxes(readers, "reads")), terms)

    def _with_gaps(self, reads):
        return reads | {name: reads.get(name, []) + gaps for name, gaps in self.gaps.items()}

    def _boxes(self, events, key):
        boxes = {}
        for event in events:
            for block in (self.schedule["blocks"][index] for index in event[key]):
                if not block.get("partial"):
                    name, box = in_model(block["tensor"], block["box"])
                    boxes.setdefault(name, []).append(box)
        return boxes


def _describe(tile):
    return f"{tile['layer']} {tile['ranges']}"
