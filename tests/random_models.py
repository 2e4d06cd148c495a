"""Small random ONNX models with real weights, which ONNX Runtime can run.

To add an operator, write a function under `@operator` that applies it to the tensor `x`.
"""

import math
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 23
IR_VERSION = 10
MOST_ELEMENTS = 1500
MOST_AXES = 5

OPERATORS = {}  # function -> how often it is drawn


class UnsuitableError(Exception):
    """The operator that was drawn does not suit its operand."""


def require(condition):
    if not condition:
        raise UnsuitableError


def operator(weight):
    def register(function):
        OPERATORS[function] = weight
        return function

    return register


class Graph:
    """A graph under construction. Tensors are names, and `shapes` has those of the activations."""

    def __init__(self, rng):
        self.rng = rng
        self.nodes = []
        self.inputs = []
        self.constants = {}
        self.shapes = {}
        self.others = {}  # the types of results that are no floats, which no further operator draws

    def copy(self):
        other = Graph(self.rng)
        other.nodes, other.inputs = list(self.nodes), list(self.inputs)
        other.constants, other.shapes, other.others = dict(self.constants), dict(self.shapes), dict(self.others)
        return other

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def axis(self, x):
        """One of the axes of `x`, counted from either end."""
        rank = len(self.shapes[x])
        return self.rng.randrange(-rank, rank)

    def axes(self, x):
        """Some of the axes of `x`, in any order and counted from either end."""
        rank = len(self.shapes[x])
        chosen = self.rng.sample(range(rank), self.rng.randint(1, min(rank, 3)))
        return [axis - rank * self.chance(0.3) for axis in chosen]

    def input(self, shape):
        require(math.prod(shape) <= MOST_ELEMENTS)
        name = f"x{len(self.inputs)}"
        self.inputs.append(name)
        self.shapes[name] = tuple(shape)
        return name

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(np.asarray(values, dtype), name)
        return name

    def weights(self, shape, low=-1.0, high=1.0):
        """A constant of this shape: now and then one that another node uses too."""
        require(math.prod(shape) <= MOST_ELEMENTS)
        known = [
            name
            for name, tensor in self.constants.items()
            if tensor.data_type == TensorProto.FLOAT and tuple(tensor.dims) == tuple(shape)
        ]
        if known and len(shape) > 1 and self.chance():
            return self.rng.choice(known)
        return self.constant(np.random.default_rng(self.rng.getrandbits(32)).uniform(low, high, shape), "f4")

    def partner(self, shape):
        """A further operand of this shape: an earlier activation if there is one, mostly."""
        known = [name for name, other in self.shapes.items() if other == tuple(shape)]
        if known and self.chance(0.8):
            return self.rng.choice(known)
        return self.input(shape) if shape and self.chance(0.4) else self.weights(shape)

    def add(self, op, *inputs, outputs=1, result_like=None, **attributes):
        """Appends a node, and returns its first output. `result_like` is for where ONNX infers no shape."""
        name = f"{op.lower()}{len(self.nodes)}"
        results = [f"{name}_{index}" for index in range(outputs)]
        node = helper.make_node(op, inputs, results, name, **attributes)
        types = {x: self._type(x) for x in inputs if x}
        inferred = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(op, OPSET), node, types, self.constants)
        if result_like:
            inferred = {results[0]: self._type(result_like)}
        for result in results:
            shape = tuple(dim.dim_value for dim in inferred[result].tensor_type.shape.dim)
            require(1 <= len(shape) <= MOST_AXES and min(shape) > 0 and math.prod(shape) <= MOST_ELEMENTS)
            if inferred[result].tensor_type.elem_type == TensorProto.FLOAT:
                self.shapes[result] = shape
            else:
                self.others[result] = inferred[result]
        self.nodes.append(node)
        return results[0]

    def model(self, outputs):
        values = [[helper.make_value_info(x, self._type(x)) for x in side] for side in (self.inputs, outputs)]
        inner = [helper.make_value_info(x, self._type(x)) for x in self.shapes if x.startswith("groupnorm")]
        graph = helper.make_graph(self.nodes, "random", *values, list(self.constants.values()), value_info=inner)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)

    def _type(self, x):
        if x in self.others:
            return self.others[x]
        if x in self.constants:
            return helper.make_tensor_type_proto(self.constants[x].data_type, self.constants[x].dims)
        return helper.make_tensor_type_proto(TensorProto.FLOAT, self.shapes[x])


def random_model(rng: random.Random, nodes: int = 8, operators=OPERATORS) -> onnx.ModelProto:
    """A model of at least `nodes` nodes, each of which leads to an output. The first one computes."""
    graph = Graph(rng)
    spatial = rng.choice([0, 1, 1, 2, 2, 2, 2, 3])
    sizes = [rng.randint(3, (0, 16, 10, 5)[spatial]) for _ in range(spatial)]
    graph.input([rng.choice([1, 1, 2]), rng.choice([1, 2, 3, 4, 4, 6]), *sizes])
    while len(graph.nodes) < nodes:
        choices = operators if graph.nodes else {conv: 3, matmul: 1, pool: 1}
        (apply,) = rng.choices(list(choices), list(choices.values()))
        tensors = list(graph.shapes)
        attempt = graph.copy()
        try:
            apply(attempt, tensors[-1] if graph.chance(0.7) else rng.choice(tensors))
        except UnsuitableError:
            continue
        graph = attempt
    used = {x for node in graph.nodes for x in node.input}
    outputs = []
    for node in graph.nodes:
        unused = [x for x in node.output if x not in used]
        outputs += [x for x in node.output if x in graph.shapes and graph.chance(0.8 if x in unused else 0.08)]
        if len(unused) == len(node.output) and not set(unused) & set(outputs):
            outputs.append(rng.choice(unused))
    return graph.model(outputs)


def _divisor(g, number):
    return g.rng.choice([d for d in range(1, number + 1) if number % d == 0])


def _broadcastable(g, shape):
    """A shape that broadcasts to `shape`."""
    return [1 if g.chance(0.4) else size for size in shape[g.rng.randint(0, len(shape)) * g.chance() :]]


def _window(g, x, *, pooling):
    """The attributes of a sliding window over `x`."""
    sizes = g.shapes[x][2:]
    require(sizes)
    kernel = [g.rng.choice([1, 2, 3, 3, 4]) for _ in sizes]
    strides = [g.rng.choice([1, 1, 1, 2, 2, 3]) for _ in sizes]
    window = {"kernel_shape": kernel, "strides": strides}
    if g.chance(0.2):
        # Runtimes disagree about a pool whose automatic padding would be negative.
        require(not pooling or all(s <= k for s, k in zip(strides, kernel, strict=True)))
        require(all(k <= size for k, size in zip(kernel, sizes, strict=True)))
        return window | {"auto_pad": g.rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [g.rng.choice([1, 1, 1, 2, 3]) for _ in sizes]
    pads = [g.rng.randint(0, k - pooling) * g.chance(0.7) for k in kernel * 2]
    for axis, size in enumerate(sizes):
        require((kernel[axis] - 1) * dilations[axis] < size + pads[axis] + pads[axis + len(sizes)])
        require(not pooling or dilations[axis] <= size)  # or a window might hold nothing but padding
    return window | {"dilations": dilations, "pads": pads}


@operator(10)
def conv(g, x):
    window = _window(g, x, pooling=False)
    channels = g.shapes[x][1]
    groups = g.rng.choice([1, 1, channels, _divisor(g, channels)])
    filters = groups * g.rng.randint(1, 6 if groups == 1 else 2)
    weights = g.weights([filters, channels // groups, *window["kernel_shape"]])
    bias = [g.weights([filters])] * g.chance()
    g.add("Conv", x, weights, *bias, group=groups, **window)


@operator(5)
def gemm(g, x):
    if len(g.shapes[x]) != 2:
        require(g.chance(0.3))
        x = g.add("Flatten", x, axis=g.axis(x))
    trans_a, trans_b, columns = g.chance(0.3), g.chance(), g.rng.randint(1, 7)
    rows, depth = g.shapes[x][::-1] if trans_a else g.shapes[x]
    b = g.partner([columns, depth] if trans_b else [depth, columns])
    bias = [g.partner(_broadcastable(g, [rows, columns]))] if g.chance() else []
    g.add("Gemm", x, b, *bias, transA=trans_a, transB=trans_b)


@operator(4)
def matmul(g, x):
    shape = g.shapes[x]
    batch = _broadcastable(g, [2] * g.chance(0.2) + [max(size, g.rng.randint(1, 2)) for size in shape[:-2]])
    free, vector = g.rng.randint(1, 6), g.chance(0.1)
    if len(shape) > 1 and g.chance(0.2):
        *leading, rows, columns = range(len(shape))
        g.add("MatMul", x, g.add("Transpose", x, perm=[*leading, columns, rows]))
    elif g.chance(0.7):
        g.add("MatMul", x, g.partner([shape[-1]] if vector else [*batch, shape[-1], free]))
    else:
        depth = shape[-2:][0]
        g.add("MatMul", g.partner([depth] if vector else [*batch, free, depth]), x)


@operator(4)
def pool(g, x):
    window = _window(g, x, pooling=True)
    if "pads" in window:
        window["ceil_mode"] = g.chance(0.4)
    g.add(g.rng.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"]), x, **window)


@operator(1)
def global_pool(g, x):
    require(len(g.shapes[x]) > 2)
    g.add(g.rng.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)


@operator(1.5)
def lrn(g, x):
    require(len(g.shapes[x]) == 4)
    g.add("LRN", x, size=g.rng.choice([1, 3, 5]), alpha=0.5)


@operator(2)
def reduce(g, x):
    op = g.rng.choice(["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    axes = [g.constant(g.axes(x))] if g.chance(0.9) else []
    g.add(f"Reduce{op}", x, *axes, keepdims=g.chance(0.7))


@operator(1.5)
def softmax(g, x):
    g.add(g.rng.choice(["Softmax", "LogSoftmax"]), x, axis=g.axis(x))


@operator(6)
def elementwise(g, x):
    op = g.rng.choice(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Sum"])
    operands = [x]
    for _ in range(2 if op == "Sum" else 1):
        shape = g.shapes[x] if g.chance() else _broadcastable(g, g.shapes[x])
        operands.append(g.partner(shape))
    g.add(op, *g.rng.sample(operands, len(operands)))


@operator(3)
def join(g, x):
    """A skip connection: `x` meets another activation that it broadcasts with."""
    others = [
        name
        for name, shape in g.shapes.items()
        if name != x and all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], g.shapes[x][::-1], strict=False))
    ]
    require(others)
    g.add(g.rng.choice(["Add", "Mul"]), x, g.rng.choice(others))


@operator(1.5)
def batch_norm(g, x):
    require(len(g.shapes[x]) > 1)
    g.add("BatchNormalization", x, *(g.weights([g.shapes[x][1]], low=0.5) for _ in range(4)))


@operator(4)
def activation(g, x):
    op = g.rng.choice(["Relu", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Clip", "PRelu", "Neg"])
    if op == "Clip":
        g.add(op, x, g.constant(0, "f4"), g.constant(6, "f4"))
    elif op == "PRelu":
        g.add(op, x, g.weights(_broadcastable(g, g.shapes[x])))
    else:
        g.add(op, x)


@operator(0.7)
def swish(g, x):
    g.add("Mul", x, g.add("Sigmoid", x))


@operator(3)
def concat(g, x):
    axis = g.axis(x)

    def across(shape):
        return [size for index, size in enumerate(shape) if index != axis % len(shape)]

    rank = len(g.shapes[x])
    fits = [name for name, shape in g.shapes.items() if len(shape) == rank and across(shape) == across(g.shapes[x])]
    shape = list(g.shapes[x])
    shape[axis] = g.rng.randint(1, 3)
    parts = [x] + [g.rng.choice(fits) if g.chance(0.7) else g.partner(shape) for _ in range(g.rng.randint(1, 2))]
    g.add("Concat", *g.rng.sample(parts, len(parts)), axis=axis)


@operator(2)
def split(g, x):
    axis = g.axis(x)
    size = g.shapes[x][axis]
    require(size > 1)
    if g.chance(0.3):
        g.add("Split", x, outputs=2, axis=axis, num_outputs=2)
    else:
        cuts = sorted(g.rng.sample(range(1, size), min(size - 1, g.rng.randint(1, 2))))
        g.add("Split", x, g.constant(np.diff([0, *cuts, size])), outputs=len(cuts) + 1, axis=axis)


@operator(3)
def slice_(g, x):
    rows = []
    for axis in g.axes(x):
        size, step = g.shapes[x][axis], g.rng.choice([1, 1, 1, 2, 3, -1, -2])
        low, high = g.rng.randint(0, size // 3), size - 1 - g.rng.randint(0, size // 3)
        start, end = (low, high + 1) if step > 0 else (high, low - 1)
        end = end - size * g.chance(0.3) if 0 <= end < size else step * 1000
        rows.append((start - size * g.chance(0.3), end, axis, step))
    g.add("Slice", x, *(g.constant(column) for column in zip(*rows, strict=True)))


@operator(2)
def pad(g, x):
    mode = g.rng.choice(["constant"] * 3 + ["edge", "reflect", "wrap"])
    amounts = [0, 0, 0, 0, 1, 1, 2] + [-1] * (mode == "constant")
    pads = [min(g.rng.choice(amounts), size // 2) for size in g.shapes[x] * 2]
    require(all(size > 2 for size, amount in zip(g.shapes[x] * 2, pads, strict=True) if amount < 0))
    g.add("Pad", x, g.constant(pads), mode=mode)


@operator(3)
def reshape(g, x):
    shape = list(g.shapes[x])
    first = g.rng.randrange(len(shape))
    last = g.rng.randint(first + 1, len(shape))
    regrouped = [math.prod(shape[first:last])]
    for _ in range(g.rng.randint(0, 2)):
        factor = _divisor(g, regrouped[-1])
        regrouped[-1:] = [factor, regrouped[-1] // factor]
    shape[first:last] = regrouped
    if g.chance(0.3):
        shape[g.rng.randrange(len(shape))] = -1
    g.add("Reshape", x, g.constant(shape))


@operator(0.7)
def flatten(g, x):
    g.add("Flatten", x, axis=g.axis(x))


@operator(1.5)
def squeeze(g, x):
    ones = [axis for axis, size in enumerate(g.shapes[x]) if size == 1]
    if ones and g.chance():
        g.add("Squeeze", x, g.constant([g.rng.choice(ones)]))
    else:
        g.add("Unsqueeze", x, g.constant([g.axis(x)]))


@operator(3)
def transpose(g, x):
    rank = len(g.shapes[x])
    g.add("Transpose", x, perm=g.rng.sample(range(rank), rank))


@operator(1.5)
def expand(g, x):
    shape = [g.rng.randint(1, 3) if size == 1 else g.rng.choice([1, size]) for size in g.shapes[x]]
    g.add("Expand", x, g.constant([2] * g.chance(0.2) + shape))


@operator(0.7)
def identity(g, x):
    g.add(g.rng.choice(["Dropout", "Identity"]), x)


@operator(3)
def conv_transpose(g, x):
    require(len(g.shapes[x]) > 2)
    _, channels, *sizes = g.shapes[x]
    kernel, strides, dilations = ([g.rng.choice(of) for _ in sizes] for of in ([1, 2, 3, 4], [1, 2, 2, 3], [1, 1, 2]))
    require(math.prod(strides) <= 9)
    window = {"strides": strides, "dilations": dilations}
    if g.chance(0.2):
        require(all(s <= k for s, k in zip(strides, kernel, strict=True)))  # or runtimes disagree
        window["auto_pad"] = g.rng.choice(["SAME_UPPER", "SAME_LOWER"])
    else:
        window["pads"] = [g.rng.randrange(k) * g.chance() for k in kernel * 2]
        window["output_padding"] = [g.rng.randrange(stride) for stride in strides]
    groups, filters = _divisor(g, channels), g.rng.randint(1, 2)
    bias = [g.weights([groups * filters])] * g.chance()
    g.add("ConvTranspose", x, g.weights([channels, filters, *kernel]), *bias, group=groups, **window)


@operator(2)
def norm(g, x):
    shape, axis = g.shapes[x], g.axis(x)
    op = g.rng.choice(["Layer", "RMS", "Instance", "Group", "Lp"]) + "Normalization"
    if op == "LpNormalization":
        g.add(op, x, axis=axis, p=g.rng.choice([1, 2]))
    elif op in ("LayerNormalization", "RMSNormalization"):
        require(math.prod(shape[axis:]) > 2)  # fewer elements always give the same
        g.add(op, x, g.partner(shape[axis:]), axis=axis)
    else:
        require(math.prod(shape[2:]) > 2)
        groups = {"num_groups": _divisor(g, shape[1])} if op == "GroupNormalization" else {}
        g.add(op, x, g.weights(shape[1:2]), g.weights(shape[1:2]), **groups, result_like=x)


@operator(1.5)
def written_out(g, x):
    """A layer norm, a softmax or a GELU in small operators."""
    axes, one = g.constant([g.axis(x)]), g.constant(1, "f4")
    if g.chance(0.4):
        centred = g.add("Sub", x, g.add("ReduceMean", x, axes))
        variance = g.add("ReduceMean", g.add("Mul", centred, centred), axes)
        g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, one)))
    elif g.chance():
        powers = g.add("Exp", g.add("Sub", x, g.add("ReduceMax", x, axes)))
        g.add("Div", powers, g.add("ReduceSum", powers, axes))
    else:
        g.add("Mul", x, g.add("Add", g.add("Erf", g.add("Div", x, g.constant(2**0.5, "f4"))), one))


@operator(2.5)
def resize(g, x):
    require(len(g.shapes[x]) == 4)
    mode = g.rng.choice(["nearest", "nearest", "linear", "cubic"])
    how = {
        "coordinate_transformation_mode": g.rng.choice(["half_pixel", "asymmetric", "align_corners"]),
        "nearest_mode": g.rng.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    }
    if g.chance():
        target = [g.constant([1, 1, *g.rng.choices([0.5, 1, 1.5, 2, 2, 3], k=2)], "f4")]
    else:
        target = ["", g.constant([*g.shapes[x][:2], g.rng.randint(2, 12), g.rng.randint(2, 12)])]
    before = g.shapes[x]
    # ONNX Runtime copies its input if the shape stays, whatever the scales.
    require(g.shapes[g.add("Resize", x, "", *target, mode=mode, **how)] != before)


@operator(2)
def blocks(g, x):
    require(len(g.shapes[x]) == 4)
    _, channels, height, width = g.shapes[x]
    if channels % 4 == 0:
        g.add("DepthToSpace", x, blocksize=2, mode=g.rng.choice(["DCR", "CRD"]))
    else:
        require(height % 2 == width % 2 == 0)
        g.add("SpaceToDepth", x, blocksize=2)


@operator(1)
def tile(g, x):
    g.add("Tile", x, g.constant([g.rng.choice([1, 1, 2, 3]) for _ in g.shapes[x]]))


def _indices(g, size, shape):
    """Evenly spaced or at random, and counted from either end."""
    count = math.prod(shape)
    regular = g.chance() and count <= size
    flat = range(size - count, size) if regular else [g.rng.randrange(-size, size) for _ in range(count)]
    return np.reshape(flat, shape)


@operator(2)
def gather(g, x):
    shape, axis = g.shapes[x], g.axis(x)
    counts = [g.rng.randint(1, 3) for _ in range(g.rng.randint(0, 2))]
    kind = g.rng.choice(["Gather", "Gather", "GatherElements", "GatherND", "computed"])
    if kind == "Gather":
        g.add(kind, x, g.constant(_indices(g, shape[axis], counts)), axis=axis)
    elif kind == "GatherElements":
        g.add(kind, x, g.constant(_indices(g, shape[axis], [g.rng.randint(1, size) for size in shape])), axis=axis)
    elif kind == "GatherND":
        columns = [_indices(g, size, counts) for size in shape[: g.rng.randint(1, len(shape))]]
        g.add(kind, x, g.constant(np.stack(columns, axis=-1)))
    else:
        require(shape[axis] > 1 and counts)
        flags = g.add("Cast", g.input(counts), to=TensorProto.BOOL)
        g.add("Gather", g.add("Softsign", x), g.add("Cast", flags, to=TensorProto.INT64), axis=axis)


@operator(1)
def scatter(g, x):
    shape = g.shapes[x]
    box = [g.rng.randint(1, size) for size in shape[: g.rng.randint(1, min(2, len(shape)))]]
    corner = [g.rng.randint(0, size - length) for size, length in zip(shape, box, strict=False)]
    indices = np.moveaxis(np.indices(box), 0, -1) + corner
    g.add("ScatterND", x, g.constant(indices), g.partner([*box, *shape[len(box) :]]))


@operator(1)
def where(g, x):
    condition = g.add(g.rng.choice(["Greater", "LessOrEqual"]), x, g.constant(0, "f4"))
    g.add("Where", condition, x, g.partner(_broadcastable(g, g.shapes[x])))


@operator(0.7)
def arg_max(g, x):
    g.add("Neg", g.add("Cast", g.add("ArgMax", x, axis=g.axis(x)), to=TensorProto.FLOAT))


@operator(1)
def triangle(g, x):
    if len(g.shapes[x]) > 1 and g.chance():
        g.add("Trilu", x)
    else:
        g.add("CumSum", x, g.constant(g.axis(x)))


@operator(1.5)
def host(g, x):
    g.add("Hardmax", x, axis=g.axis(x))
