"""The command, its lists of layers, and the cases in which ASV's optimiser goes wrong."""

import json
import math

import pytest

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.cli import main
from stream_sim.formats.workload import read_workload
from stream_sim.studies.dataflow.options import METHODS
from stream_sim.studies.dataflow.results import parts_of


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Runs the command on these lines. Gives the JSON, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(lines, flags):
        (tmp_path / "net.txt").write_bytes(lines if isinstance(lines, bytes) else lines.encode())
        with pytest.raises(SystemExit) as end:
            main(["dataflow", "--dnnfile", "net.txt", "--outfile", "out.json", *flags.split()])
        assert end.value.code in (0, 2)
        return capsys.readouterr().err if end.value.code else json.loads((tmp_path / "out.json").read_text("utf-8"))

    return run


def totals(report):
    return tuple(report["overall_result"].values())


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_a_tile_fits_the_buffer_in_bytes(command, bits):
    part = command("64,7,7,2,False", f"--ifmap 960 576 6 --bit_width {bits}")["dnn_result"][0]["result"]
    (k, w, h), c = part["c_0, w_0, h_0"], part["tile_input_channels"]
    assert (k * w * h + k * c * 49 + c * min(2 * w + 2, 960) * min(2 * h + 2, 576)) * bits / 8 <= 1572864
    assert part["buffer_utilization"] <= 1


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_transfer_is_in_bytes_and_a_layer_that_fits_moves_each_tensor_once(command, bits):
    assert (
        totals(command("16,3,3,1,False", f"--ifmap 16 16 16 --bit_width {bits}"))[1] == (4096 + 2304 + 4096) * bits // 8
    )


def test_the_halo_is_the_kernel_less_the_stride(command):
    """The shares leave room for 16 outputs, and for the kernel: four tiles, with three halos of 6 between them."""
    flags = "--ifmap 64 1 1 --static --buffer_partition 100 32 14 --bufsize 146 --search_method Exhaustive"
    assert totals(command("1,7,1,1,False", flags))[1] == 2 * (64 + 3 * 6 + 7 + 64)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bandwidth", [2.56, 0.256])
def test_every_method_heeds_the_bandwidth(command, method, bandwidth):
    report = command("441,1,1,1,False", f"--ifmap 120 72 256 --memory_bandwidth {bandwidth} --search_method {method}")
    once = 2 * (120 * 72 * (256 + 441) + 256 * 441)
    assert totals(report) == (math.ceil(once / bandwidth), once)
    assert report["dnn_result"][0]["result"]["Bound"] == "M"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_combined_deconvolution_does_all_its_macs_and_writes_all_its_outputs(command, method):
    flags = f"--ifmap 120 72 128 --search_method {method}"
    whole, split, combined = (command("64,5,5,1,True", flags + more) for more in ("", " --split", " --split --combine"))
    assert [totals(x)[0] for x in (whole, split, combined)] == [27_648_000, 6_912_000, 6_912_000]
    assert 2 * 3_522_560 <= totals(combined)[1] < totals(split)[1]
    assert sorted(part["kernels"][0] for part in split["dnn_result"][0]["result"]) == [[2, 2], [2, 3], [3, 2], [3, 3]]
    assert (whole["dnn"][0]["ifmap"], split["dnn"][0]["ifmap"]) == ([240, 144, 128], [120, 72, 128])


@pytest.mark.parametrize(
    ("line", "ifmap", "once"),
    [("64,3,3,3,2,False", "120 72 24 64", 15_040_512), ("128,3,3,3,1,False", "30 18 6 128", 1_271_808)],
)
def test_traffic_in_three_dimensions_is_near_each_tensor_once(command, line, ifmap, once):
    assert 2 * once <= totals(command(line, f"--ifmap3d {ifmap}"))[1] < 2 * 1.5 * once


def test_sizes_are_whole_and_rounded_down(command):
    report = command("16,3,3,2,False\n16,1,1,3,False\n16,3,3,1,False", "--ifmap 33 35 16")
    assert [data["ofmap"] for data in report["dnn"]] == [[16, 17, 16], [5, 5, 16], [5, 5, 16]]


def test_a_deconvolution_of_stride_two_is_costed_at_the_size_that_it_hands_on(command):
    report = command("64,5,5,2,True\n64,1,1,1,False", "--ifmap 120 72 128")
    assert report["dnn_result"][0]["total_cycle"] == 120 * 72 * 25 * 128 * 64 // 256
    assert report["dnn"][0]["ofmap"] == report["dnn"][1]["ifmap"] == [120, 72, 64]


@pytest.mark.parametrize("more", ["", "--combine True", "--static True --buffer_partition 3 3 4"])
@pytest.mark.slow
def test_even_kernels_and_three_dimensions_split(command, more):
    flags = f"--ifmap 16 16 32 --ifmap3d 8 8 4 32 --model_type 3D --memory_bandwidth 999 --split True {more}"
    flat, deep = command("16,4,4,1,True\n16,3,3,3,1,True", flags)["dnn_result"]
    assert (flat["total_cycle"], deep["total_cycle"]) == (16 * 32 * 16, 16 * 32 * 27)
    assert sum(len(part["kernels"]) for part in deep["result"]) == 8


def test_outputs_that_no_tap_reaches_are_written_too(command):
    assert totals(command("8,1,1,1,True", "--ifmap 4 4 2 --split"))[1] == 2 * (32 + 16 + 8 * 64)


def test_false_means_off_and_an_option_with_no_effect_is_named(command):
    report = command(
        "64,5,5,1,True", "--ifmap 12 8 16 --split False --combine --buffer_partition 1 1 1 --ifmap3d 1 1 1 1"
    )
    assert report["schedule"] == {"static": False, "split": False, "combine": True}
    for option in ("--combine", "--buffer_partition", "ifmap3d"):
        assert any(note.startswith(f"{option} has no effect") for note in report["assumptions"])


def test_fully_connected_lines(command):
    fc, mlp = command("2,512,256\n128,32,64,128", "")["dnn_result"]
    assert fc["total_transfer"] == 2 * 2 * (512 * 256 + 512 + 256)
    assert fc["total_cycle"] == 20_600
    assert mlp["total_cycle"] == 128 * 32 * 64 * 128 // 256


def asv_lines(run):
    return "\n".join(
        ",".join(map(str, (x["out_channels"], *x["kernel"], x["stride"], x["deconv"]))) for x in run["layers"]
    )


@pytest.mark.parametrize("third", range(3))
@pytest.mark.sampled(3)
def test_sizes_chain_as_the_peers_and_no_run_is_slower(command, shared, third):
    runs = json.loads((shared / "peers/asv/results.json").read_text("utf-8"))["runs"]
    for run in [run for run in runs if run["python"] == "2.7" and "layers" in run][third::3]:
        if run["method"] == "Constrained" and (run["network"] != "flowNetC" and run["mode"] != "plain"):
            continue
        report = command(asv_lines(run), run["flags"])
        assert [data["ifmap"] for data in report["dnn"]] == [layer["ifmap"] for layer in run["layers"]]
        if (run["method"], run["mode"]) != ("Exhaustive", "split_combine"):  # there it does too few MACs
            assert totals(report)[0] <= run["total_cycle"]
        if (run["network"], run["mode"]) == ("flowNetC", "plain"):
            assert totals(report)[0] == 256_957_376
        for entry in report["dnn_result"]:
            assert all(part["buffer_utilization"] <= 1 for part in parts_of(entry))


CLEAN = "8,3,3,2,False\n4,4,4,1,True\n"


@pytest.mark.parametrize(
    "lines",
    [
        "# a, b, c, d, e\n\n8,3,3,2,False  # the stem\n\n4,4,4,1,True",
        " 8 , 3 , 3 , 2 , false \n4,\t4, 4, 1, TRUE",
        "channels,kernel w,kernel h,stride,deconv\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n") + ",,,,,,\n",
        CLEAN.encode("utf-16"),
        "ifmap,1,1,1\n" + CLEAN,
    ],
)
def test_an_untidy_list_reads_as_the_clean_one(command, lines):
    assert command(lines, "--ifmap 16 12 3")["dnn_result"] == command(CLEAN, "--ifmap 16 12 3")["dnn_result"]


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        (CLEAN + "8,3,x,1,False", "--ifmap 8 8 3", 'net.txt:3: kernel height: "x" is not a size'),
        (CLEAN + "#REF!,3,3,1,False", "--ifmap 8 8 3", 'net.txt:3: output channels: "#REF!" is not a size'),
        (CLEAN + "8,3,3,1,yes", "--ifmap 8 8 3", 'net.txt:3: "yes" does not say'),
        (CLEAN + "8,3,3,1,0", "--ifmap 8 8 3", 'net.txt:3: "0" does not say'),
        (CLEAN + "8,3,3,1", "--ifmap 8 8 3", None),
        (CLEAN + "8,3", "--ifmap 8 8 3", "net.txt:3: a layer has 3 to 6 fields"),
        (CLEAN + "8,3,3,False", "--ifmap 8 8 3", 'net.txt:3: outputs: "False" is not a size'),
        (CLEAN + "8,3,3,3,True", "--ifmap 8 8 3", "net.txt:3: a deconvolution's stride"),
        ("stride,channels,w,h,deconv\n" + CLEAN, "--ifmap 8 8 3", 'net.txt:1: "stride" is out of place'),
        (CLEAN, "", "net.txt:1: this layer needs the size of its input. Give --ifmap W H C"),
        (CLEAN + "8,3,3,3,1,False", "--ifmap 8 8 3", "Give --ifmap3d W H D C"),
        (CLEAN, "--ifmap 1 8 3", "net.txt:1: a stride of 2 leaves nothing"),
        (CLEAN, "--ifmap 0 8 3", "--ifmap: 0 is not a size"),
        (CLEAN, "--ifmap 8 8 3 --bufsize 39", 'layer "conv1": its smallest tile needs 40 bytes'),
        (CLEAN, "--ifmap 8 8 3 --bufsize 100 --static --buffer_partition 9 9 1", "needs 18 bytes for weights"),
        (CLEAN, "--ifmap 8 8 3 --static", "--static needs"),
        (CLEAN, "--ifmap 8 8 3 --split maybe", '--split: "maybe" will not do'),
        (CLEAN, "--ifmap 8 8 3 --search_method Exhaustiv", 'Did you mean "Exhaustive"?'),
        (CLEAN, "--ifmap 8 8 3 --memory_bandwidth nan", "--memory_bandwidth: nan"),
        (CLEAN, "--ifmap 8 8 3 --sa_size 2.5", "--sa_size: 2.5"),
        (CLEAN, "--ifmap 8 8 3 --plot a.gif", "--plot: a.gif must end in"),
        (CLEAN, "--ifmap 8 8 3 --outfile net.txt", "would overwrite net.txt"),
        (CLEAN, "--ifmap 4000000 4000000 3", 'layer "conv1" is too large'),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(command, tmp_path, lines, flags, message):
    answer = command(lines, flags)
    if message is None:  # four numbers are a matmul, which the assumptions say
        assert any("are matmuls" in note for note in answer["assumptions"])
    else:
        assert message in answer
        assert [path.name for path in tmp_path.iterdir()] == ["net.txt"]


def test_the_plot_lies_beside_the_outfile(command, tmp_path):
    command(CLEAN, "--plot --ifmap 16 12 3 --split")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_ifmap_sets_the_one_input_of_an_onnx_model():
    assert stream_sim.dataflow("fsrcnn", ifmap=(40, 30, 1), search_method="Exhaustive")["dnn"][0]["ifmap"] == [
        40,
        30,
        1,
    ]


def test_a_mixed_list_is_a_workload_for_inspect_and_run(tmp_path, capsys):
    (tmp_path / "net.txt").write_text("8,3,3,2,False\n4,3,3,3,1,True\n4,1,1,1,False\n", encoding="utf-8")
    flags = [str(tmp_path / "net.txt"), "--ifmap", "16", "12", "3", "--ifmap3d", "4", "4", "2", "8"]
    with pytest.raises(SystemExit, match="0"):
        main(["inspect", *flags, "--json"])
    assert json.loads(capsys.readouterr().out)["total_macs"] == 48 * 8 * 3 * 9 + 32 * 8 * 4 * 27 + 48 * 8 * 4
    with pytest.raises(SystemExit, match="0"):
        main(["run", *flags, "--hardware", "quad_core", "--evaluations", "20", "--no-plots", "--out", str(tmp_path)])
    assert check_schedule(json.loads((tmp_path / "schedule.json").read_text("utf-8"))) == []


def test_optimize_lists_the_split_and_its_gain(tmp_path):
    (path := tmp_path / "net.txt").write_text(
        "ifmap,16,16,32\n32,3,3,1,False\n32,4,4,1,True\n32,1,1,1,False\n", encoding="utf-8"
    )
    mapping = {"stacks": [["deconv1/*", "conv2"]], "layers": [{"match": "deconv1/*", "cores": [1]}]}
    report = stream_sim.optimize(path, "quad_core", mapping, evaluations=10)
    step = next(step for step in report["optimizations"] if step["name"] == "transposed convolution split")
    assert step["status"] == "effective"
    assert report.baseline_cycles > 32 * 32 * 16  # the steps of the zero-filled layer, on an array of 32 by 32
    assert stream_sim.evaluate(path, "quad_core", report.mapping).latency == report.scme.latency
    rows = {"layers": [{"match": "*", "tile": {"OY": 1}}]}
    whole = stream_sim.evaluate(read_workload(path, split_transposed=False), "quad_core", rows)
    assert check_schedule(whole.schedule.as_dict()) == []
