"""Unlike off-chip memories, and ports of one direction, do not add up."""

import json

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.report.older import add_missing_keys
from stream_sim.report.text import render_text
from stream_sim.visualization.roofline import plot_roofline

FLASH = {"name": "flash", "holds": ["weights"], "bandwidth": "8 bit/cycle", "energy": "1 pJ/bit"}
DRAM = {"name": "dram", "holds": ["inputs", "outputs"], "bandwidth": "32 bit/cycle", "ports": 2, "energy": "1 pJ/bit"}
SPLIT = {"read_bandwidth": "64 bit/cycle", "write_bandwidth": "4 bit/cycle", "energy": "1 pJ/bit"}
IMAGE_BYTES, A_BYTES, B_BYTES = 16 * 16 * 16, 16 * 16 * 9, 16 * 16  # the last two are the layers' weights
A_MACS, B_MACS = 256 * A_BYTES, 256 * B_BYTES


def run(offchip):
    return stream_sim.evaluate(chain(("a", 16, 3), ("b", 16, 1)), chip(offchip=offchip), on(("*", [0])))


def traffic(report):
    pairs = zip(report["chip"]["offchip_channels"], report["solutions"][0]["offchip_channel_bits"], strict=True)
    return {channel["name"]: (channel["bits_per_cycle"], bits / 8) for channel, bits in pairs}


@pytest.mark.parametrize(
    ("offchip", "expected"),
    [
        ([FLASH, DRAM], {"flash": (8, A_BYTES + B_BYTES), "dram": (64, 2 * IMAGE_BYTES)}),
        ([FLASH | {"burst": "1 KiB"}, DRAM], {"flash": (8, 3072 + 1024), "dram": (64, 2 * IMAGE_BYTES)}),
        (SPLIT, {"off-chip reads": (64, IMAGE_BYTES + A_BYTES + B_BYTES), "off-chip writes": (4, IMAGE_BYTES)}),
    ],
)
def test_each_channel_has_its_own_bandwidth_and_traffic(offchip, expected):
    assert traffic(stream_sim.analyze(run(offchip))) == expected


def test_a_frame_rate_must_fit_each_channel():
    text = render_text(stream_sim.analyze(run([FLASH, DRAM])), 1_000_000)  # 8.2 GB/s of 9 in all
    assert "dram: 8.192 GB/s of 8 GB/s. That is more than the chip has." in text
    assert "flash: 0 GB/s of 1 GB/s.\n" in text  # the weights stay


def test_a_layer_stands_under_the_roof_of_its_busiest_channel():
    scme = run([FLASH, DRAM])  # a needs 2,304 cycles of flash and 512 of dram; b needs 256 and 512
    points = stream_sim.analyze(scme)["solutions"][0]["roofline"]
    expected = [("flash", 8, A_MACS / A_BYTES), ("dram", 64, B_MACS / IMAGE_BYTES)]
    assert [(x["channel"], x["channel_bits_per_cycle"], x["macs_per_byte"]) for x in points] == expected
    lines = plot_roofline(scme).axes[0].get_lines()
    assert [line.get_xydata()[1].tolist() for line in lines if line.get_label() == "roofs"] == [[8, 64], [64, 64]]
    (star,) = (line for line in lines if line.get_label() == "The whole run (flash)")
    assert star.get_xdata() == [(A_MACS + B_MACS) / (A_BYTES + B_BYTES)]


def test_an_older_report_gets_its_channels_from_its_links():
    report = json.loads(json.dumps(stream_sim.analyze(run([FLASH, DRAM]))))
    del report["chip"]["offchip_channels"], report["solutions"][0]["offchip_channel_bits"]
    add_missing_keys(report)
    assert traffic(report) == {"flash": (8, A_BYTES + B_BYTES), "dram": (64, 2 * IMAGE_BYTES)}
