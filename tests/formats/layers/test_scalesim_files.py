import csv
import math
import re
from dataclasses import replace

import pytest

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

HEADER = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n"
TOPOLOGY = HEADER + "first, 16, 11, 3, 1, 4, 6, 2,\nsecond_DP, 9, 9, 3, 3, 5, 2, 1,\n"
MACS = [8 * 6 * 3 * 4 * 6, 7 * 7 * 9 * 5 * 2]
CONFIG = """\
[general]
run_name = small
[architecture_presets]
ArrayHeight: {rows}
arraywidth = {cols}  # columns
IfmapSramSzkB: 1024
FilterSramSzkB: 512
OfmapSramSzkB: 256
IfmapOffset: 0
Dataflow : {dataflow}
Bandwidth : 10
[run_presets]
InterfaceBandwidth: USER
"""
SMALL = CONFIG.format(rows=4, cols=6, dataflow="ws")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def file(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return file


UNTIDY = {
    "as it is": TOPOLOGY,
    "Windows": TOPOLOGY.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": TOPOLOGY.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + TOPOLOGY.replace(",", ";"),
    "no last comma": TOPOLOGY.replace(",\n", "\n"),
    "no-break spaces": TOPOLOGY.replace(" ", "\N{NO-BREAK SPACE}").encode("cp1252"),
    "titles and gaps": "A network\n\n" + TOPOLOGY.replace("\nsecond", "\n,,,\nStage 2,\n# old, 1, 2\nsecond"),
    "remarks": TOPOLOGY.replace("2,\n", "2,#wide\n").replace("Strides,", "Strides,,Pixels").replace("1,\n", "1,,49\n"),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_convolutions_round_up_and_dp_is_depthwise(file, form):
    workload = read_workload(file("f.csv", UNTIDY[form]))
    assert [layer.macs for layer in workload.layers] == MACS
    assert [layer.output.shape for layer in workload.layers] == [(1, 6, 8, 6), (1, 10, 7, 7)]
    assert not workload.graph.edges


def test_matrix_products_go_by_their_titles(file):
    workload = read_workload(file("f.csv", "Layer,M,K,N,\na,2,3,5,2:4,\na,7,1,1,\n"))
    assert [(x.name, x.output.shape, x.macs) for x in workload.layers] == [("a", (2, 5), 30), ("a_3", (7, 1), 7)]
    for words in ("count as dense: a.", "by their titles", "appended: a_3"):
        assert words in " ".join(workload.assumptions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a, 1, B, 1, 1, H, H, 1,", 'f.csv:2: row "a", column "IFMAP Width": "B" is not a size'),
        (HEADER + "a, H, W, R, S, C, K, U,", 'column "IFMAP Height": "H" is not a size'),
        (HEADER + "a, 8, 8, 3, 3, 4, 4", 'column "Strides": the size is missing'),
        (HEADER + "a 8 8 3 3 4 4 1", "the size is missing"),
        (HEADER + "a, 8, 8, 3, 3, 1,280, 4, 1,", "a comma in a number"),
        (HEADER + "a, 8, 8, 3, 3, 1.280, 4, 1,", '"1.280" is not a size'),
        (HEADER + "a, 2, 8, 3, 3, 4, 4, 1,", "does not fit"),
        (TOPOLOGY + "Total, 25, 20, 6, 4, 9, 8, 3,", "looks like a total"),
        ("Layer,M,N,K\na,1,2,3\nb,M,N,K", 'row "b", column "M": "M" is not a size'),
        (HEADER, "no row describes a layer"),
        ("a, 8, 8, 3, 3, 4, 4, 1,", "no line is the header"),
    ],
)
def test_refuses_a_topology(file, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_workload(file("f.csv", text))


def counted(path):
    """The MACs of each row of eight or more cells, by SCALE-Sim's rule."""
    rows = [re.split("[,\t]", line) for line in path.read_text("utf-8").splitlines()[1:]]
    sizes = [map(int, row[1:8]) for row in rows if len(row) >= 8 and row[0].strip()]
    return [
        (math.ceil((h - r) / u) + 1) * (math.ceil((w - s) / u) + 1) * r * s * c * k for h, w, r, s, c, k, u in sizes
    ]


def test_scalesims_own_topologies(shared):
    with (shared / "peers/scalesim/topologies_index.csv").open(newline="", encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert len(rows) == 15
    for row in rows:
        path = shared / "peers/scalesim/topologies" / row["file"]
        if "template" in path.name:
            with pytest.raises(InputError, match=':2: row "LSTM_igate_h", column "IFMAP Width": "B"'):
                read_workload(path)
            continue
        workload = read_workload(path)
        if row["scalesim_parser"] == "ok":  # it makes a layer of each channel of a depthwise row
            assert sum(layer.named_dims["G"] for layer in workload.layers) == int(row["layers"])
            assert workload.total_macs == int(row["total_macs"])
        else:
            assert [layer.macs for layer in workload.layers] == counted(path)


def test_a_config_is_a_systolic_core_with_three_srams(file):
    chip = read_hardware(file("f.cfg", SMALL))
    (core,) = chip.cores
    assert chip.name == "small"
    assert [memory.size_bits for memory in core.memories] == [8, 2**23, 2**22, 2**21]
    assert [link.bits_per_cycle for link in chip.links] == [80, 80, 80]  # inputs, outputs and weights
    for words in ("no energies", "not modelled: IfmapOffset."):
        assert words in " ".join(chip.assumptions)


def test_each_sram_has_its_own_link_at_the_bandwidth_that_scalesim_3_gives_it(file):
    banks = "[layout]\nIfmapSRAMBankBandwidth: 2\nFilterSRAMBankBandwidth: 3\n"
    chip = read_hardware(file("f.cfg", SMALL.replace("Bandwidth : 10", "Bandwidth : 64, 5") + banks))
    assert {link.direction: link.bits_per_cycle / 8 for link in chip.links} == {"read": 2, "weights": 3, "write": 64}
    result = stream_sim.evaluate(file("f.csv", "Layer,M,N,K\na,64,6,256"), chip)
    assert result.latency >= 64 * 256 / 2
    with pytest.raises(InputError, match=re.escape('"FilterSRAMBankBandwidth" is missing. Add it under [layout]')):
        read_hardware(file("f.cfg", SMALL + "IfmapSRAMBankBandwidth: 2"))


@pytest.mark.parametrize(("dataflow", "cycles"), [("os", 3 * 2 * 17), ("ws", 3 * 2 * 22), ("is", 3 * 2 * 19)])
def test_folds_take_their_fill_and_drain(file, dataflow, cycles):
    hardware = file("f.cfg", CONFIG.format(rows=4, cols=6, dataflow=dataflow))
    assert stream_sim.cost_layer(file("f.csv", "Layer,M,N,K\na,10,7,9"), hardware, "a").cycles == cycles


def test_both_files_give_scalesims_cycles(shared, file):
    with (shared / "peers/scalesim/cycles.csv").open(newline="", encoding="utf-8") as record:
        rows = list(csv.DictReader(record))
    for row in rows:
        conv = ("ifmap_h", "ifmap_w", "filter_h", "filter_w", "channels", "filters", "stride")
        header, keys = (HEADER, conv) if row["kind"] == "conv" else ("Layer,M,N,K\n", "MNK")
        topology = file("f.csv", header + ",".join(["a", *(row[key] for key in keys)]))
        config = file("f.cfg", CONFIG.format(rows=row["array_rows"], cols=row["array_cols"], dataflow=row["dataflow"]))
        assert stream_sim.cost_layer(topology, config, "a").cycles == int(row["compute_cycles"]) + 1, row


@pytest.mark.parametrize("name", ["eyeriss", "google", "scale"])
def test_scalesims_own_configs_convert_and_run(shared, file, name):
    chip = read_hardware(shared / f"peers/scalesim/configs/{name}.cfg")
    again = read_hardware(file("f.yaml", hardware_text(chip)))
    assert replace(again, assumptions=()) == replace(chip, assumptions=())
    result = stream_sim.evaluate(file("f.csv", TOPOLOGY), chip)
    assert result.offchip_write_bits == 8 * (6 * 8 * 6 + 10 * 7 * 7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (": ws", ": rs", 'f.cfg:10: Dataflow: expected one of ws, is, os, not "rs"'),
        (": 512", ": 512 kB", "f.cfg:7: FilterSramSzkB: expected a whole number"),
        ("ArrayHeight: 4", "", '"ArrayHeight" is missing'),
        ("IfmapOffset", "ArrayHeight", 'f.cfg:9: "ArrayHeight" is given twice, first on line 4'),
        ("IfmapOffset: 0", "IfmapOffset", "f.cfg:9: expected `key: value`"),
    ],
)
def test_refuses_a_config(file, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(file("f.cfg", SMALL.replace(old, new)))
