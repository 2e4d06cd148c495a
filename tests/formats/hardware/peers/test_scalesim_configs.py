"""SCALE-Sim's configuration files, as chips."""

import csv
import re
from dataclasses import replace

import pytest
from scalesim_files import CONFIG, HEADER, SMALL, TOPOLOGY

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.support.errors import InputError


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


@pytest.mark.parametrize(
    ("dataflow", "last_cycles"),
    [("ws", [447, 223, 167, 167]), ("is", [575, 287, 215, 215]), ("os", [295, 167, 107, 107])],
)
def test_sparse_weights_take_the_cycles_that_scalesim_3_reports(file, dataflow, last_cycles):
    topology = file("f.csv", "Layer,M,N,K,\na,10,6,64,1:1,\nb,10,6,64,2:4,\nc,10,6,33,2:4,\nd,10,6,65,1:4,")
    dense = CONFIG.format(rows=8, cols=4, dataflow=dataflow)
    sparse = file("sparse.cfg", dense + "[sparsity]\nSparsitySupport: true")
    assert [stream_sim.cost_layer(topology, sparse, name).cycles - 1 for name in "abcd"] == last_cycles
    assert stream_sim.cost_layer(topology, file("dense.cfg", dense), "b").cycles - 1 == last_cycles[0]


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


def test_version_1_and_lists_of_numbers(file):
    older = (
        SMALL.replace("SramSzkB", "SramSz")
        .replace("ArrayHeight: 4", "ArrayHeight: 4, 64")
        .replace(": 10\n", ": 10,5\n")
    )
    accelerator, today = read_hardware(file("v1.cfg", older)), read_hardware(file("v2.cfg", SMALL))
    assert (accelerator.cores, accelerator.links) == (today.cores, today.links)
    assert "counts: Bandwidth is 10, ArrayHeight is 4." in " ".join(accelerator.assumptions)
    with pytest.raises(InputError, match='not "1,024"'):
        read_hardware(file("v1.cfg", older.replace("1024", "1,024")))
