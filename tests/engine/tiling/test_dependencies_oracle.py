"""The oracle catches schedules that are broken on purpose."""

import random
from contextlib import contextmanager

import pytest
from dependency_oracle import Oracle
from dependency_plans import schedule_of
from random_models import Graph


def model_of(shape, build):
    graph = Graph(random.Random(0))
    return graph.model([build(graph, graph.input(shape))])


def conv(g, x):
    return g.add("Conv", x, g.weights([4, 2, 3, 3]), g.weights([4]), pads=[1, 1, 1, 1])


def shuffled_product(g, x):
    rows = g.add("Reshape", g.add("Transpose", x, perm=[0, 2, 1, 3]), g.constant([4, 8]))
    return g.add("Gemm", rows, g.weights([3, 8]), transB=1)


LAYERS = {
    "conv": (conv, {"K": 2, "OY": 1}),
    "conv and relu": (lambda g, x: g.add("Relu", conv(g, x)), {"K": 1, "OY": 1, "OX": 2}),
    "cut reduction": (conv, {"C": 1, "FY": 1, "OY": 2}),
    "maximum": (lambda g, x: g.add("MaxPool", x, kernel_shape=[2, 2]), {"OY": 1, "OX": 1}),
    "minimum": (lambda g, x: g.add("ReduceMin", x, g.constant([1])), {"C": 1, "OY": 1}),
    "lrn": (lambda g, x: g.add("LRN", x, size=3, alpha=0.5), {"G": 1, "OY": 1}),
    "product behind views": (shuffled_product, {"C": 4, "K": 2, "OX": 1}),
    "host": (lambda g, x: g.add("Hardmax", conv(g, x)), {"OY": 1}),
}


def oracle_for(name):
    build, tile = LAYERS[name]
    model = model_of([1, 2, 4, 4], build)
    layer = schedule_of(model)["layers"][0]["name"]
    return Oracle(model, schedule_of(model, {"layers": [{"match": layer, "cores": [0], "tile": tile}]}))


@contextmanager
def replaced(entry, key, value):
    original, entry[key] = entry[key], value
    yield
    entry[key] = original


@pytest.mark.parametrize("name", LAYERS)
def test_each_missing_read_is_caught(name):
    oracle = oracle_for(name)
    schedule = oracle.schedule
    assert len(schedule["tiles"]) > 1
    assert oracle.broken() == []
    for event in schedule["tiles"][::5] + schedule["host_calls"]:
        operands = [block for block in event["reads"] if not schedule["blocks"][block].get("partial")]
        assert operands
        for block in operands:
            with replaced(event, "reads", [other for other in event["reads"] if other != block]):
                assert oracle.broken(), f"{event} does without {schedule['blocks'][block]}"


def test_a_read_by_the_wrong_step_of_a_reduction_is_caught():
    oracle = oracle_for("cut reduction")
    first, second = [tile for tile in oracle.schedule["tiles"] if tile["ranges"]["OY"] == [0, 2]][1:3]
    first["reads"], second["reads"] = second["reads"], first["reads"]
    assert all(claim.holds() for claim in oracle.of_tiles())
    assert not all(claim.holds() for claim in oracle.of_steps())


def test_a_write_in_the_wrong_place_is_caught():
    oracle = oracle_for("conv")
    first, *_, last = oracle.schedule["tiles"]
    first["writes"], last["writes"] = last["writes"], first["writes"]
    assert len(oracle.broken()) == 2


def test_an_output_that_stays_on_the_chip_is_caught():
    oracle = oracle_for("conv")
    (output,) = (tensor for tensor in oracle.schedule["tensors"] if tensor["output_boxes"])
    output["output_boxes"] = [[[0, 1], [0, 4], [0, 3], [0, 4]]]
    assert [claim.who for claim in oracle.broken()] == [f"output {output['name']}"]


def test_a_needless_read_is_caught():
    oracle = oracle_for("conv")
    assert not any(claim.surplus() for claim in oracle.of_tiles())
    first, *_, last = oracle.schedule["tiles"]
    first["reads"] = first["reads"] + last["reads"]
    assert sum(bool(claim.surplus()) for claim in oracle.of_tiles()) == 1


@pytest.mark.parametrize("width", [2, 1])
def test_a_window_wholly_in_the_padding_reads_no_input(width):
    model = model_of([1, 2, width], lambda g, x: g.add("Conv", x, g.weights([2, 2, 1]), pads=[1, 0]))
    oracle = Oracle(model, schedule_of(model, {"layers": [{"match": "Conv", "tile": {"OX": 1}}]}))
    assert [fault for claim in oracle.of_tiles() for fault in claim.surplus()] == []
