from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import pytest
from calibration_cases import SIZES, calibrate, conv, loads, transfer
from toys import chain, chip, on

import stream_sim
from stream_sim.studies.calibrate import bench
from stream_sim.studies.calibrate.chip import Chip
from stream_sim.studies.calibrate.crossvalidation import CrossValidation, Solution
from stream_sim.studies.calibrate.fitting import fit
from stream_sim.studies.calibrate.measurements import Row
from stream_sim.studies.calibrate.parameters import parameters_of
from stream_sim.studies.calibrate.uncertainty import values_of


def texts(result):
    return [value.text for value in result.values]


def statuses(result):
    return [value.status for value in result.values]


def test_hidden_values_are_recovered_from_noisy_measurements():
    hidden = chip(
        2,
        core={"tile_overhead": "60 cycles", "op_energy": "2 pJ"},
        offchip={"bandwidth": "40 bit/cycle", "energy": "16 pJ/bit"},
        links=[{"between": [0, 1], "bandwidth": "32 bit/cycle", "efficiency": 0.7}],
    )
    random, rows = Random(0), []

    def noisy(figure):
        return figure * random.gauss(1, 0.03)

    for channels, side, kernel, tile in (
        *((8, 4, 1, 1), (16, 8, 1, 2), (32, 4, 1, 32), (64, 16, 3, 64)),
        *((8, 16, 1, 8), (24, 12, 3, 8), (48, 2, 1, 1), (128, 12, 3, 128)),
    ):
        workload, mapping = conv(channels, side, kernel), on(("*", [0], {"tile": {"K": tile}}))
        scme = stream_sim.evaluate(workload, hidden, mapping)
        figures = {"time": f"{noisy(scme.latency)} ns", "energy": f"{noisy(scme.energy)} pJ"}
        rows.append({"workload": workload, "mapping": mapping, **figures})
    rows += [transfer(bits, noisy(bits / 32 / 0.7), source=0, target=1) for bits in SIZES[2:]]
    model = chain(("a", 16, 3), ("b", 32, 1), ("c", 8, 3), side=8)
    layers = stream_sim.analyze([stream_sim.evaluate(model, hidden)])["solutions"][0]["layers"]
    times = [f"{name},{noisy(layer['overlapped_cycles'])}" for name, layer in zip("abc", layers, strict=True)]
    Path("layers.csv").write_text("\n".join(["layer,cycles", *times]), encoding="utf-8")
    rows.append({"workload": model, "layers": "layers.csv"})

    paths = ["offchip.bandwidth", "tile_overhead", "links.*.efficiency", "matrix.op_energy", "offchip.energy"]
    result = calibrate(rows, "chip.yaml", paths, "fitted.yaml", folds=3)

    assert result.undetermined == []
    for value, true in zip(result.values, [5, 60, 0.7, 2, 16], strict=True):
        assert abs(value.value - true) < min(0.07 * true, 3 * value.standard_error)
    for errors in result.errors.values():
        assert errors["before"].mean > 0.25 and 0.01 < errors["held_out"].mean < 0.05
    assert [errors["held_out"].rows for errors in result.errors.values()] == [8 + 4 + 3, 8]

    again = stream_sim.evaluate(rows[1]["workload"], "fitted.yaml", rows[1]["mapping"])
    assert [row.fitted for row in result.rows[2:4]] == [again.latency, again.energy]
    measured = stream_sim.analyze([stream_sim.evaluate(model, "fitted.yaml")], measured="layers.csv")["measured"]
    assert [row.fitted / 1e3 for row in result.rows[-3:]] == pytest.approx(
        [x["estimated_us"] for x in measured["layers"]]
    )


def test_exact_measurements_give_back_values_that_change_the_plans():
    def with_costs(overhead, latency):
        offchip = {"bandwidth": "40 bit/cycle", "energy": "1 pJ/bit", "latency": f"{latency} cycles"}
        return chip(1, core={"tile_overhead": f"{overhead} cycles"}, offchip=offchip)

    workloads = [conv(*each) for each in ((4, 2), (8, 4), (16, 8, 3), (32, 14, 3), (64, 7, 3), (32, 28))]
    rows = [{"workload": x, "cycles": stream_sim.evaluate(x, with_costs(300, 120)).latency} for x in workloads]
    result = calibrate(rows, with_costs(20, 30), ["tile_overhead", "offchip.latency"])
    assert texts(result) == ["300 cycles", "120 cycles"] and not result.undetermined


def test_standard_errors_cover_the_truth_as_often_as_they_claim():
    """The model is arithmetic, and its times are noisier than its energies. The bounds allow for 60 draws."""
    parameters = parameters_of(["offchip.bandwidth", "offchip.latency", "offchip.energy"], Chip("chip.yaml"))
    bits, true, random, misses = np.array(SIZES), [0.5, 500, 14], np.random.default_rng(0), []

    def figures(costs):
        return np.append(bits * costs[0] + costs[1], bits * costs[2])

    def ratios(measured, points):
        return np.array([figures(point) for point in points]) / measured

    for _ in range(60):
        measured = figures([1 / 4, 500, 14]) * random.normal(1, np.repeat([0.03, 0.005], 6))
        rows = [Row("", "time" if n < 6 else "energy", figure, n, n) for n, figure in enumerate(measured)]
        model = partial(ratios, measured)
        costs, slopes = fit(model, parameters, np.array([0.2, 400, 12]))
        solution = Solution(costs, [True] * 3, (), slopes, rows, model, model)
        values = values_of(parameters, CrossValidation([], solution, measured))
        misses.append([abs(x.value - value) / x.standard_error for x, value in zip(values, true, strict=True)])
    assert np.mean(np.less(misses, 2), axis=0) == pytest.approx([0.95] * 3, abs=0.07)
    assert np.mean(np.less(misses, 1), axis=0) == pytest.approx([0.75] * 3, abs=0.14)  # Student's t, of 4 or 5 degrees


def test_values_that_trade_against_each_other_are_named():
    """Transfers of nearly one size hardly tell a latency from a bandwidth."""
    sizes = range(40_000, 64_000, 4000)
    rows = [transfer(bits, (1000 + bits / 40) * (1.01 if n % 2 else 0.99)) for n, bits in enumerate(sizes)]
    result = calibrate(rows, "chip.yaml", ["offchip.bandwidth", "offchip.latency"])
    assert statuses(result) == ["correlated"] * 2
    assert [value.trades_against for value in result.values] == [["offchip.latency"], ["offchip.bandwidth"]]
    assert "It trades against offchip.latency." in result.values[0].reason
    assert "was not given (not determined: trades against offchip.bandwidth)" in result.text


def test_a_held_out_row_is_predicted_by_the_other_rows_alone():
    rows = loads(40, group="fast") + loads(20, group="slow")
    result = calibrate(rows, "chip.yaml", "offchip.bandwidth")
    assert [row.held_out for row in result.rows] == pytest.approx(
        [n / rate for rate in (20, 40) for n in SIZES], rel=0.01
    )
    assert [row.before for row in result.rows] == [bits / 64 for bits in SIZES] * 2
    assert result.values[0].folds == pytest.approx([2.5, 5], rel=0.01)
    error = result.errors["time"]["held_out"]  # half are twice too slow, and half twice too fast
    assert (error.mean, error.bias) == pytest.approx((0.75, 0.25), abs=0.01)
    assert "does not improve" in result.notes[0]


def test_rows_of_the_same_shapes_are_held_out_together():
    tiled = on(("*", [0], {"tile": {"K": 8}}))
    rows = [{"workload": conv(n), "mapping": x, "cycles": 999} for n in (16, 24, 32) for x in (None, tiled)]
    model = chain(("a", 16, 1), ("b", 16, 3), ("c", 16, 1), side=8)  # a and c are conv(16)
    Path("layers.csv").write_text("layer,cycles\na,900\nb,3000\nc,900\nelse,1", encoding="utf-8")
    result = calibrate([*rows, {"workload": model, "layers": "layers.csv"}], "chip.yaml", "offchip.latency", folds=4)
    assert [row.fold for row in result.rows] == [0, 0, 1, 1, 2, 2, 0, 3, 0]
    assert any("left out: else" in note for note in result.notes)


def test_a_wild_row_does_not_pull_the_fit():
    result = calibrate([*loads(40), transfer(4000, 1000, name="wild")], "chip.yaml", "offchip.bandwidth")
    assert result.values[0].value == pytest.approx(5, rel=0.01)
    assert result.worst_rows("held_out")[0].name == "wild"


def test_a_time_keeps_its_unit_and_is_whole_cycles():
    hardware = chip(clock="300 MHz", offchip={"bandwidth": "40 bit/cycle", "energy": "1 pJ/bit", "latency": "0.1 us"})
    result = calibrate(loads(40, latency=100), hardware, "offchip.latency")
    assert texts(result) == ["0.333 us"]  # 99.9 cycles, which round up
    assert result.errors["time"]["fitted"].mean == 0


def test_a_limit_that_does_not_bind_at_the_start_is_found():
    """A request of 512 bits takes 100 cycles, so 4 of them carry 20.48 bits a cycle. 64 are more than the port can."""
    offchip = {"bandwidth": "64 bit/cycle", "energy": "1 pJ/bit", "latency": "100 cycles"}
    hardware, hidden = (chip(core={"dma": {"outstanding": n}}, offchip=offchip) for n in (64, 4))
    rows = [transfer(20 * bits, 1) for bits in SIZES]
    rows = [row | {"cycles": stream_sim.simulate_traffic(hidden, row["transfers"])[0]} for row in rows]
    assert texts(calibrate(rows, hardware, "dma.outstanding")) == ["4"]


def test_values_that_start_unequal_share_a_factor():
    links = [{"between": [0, 1], "bandwidth": "32 bit/cycle"}, {"between": [1, 2], "bandwidth": "8 B/cycle"}]
    rows = [transfer(bits, bits / rate, core, core + 1) for bits in SIZES[3:] for core, rate in enumerate((16, 32))]
    result = calibrate(rows, chip(3, links=links), "links.*.bandwidth")
    numbers, units = zip(*(link["bandwidth"].split() for link in result.hardware["links"]), strict=True)
    assert list(map(float, numbers)) == pytest.approx([16, 4], rel=0.01) and units == ("bit/cycle", "B/cycle")


def test_a_row_s_own_settings_hold_for_it_alone():
    camera = {"name": "camera", "holds": "inputs", "bandwidth": "10 bit/cycle", "energy": "0 pJ/bit"}
    rows = [
        *loads(40),
        transfer(6400, 50 + 6400 / 40, set={"offchip.latency": "50 cycles"}),
        transfer(6400, 6400 / 10, source="camera", set={"endpoints": [camera]}),
        transfer(6400, None, time="0.32 us", set={"clock": "500 MHz"}),
    ]
    result = calibrate(rows, "chip.yaml", "offchip.bandwidth")
    assert [(row.measured, row.fitted) for row in result.rows[-3:]] == [(210, 210), (640, 640), (160, 160)]
    assert "endpoints" not in result.hardware


def test_a_value_with_no_effect_is_left_as_it_was():
    result = calibrate(loads(40), "chip.yaml", ["offchip.bandwidth", "matrix.op_energy"])
    assert statuses(result) == ["determined", "no effect"]
    assert "    op_energy: 0.5 pJ\n" in result.text
    assert "tile_overhead" not in calibrate(loads(40), "chip.yaml", "tile_overhead").text


def test_values_that_only_count_together_are_named():
    result = calibrate(loads(40), "chip.yaml", ["offchip.bandwidth", "offchip.efficiency"])
    assert statuses(result) == ["in combination"] * 2
    assert "offchip.efficiency" in result.values[0].reason and result.values[0].standard_error is None
    assert 8 * result.values[0].value * result.values[1].value == pytest.approx(40, rel=0.01)


def test_an_efficiency_stops_at_1():
    result = calibrate(loads(80), "chip.yaml", "offchip.efficiency")
    assert (texts(result), statuses(result)) == (["1"], ["at a limit"])


def test_a_rate_that_another_limit_hides_is_only_bounded():
    """The memory's port takes 64 bits a cycle, and the rows ask for 80."""
    rows = loads(80)
    result = calibrate(rows, chip(memory={"bandwidth": "64 bit/cycle"}), "offchip.bandwidth")
    assert statuses(result) != ["determined"] and result.values[0].standard_error is None


def test_a_value_lost_in_the_noise_is_weak():
    rows = [transfer(64_000 + 64 * n, (1010 + n) * (1.1 if n % 2 else 1 / 1.1)) for n in range(6)]
    hardware = chip(offchip={"bandwidth": "64 bit/cycle", "energy": "1 pJ/bit", "latency": "10 cycles"})
    assert statuses(calibrate(rows, hardware, "offchip.latency", folds=3)) == ["weak"]


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_jobs(monkeypatch):
    monkeypatch.setattr(bench, "_ALONE_S", 0)
    rows = [*loads(40, latency=30), {"workload": conv(16), "cycles": 800}]
    alone, together = (calibrate(rows, "chip.yaml", ["offchip.bandwidth", "offchip.latency"], jobs=n) for n in (1, 2))
    assert alone == together
