"""Sample by sample, a batched schedule must satisfy the oracle of the model for one input."""

import random

import pytest
from dependency_oracle import Oracle
from dependency_plans import chip, random_mapping
from random_models import Graph, random_model

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.deployment import read_deployment

BATCH = 3


def within(box, tensor, single, sample):
    """The part of a box that belongs to one sample, in the axes of the tensor for one input; or None."""
    if tensor["kind"] == "constant":
        assert tuple(tensor["shape"]) == single
        return box
    if len(box) > len(single):
        assert tensor["shape"] == [BATCH, *single]
        return box[1:] if box[0][0] <= sample < box[0][1] else None
    (axis,) = (n for n, size in enumerate(single) if tensor["shape"][n] != size)
    assert tensor["shape"][axis] == BATCH * single[axis]
    start, stop = (min(max(edge - sample * single[axis], 0), single[axis]) for edge in box[axis])
    return [*box[:axis], [start, stop], *box[axis + 1 :]] if start < stop else None


def one_sample(schedule, shapes, sample):
    tensors = {tensor["name"]: tensor for tensor in schedule["tensors"]}
    sizes = {layer["name"]: layer["dims"]["B"] for layer in schedule["layers"]}

    def part(name, box):
        return within(box, tensors[name], shapes[name], sample)

    blocks = [block | {"box": part(block["tensor"], block["box"])} for block in schedule["blocks"]]

    def events(key):
        for event in schedule[key]:
            own = {use: [n for n in event[use] if blocks[n]["box"] is not None] for use in ("reads", "writes")}
            size = sizes[event["layer"]]
            start, stop = event.get("ranges", {}).get("B", (0, size))
            if start * BATCH // size <= sample <= (stop - 1) * BATCH // size:
                yield event | own
            else:
                touched = {tensors[blocks[n]["tensor"]]["kind"] for n in own["reads"] + own["writes"]}
                assert touched <= {"constant"}, f"{event} touches sample {sample}"

    singles = [
        t
        | {
            "shape": shapes[name],
            "output_boxes": [b for box in t["output_boxes"] if (b := part(name, box)) is not None],
        }
        for name, t in tensors.items()
    ]
    return (
        schedule | {"blocks": blocks, "tensors": singles} | {key: list(events(key)) for key in ("tiles", "host_calls")}
    )


def assert_sound(rng, model):
    single, workload = read_deployment(model), read_deployment(model, batch=BATCH)
    assert [layer.macs for layer in workload.layers] == [BATCH * layer.macs for layer in single.layers]
    mapping = random_mapping(rng, workload)
    schedule = stream_sim.evaluate(model, chip(), mapping, batch=BATCH).schedule.as_dict()
    assert check_schedule(schedule) == []
    stored = [stream_sim.evaluate(each, chip()).offchip_write_bits for each in (single, workload)]
    assert stored[1] == BATCH * stored[0]
    shapes = {name: tensor.shape for name, tensor in single.tensors.items()}
    for sample in range(BATCH):
        claims = Oracle(model, one_sample(schedule, shapes, sample)).claims()
        assert claims
        assert [claim.who for claim in rng.sample(claims, min(len(claims), 60)) if not claim.holds()] == []


@pytest.mark.parametrize("seed", range(40))
def test_each_sample_reads_what_it_needs_and_no_other(seed):
    rng = random.Random(seed)
    assert_sound(rng, random_model(rng))


AWKWARD = {
    "a softmax along B": lambda g, x: g.add("Softmax", x, axis=0),
    "a constant along B": lambda g, x: g.add("Add", x, g.weights([2, 4, 3, 3])),
    "a broadcast along B": lambda g, x: g.add("Add", x, g.add("ReduceMax", x, g.constant([0]))),
    "a concat along B": lambda g, x: g.add("Relu", g.add("Concat", g.weights([1, 4, 3, 3]), g.add("Exp", x), axis=0)),
    "a slice along B": lambda g, x: g.add("Slice", g.add("Exp", x), g.constant([1]), g.constant([2]), g.constant([0])),
    "B folded into rows": lambda g, x: g.add(
        "MatMul", g.add("Reshape", g.add("Exp", x), g.constant([8, 9])), g.weights([9, 2])
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_layers_that_have_a_batch_of_their_own(name):
    for seed in range(3):
        graph = Graph(random.Random(0))
        assert_sound(random.Random(seed), graph.model([AWKWARD[name](graph, graph.input([2, 4, 3, 3]))]))
