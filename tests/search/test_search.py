import itertools
import operator

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.pipeline.progress import ProgressBar

MODEL = chain(("a", 16, 3), ("b", 32, 1), ("c", 8, 3))
CHIP = chip(3, size="6 KiB", links=[{"ring": [0, 1, 2], "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}])
FIGURES = {
    "latency": lambda scme: scme.latency,
    "energy": lambda scme: scme.energy,
    "memory": lambda scme: scme.peak_memory_bits,
    "edp": lambda scme: scme.latency * scme.energy,
}


@pytest.mark.parametrize("objectives", ["latency", "edp", "energy,latency", "memory,latency,energy"])
def test_the_hall_of_fame_is_a_sorted_front_without_duplicates(objectives):
    front = stream_sim.explore(MODEL, CHIP, objectives=objectives, evaluations=400)
    values = [tuple(FIGURES[name](scme) for name in objectives.split(",")) for scme in front]
    assert [value[0] for value in values] == pytest.approx(sorted(value[0] for value in values))
    assert (len(values) > 1) == ("," in objectives)
    for a, b in itertools.permutations(values, 2):
        assert not all(x <= y for x, y in zip(a, b, strict=True))
    for scme in front[:: len(front) // 5 + 1]:
        assert check_schedule(scme.schedule.as_dict()) == []
        again = stream_sim.evaluate(MODEL, CHIP, scme.mapping)
        assert again.schedule.as_dict() == scme.schedule.as_dict()


def test_the_seed_alone_fixes_the_front():
    def front(**options):
        return [(s.latency, s.energy, s.mapping) for s in stream_sim.explore(MODEL, CHIP, evaluations=500, **options)]

    assert front(seed=1, jobs=1) == front(seed=1, jobs=2) == front(seed=1, jobs=5) != front(seed=2, jobs=1)


def test_the_search_finds_the_best_of_a_space_that_can_be_listed():
    def mapping(*cores):
        pins = {"split": "none", "stationary": "weights", "minimize": "latency", "tile": {"OY": 2}}
        return on(*((name, core, pins) for name, core in zip("abc", cores, strict=True)), stacks="all", prefetch=2)

    every = [
        stream_sim.evaluate(MODEL, CHIP, mapping([a], [b], [c])) for a, b, c in itertools.product(range(3), repeat=3)
    ]
    points = {(scme.latency, scme.energy) for scme in every}
    true_front = sorted(p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points))
    found = stream_sim.explore(MODEL, CHIP, mapping(*[[0, 1, 2]] * 3))
    assert [(scme.latency, scme.energy) for scme in found] == true_front


@pytest.mark.slow
def test_the_search_finds_the_whole_front_over_cores_stacks_prefetch_and_goals():
    model = chain(("a", 16, 3), ("b", 8, 1))
    hardware = chip(2, size="3 KiB", links=[{"between": [0, 1], "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}])
    pins = {"split": "none", "stationary": "weights", "tile": {"OY": 2}}
    choices = list(itertools.product(range(2), ["latency", "energy", "edp", "memory"]))
    points = set()
    for stacks, prefetch in itertools.product(["none", "all"], [0, 1, 2, 4, 8, 16, 64, "unlimited"]):
        for pair in itertools.product(choices[:4], choices):  # the two cores are alike, so "a" stays on the first
            rules = ((name, [core], pins | {"minimize": goal}) for name, (core, goal) in zip("ab", pair, strict=True))
            if all(goal in ("latency", "memory") for _, goal in pair):  # with free memories, the others cost the same
                scme = stream_sim.evaluate(model, hardware, on(*rules, stacks=stacks, prefetch=prefetch))
                assert min(scme.latency_gap, scme.energy_gap) >= 1
                points.add((scme.latency, scme.energy, scme.peak_memory_bits))
    true_front = sorted(p for p in points if not any(q != p and all(map(operator.le, q, p)) for q in points))
    found = stream_sim.explore(model, hardware, {"layers": [{"match": "*"} | pins]}, objectives="latency,energy,memory")
    assert len(true_front) > 3
    assert [(scme.latency, scme.energy, scme.peak_memory_bits) for scme in found] == true_front


def test_what_the_mapping_pins_holds_across_the_front():
    mapping = {
        "stacks": [["a", "b"]],
        "prefetch": 1,
        "layers": [
            {"match": "a", "cores": [2, 0], "split": {"OY": 2}},
            {"match": "b", "cores": [0, 1], "tile": {"OY": 1}},
            {"match": "Conv", "split": "none"},
        ],
    }
    for scme in stream_sim.explore(MODEL, CHIP, mapping, evaluations=300):
        tiles = scme.schedule.as_dict()["tiles"]
        assert {(t["core"], t["ranges"]["OY"][0] // 8) for t in tiles if t["layer"] == "a"} == {(2, 0), (0, 1)}
        assert sum(tile["layer"] == "b" for tile in tiles) == 16
        assert scme.allocation["b"] in ([0], [1])
        assert len(scme.allocation["c"]) == 1
        assert (scme.mapping.stacks, scme.mapping.prefetch) == ((("a", "b"),), 1)


def test_a_core_too_small_for_a_layer_is_left_out():
    hardware = chip(2)
    hardware["core_types"]["tiny"] = chip(size="2 B")["core_types"]["matrix"]
    hardware["cores"] = ["tiny", "matrix"]
    for scme in stream_sim.explore(MODEL, hardware, evaluations=100):
        assert scme.allocation == {"a": [1], "b": [1], "c": [1]}


def test_an_interrupt_keeps_the_front_so_far(monkeypatch):
    def interrupt(bar, evaluations, front):
        if evaluations > 100:
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressBar, "show_front", interrupt)
    front = stream_sim.explore(MODEL, CHIP, evaluations=10**9)
    assert "The search stopped at the interrupt" in front[0].assumptions[-1]
    assert front[0].latency < stream_sim.evaluate(MODEL, CHIP).latency


def test_a_time_limit_ends_the_search():
    front = stream_sim.explore(MODEL, CHIP, evaluations=10**9, time_limit=0.2)
    assert "The search stopped at the time limit" in front[0].assumptions[-1]
