"""Cost models, objectives and limits that a user writes."""

import json
import math
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from distributed import Client, LocalCluster
from toys import chain, chip, on

import stream_sim
from stream_sim import Cost, InputError, register_cost_model
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.visualization.front import plot_front

MODEL = chain(("a", 32, 3), ("pool", "GlobalAveragePool"), ("b", 16, 1))
ONE = {"input": [1, 16, 10, 10], "layers": [{"name": "a", "op": "conv", "channels": 32, "kernel": 1}]}
MACS = 16 * 32 * 100


def with_model(model, cores=1, **keys):
    register_cost_model("mine", model)
    return chip(cores, core={"cost_model": "mine"}, **keys)


def figures(front):
    return [(scme.latency, scme.energy, scme.mapping) for scme in front]


@pytest.mark.parametrize(
    "call",
    [
        lambda hardware: stream_sim.cost_layer(ONE, hardware, "a"),
        lambda hardware: stream_sim.optimize(ONE, hardware, evaluations=1),
        lambda hardware: stream_sim.validate([{"workload": ONE, "cycles": 1}], hardware, jobs=1),
    ],
)
def test_every_function_gives_an_input_error_for_a_faulty_model(call):
    with pytest.raises(InputError, match=r'"mine".*ZeroDivisionError'):
        call(with_model(lambda tile: 1 / 0))


def test_a_model_faster_than_its_array_fills_it_at_the_most():
    scme = stream_sim.evaluate(ONE, with_model(lambda tile: Cost(tile.points / 640, 1)), on(("*", [0])))
    assert scme.pe_utilization[0] == pytest.approx(MACS / 640 / scme.latency)


def test_widths_are_searched_on_a_core_with_a_model():
    hardware, data = with_model(lambda tile: Cost(tile.points, 1)), {"x": np.ones((2, 16, 4, 4), np.float32)}
    result = stream_sim.quantize(chain(("a", 4, 1), side=4), hardware, data=data, min_snr=20, evaluations=1)
    assert result.hall_of_fame[0].schedule.tiles["cycles"].sum() == 4 * 16 * 16


def test_an_objective_may_be_an_object_without_a_hash():
    @dataclass
    class Scaled:
        factor: float

        def __call__(self, plan):
            return self.factor * plan.latency

    best = stream_sim.explore(ONE, chip(), objectives=[Scaled(2), Scaled(-1), Scaled(2)], evaluations=1)[0]
    assert best.function_values == {"function 1": 2 * best.latency, "function 2": -best.latency}


def test_our_own_model_through_the_interface_gives_the_same_front():
    register_cost_model("ours", lambda tile: tile.default_cost())
    plain = read_hardware("quad_core")
    wrapped = replace(plain, cores=tuple(replace(core, cost_model="ours") for core in plain.cores))
    first, second = (stream_sim.explore(MODEL, each, evaluations=150, jobs=1) for each in (plain, wrapped))
    assert len(first) > 1 and figures(first) == figures(second)


def test_a_model_faster_than_the_array_keeps_the_checker_and_the_bounds_true():
    hardware = with_model(
        lambda tile: Cost(tile.points / 6400, 0.001 * tile.points), memory={"bandwidth": "64 B/cycle"}
    )
    scme = stream_sim.evaluate(ONE, hardware, on(("a", [0])))
    assert scme.schedule.tiles["cycles"].tolist() == [8]
    assert scme.energy_breakdown["operations"] == pytest.approx(0.001 * MACS)
    assert scme.latency_gap >= 1 and scme.energy_gap >= 1
    assert scme.lower_bound.energy_terms["operations"] == 0
    assert stream_sim.check(scme) == []


def test_the_load_on_ports_is_the_models():
    hardware = with_model(lambda _: Cost(10, 0, {("sram", 0): 500}), memory={"bandwidth": "64 B/cycle"})
    assert stream_sim.evaluate(ONE, hardware, on(("a", [0]))).schedule.tiles["cycles"].tolist() == [500]


def test_it_is_called_once_for_each_tile():
    calls = Counter()

    def counting(tile):
        calls[repr(tile)] += 1
        return Cost(tile.points, 1)

    stream_sim.explore(MODEL, with_model(counting, 2), evaluations=60, jobs=1)
    assert len(calls) > 10 and set(calls.values()) == {1}


def test_tiles_shrink_to_what_the_model_takes():
    hardware = with_model(lambda tile: Cost(100, 1) if tile.sizes["K"] <= 8 else None)
    scme = stream_sim.evaluate(ONE, hardware, on(("a", [0])))
    assert scme.schedule.tiles["cycles"].tolist() == [100] * 4


def test_a_table_of_whole_layers_and_a_core_for_the_rest():
    hardware = with_model(lambda tile: {32 * 16 * 9 * 256: Cost(7, 5)}.get(tile.points), 2)
    hardware["links"] = [{"bus": [0, 1, 2], "bandwidth": "8 B/cycle"}]
    hardware["core_types"]["plain"], hardware["cores"] = chip()["core_types"]["matrix"], ["matrix", "matrix", "plain"]
    best = stream_sim.explore(MODEL, hardware, objectives="energy", evaluations=40)[0]
    assert best.allocation["a"] in ([0], [1]) and best.allocation["b"] == [2]
    with pytest.raises(InputError, match=r'"mine" cannot run the tile GlobalAveragePool G=32 .* of layer "pool"'):
        stream_sim.evaluate(MODEL, hardware | {"cores": ["matrix"] * 3})


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: (1, 2), "Return a stream_sim.Cost"),
        (lambda: Cost(math.nan, 1), "nan cycles"),
        (lambda: Cost(0, 1), "0 cycles"),
        (lambda: Cost(1, -1), "-1 pJ"),
        (lambda: Cost(1, 1, {("dram", 0): 1}), "port_cycles"),
    ],
)
def test_a_fault_names_the_model_and_the_tile_even_in_mid_search(answer, words):
    hardware = with_model(lambda tile: Cost(tile.points, 1) if tile.points in (MACS, 1) else answer(), 2)
    with pytest.raises(InputError, match=r'cost model "mine", on the tile Conv K=\d+ .* of layer "a"') as error:
        stream_sim.explore(ONE, hardware, evaluations=50)
    assert words in str(error.value)


def test_a_result_opens_without_its_code_and_an_entry_point_is_found(tmp_path):
    def stall(plan):
        return 1 - plan.core_utilization[0]

    hardware = with_model(lambda tile: Cost(tile.points, 1))
    front = stream_sim.explore(ONE, hardware, objectives=[stall, "energy"], evaluations=10)
    (tmp_path / "front.pickle").write_bytes(pickle.dumps(front))
    (tmp_path / "lab-1.dist-info").mkdir()
    (tmp_path / "lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    (tmp_path / "lab-1.dist-info/entry_points.txt").write_text("[stream_sim.cost_models]\nlab = lab:cost\n")
    (tmp_path / "lab.py").write_text("import stream_sim\ndef cost(tile):\n    return stream_sim.Cost(77, 0)\n")
    script = f"""
import pickle, stream_sim
front = pickle.load(open("front.pickle", "rb"))
report = stream_sim.analyze(front, out="report")
assert stream_sim.check(front[0]) == []
print(front[0].function_values["stall"])
print(stream_sim.evaluate({ONE}, {chip(core={"cost_model": "lab"})}, {on(("a", [0]))}).schedule.tiles["cycles"][0])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.split() == [str(stall(front[0])), "77"], done.stderr
    assert '"mine\\" prices this tile' in (tmp_path / "report/report.json").read_text()


def test_a_name_in_a_file_runs_no_code():
    with pytest.raises(InputError, match="neither registered nor installed"):
        stream_sim.evaluate(ONE, chip(core={"cost_model": "os:system"}))


def test_sweeps_carry_the_model_and_notice_a_change(tmp_path):
    def swept(pj, **where):
        hardware = with_model(
            lambda tile: Cost(10, pj * tile.points), offchip={"bandwidth": "8 B/cycle", "energy": "0 pJ/bit"}
        )
        file = {"workloads": {"workload": ONE}, "hardware": hardware, "vary": {"sram.size": ["1 MiB"]}}
        return stream_sim.sweep(file | {"search": {"evaluations": 1}}, out=tmp_path / "out", **where)["rows"][0][
            "energy_pj"
        ]

    assert swept(1, jobs=1) == MACS
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        assert swept(2, scheduler=client) == 2 * MACS


def test_a_function_sees_the_figures_of_the_result():
    names = "latency energy edp peak_memory_bits offchip_read_bits offchip_write_bits throughput power_mw batch"
    names += " interval_cycles latencies energy_breakdown max_memory_usage max_offchip_usage core_utilization"
    names += " pe_utilization link_utilization allocation host_ops tokens_per_second"
    seen = []

    def watching(plan):
        seen.append({name: getattr(plan, name) for name in names.split()})
        return plan.latency

    scme = stream_sim.evaluate(MODEL, "quad_core", objectives=watching)
    assert seen[0] == {name: getattr(scme, name) for name in names.split()}
    json.dumps(seen[0])


def test_functions_steer_and_limit():
    """Every core adds as much speed, and a rate is maximised as its negative."""

    def cores(plan):
        return len(plan.allocation["a"])

    hardware = chip(4, offchip={"bandwidth": "1000000 bit/cycle", "energy": "0 pJ/bit"})
    front = stream_sim.explore(ONE, hardware, objectives=[lambda x: -x.throughput, cores], evaluations=300)
    assert [scme.function_values["cores"] for scme in front] == [4, 3, 2, 1]
    assert [axes.get_ylabel() for axes in plot_front(front).axes] == ["cores"]
    best = stream_sim.explore(ONE, hardware, objectives="latency", limits={cores: 2}, evaluations=100)[0]
    assert cores(best) == 2 and MACS / 128 < best.latency < 1.05 * MACS / 128
    with pytest.raises(InputError, match=r"limits: cores: none of .* takes 1, against 0"):
        stream_sim.explore(ONE, hardware, limits={cores: 0}, evaluations=30)


@pytest.mark.parametrize("function", [lambda _: math.inf, lambda _: "1", lambda plan: plan.speed])
def test_a_bad_function(function):
    with pytest.raises(InputError, match='The function "function 1"'):
        stream_sim.explore(ONE, chip(), objectives=[function], evaluations=5)
