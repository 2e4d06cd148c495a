"""Random nests of branches, loops and sequences have the MACs that their plan gives. Damaged, they may be refused."""

import contextlib
import itertools
import random

import numpy as np
from damage import INTEGERS, ROUNDS
from onnx import TensorProto, helper, numpy_helper
from small_models import model, node
from test_fuzz_workloads import damage_graph

from stream_sim.formats.onnx.decided import inner_names
from stream_sim.formats.onnx.graph import graphs_within
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

ROW = 3 * 3  # the MACs of one row with the weights


class Program:
    """Each step leads from two rows to two rows, and returns how many rows it multiplies."""

    def __init__(self, rng):
        self.rng, self.names = rng, (f"v{n}" for n in itertools.count())
        self.inputs = {"p": rng.randrange(2), "q": rng.randrange(2), "n": rng.randrange(1, 4)}
        nodes, last, rows = self.block("x", depth=3)
        constants = {"w": (3, 3), "zero": np.int64(0), "one": np.int64(1), "two": np.int64(2), "yes": np.True_}
        self.model, self.macs = (
            model([*nodes, node("MatMul", f"{last},w", "y")], {"x": (2, 3)}, constants),
            (rows + 2) * ROW,
        )
        for name in self.inputs:
            kind = TensorProto.INT64 if name == "n" else TensorProto.BOOL
            self.model.graph.input.append(helper.make_tensor_value_info(name, kind, ()))

    def block(self, x, depth):
        nodes, rows = [], 0
        for _ in range(self.rng.randint(1, 2)):
            steps = [self.product, self.halves, self.length] + [self.branch, self.loop, self.scan] * min(depth, 1)
            more, count = self.rng.choice(steps)(x, x := next(self.names), depth - 1)
            nodes, rows = nodes + more, rows + count
        return nodes, x, rows

    def product(self, x, y, _):
        return [node("MatMul", f"{x},w", y)], 2

    def halves(self, x, y, _):
        nodes = [node("SplitToSequence", f"{x},one", f"{y}s"), node("SequenceAt", f"{y}s,one", f"{y}a")]
        nodes += [node("MatMul", f"{y}a,w", f"{y}b"), node("SequenceErase", f"{y}s", f"{y}e")]
        return [
            *nodes,
            node("SequenceInsert", f"{y}e,{y}b,zero", f"{y}i"),
            node("ConcatFromSequence", f"{y}i", y, axis=0),
        ], 1

    def length(self, x, y, _):
        nodes = [node("Range", "zero,n,one", f"{y}r"), node("Gather", f"{x},{y}r", f"{y}g")]
        nodes += [node("MatMul", f"{y}g,w", f"{y}m"), node("ReduceMax", f"{y}m", f"{y}t")]
        return [*nodes, node("Add", f"{x},{y}t", y)], self.inputs["n"]

    def branch(self, x, y, depth):
        (then, a, first), (otherwise, b, second) = self.block(x, depth), self.block(x, depth)
        flag = self.rng.choice("pq")
        choice = node("If", flag, y, then_branch=body(then, [], [a]), else_branch=body(otherwise, [], [b]))
        return [choice], first if self.inputs[flag] else second

    def loop(self, x, y, depth):
        (nodes, last, rows), count, limit = self.block(f"{y}h", depth), self.rng.choice(["two", "n", ""]), 2
        nodes += [node("Add", f"{y}i,one", f"{y}j"), node("Less", f"{y}j,{y}limit", f"{y}on")]
        steps = body(nodes, [f"{y}i", f"{y}go", f"{y}h"], [f"{y}on", last])
        steps.initializer.append(numpy_helper.from_array(np.array(limit), f"{y}limit"))
        return [node("Loop", f"{count},yes,{x}", y, body=steps)], rows * min(self.inputs.get(count, limit), limit)

    def scan(self, x, y, depth):
        nodes, last, rows = self.block(f"{y}sum", depth)
        steps = body([node("Add", f"{y}h,{y}row", f"{y}sum"), *nodes], [f"{y}h", f"{y}row"], [last])
        return [node("Scan", f"{x},{x}", y, body=steps, num_scan_inputs=1, scan_input_directions=[1])], 2 * rows


def body(nodes, inputs, outputs):
    return helper.make_graph(
        nodes, "body", *([*map(helper.make_empty_tensor_value_info, x)] for x in (inputs, outputs))
    )


def given(program):
    """The inputs that the branches taken read: any other is refused."""
    dims = dict(program.inputs)
    while True:
        try:
            return read_workload(program.model, dims=dims)
        except InputError as error:
            del dims[str(error).split('dimension "')[1][0]]


def test_random_control_flow_has_the_macs_of_its_plan():
    for seed in range(ROUNDS // 8):
        program = Program(random.Random(seed))
        workload = given(program)
        assert (workload.total_macs, [x for x in workload.layers if x.kind == "host"]) == (program.macs, []), seed
        assert len({layer.name for layer in workload.layers}) == len(workload.layers), seed


def test_damaged_control_flow():
    for seed in range(ROUNDS // 2):
        rng = random.Random(seed)
        program = Program(rng)
        graphs = [graph for graph, _ in graphs_within(program.model.graph)]
        dims = {"n": program.inputs["n"]} if rng.random() < 0.8 else {}
        if rng.random() < 0.2:
            dims[rng.choice(sorted(inner_names(program.model.graph)))] = rng.choice(INTEGERS)
        for graph in rng.choices(graphs, k=rng.randint(1, 2)):
            ends = rng.choice([graph.input, graph.output])
            if rng.random() < 0.15 and ends:
                del ends[rng.randrange(len(ends))]
            else:
                damage_graph(rng, graph)
        with contextlib.suppress(InputError):
            assert 0 <= read_workload(program.model, dims=dims).total_macs < 2**53, seed
