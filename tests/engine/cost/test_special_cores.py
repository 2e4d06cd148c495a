"""Sparsity, in-memory computing and clocks, by arithmetic. The toy's array has 8 x 8 PEs over K and C, at 0.5 pJ."""

from random import Random

import numpy as np
import pytest
from onnx import helper
from random_models import random_model
from random_plans import random_hardware, random_mapping, with_real_features
from toys import chain, chip, on

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_entries
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.formats.workload import read_workload
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.steps import constraints_of
from stream_sim.studies.optimize.baseline import baseline_setting, unsplit_workload

CONV = chain(("a", 32, 1), channels=64, side=10)
MACS, WEIGHTS, INPUTS, OUTPUTS = 32 * 64 * 100, 32 * 64, 64 * 100, 32 * 100
ZEROS = {"sparsity": "2:4", "activation_density": 0.25}
FAST = {"offchip": {"bandwidth": "1000000 bit/cycle", "energy": "0 pJ/bit"}}


def run(hardware, model=CONV, **keys):
    scme = stream_sim.evaluate(model, hardware, on(("*", [0], keys)))
    assert stream_sim.check(scme) == []
    assert scme.latency_gap >= 1 and scme.energy_gap >= 1 - 1e-9
    return scme


def cycles(scme):
    return scme.schedule.tiles["cycles"].sum()


@pytest.mark.parametrize(
    ("skips", "pattern", "share", "weight_bits"),
    [
        ([], "2:4", 1, 5),
        (["2:4"], "2:4", 1 / 2, 5),
        (["2:4"], "1:4", 1 / 2, 2.5),
        (["2:4"], "1:2", 1 / 2, 4.5),
        (["2:4"], "4:8", 1, 5.5),
        (["2:4", "1:4"], "1:8", 1 / 4, 11 / 8),
        (["N:M"], "3:8", 3 / 8, 33 / 8),
        (["2:4"], "4:4", 1, 10),
        (["2:4"], "none", 1, 8),
    ],
)
def test_a_pattern_is_stored_with_its_indices_and_skipped_where_it_fits(skips, pattern, share, weight_bits):
    scme = run(chip(core={"sparsity": skips}), sparsity=pattern)
    assert cycles(scme) == MACS / 64 * share
    assert scme.energy_breakdown["operations"] == MACS * 0.5 * share
    assert scme.offchip_read_bits == 8 * INPUTS + weight_bits * WEIGHTS
    assert max(scme.pe_utilization.values()) <= 1


def test_a_port_gives_packed_weights_and_all_the_inputs():
    """Of 8 x 16 weights, 64 are kept, at 10 bits. With one pixel, each operand crosses the port once."""
    model, memory = chain(("a", 8, 1), channels=16, side=1), {"energy": "1 pJ/bit"}
    scme = run(chip(core={"sparsity": "2:4"}, memory=memory, **FAST), model, sparsity="2:4")
    assert scme.energy_breakdown["core_accesses"] == 8 * 8 * 10 + 16 * 8 + 8 * 8


def test_gating_saves_energy_and_no_time():
    keys = {"weight_density": 0.5, "input_density": 0.25}
    for gates, share in ([], 1), (["weights"], 0.5), (["inputs"], 0.25), (["inputs", "weights"], 0.125):
        scme = run(chip(core={"zero_gating": gates}), **keys)
        assert (cycles(scme), scme.energy_breakdown["operations"]) == (MACS / 64, MACS * 0.5 * share)
        assert scme.offchip_read_bits == 8 * (INPUTS + WEIGHTS)


def test_a_density_of_one_changes_only_the_metadata():
    core, dense = {"sparsity": ["weights", "inputs"]}, {"weight_density": 1, "input_density": 1}
    plain, same = run(chip()), run(chip(core=core), **dense)
    assert (same.latency, same.energy) == (plain.latency, plain.energy)
    masked = run(chip(core=core, compression={"weights": "bitmask"}), **dense)
    assert (cycles(masked), masked.offchip_read_bits) == (cycles(plain), plain.offchip_read_bits + WEIGHTS)


def test_activations_are_compressed_in_memory_and_on_links():
    scme = run(chip(compression={"activations": "bitmask"}), input_density=0.5, activation_density=0.25)
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (5 * INPUTS + 8 * WEIGHTS, 3 * OUTPUTS)
    assert scme.peak_memory_bits == 5 * INPUTS + 8 * WEIGHTS + 3 * OUTPUTS


@pytest.mark.parametrize("density", [0.05, 0.3, 0.9])
def test_run_lengths_agree_with_a_real_encoding(density):
    gaps = np.diff(np.flatnonzero(np.random.default_rng(0).random(1_000_000) < density)) - 1
    bits = 12 * (1 + gaps // 16).sum() / 1_000_000
    scme = run(chip(compression={"weights": "run_length"}), weight_density=density)
    assert (scme.offchip_read_bits - 8 * INPUTS) / WEIGHTS == pytest.approx(max(bits, 1), rel=0.01)


@pytest.mark.parametrize("depth", [64, 256, 2048])
@pytest.mark.parametrize(("weights", "inputs"), [(0.1, 1), (0.5, 1), (0.9, 1), (1, 0.3), (0.5, 0.5), (0.2, 0.6)])
@pytest.mark.parametrize("across", ["C", "OX"])
def test_imbalance_agrees_with_walking_random_masks(depth, weights, inputs, across):
    """Each PE steps through its own pairs that have no zero, and all wait for the slowest before the next results."""
    rng, size = np.random.default_rng(1), 96
    w, x = rng.random((size, depth)) < weights, rng.random((size, depth)) < inputs
    if across == "C":  # by group of filters, filter, pixel and lane
        pairs = np.einsum("ksl,psl->kpl", *(m.reshape(size, -1, 8).astype(int) for m in (w, x)))
        steps = pairs.reshape(-1, 8, size, 8).max(axis=(1, 3))
    else:
        steps = (w.astype(int) @ x.T).reshape(-1, 8, size // 8, 8).max(axis=(1, 3))
    layers = {"input": [1, depth, 1, size], "layers": [{"name": "a", "op": "conv", "channels": size, "kernel": 1}]}
    core = {"sparsity": ["weights", "inputs"], "dataflows": [{"rows": "K", "cols": across}]}
    scme = run(chip(core=core), layers, weight_density=weights, input_density=inputs)
    assert cycles(scme) == pytest.approx(np.maximum(steps, 1).sum(), rel=0.05)
    assert cycles(scme) > size * size * depth / 64 * weights * inputs


def test_a_mapping_with_zeros_reads_back(tmp_path):
    hardware = chip(core={"sparsity": "2:4", "zero_gating": "inputs"}, compression={"activations": "bitmask"})
    scme = run(hardware, sparsity="2:4", input_density=0.3)
    (tmp_path / "m.yaml").write_text(mapping_text(scme.mapping))
    again = stream_sim.evaluate(CONV, hardware, tmp_path / "m.yaml")
    assert (again.latency, again.energy) == (scme.latency, scme.energy)


def test_the_roof_counts_the_zeros_that_are_skipped():
    report = stream_sim.analyze(run(chip(core={"sparsity": "2:4"}, **FAST), sparsity="2:4"))
    assert report["chip"]["peak_macs_per_cycle"] == 2 * 64
    assert report["solutions"][0]["figures"]["mac_utilization"] == pytest.approx(1, abs=0.01)


def test_a_depthwise_layer_has_no_groups_to_skip():
    model = {"input": [1, 16, 12, 12], "layers": [{"op": "conv", "channels": 16, "groups": 16, "kernel": 3}]}
    scme, macs = run(chip(core={"sparsity": "2:4"}), model, sparsity="2:4"), 16 * 100 * 9
    assert cycles(scme) == macs
    assert scme.pe_utilization[0] == pytest.approx(macs / 64 / scme.latency)


@pytest.mark.parametrize("size_bits", [444, 450])
def test_tiles_leave_room_for_compressed_blocks_that_round_up(size_bits):
    """A tile has 81 weights of 3.96 bits, and 48 inputs and 12 results of 2.04: 444 bits, if each were one block."""
    hardware = chip(size=f"{size_bits} bit", compression={"weights": "bitmask", "activations": "bitmask"})
    densities = {"input_density": 0.13, "activation_density": 0.13, "weight_density": 0.37}
    model = chain(("a", 3, 3), ("b", 3, 3), channels=3, side=7)
    scme = run(hardware, model, tile={"OY": 2, "OX": 2}, **densities)
    assert scme.peak_memory_bits <= size_bits
    assert stream_sim.evaluate(model, hardware, scme.mapping).latency == scme.latency


def test_every_step_of_an_ablation_has_the_same_zeros():
    """Weights take 5 bits, whole or in phases. Results take 3, but only once they are activated."""
    model = chain(("a", 16, 4), ("r", "Relu"), side=8)
    model.graph.node[0].CopyFrom(helper.make_node("ConvTranspose", ["x", "a_w"], ["a_out"], "a", strides=[2, 2]))
    hardware = chip(core={"sparsity": "2:4"}, compression={"activations": "bitmask"})
    options = Options(workload=model, hardware=hardware, mapping={"layers": [{"match": "*"} | ZEROS]})
    of_run = constraints_of(options)
    setting, _ = baseline_setting(of_run, unsplit_workload(of_run, options), strict=False)
    assert len(set(map(id, setting.graphs.values()))) == 4
    for graph in setting.graphs.values():
        for layer in graph.workload.layers:
            assert layer.output.stored_bits == (3 if layer.op == "Relu" or layer.folds else layer.output.bits)
            assert layer.op == "Relu" or layer.weights.stored_bits == 5


def test_zeros_that_gain_nothing_are_noted():
    def notes(scme):
        return " ".join(scme.assumptions)

    hardware = chip(core={"sparsity": "2:4"})
    assert "No tensor is said to have zeros" in notes(run(hardware))
    assert "No tensor is said" not in notes(run(hardware, run(hardware).workload, **ZEROS)) + notes(run(chip()))
    assert "stored as dense: a_w" in notes(run(macros(), **ZEROS))
    baseline = {"layers": [{"match": "*"} | ZEROS]}
    assert "other bit widths or zeros" in notes(stream_sim.explore(CONV, hardware, baseline=baseline, evaluations=1)[0])


def macros(cores=1, **keys):
    macro = {"rows": 64, "columns": 128, "cell": "2 bit", "input_slice": "2 bit", "cell_energy": "0.001 pJ"}
    macro |= {"programming": {"row_time": "10 cycles", "energy": "2 pJ/bit"}} | keys
    sram = {"name": "sram", "size": "1 MiB", "holds": ["inputs", "outputs"], "energy": "0 pJ/bit"}
    return chip(cores, **FAST) | {"core_types": {"matrix": {"macro": macro, "memories": [sram]}}}


def test_an_analog_macro():
    """The weights fill it: 64 rows, and 32 x 4 columns. Each of 100 vectors takes 4 slices."""
    adc = {"columns": 8, "time": "2 ns", "energy": "1 pJ"}
    scme = run(macros(adc=adc, row_energy="0.25 pJ", column_energy="0.5 pJ", macro_energy="3 pJ"))
    compute, programming = 400 * (1 + 8 * 2), 64 * 10
    assert (cycles(scme), scme.latency) == (compute, 1 + programming + compute + 1)  # with a load and a store
    operations_pj = 400 * (64 * 128 * 0.001 + 64 * 0.25 + 128 * 1.5 + 3)
    assert scme.energy_breakdown["operations"] == pytest.approx(operations_pj)
    assert scme.energy == pytest.approx(operations_pj + 2 * 8 * WEIGHTS)
    # In a stream the weights stay.
    assert (scme.interval_cycles, scme.steady_state.energy_pj) == (compute, pytest.approx(operations_pj))


@pytest.mark.parametrize(
    ("keys", "bits", "expected"),
    [
        ({}, {}, 400),
        ({}, {"input_bits": 4}, 200),
        ({"input_slice": "1 bit"}, {}, 800),
        ({"cell": "1 bit", "depth": 2}, {}, 800),
        ({"cell": "1 bit"}, {"weight_bits": 4}, 400),
        ({"rows": 32, "count": 2}, {}, 400),
        ({"columns": 64, "count": 2}, {}, 400),
    ],
)
def test_a_digital_macro_takes_a_cycle_for_each_slice(keys, bits, expected):
    assert cycles(run(macros(**keys), **bits)) == expected


def test_weights_stay_across_tiles_and_are_programmed_again_if_they_do_not_fit():
    def programmed_bits(scme):
        return scme.offchip_read_bits - 8 * INPUTS

    assert programmed_bits(run(macros(), tile={"OY": 1})) == 8 * WEIGHTS
    halves = run(macros(columns=64), tile={"OY": 5, "K": 16}, order=["OY", "K"])
    assert programmed_bits(halves) == 2 * 8 * WEIGHTS
    assert halves.latency >= 4 * (640 + 200)  # cells that compute cannot be written


@pytest.mark.parametrize(("write_pj", "copies"), [(0, 2), (100, 1)])
def test_the_search_weighs_copies_against_programming(write_pj, copies):
    """The macros are one column of weights wide, so only copies can share the work."""
    model = chain(("a", 1, 1), channels=64, side=100)
    hardware = macros(2, columns=4, programming={"row_time": "1 cycle", "energy": f"{write_pj} pJ/bit"})
    best = stream_sim.explore(model, hardware, objectives=[lambda x: x.latency + x.energy], evaluations=100)[0]
    assert len(best.allocation["a"]) == copies


@pytest.mark.parametrize(("pixels", "core"), [(1, 1), (1000, 0)])
def test_the_default_plan_counts_the_time_to_program(pixels, core):
    """The macro takes 640 cycles and then 4 a pixel, and the array 32 a pixel."""
    hardware = macros() | {"cores": ["matrix", "array"]}
    hardware["core_types"]["array"] = chip()["core_types"]["matrix"]
    model = {"input": [pixels, 64], "layers": [{"name": "a", "op": "matmul", "columns": 32}]}
    scme = stream_sim.evaluate(model, hardware, {"layers": [{"match": "a", "split": "none"}]})
    assert scme.allocation == {"a": [core]}


def test_a_macro_too_narrow_for_a_weight():
    with pytest.raises(stream_sim.InputError, match="no macro has the columns for one 8-bit weight"):
        run(macros(columns=2))


def test_a_fitted_time_is_whole_in_its_cores_cycles():
    """A cycle of the core is 20 of the chip. Each pixel takes one, and the overhead 7."""

    def row(pixels):
        layers = {"input": [pixels, 8], "layers": [{"op": "matmul", "columns": 8}]}
        return {"workload": layers, "mapping": on(("*", [0])), "cycles": 3 + 20 * (pixels + 7)}

    rows, hardware = list(map(row, (4, 8, 16, 32))), chip(core={"clock": "50 MHz", "tile_overhead": "20 ns"}, **FAST)
    assert stream_sim.calibrate(rows, hardware, fit=["tile_overhead"], folds=2, jobs=1).values[0].text == "140 ns"
    with pytest.raises(stream_sim.InputError, match="cannot be fitted"):
        stream_sim.calibrate(rows, macros(), fit=["macro.rows"])


def test_a_core_at_its_own_clock_and_operating_point():
    points = {"voltage": "0.8 V", "operating_points": {"low": {"clock": "250 MHz", "voltage": "400 mV"}}}
    core = {"clock": "500 MHz", "tile_overhead": "20 ns", "static_power": "8 mW"} | points
    nominal, low = (run(chip(core=core | {"operating_point": name}, **FAST)) for name in ("nominal", "low"))
    assert (cycles(nominal), cycles(low)) == (2 * (3200 + 10), 4 * (3200 + 10))
    assert nominal.energy == pytest.approx(MACS * 0.5 + 8 * nominal.latency)
    assert low.energy == pytest.approx(MACS * 0.5 / 4 + 4 * low.latency)


def test_a_slow_cores_memory_takes_transfers_slowly():
    hardware = chip(core={"clock": "250 MHz"}, memory={"write_bandwidth": "64 bit/cycle"}, **FAST)
    assert run(hardware).schedule.tiles["start"][0] == 8 * (INPUTS + WEIGHTS) / 16


def test_a_sweep_varies_operating_points():
    core = {"voltage": "1 V", "operating_points": {"low": {"clock": "500 MHz", "voltage": "0.5 V"}}}
    layers = {"input": [1, 64, 10, 10], "layers": [{"op": "conv", "channels": 32, "kernel": 1}]}
    file = {"workloads": {"workload": layers}, "hardware": chip(core=core, **FAST)}
    table = stream_sim.sweep(
        file | {"vary": {"operating_point": ["nominal", "low"]}, "search": {"evaluations": 1}}, jobs=1
    )
    assert sorted(row["energy_pj"] for row in table["rows"]) == [MACS * 0.5 / 4, MACS * 0.5]


@pytest.mark.parametrize(
    ("core", "words"),
    [
        ({"sparsity": "5:4"}, 'a pattern such as "2:4"'),
        ({"operating_point": "low"}, 'there is no point "low"'),
        ({"voltage": "1 V"}, 'Give "operating_points"'),
        ({"operating_points": {"a": {"clock": "1 GHz", "voltage": "1 V"}}}, '"voltage" too'),
        ({"clock": "1 kHz"}, "within 1,000 times"),
        ({"macro": macros()["core_types"]["matrix"]["macro"]}, 'takes no "array"'),
    ],
)
def test_bad_keys(core, words):
    with pytest.raises(stream_sim.InputError, match=r"core_types\.matrix") as error:
        read_hardware(chip(core=core))
    assert words in str(error.value)


@pytest.mark.parametrize("seed", range(40))
def test_random_plans_keep_the_rules_and_their_bounds(seed):
    rng = Random(seed)
    workload, hardware = read_workload(random_model(rng, rng.randint(1, 4))), random_hardware(rng)
    hardware = with_real_features(rng, hardware) if seed % 2 else hardware
    hardware["compression"] = {key: rng.choice(["bitmask", "run_length"]) for key in ("weights", "activations")}
    for core in hardware["core_types"].values():
        core["sparsity"] = rng.sample(["2:4", "N:M", "weights", "inputs"], rng.randint(0, 2))
        core["zero_gating"] = rng.sample(["weights", "inputs"], rng.randint(0, 2))
        core["clock"] = rng.choice(["300 MHz", "1 GHz", "2.5 GHz"])
    if seed % 4 == 0:
        core = macros(rows=16, count=rng.choice([1, 3]), columns=32)["core_types"]["matrix"]
        core["memories"][0]["holds"] += ["weights"] * (seed % 8 == 0)
        hardware = chip(2) | {"core_types": chip()["core_types"] | {"macro": core}, "cores": ["macro", "matrix"]}
    accelerator = read_hardware(hardware)
    assert read_hardware(hardware_entries(accelerator)).cores == accelerator.cores
    mapping = random_mapping(rng, workload, accelerator) if seed % 4 else {"layers": []}
    densities = {f"{key}_density": rng.choice([0.1, 0.37, 1]) for key in ("input", "weight", "activation")}
    mapping["layers"].append({"match": "*", "sparsity": rng.choice(["none", "2:4", "1:3"])} | densities)
    for rule in mapping["layers"]:
        rule["preload"] = False
    try:
        scme = stream_sim.evaluate(workload, accelerator, mapping)
    except stream_sim.InputError as error:
        assert "cannot hold" in str(error)
        return
    assert scme.latency_gap >= 1 and scme.energy_gap >= 1 - 1e-9
    if len(scme.schedule.tiles) < 300:
        assert scme.interval_cycles >= scme.steady_state.bound_cycles
        assert stream_sim.check(scme) == []
        stream_sim.analyze(scme)
