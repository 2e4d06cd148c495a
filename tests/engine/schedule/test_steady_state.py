import gc
import json
import math
import pickle
import weakref

import pytest
from random_schedules import random_scme
from toys import chain, chip, on

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.engine.schedule.steady import cold_start, steady_state, streamed
from stream_sim.evaluation.evaluate import plan_of, stream_of

TWO = chain(("a", 16, 3), ("b", 16, 3))
CONV_CYCLES = 16 * 16 * 16 * 16 * 9 // 64
WEIGHT_BITS, MAP_BITS = 16 * 16 * 9 * 8, 16 * 16 * 16 * 8
LINKED = {"links": [{"between": [0, 1], "bandwidth": "256 bit/cycle"}]}


def pipeline(**options):
    return stream_sim.evaluate(TWO, chip(2, **LINKED), on(("a", [0]), ("b", [1])), **options)


def test_the_shared_case_is_in_range(shared):
    folder = shared / "arithmetic/steady/frames_overlap"
    scme = stream_sim.evaluate(*(folder / f"{name}.yaml" for name in ("layers", "hardware", "mapping")))
    ranges = json.loads((folder / "expected.json").read_text("utf-8"))["ranges"]
    for figure, name in ((scme.interval_cycles, "interval_cycles"), (scme.latency, "latency_cycles")):
        assert ranges[name][0] <= figure <= ranges[name][1]


def test_a_pipeline_gives_a_result_in_the_time_of_one_stage():
    scme = pipeline()
    assert scme.latency > 2 * CONV_CYCLES
    assert scme.interval_cycles == scme.steady_state.bound_cycles == CONV_CYCLES
    assert scme.throughput == pytest.approx(1e9 / CONV_CYCLES)
    assert scme.steady_state.bottleneck == "cores 0-1"
    assert scme.steady_state.channel_bits == (2 * MAP_BITS,)  # the weights stay
    assert scme.steady_state.energy_pj == pytest.approx(scme.energy - 2 * WEIGHT_BITS * 10)
    assert pickle.loads(pickle.dumps(scme)).steady_state == scme.steady_state


def test_preloaded_weights_that_the_run_overwrites_do_not_count():
    """The memory holds one layer's weights, and the port takes far longer for them than the array does."""
    net, slow = (
        chain(("a", 64, 3), ("b", 64, 3), channels=64, side=2),
        {"bandwidth": "1 bit/cycle", "energy": "0 pJ/bit"},
    )
    scme = stream_sim.evaluate(net, chip(size="40 KiB", offchip=slow), on(("a", [0], {"preload": True}), ("b", [0])))
    weight_bits = 64 * 64 * 9 * 8
    assert scme.latency < 1.1 * weight_bits
    assert scme.interval_cycles >= 2 * weight_bits


def test_frames_overlap_only_if_their_inputs_have_room():
    def interval(frames):
        camera = {
            "name": "camera",
            "holds": "inputs",
            "bandwidth": "64 bit/cycle",
            "energy": "0 pJ/bit",
            "size": f"{frames * MAP_BITS} bit",
        }
        scme = stream_sim.evaluate(TWO, chip(2, **LINKED, endpoints=[camera]), on(("a", [0]), ("b", [1])))
        assert stream_sim.check(scme) == []
        return scme.interval_cycles

    assert interval(3) == CONV_CYCLES
    assert interval(1) > 2 * CONV_CYCLES


def test_a_core_with_two_stages_takes_turns_at_their_frames():
    net = chain(("a", 16, 3), ("b", 16, 5), ("c", 16, 3))
    scme = stream_sim.evaluate(net, chip(2, **LINKED), on(("a", [0]), ("b", [1]), ("c", [0])))
    assert scme.steady_state.overlap == "interleaved"
    assert scme.interval_cycles == pytest.approx(CONV_CYCLES * 25 / 9, rel=0.01)


def test_the_steps_of_a_decoder_do_not_overlap():
    scme = stream_sim.evaluate("llama_decode", "quad_core", dims={"layers": 1, "past": 8})
    assert scme.steady_state.in_flight == 1
    assert 0.9 * scme.latency < scme.interval_cycles <= scme.latency


@pytest.mark.parametrize("seed", range(60))
def test_the_interval_is_that_of_64_frames_and_no_less_than_its_bound(seed):
    if not (scme := random_scme(seed)):
        return
    assert scme.interval_cycles >= scme.steady_state.bound_cycles
    simulator = Simulator(scme.workload, scme.accelerator)
    first = simulator.simulate(simulator.cost(plan_of(scme)))
    steady = steady_state(simulator, first)
    if steady.overlap != "cold":
        full = streamed(cold_start(simulator, first), steady.in_flight, -(-64 // steady.in_flight), steady.step_cycles)
        assert steady.interval_cycles == pytest.approx((full.until - full.since) / len(full.frames), rel=0.01)
    if len(first.order) < 60:
        assert stream_sim.check(scme) == []


@pytest.mark.parametrize(
    ("rule", "damage"),
    [
        ("release", lambda x: x["frames"][-1].update(release=x["frames"][-1]["end"] - 1)),
        ("interval", lambda x: x["steady"].update(interval_cycles=CONV_CYCLES - 1)),
        ("latency", lambda x: x["frames"][0].update(end=1)),
        ("reference", lambda x: x["tiles"][0].update(frame=99)),
        ("operand", lambda x: x["tiles"][0].update(frame=1)),
        # There is room for one frame on this core, but not for the next one's input beside it.
        ("capacity", lambda x: x["memories"][0].update(capacity_bits=WEIGHT_BITS + 2 * MAP_BITS)),
        ("capacity", lambda x: x["offchip"][0].update(capacity_bits=2 * WEIGHT_BITS + 2 * MAP_BITS)),
    ],
)
def test_the_checker_finds_faults_in_a_stream(rule, damage):
    stream = stream_of(pipeline()).as_dict()
    assert check_schedule(stream) == []
    damage(stream)
    assert rule in {violation.rule for violation in check_schedule(stream)}


def test_a_long_stream_is_checked_over_one_round(monkeypatch):
    net = chain(("a", 16, 3), ("b", 16, 5), ("c", 16, 3))
    scme = stream_sim.evaluate(net, chip(2, **LINKED), on(("a", [0]), ("b", [1]), ("c", [0])))
    monkeypatch.setattr("stream_sim.engine.schedule.steady._SETTLED", -1)  # so that all rounds are played
    monkeypatch.setattr("stream_sim.evaluation.evaluate._MOST_CHECKED", 0)
    stream = stream_of(scme).as_dict()
    assert len(stream["frames"]) == 3 * scme.steady_state.in_flight - 1  # to fill, to measure, and to follow
    assert "steady" not in stream and check_schedule(stream) == []


def test_a_result_does_not_keep_its_simulator(monkeypatch):
    made, init = weakref.WeakSet(), Simulator.__init__
    monkeypatch.setattr(Simulator, "__init__", lambda self, *rest: made.add(self) or init(self, *rest))
    scme = pipeline()
    gc.collect()
    assert not made
    assert scme.interval_cycles == CONV_CYCLES


def test_a_search_for_throughput_finds_the_pipeline_whose_weights_stay():
    """Each core holds one layer's weights. Shared out by channels they stay too, but every core needs each whole map,
    and the bus is slow."""
    net = chain(*((name, 64, 3) for name in "abcd"), channels=64, side=8)
    links = [{"between": [n, n + 1], "bandwidth": "1 bit/cycle"} for n in range(3)]
    hardware = chip(4, size="56 KiB", links=links, offchip={"bandwidth": "2 bit/cycle", "energy": "10 pJ/bit"})
    stage_cycles, map_bits = 64 * 64 * 9 * 64 // 64, 64 * 64 * 8
    best = stream_sim.explore(net, hardware, objectives="throughput", evaluations=60)[0]
    assert best.interval_cycles <= 1.01 * stage_cycles
    assert best.steady_state.channel_bits == (2 * map_bits,)
    assert sorted(best.allocation.values()) == [[0], [1], [2], [3]]
    shared_out = stream_sim.evaluate(net, hardware, on(("*", [0, 1, 2, 3], {"split": {"K": 4}})))
    assert shared_out.interval_cycles > 1.5 * stage_cycles


def test_limits_on_throughput_and_power():
    hardware, most_hz = chip(2, **LINKED, static_power="2 mW"), 1e9 / CONV_CYCLES
    front = stream_sim.explore(TWO, hardware, objectives="energy", min_throughput=0.9 * most_hz, evaluations=60)
    assert front[0].throughput >= 0.9 * most_hz
    with pytest.raises(stream_sim.InputError, match=r"min_throughput: no plan .* upper bound .* set by cores 0-1"):
        stream_sim.explore(TWO, hardware, min_throughput=1.01 * most_hz)
    with pytest.raises(stream_sim.InputError, match="max_power: none of 20 plans"):
        stream_sim.explore(TWO, hardware, max_power="3 mW", evaluations=20)
    slow = stream_sim.explore(TWO, hardware, max_power="3 mW", min_throughput="30 fps", evaluations=20)[0]
    assert 2 < slow.power_mw < 3


def test_mean_power_counts_the_idle_time_and_waking():
    core = {"static_power": "10 mW", "gated_power": "1 mW", "wake_time": "100 us"}
    scme = stream_sim.evaluate(chain(("a", 16, 3)), chip(core=core, static_power="2 mW"), on(("a", [0])))
    assert stream_sim.check(scme) == []
    # Gated only while the output is stored. A mW is a pJ in each cycle.
    assert scme.energy_breakdown["static"] == pytest.approx(12 * scme.latency - 9 * MAP_BITS / 64)
    work_pj = 0.5 * 64 * CONV_CYCLES + 10 * 2 * MAP_BITS
    assert scme.power_mw == scme.power_mw_at(math.inf) == pytest.approx(work_pj / CONV_CYCLES + 12)
    assert scme.power_mw_at(100) == pytest.approx(3 + (work_pj + 9 * (CONV_CYCLES + 100_000)) / 1e7)
    peaks = dict(scme.steady_state.peak_power_mw)
    assert peaks[1e-2] == pytest.approx(scme.power_mw, rel=0.002)
    assert peaks[1e-6] == pytest.approx(12 + 32 + 640, rel=0.01)  # the array, and the port all the time


@pytest.mark.parametrize("wake_cycles", [100, 100_000])
def test_a_core_that_rests_between_frames_wakes_once_for_each(wake_cycles):
    """The second stage has a ninth of the first's work. Its rest in a stream is longer than one wake, or shorter."""
    core = {"static_power": "10 mW", "gated_power": "1 mW", "wake_time": f"{wake_cycles} ns"}
    net, stages = chain(("a", 16, 3), ("b", 16, 1)), on(("a", [0]), ("b", [1]))
    gated, plain = (stream_sim.evaluate(net, chip(2, **LINKED, core=each), stages) for each in (core, {}))
    awake_cycles = CONV_CYCLES + CONV_CYCLES // 9 + 2 * wake_cycles
    assert gated.power_mw_at(100) - plain.power_mw_at(100) == pytest.approx(2 + 9 * awake_cycles / 1e7)


@pytest.mark.parametrize(("size", "is_streamed"), [("1 KiB", False), ("4 KiB", True)])
def test_frames_in_turn_are_streamed_only_if_the_chip_could_keep_enough_weights(monkeypatch, size, is_streamed):
    """Of 1 MiB of weights, 0.2% are 2 KiB."""
    scme = stream_sim.evaluate({"layers": [{"op": "matmul", "input": [1, 1024], "columns": 1024}]}, chip(size=size))
    monkeypatch.setattr("stream_sim.engine.schedule.steady._MOST_FRAMES", 3)
    simulator = Simulator(scme.workload, scme.accelerator)
    steady = steady_state(simulator, simulator.simulate(simulator.cost(plan_of(scme))))
    assert (steady.work > 0) == is_streamed
    assert steady.interval_cycles == pytest.approx(scme.latency, rel=0.005)
