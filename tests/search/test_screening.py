"""Excerpts, repeats, the order of branches, and processes."""

import numpy as np
import pytest
from small_models import model, node
from toys import chain, chip, on

import stream_sim
from stream_sim.engine.schedule.repeats import estimate
from stream_sim.engine.schedule.simulator import MOST_ACCESSES, Seams
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.search import workers
from stream_sim.search.screening import excerpt_around
from stream_sim.search.seeds import plain_plan
from stream_sim.search.sizes import with_size
from stream_sim.search.space import EARLY, IN_TURN, LATE, cuts_of

LONG = chain(*((f"c{n}", 16 + 8 * (n % 3), 1 + 2 * (n % 2)) for n in range(16)))
BRANCHES = model(
    [node("MatMul", "x,w", "a"), node("MatMul", "x,v", "b"), node("MatMul", "b,u", "c"), node("Add", "a,c", "d")],
    {"x": (64, 8)},
    {"w": (8, 64), "v": (8, 256), "u": (256, 64)},
)


def space_of(workload, hardware, mapping=None):
    options = Options(workload=workload, hardware=hardware, mapping=mapping)
    return steps.cost_layers(options, steps.constraints_of(options))


def seams_of(space, at_hand=(), stored=()):
    return Seams(*(np.isin(list(space.simulator.workload.tensors), names) for names in (at_hand, stored)))


@pytest.mark.parametrize(("at_hand", "stored", "moved_bytes"), [((), ["b_out"], 8448), (["a_out"], (), 256)])
def test_an_excerpt_moves_only_what_is_not_at_hand(at_hand, stored, moved_bytes):
    space = space_of(chain(("a", 16, 1), ("b", 16, 1), ("c", 16, 1)), chip(), on(("*", [0])))
    guess = estimate(space.simulator, plain_plan(space), [1], seams_of(space, at_hand, stored), MOST_ACCESSES)
    assert guess.latency_cycles == moved_bytes / 8 + 256 * 4
    assert guess.energy_pj == moved_bytes * 80 + 256 * 256 * 0.5


def test_an_excerpt_has_the_changed_layers_and_their_neighbours():
    space = space_of(LONG, chip())
    plan = plain_plan(space)
    layers = [with_size(choice, 5, 4) if index == 7 else choice for index, choice in enumerate(plan.layers)]
    assert excerpt_around(space, plan, plan._replace(layers=tuple(layers))) == [6, 7, 8]
    assert excerpt_around(space, plan, plan) is None


@pytest.mark.parametrize("stacks", ["all", "none"])
@pytest.mark.parametrize("cores", [[0], [0, 1]])
def test_repeats_are_within_a_percent_and_play_no_more_of_ten_times_the_rows(stacks, cores):
    played = []
    for rows in (8_003, 80_030):
        layers = [{"name": "a", "op": "matmul", "input": [rows, 32], "columns": 64}, {"op": "matmul", "columns": 16}]
        split = {"split": {"OX": 2} if len(cores) > 1 else "none"}
        rules = ("a", cores, split | {"tile": {"OX": 8}}), ("*", cores, split | {"tile": {"OX": 16}})
        problem = {"layers": layers}, chip(2, "8 KiB"), on(*rules, stacks=stacks)
        space, scme = space_of(*problem), stream_sim.evaluate(*problem)
        seams = seams_of(space, stored=[space.layers[1].output.name])
        guess = estimate(space.simulator, plain_plan(space), [0, 1], seams, MOST_ACCESSES)
        assert guess[:2] == pytest.approx((scme.latency, scme.energy), rel=0.01)
        played.append(guess.simulated)
    assert played[1] < 1.2 * played[0] < len(scme.schedule.accesses) / 20


@pytest.mark.parametrize(
    ("cuts", "order"),
    [([LATE, IN_TURN, IN_TURN, IN_TURN], [1, 2, 0, 3]), ([IN_TURN, EARLY, IN_TURN, IN_TURN], [1, 0, 2, 3])],
)
def test_a_branch_runs_early_or_late_and_its_genes_say_so(cuts, order):
    space = space_of(BRANCHES, chip())
    plan = space.plan(plain_plan(space).layers, cuts, None)
    assert plan.stacks == tuple((index,) for index in order)
    assert space.plan(plan.layers, cuts_of(plan), None) == plan


def test_a_full_list_of_stacks_gives_their_order():
    scme = stream_sim.evaluate(BRANCHES, chip(), on(("*", [0]), stacks=[["b"], ["d"], ["c"], ["a"]]))
    assert scme.schedule.tiles["layer"].tolist() == [1, 2, 0, 3]
    assert stream_sim.evaluate(BRANCHES, chip(), scme.mapping).schedule.tiles["layer"].tolist() == [1, 2, 0, 3]


def test_the_search_runs_the_wide_branch_first_to_hold_less():
    # After "a", its 4 KiB would wait beside the 16 KiB of "b", the 16 KiB of weights of "c" and its result.
    mapping = {"layers": [{"match": "*", "tile": "whole"}], "prefetch": 0}
    best = stream_sim.explore(BRANCHES, chip(), mapping, objectives="memory", evaluations=200)[0]
    assert best.peak_memory_bits == 8 * (2 * 16_384 + 4_096 + 512)
    assert stream_sim.check(best) == []


def test_processes_change_nothing_of_a_screened_search(monkeypatch):
    monkeypatch.setattr(workers, "_ALONE_SECONDS", 0)
    one, two = (stream_sim.explore(LONG, chip(3, "12 KiB"), evaluations=400, jobs=jobs) for jobs in (1, 2))
    assert [(x.latency, x.energy) for x in one] == [(x.latency, x.energy) for x in two]
    assert one[0].search == two[0].search and one[0].search.evaluations == 400
    assert stream_sim.check(one[0]) == []
