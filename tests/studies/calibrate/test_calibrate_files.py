import json
from pathlib import Path

import pytest
from calibration_cases import CHIP, SIZES, calibrate, conv, loads, transfer
from toys import chip

import stream_sim
from stream_sim import InputError
from stream_sim.cli import main
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.studies.calibrate import calibration

ROW = {"workload": conv(16), "cycles": 500}


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def command(capsys):
    def call(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capsys.readouterr()

    write("loads.yaml", {"measurements": loads(40, latency=30)})
    return call


def test_a_file_in_capitals_is_fitted_and_keeps_them():
    write("loud.yaml", CHIP.replace("offchip", "OFFCHIP").replace("bandwidth", "Bandwidth"))
    (port,) = calibrate(loads(40), "loud.yaml", ["Offchip.BANDWIDTH"], "a.yaml").values
    assert port.value == pytest.approx(5, rel=0.01)
    assert f"Bandwidth: {port.value:g} B/cycle  # from the datasheet  # fitted" in Path("a.yaml").read_text("utf-8")


def test_the_file_keeps_its_comments_and_marks_what_was_fitted():
    hops = [transfer(bits, 7 + bits / 16, 0, 1) for bits in SIZES]
    fit = ["offchip.bandwidth", "links.0.bandwidth", "links.0.latency"]
    port, hop, _ = calibrate(loads(40) + hops, "chip.yaml", fit, "a.yaml").values
    assert (port.value, hop.value) == pytest.approx((5, 16), rel=0.01)
    verdict = "0.0% mean error in time on 12 held-out rows"
    wanted = CHIP.replace(
        "8 B/cycle  # from the datasheet",
        f"{port.value:g} B/cycle  # from the datasheet  # fitted: was 8 B/cycle; {verdict}",
    ).replace(
        "32 bit/cycle}",
        f"{hop.text}, latency: 7 cycles}}  # fitted: bandwidth was 32 bit/cycle, latency was not given; {verdict}",
    )
    assert Path("a.yaml").read_text("utf-8").startswith(wanted + "# Written by stream-sim")

    hops = [transfer(bits, 9 + bits / 16, 0, 1) for bits in SIZES]
    *_, link, seal = calibrate(hops, "a.yaml", "links.0.latency").text.splitlines()
    assert link == (
        f"  - {{between: [0, 1], bandwidth: {hop.text}, latency: 9 cycles}}  # fitted: bandwidth was 32 bit/cycle; "
        f"{verdict}  # fitted: latency was 7 cycles; 0.0% mean error in time on 6 held-out rows"
    )
    assert seal.startswith("# Written by")


def test_the_file_says_what_is_not_determined_until_it_is_fitted_again():
    text = calibrate(loads(40), "chip.yaml", ["offchip.bandwidth", "offchip.efficiency"], "a.yaml").text
    assert "# fitted: was 8 B/cycle (not determined: trades against offchip.efficiency);" in text
    assert calibrate(loads(20), "a.yaml", "offchip.bandwidth").text.count("not determined") == 1
    assert "was not given (not determined: at a limit);" in calibrate(loads(80), "chip.yaml", "offchip.efficiency").text


def test_a_quantity_that_no_value_moves_is_kept_apart():
    modelled = {n: stream_sim.evaluate(conv(n), "chip.yaml").energy for n in (8, 16)}
    rows = [*loads(40), *({"workload": conv(n), "energy": f"{2 * pj} pJ"} for n, pj in modelled.items())]
    result = calibrate(rows, "chip.yaml", "offchip.bandwidth")
    assert "0.0% mean error in time on 6 held-out rows, 50.0% mean error in energy on 2 held-out rows" in result.text
    assert {row.quantity for row in result.worst_rows("held_out")} == {"time"}
    assert result.notes == ["None of these values moves the energy, so it is not fitted."]
    assert result.values[0].standard_error < 0.01


@pytest.mark.parametrize(
    ("rows", "finding"),
    [
        (loads(0.064), "1,000 times above the model's in 6 row"),
        ([transfer(64_000 * n, n) for n in range(1, 7)], "1,000 times below the model's in 6 row"),
        (loads(0.064) + loads(64)[:1], "1,000 times above the model's in 6 row"),
    ],
    ids=["too large", "too small", "in most rows"],
)
def test_a_wrong_unit_is_refused(rows, finding):
    with pytest.raises(InputError, match=f"measurements: the measured time is about {finding}.*a wrong unit"):
        calibrate(rows, "chip.yaml", "offchip.bandwidth", "fitted.yaml")
    assert files() == ["chip.yaml"]
    assert finding in stream_sim.validate(rows, "chip.yaml").notes[0]


def test_a_stray_unit_is_named_and_a_large_missing_cost_is_fitted():
    result = calibrate([*loads(64), transfer(6400, 100_000, name="stray")], "chip.yaml", "offchip.bandwidth")
    assert result.notes[0].startswith("Check the unit") and '"stray"' in result.notes[0]
    result = calibrate(loads(64, latency=5000), "chip.yaml", "offchip.latency")  # 11 to 501 times the model's
    assert result.values[0].value == 5000 and not result.notes


@pytest.mark.parametrize("hardware", [chip(), read_hardware(chip())], ids=["dict", "object"])
def test_a_chip_with_no_file_is_written_whole(hardware):
    result = calibrate(loads(64, latency=12), hardware, "dma.setup", "fitted.yaml")
    for fitted in ("fitted.yaml", result.hardware):
        assert stream_sim.simulate_traffic(fitted, transfer(6400, 0)["transfers"]) == [112]
    assert "# fitted: setup was not given;" in result.text


def test_no_file_of_the_user_s_is_overwritten():
    write("m.yaml", {"measurements": loads()})
    write("mine.html", "mine")
    for out, error in (("chip.yaml", "an input"), ("m.yaml", "an input"), ("mine.yaml", "did not write")):
        with pytest.raises(InputError, match=error):
            calibrate("m.yaml", "chip.yaml", "offchip.bandwidth", out)
    for _ in range(2):
        text = calibrate("m.yaml", "chip.yaml", "offchip.bandwidth", "fitted.yaml").text
    write("fitted.yaml", text.replace("8, cols", "4, cols"))
    with pytest.raises(InputError, match="changed since"):
        calibrate("m.yaml", "chip.yaml", "offchip.bandwidth", "fitted.yaml")


def test_a_spreadsheet_s_paths_begin_in_its_folder():
    write("lab/net.yaml", conv(16))
    write(
        "lab/m.csv",
        "Runs\nName;Workload;batch;Time (us);energy_nj;set.clock;#\na;net.yaml;;1,5;2;;hot\nb;net.yaml;2;3;;2 GHz\n",
    )
    result = stream_sim.validate("lab/m.csv", "chip.yaml")
    assert [(x.name, x.quantity, x.measured) for x in result.rows] == [
        *(("a", "time", 1500), ("a", "energy", 2000), ("b", "time", 6000))
    ]
    assert result.rows[2].before == stream_sim.evaluate(conv(16), "chip.yaml", batch=2).latency


@pytest.mark.parametrize(
    ("fit", "error"),
    [
        ("offchip.bandwith", r"names no one value of chip\.yaml\. The nearest are: offchip\.bandwidth,"),
        *((path, "cannot be fitted") for path in ("clock", "sram.size", "array.rows", "offchip.ports", "links")),
        ("dma.outstanding", "leaves out core_types.matrix.dma.outstanding. Give it a value"),
        ("offchip.read_bandwidth", "leaves out offchip.read_bandwidth"),
        ("host.latency", 'has no value to start from.*"throughput" is missing'),
        ("offchip.[be]*", "names no one value"),
        ("offchip.e*y", "differ in kind"),
        (["links.*.latency", "links.0.latency"], "both name links.0.latency"),
        ([], "give a list of paths"),
        (["offchip.bandwidth", "offchip.latency", "dma.setup"], "too few rows to fit 3 value.*3 of the 6 are left"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fit, error):
    with pytest.raises(InputError, match=error):
        calibrate(loads(), "chip.yaml", fit)


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ([ROW] * 9, "too few rows: they form 1 group"),
        ([], "a list with a dict for each row"),
        ([ROW, {"workload": conv(8)}], r"measurements\[1\]: nothing is measured"),
        ([ROW | {"time": "1 us"}], "the same measurement"),
        ([ROW | {"cycles": 0}], 'cycles: "0" is no measurement'),
        ([ROW | {"cycles": "nan"}], "is no measurement"),
        ([ROW | {"energy": 5}], 'energy: "5" has no unit'),
        ([ROW | {"cylces": 5}], 'Did you mean "cycles"'),
        ([ROW | {"workload": "missing.onnx"}], r"measurements\[0\]: missing.onnx: no such file"),
        ([ROW | {"set": {"offchip.latncy": "1 ns"}}], "set.offchip.latncy: .*nearest are: offchip.latency"),
        ([ROW | {"set": {"offchip.latency": "1 pJ"}}], 'set: chip.yaml: offchip.latency: "pJ" is not a unit of time'),
        ([ROW | {"set": {"offchip.latency": "1 ns", "offchip": {}}}], "an earlier path sets offchip"),
        ([transfer(64, 1, energy="1 pJ")], '"energy" goes with a workload'),
        ([transfer(64, 1, target=7)], r"measurements\[0\]: transfers\[0\].target"),
        ("workload,time_us,note\nbert,1,x", 'm.csv:1: the column "note" is unknown'),
        ("workload,time_us,time_ms\nbert,1,2", 'two columns give "time"'),
        ("workload,cycles\nbert,1,024", "m.csv:2: a cell has no title"),
        ("workload;cycles\nbert;1.024", "a decimal mark or a thousands mark"),
    ],
)
def test_bad_measurements_are_refused(rows, error):
    if isinstance(rows, str):
        write("m.csv", rows)
    with pytest.raises(InputError, match=error):
        calibrate("m.csv" if isinstance(rows, str) else rows, "chip.yaml", "offchip.bandwidth")


@pytest.mark.parametrize(
    "fit", ["--fit offchip.bandwidth offchip.latency", "--fit=offchip.bandwidth --fit offchip.latency"]
)
def test_the_command_takes_several_paths(command, fit):
    status, out, _ = command(f"calibrate loads.yaml --hardware chip.yaml {fit} --out fitted.yaml --jobs 1 --json")
    assert status == 0
    assert [value["value"] for value in json.loads(out)["values"]] == pytest.approx([5, 30], rel=0.01)
    assert files() == ["chip.yaml", "fitted.html", "fitted.yaml", "loads.yaml"]


def test_the_command_names_what_is_not_determined(command):
    _, out, _ = command("calibrate loads.yaml --hardware chip.yaml --fit tile_overhead --out fitted.yaml --jobs 1")
    assert "Not determined: tile_overhead. It has no effect" in out


def test_ctrl_c_writes_nothing(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(calibration, "cross_validate", interrupt)
    assert command("calibrate loads.yaml --hardware chip.yaml --fit offchip.latency --out fitted.yaml")[0] == 130
    assert files() == ["chip.yaml", "loads.yaml"]


def test_validate_takes_a_user_s_measurements(command):
    write("m.yaml", {"measurements": [transfer(6400, 125), transfer(12800, 160)]})  # modelled: 100 and 200 cycles
    line = "validate m.yaml --hardware chip.yaml --jobs 1"
    status, out, _ = command(f"{line} --json --threshold 23%")
    assert status == 0
    assert json.loads(out)["errors"]["time"]["before"] == pytest.approx({"mean": 0.225, "bias": 0.025, "rows": 2})
    status, out, err = command(f"{line} --threshold 22%")
    assert status == 1 and "-20.0%" in out and "22.5%, is above" in err
    for wrong in (f"{line} --threshold 0.2", "validate m.yaml", "validate --hardware chip.yaml"):
        assert command(wrong)[0] == 2
