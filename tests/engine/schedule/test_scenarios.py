import json
import pickle
from random import Random

import numpy as np
import pytest
from random_models import random_model
from random_plans import random_hardware, random_mapping, with_real_features
from toys import chip, on

import stream_sim
from stream_sim.cli import main
from stream_sim.evaluation.accounting.power import power_trace
from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.merging import merged
from stream_sim.model.workload.timing import Timing, hyperperiod_of
from stream_sim.utils import load_scme

FAST = {"offchip": {"bandwidth": "1000000 bit/cycle", "energy": "1 pJ/bit"}}  # so that any transfer takes a cycle
WHOLE = {"layers": [{"match": "*", "tile": "whole"}]}


def task(name, cycles, period, **more):
    """One layer that takes so many cycles of the toy's array."""
    layers = {"input": [1, 8, cycles // 10, 10], "layers": [{"name": "conv", "op": "conv", "channels": 8, "kernel": 1}]}
    return {"name": name, "workload": layers, "rate": f"{1e9 / period} Hz"} | more


def scenario(*networks):
    return {"networks": list(networks)}


def worst(scme):
    return {response.network: response.worst_cycles for response in scme.responses}


@pytest.mark.parametrize("step", [1, -1])
def test_the_short_task_goes_first_in_either_order_of_listing(step):
    tasks = (
        task("long", 6000, 10_000, mapping=WHOLE),
        task("short", 1000, 10_000, deadline="1500 cycles", mapping=WHOLE),
    )
    best = stream_sim.explore(scenario(*tasks[::step]), chip(**FAST), evaluations=20)[0]
    assert worst(best) == {"short": 1002, "long": 7002}
    assert {each.network: each.slack_cycles for each in best.responses} == {"short": 498, "long": 2998}
    assert (best.latency, best.interval_cycles, best.throughput) == (7002, 10_000, pytest.approx(2e5))
    assert best.meets_deadlines
    assert stream_sim.check(best) == []


def test_a_pinned_priority_holds_and_the_miss_is_told():
    tasks = scenario(task("long", 6000, 10_000), task("short", 1000, 10_000, deadline="1500 cycles"))
    mapping = WHOLE | {"priority": ["long", "short"]}
    late = stream_sim.evaluate(tasks, chip(**FAST), mapping)
    assert worst(late) == {"long": 6002, "short": 7002}
    assert not late.meets_deadlines
    with pytest.raises(stream_sim.InputError, match=r"short misses its deadline of 1.5 µs by 5.502 µs.* does not rule"):
        stream_sim.explore(tasks, chip(**FAST), mapping, evaluations=20)


def test_the_search_cuts_tiles_to_let_an_urgent_frame_in():
    """Whole, the long one would hold the core over two of the short one's periods."""
    tasks = scenario(task("long", 6000, 10_000), task("short", 500, 2500, deadline="1000 cycles"))
    assert not stream_sim.evaluate(tasks, chip(**FAST), WHOLE).meets_deadlines
    best = stream_sim.explore(tasks, chip(**FAST), evaluations=300)[0]
    assert best.meets_deadlines
    assert worst(best)["long"] >= 6000 + 3 * 500
    assert stream_sim.check(best) == []
    again = stream_sim.evaluate(tasks, chip(**FAST), best.mapping)
    assert (again.responses[1].worst_cycles, again.energy) == (best.responses[1].worst_cycles, best.energy)


def test_what_the_bound_rules_out_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("stream_sim.pipeline.searching.Search", None)
    with pytest.raises(stream_sim.InputError, match=r"need 110.0% of the time of core 0"):
        stream_sim.explore(scenario(task("a", 6000, 10_000), task("b", 2500, 5000)), chip(**FAST))
    with pytest.raises(stream_sim.InputError, match=r"a misses its deadline of 5 µs by 1 µs or more.* rules out"):
        stream_sim.explore(scenario(task("a", 6000, 10_000, deadline="5 us")), chip(**FAST))


def test_a_backlog_is_late_however_long_the_deadline():
    hardware = chip(core={"tile_overhead": "100 cycles"}, **FAST)
    mapping = {"layers": [{"match": "*", "tile": {"OY": 10}}]}  # 90 tiles
    scme = stream_sim.evaluate(scenario(task("a", 9000, 10_000, deadline="1 s")), hardware, mapping)
    assert scme.responses[0].growth_cycles == pytest.approx(9000 + 90 * 100 - 10_000, rel=0.01)
    assert not scme.meets_deadlines


def test_offsets_batches_widths_and_own_mappings():
    tasks = scenario(
        task("a", 1000, 10_000, batch=2, mapping={"layers": [{"match": "Conv", "cores": [1]}], "stacks": "none"}),
        task("b", 1000, 5000, offset="3 us", weight_bits=4, mapping={"layers": [{"match": "conv", "cores": [0]}]}),
    )
    scme = stream_sim.evaluate(tasks, chip(2, **FAST), WHOLE)
    assert scme.allocation == {"a/conv": [1], "b/conv": [0]}
    assert [layer.operand_bits.weights for layer in scme.workload.layers] == [8, 4]
    frames = [(frame["network"], frame["release"], frame["end"]) for frame in scme.schedule.frames]
    assert frames == [("a", 0, 2002), ("b", 3000, 4002), ("b", 8000, 9002)]
    assert scme.throughput == pytest.approx(4e5)
    assert scme.executed_macs == 4 * 1000 * 64


def test_an_offset_of_zero_needs_no_unit():
    assert read_deployment(scenario(task("a", 1000, 10_000, offset=0))).timings[0].offset_cycles(1e9) == 0
    with pytest.raises(stream_sim.InputError, match="nothing is done in no time"):
        read_deployment(scenario(task("a", 1000, 10_000, deadline=0)))


def test_power_integrates_to_the_energy():
    core = {"static_power": "10 mW", "gated_power": "1 mW", "wake_time": "1000 cycles"}
    tasks = scenario(task("a", 2000, 10_000, offset="9 us"))  # it runs over the end of the hyperperiod
    scme = stream_sim.evaluate(tasks, chip(core=core, **FAST), WHOLE)
    energy_pj = 2000 * 64 * 0.5 + 2 * 2000 * 64 + 10 * 3000 + 1 * 7000
    assert scme.energy == pytest.approx(energy_pj)
    assert scme.power_mw == pytest.approx(energy_pj / 10_000)
    trace = power_trace(scme.schedule)
    assert trace.spent_pj[-1] == pytest.approx(energy_pj)
    assert trace.mean_pj_per_cycle(np.array([100, 900, 2000, 8000]))[[0, 2]] == pytest.approx([42, 1])
    assert stream_sim.check(scme) == []


@pytest.mark.parametrize("offset", [0, 500, 7999, 9999])
@pytest.mark.parametrize(("wake", "awake"), [(0, 2000), (1000, 3000), (9000, 10_000), (25_000, 10_000)])
def test_gating_is_the_same_at_any_offset(offset, wake, awake):
    """The second core has no work, and is always gated."""
    core = {"static_power": "10 mW", "gated_power": "1 mW", "wake_time": f"{wake} cycles"}
    tasks = scenario(task("a", 2000, 10_000, offset=f"{offset} cycles"))
    scme = stream_sim.evaluate(tasks, chip(2, core=core, **FAST), on(("*", [0])))
    assert scme.energy_breakdown["static"] == pytest.approx(2 * 10_000 + 9 * awake)
    assert power_trace(scme.schedule).spent_pj[-1] == pytest.approx(scme.energy)


@pytest.mark.parametrize(
    ("rates", "counts"),
    [((30, 60), (1, 2)), ((29.97, 60), (1, 2)), ((24, 60), (2, 5)), ((25, 30, 60), (5, 6, 12)), ((1, 1000), (1, 1000))],
)
def test_hyperperiods_are_short_and_never_slower(rates, counts):
    hyperperiod = hyperperiod_of([Timing(rate) for rate in rates])
    assert hyperperiod.counts == counts
    assert all(1 <= rounding < 1.002 for rounding in hyperperiod.rounding)


def test_rates_that_drift_meet_their_worst_phase():
    """Locked, the short one would never meet the long one. In truth it is at times released just after that began."""

    def short_latency(period):
        long = task("long", 3000, period, offset="1500 cycles")
        return worst(stream_sim.evaluate(scenario(long, task("short", 1000, 5000)), chip(**FAST), WHOLE))["short"]

    assert short_latency(10_000) == 1002
    assert short_latency(10_010) == pytest.approx(3000 + 1000, abs=3)


@pytest.mark.parametrize("seed", range(40))
def test_random_scenarios_keep_the_rules_and_their_bounds(seed):
    rng = Random(seed)
    networks = [read_workload(random_model(rng, rng.randint(1, 3))) for _ in range(rng.randint(1, 3))]
    hardware = random_hardware(rng)
    accelerator = read_hardware(with_real_features(rng, hardware) if seed % 2 else hardware)
    mapping = random_mapping(rng, merged(networks), accelerator)
    for rule in mapping["layers"]:
        rule["preload"] = False
    try:
        cycles = stream_sim.evaluate(merged(networks), accelerator, mapping).latency * rng.uniform(1, 2)
    except stream_sim.InputError as error:
        assert "cannot hold" in str(error)
        return
    timings = [Timing(1e9 / cycles / rng.choice([1, 2, 3]), offset=f"{rng.randrange(999)} cycles") for _ in networks]
    scme = stream_sim.evaluate(merged(networks, tuple(timings)), accelerator, mapping)
    assert all(each.worst_cycles >= each.mean_cycles >= each.bound.cycles - 1e-6 for each in scme.responses)
    assert power_trace(scme.schedule).spent_pj[-1] == pytest.approx(scme.energy)
    assert scme.energy >= scme.lower_bound.energy_pj * (1 - 1e-9)
    if len(scme.full_schedule.tiles) < 1500:
        assert stream_sim.check(scme) == []
        [solution] = stream_sim.analyze(scme)["solutions"]
        tightest = min(scme.responses, key=lambda each: each.slack_cycles)
        assert sum(solution["critical_path"]["cycles"].values()) == tightest.worst_cycles
        assert all(min(core["idle_cycles"].values()) >= 0 for core in solution["cores"])


def test_a_scenario_is_a_workload_for_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inputs").mkdir()
    tasks = [task("a", 1000, 10_000), task("b", 1000, 5000)]
    (tmp_path / "inputs/a.json").write_text(json.dumps(tasks[0]["workload"]))
    (tmp_path / "inputs/both.yaml").write_text(json.dumps(scenario(tasks[0] | {"workload": "a.json"}, tasks[1])))
    (tmp_path / "chip.yaml").write_text(json.dumps(chip(2, **FAST)))
    on_chip = "inputs/both.yaml --hardware chip.yaml"
    for command in (
        f"run {on_chip} --evaluations 20 --out run",
        f"run {on_chip} --mapping run/mapping.yaml --no-plots --out again",
        f"run {on_chip} --resume run --evaluations 5 --no-plots --out on",
        "check run",
        "analyze run --what-if --evaluations 2",
        "analyze run/report.json --out read",
        "compare run again",
        "visualize inputs/both.yaml",
        f"inspect {on_chip}",
        f"optimize {on_chip} --evaluations 3",
        f"loops {on_chip} --layer a/conv",
    ):
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        assert not ending.value.code, command
    first, again = (
        json.loads((tmp_path / name / "summary.json").read_text())["solutions"][0] for name in ("run", "again")
    )
    assert [each["worst_cycles"] for each in first["networks"]] == [each["worst_cycles"] for each in again["networks"]]
    stored = load_scme("run")[0]
    assert pickle.loads(pickle.dumps(stored)).responses == stored.responses
    assert stream_sim.check(stored) == []


def test_a_sweep_finds_the_least_area_that_is_on_time():
    """With 4 columns the task takes 2,000 cycles, and with 8 or 16 it takes 1,000."""
    tasks = scenario(task("a", 1000, 10_000, deadline="1500 cycles"))
    file = {"workloads": {"workload": tasks}, "hardware": chip(**FAST), "vary": {"array.cols": [16, 4, 8]}}
    result = stream_sim.sweep(file | {"search": {"objectives": "area", "evaluations": 5}}, jobs=1)
    assert [row["status"] for row in result["rows"]] == ["ok", "infeasible", "ok"]
    assert [entry["design"] for entry in result["ranking"]] == [2, 0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rate": 30}, 'networks[1].rate: "30" has no unit'),
        ({"deadline": "0 ms"}, "networks[1].deadline: nothing is done in no time"),
        ({"offset": "-1 ms"}, "networks[1].offset"),
        ({"name": "a"}, 'two networks are called "a"'),
        ({"workload": "missing.onnx"}, "networks[1].workload: missing.onnx: no such file"),
        ({"workload": scenario(task("c", 10, 100))}, "this is a scenario too"),
        ({"rate": "1 Hz"}, "past the limit of 2,000"),
        ({"mapping": {"priority": "deadline"}}, "Give it in the run's --mapping"),
    ],
)
def test_faults_in_a_scenario_name_their_place(change, words):
    with pytest.raises(stream_sim.InputError) as error:
        read_deployment(scenario(task("a", 10, 1000), task("b", 10, 1000) | change))
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"objectives": "throughput"}, "sets its own rates"),
        ({"mapping": {"priority": ["b"]}}, 'no network "b"'),
        ({"weight_bits": 2}, "--weight-bits has no effect"),
    ],
)
def test_options_that_do_not_suit_a_scenario(options, words):
    with pytest.raises(stream_sim.InputError, match=words):
        stream_sim.explore(scenario(task("a", 10, 1000, weight_bits=4)), chip(), **options)


def test_the_verdict_explains_the_frame_with_the_least_slack_and_not_the_longest():
    tasks = scenario(task("long", 6000, 10_000), task("short", 1000, 10_000, deadline="1500 cycles"))
    solution = stream_sim.analyze(stream_sim.evaluate(tasks, chip(**FAST), WHOLE))["solutions"][0]
    assert solution["figures"]["latency_cycles"] == 7002
    assert (sum((cycles := solution["critical_path"]["cycles"]).values()), cycles["compute"]) == (1002, 1000)
    said = " ".join(solution["verdict"]["sentences"])
    assert "The tightest frame of short is bound by compute" in said
    assert "It takes 1,002 cycles (0.001002 ms), 1.00 times its lower bound" in said


def test_a_deadline_under_the_bound_gets_no_advice_on_priorities():
    tasks = scenario(task("long", 6000, 10_000), task("short", 1000, 10_000, deadline="900 cycles"))
    late = stream_sim.evaluate(tasks, chip(**FAST), WHOLE | {"priority": ["long", "short"]})
    said = " ".join(stream_sim.analyze(late)["solutions"][0]["verdict"]["sentences"])
    assert "No priority or search can help: it needs more of core 0" in said
    assert "Another priority" not in said


def test_a_miss_in_another_phase_comes_with_offsets_that_show_it():
    """The short one waits 3,000 cycles if it comes just after the long one. If they come together, that waits 1,000."""

    def run(period, long_offset=1500, short_offset=0):
        long = task("long", 3000, period, deadline="3500 cycles", offset=f"{long_offset} cycles")
        short = task("short", 1000, 5000, deadline="3400 cycles", offset=f"{short_offset} cycles")
        return stream_sim.evaluate(scenario(long, short), chip(**FAST), WHOLE | {"priority": ["short", "long"]})

    long, short = (drifting := run(10_010)).responses
    assert (long.worst_cycles, short.worst_cycles) == pytest.approx((4000, 4000), abs=3)
    assert short.worst_offsets == ()
    assert max(x["end"] - x["release"] for x in drifting.schedule.frames if x["network"] == "long") < 3500
    assert worst(run(10_000, *long.worst_offsets))["long"] == long.worst_cycles
    assert "other offsets than those shown" in stream_sim.analyze(drifting)["solutions"][0]["verdict"]["sentences"][1]
