"""The parts add up, and are what arithmetic gives."""

import json
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from engine.schedule.random_schedules import random_scme
from pydantic import TypeAdapter
from toys import chain, chip, on

import stream_sim
from stream_sim.evaluation.accounting.arrays import covered_by, latest
from stream_sim.report import timelines
from stream_sim.report.analysis import chosen_points
from stream_sim.report.records import Report
from stream_sim.report.text import render_text

RECORDS = TypeAdapter(Report)


def solution(model, hardware, mapping, **options):
    return stream_sim.analyze(stream_sim.evaluate(model, hardware, mapping), **options)["solutions"][0]


def nonzero(parts):
    return {name: value for name, value in parts.items() if value}


def test_one_layer_loads_computes_and_stores():
    # At 8 B a cycle: 4096 B of inputs, 2304 B of weights, 4096 B of outputs. 16 * 16 * 9 * 256 MACs on 64 PEs.
    found = solution(chain(("a", 16, 3)), chip(2), on(("a", [0])), idle_threshold_us=0.6)
    latency = 512 + 288 + 9216 + 512
    assert nonzero(found["critical_path"]["cycles"]) == {"compute": 9216, "offchip": 1312}
    assert found["critical_path"]["offchip_weight_cycles"] == 288
    assert [nonzero(core["idle_cycles"]) for core in found["cores"]] == [
        {"offchip": 800, "no_work": 512},
        {"no_work": latency},
    ]
    assert [found["cores"][0][key] for key in ("gap_count", "mean_gap_cycles", "longest_gap_cycles")] == [2, 656, 800]
    assert [tuple(gap.values()) for gap in found["gaps"]] == [
        (1, 0, latency, "no_work", None),
        (0, 0, 800, "offchip", 0),
    ]
    energy_pj = 0.5 * 589_824 + 10 * 8 * (4096 + 2304 + 4096)
    expected = {"read_cycles": 512, "weight_read_cycles": 288, "write_cycles": 512, "weight_read_bits": 8 * 2304}
    expected |= {"mac_cycles": 9216, "sum_cycles": latency, "overlapped_cycles": latency, "energy_pj": energy_pj}
    assert {key: found["layers"][0][key] for key in expected} == expected
    # In a stream the weights stay, and the array never waits.
    figures = {"power_mw": (energy_pj - 10 * 8 * 2304) / 9216, "frames_per_second": 1e9 / 9216, "offchip_spill_bits": 0}
    figures |= {"mac_utilization": 9216 / 2 / latency, "offchip_activation_read_bits": 8 * 4096}
    assert {key: found["figures"][key] for key in figures} == pytest.approx(figures)
    point = {"layer": 0, "macs_per_byte": 589_824 / 10_496, "macs_per_cycle": 589_824 / latency}
    assert found["roofline"] == [point | {"channel": "off-chip", "channel_bits_per_cycle": 64}]


def test_a_second_core_waits_for_its_producer_and_then_for_the_link():
    hardware = chip(2, links=[{"between": [0, 1], "bandwidth": "8 bit/cycle"}])
    found = solution(chain(("a", 16, 1), ("b", 16, 1)), hardware, on(("a", [0]), ("b", [1])))
    assert nonzero(found["critical_path"]["cycles"]) == {"compute": 2048, "link": 4096, "offchip": 512 + 32 + 512}
    assert nonzero(found["cores"][1]["idle_cycles"]) == {"dependency": 544 + 1024, "link": 4096, "no_work": 512}
    assert (found["verdict"]["bottleneck"], found["verdict"]["resource"]) == ("link", "the link Core(0) -> Core(1)")
    assert [row["read_cycles"] for row in found["layers"]] == [512, 4096]


@pytest.mark.parametrize(
    ("side", "prefetch", "parts"),
    [
        (4, "unlimited", {"compute": 2048, "offchip": 128 + 512 + 128, "room": 512}),
        (2, "unlimited", {"compute": 512, "offchip": 32 + 512 + 256 + 32, "room": 256}),  # only half of it could hide
        (4, 0, {"compute": 2048, "offchip": 128 + 1024 + 128}),  # room would not help
    ],
)
def test_weights_that_find_no_room_cannot_hide(side, prefetch, parts):
    """The memory holds one layer's operands. Each has 4096 B of weights, and computes for 64 cycles a pixel."""
    model, size = chain(("a", 64, 1), ("b", 64, 1), channels=64, side=side), f"{4096 + 128 * side**2} B"
    found = solution(model, chip(size=size), on(("*", [0]), prefetch=prefetch))
    assert nonzero(found["critical_path"]["cycles"]) == parts


def test_a_tile_waits_for_the_room_of_the_last_one_s_results():
    """Two tiles of 256 cycles, whose stores take as long. The port is free from 128 until the first ends at 352."""
    model, mapping = chain(("a", 64, 1), channels=8, side=8), on(("a", [0], {"tile": {"OY": 4}}), prefetch="unlimited")
    found = solution(model, chip(size="3072 B"), mapping)
    assert nonzero(found["cores"][0]["idle_cycles"]) == {"offchip": 96, "room": 256, "no_work": 256}
    assert nonzero(found["critical_path"]["cycles"]) == {"compute": 512, "room": 224, "offchip": 96 + 32 + 256}


def test_a_slow_memory_stalls_the_array():
    found = solution(chain(("a", 16, 1)), chip(memory={"bandwidth": "8 bit/cycle"}), on(("a", [0])))
    parts = found["critical_path"]["cycles"]
    assert parts["compute"] == 1024
    # Each input and output crosses the port twice, at a byte a cycle: for a transfer, and for the tile.
    assert parts["port"] >= 4 * 4096 - 1024
    assert (found["verdict"]["bottleneck"], found["verdict"]["resource"]) == ("port", "the sram port of core 0")


def test_the_host_takes_its_part():
    hardware = chip(core={"runs": ["conv"]}, host={"throughput": "4096 op/cycle", "latency": "8976 cycles"})
    found = solution(chain(("a", 16, 1), ("h", "Hardmax"), ("b", 16, 1)), hardware, on(("Conv", [0])))
    assert nonzero(found["critical_path"]["cycles"]) == {"compute": 2048, "host": 10_000, "offchip": 4 * 512 + 32}
    assert nonzero(found["cores"][0]["idle_cycles"]) == {"host": 512 + 10_000, "offchip": 544 + 512, "no_work": 512}
    assert found["verdict"]["bottleneck"] == "host"
    assert found["figures"]["offchip_spill_bits"] == 0


def test_a_workload_that_is_all_on_the_host_has_a_report():
    report = stream_sim.analyze(stream_sim.evaluate(chain(("h", "Hardmax")), chip(core={"runs": ["conv"]})))
    assert "bound by the host, 100%" in render_text(json.loads(json.dumps(report, allow_nan=False)))
    assert report["solutions"][0]["figures"]["frames_per_second"] == 1e9 / (2 * 512)


def waits_for_producers(schedule):
    """The slow twin of idleness by dependency, from schedule.json."""
    writers, waits, free_at = {}, Counter(), Counter()
    for event in schedule["tiles"] + schedule["host_calls"]:
        for block in event["writes"]:
            writers.setdefault(block, []).append(event["end"])
    for tile in sorted(schedule["tiles"], key=lambda tile: tile["start"]):
        ends = [end for block in tile["reads"] for end in writers.get(block, ()) if end <= tile["start"]]
        waits[tile["core"]] += max(max(ends, default=0) - free_at[tile["core"]], 0)
        free_at[tile["core"]] = tile["end"]
    return waits


@pytest.mark.parametrize("seeds", [range(start, start + 15) for start in range(0, 60, 15)], ids=str)
def test_the_parts_of_random_schedules_add_up(seeds):
    for scme in filter(None, map(random_scme, seeds)):
        report, schedule = stream_sim.analyze(scme), scme.schedule.as_dict()
        assert json.loads(json.dumps(report, allow_nan=False)) == report
        assert RECORDS.validate_python(report, strict=True) == report  # which would drop a key that has no type
        found, waits = report["solutions"][0], waits_for_producers(schedule)
        path, rows = found["critical_path"], found["layers"]
        assert sum(path["cycles"].values()) == sum(row["critical_cycles"] for row in rows) == scme.latency
        assert [0, *path["segments"]["end"]] == [*path["segments"]["start"], scme.latency]
        for index, core in enumerate(found["cores"]):
            assert core["busy_cycles"] + sum(core["idle_cycles"].values()) == scme.latency
            assert core["busy_cycles"] == round(scme.core_utilization[index] * scme.latency)
            assert min(core["idle_cycles"].values()) >= 0
            assert core["idle_cycles"]["dependency"] + core["idle_cycles"]["host"] == waits[index]
        components = found["energy"]["by_component"]
        assert math.fsum(components.values()) == pytest.approx(scme.energy, rel=1e-12)
        assert math.fsum(row["energy_pj"] for row in rows) + components["static"] == pytest.approx(
            scme.energy, rel=1e-12
        )
        assert found["totals"]["offchip_bits"] == scme.offchip_read_bits + scme.offchip_write_bits
        for link, use in zip(scme.accelerator.links, found["links"], strict=True):
            assert use["busy_cycles"] == pytest.approx(
                scme.link_utilization.get(link.name, 0) * scme.latency, abs=0.501
            )
        assert all(resource["busy_cycles"] <= scme.latency for resource in found["resources"])
        pairs = zip(scme.accelerator.links, found["links"], strict=True)
        assert math.fsum(link.pj_per_bit * use["bits"] for link, use in pairs) == pytest.approx(
            components["links"], rel=1e-3
        )
        assert sum(found["offchip_channel_bits"]) == found["totals"]["offchip_bits"]
        assert report["imported"]["totals"]["macs"] == report["macs"]
        for layer, row in zip(report["layers"], rows, strict=True):
            if nest := row["loop_nest"]:
                tiles = [t for t in schedule["tiles"] if (t["layer"], t["core"]) == (layer["name"], nest["core"])]
                first = min(tiles, key=lambda tile: sum(start for start, _ in tile["ranges"].values()))
                cycles = max([nest["cycles"], *first.get("port_cycles", {}).values()])  # parameters use ports too
                assert cycles == first["cycles"] or first.get("keeps_weights")


def test_room_is_never_waited_for_where_there_is_plenty():
    hardware = chip(2, links=[{"between": [0, 1], "bandwidth": "8 bit/cycle"}])
    for prefetch in (0, 1, 2, "unlimited"):
        mapping = on(("a", [0], {"tile": {"OY": 2}}), ("b", [1], {"tile": {"OY": 3}}), stacks="all", prefetch=prefetch)
        found = solution(chain(("a", 16, 1), ("b", 16, 3)), hardware, mapping)
        assert [found["critical_path"]["cycles"]["room"], *(c["idle_cycles"]["room"] for c in found["cores"])] == [
            0
        ] * 3


def test_look_ups_agree_with_brute_force():
    keys, starts, lengths, asked = np.random.default_rng(0).integers(0, [[5], [60], [9], [60]], (4, 40))
    cycles = [
        {c for k, s, n in zip(keys, starts, lengths, strict=True) if k == key for c in range(s, s + n)}
        for key in range(6)
    ]
    assert covered_by(keys, starts, starts + lengths, 6).tolist() == list(map(len, cycles))
    for key, cycle, row in zip(keys[::-1], asked, latest(keys, starts, keys[::-1], asked), strict=True):
        before = starts[(keys == key) & (starts <= cycle)]
        assert (keys[row], starts[row]) == (key, before.max()) if len(before) else row == -1


def test_aggregation_says_so_and_keeps_the_totals(monkeypatch):
    mapping = on(("*", [0], {"tile": {"OY": 1, "OX": 2}}), stacks="all", prefetch=0)
    scme = stream_sim.evaluate(chain(("a", 16, 3), ("b", 16, 1)), chip(), mapping)
    exact = stream_sim.analyze(scme)["solutions"][0]
    for limit in ("MOST_BARS", "MOST_SEGMENTS", "MOST_STEPS"):
        monkeypatch.setattr(timelines, limit, 20)
    joined = stream_sim.analyze(scme)["solutions"][0]
    for found, is_aggregated in ((exact, False), (joined, True)):
        views = (found["timeline"], found["critical_path"], *found["memory"], *found["timeline"]["lanes"])
        assert {view["is_aggregated"] for view in views} == {is_aggregated}
    bars, segments = joined["timeline"]["lanes"][0]["bars"], joined["critical_path"]["segments"]
    assert max(len(bars["start"]), len(segments["start"]), len(joined["memory"][0]["steps"]["cycle"])) <= 20
    assert (sum(bars["count"]), sum(bars["busy_cycles"])) == (2 * 16 * 8, 9216 + 1024)
    assert [0, *segments["end"]] == [*segments["start"], scme.latency]
    assert joined["critical_path"]["cycles"] == exact["critical_path"]["cycles"]
    assert max(joined["memory"][0]["steps"]["total_bits"]) == scme.peak_memory_bits


def test_the_extremes_and_the_knee_are_shown():
    points = [(10, 100, 5), (11, 80, 1), (13, 20, 5), (25, 15, 5), (30, 10, 5)]

    def front(*objectives):
        search = SimpleNamespace(objectives=objectives)
        return [SimpleNamespace(latency=t, energy=e, peak_memory_bits=m, search=search) for t, e, m in points]

    assert chosen_points(front("latency", "energy")) == {0: ["fastest"], 2: ["knee"], 4: ["least energy"]}
    assert chosen_points(front("latency", "energy", "memory"))[1] == ["least memory"]
