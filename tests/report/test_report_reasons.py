"""What gaps wait for, transfers move and memories hold, against a plain reading of schedule.json."""

import json
from collections import Counter

import pytest
from engine.schedule.random_schedules import random_scme
from toys import chain, chip, on

import stream_sim
from stream_sim.report import gaps, timelines
from stream_sim.support.errors import InputError


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def moved(found, number):
    row, names = rows_of(found["transfers"])[number], found["memory_names"]
    return (
        found["tensors"]["name"][row["tensor"]],
        row["bits"],
        names[row["source"]],
        [names[n] for n in row["targets"]],
    )


def listed(schedule, transfer):
    block = schedule["blocks"][transfer["block"]]
    return block["tensor"], block["bits"], transfer["source"], transfer["targets"]


def check_contents(found, schedule):
    """At each moment for which they are given, and at the peak."""
    outputs = {layer["name"]: layer["outputs"][0] for layer in schedule["layers"]}
    for memory, use in zip(schedule["memories"], found["memory"], strict=True):
        stays = [stay | schedule["blocks"][stay["block"]] for stay in schedule["residencies"]]
        stays += [
            tile | {"memory": schedule["cores"][tile["core"]]["outputs"], "tensor": outputs[tile["layer"]], "bits": n}
            for tile in schedule["tiles"]
            if (n := tile.get("scratch_bits"))
        ]
        stays, changes = [stay for stay in stays if stay["memory"] == memory["name"]], rows_of(use["contents"])
        moments = use["moments"] or sorted({0} | {stay[key] for stay in stays for key in ("start", "end")})
        assert use["peak_cycle"] in moments
        for cycle in [use["peak_cycle"], *moments[:: len(moments) // 20 + 1]]:
            expected, held = Counter(), Counter()
            for stay in stays:
                expected[stay["tensor"]] += stay["bits"] * (stay["start"] <= cycle < stay["end"])
            for tensor, bits in {x["tensor"]: x["bits"] for x in changes if x["cycle"] <= cycle}.items():
                held[found["tensors"]["name"][tensor]] += bits
            assert held == expected
            assert held.total() == memory["peak_bits"] or cycle != use["peak_cycle"]


def check_gaps(found, schedule):
    names, awaited = [layer["name"] for layer in schedule["layers"]], rows_of(found["idle"]["tiles"])
    assert len(found["idle"]["gaps"]["core"]) == sum(core["gap_count"] for core in found["cores"])
    for number, gap in enumerate(rows_of(found["idle"]["gaps"])):
        cycles = Counter({cause: own[number] for cause, own in found["idle"]["cycles"].items()})
        assert cycles.total() == gap["end"] - gap["start"]
        if gap["layer"] < 0:
            assert (gap["end"], gap["tile"], gap["transfer"]) == (schedule["latency_cycles"], -1, -1)
            continue
        [tile] = [x for x in schedule["tiles"] if (x["core"], x["start"]) == (gap["core"], gap["end"])]
        assert tile["layer"] == names[gap["layer"]]
        writers = [x for x in schedule["tiles"] + schedule["host_calls"] if set(x["writes"]) & set(tile["reads"])]
        late = [(x["end"], x["layer"], x.get("core", -1)) for x in writers if gap["start"] < x["end"] <= gap["end"]]
        assert (gap["tile"] >= 0) == bool(late)
        if late:
            own = awaited[gap["tile"]]
            assert own["end"] == max(late)[0] and (own["end"], names[own["layer"]], own["core"]) in late
        assert gap["transfer"] >= 0 or not cycles["offchip"] + cycles["link"]
        if gap["transfer"] >= 0:
            arrivals = [x for x in schedule["transfers"] if gap["start"] < x["end"] <= gap["end"]]
            needed = [x for x in arrivals if x["block"] in tile["reads"] or schedule["prefetch"] == 0]
            assert moved(found, gap["transfer"]) in [listed(schedule, x) for x in needed]


def check_transfers(found, schedule):
    """A buffer's port is a link that the transfers which fill or drain it use too, whatever their routes."""
    on_chip = {memory["name"] for memory in schedule["memories"]}
    ports = {link["name"] for link in schedule["links"] if link.get("memory") in on_chip}
    for lane in found["timeline"]["lanes"]:
        if lane["kind"] in ("link", "offchip") and lane["name"] not in ports:
            bars = [(x["start"], moved(found, x["transfer"])) for x in rows_of(lane["bars"]) if x["transfer"] >= 0]
            own = [(x["start"], listed(schedule, x)) for x in schedule["transfers"] if lane["name"] in x["links"]]
            assert {repr(bar) for bar in bars} == {repr(transfer) for transfer in own}


@pytest.mark.parametrize("seeds", [range(8), range(8, 16)], ids=str)
def test_the_reasons_in_random_schedules_are_those_of_their_files(seeds):
    for scme in filter(None, map(random_scme, seeds)):
        found, schedule = stream_sim.analyze(scme)["solutions"][0], scme.schedule.as_dict()
        for check in (check_contents, check_gaps, check_transfers):
            check(found, schedule)


@pytest.fixture(scope="module")
def halting():
    """256 tiles, and with no prefetch the core waits before each, and after the last."""
    mapping = on(("*", [0], {"tile": {"OY": 1, "OX": 2}}), stacks="all", prefetch=0)
    return stream_sim.evaluate(chain(("a", 16, 3), ("b", 16, 1)), chip(), mapping)


@pytest.mark.parametrize("most", [4, 60])
def test_aggregated_contents_are_true_at_the_moments_that_they_name(halting, monkeypatch, most):
    monkeypatch.setattr(timelines, "MOST_CHANGES", most)
    found = stream_sim.analyze(halting)["solutions"][0]
    [use] = found["memory"]
    assert len(use["moments"]) == 1 or len(use["contents"]["cycle"]) <= most
    check_contents(found, halting.schedule.as_dict())


def test_gaps_are_not_cut_at_200_and_a_cut_keeps_the_longest(monkeypatch):
    scme = stream_sim.evaluate(chain(("a", 16, 1)), chip(), on(("a", [0], {"tile": {"OY": 1, "OX": 1}}), prefetch=0))
    whole = stream_sim.analyze(scme, idle_threshold_us=0)["solutions"][0]
    assert len(whole["gaps"]) == whole["gaps_over_threshold"] == 16 * 16 + 1
    monkeypatch.setattr(gaps, "MOST_GAPS", 1)
    cut = stream_sim.analyze(scme, idle_threshold_us=0)["solutions"][0]
    assert (cut["idle"]["gaps"]["start"], cut["gaps_over_threshold"]) == ([0], 257)  # it waits for the weights too


@pytest.mark.parametrize(
    ("bandwidth", "threshold_us"),
    [
        ("64 bit/cycle", 0.1),  # 1% of 10,528 ns
        ("6400 bit/cycle", 0.002),  # 6 + 3 cycles of loads are the longest gap, and half of that is 4.5 ns
    ],
)
def test_the_threshold_follows_the_run(bandwidth, threshold_us):
    hardware = chip(offchip={"bandwidth": bandwidth, "energy": "1 pJ/bit"})
    report = stream_sim.analyze(stream_sim.evaluate(chain(("a", 16, 3)), hardware, on(("a", [0]))))
    assert (report["idle_threshold_us"], len(report["solutions"][0]["gaps"])) == (threshold_us, 2)


@pytest.mark.parametrize(
    "keys", [("transfers", "tensor"), ("idle", "gaps", "transfer"), ("memory", 0, "contents", "tensor")]
)
def test_an_index_that_leads_nowhere_is_refused(halting, tmp_path, keys):
    report = stream_sim.analyze(halting)
    column = report["solutions"][0]
    for key in keys:
        column = column[key]
    column[0] = 10_000
    (tmp_path / "report.json").write_text(json.dumps(report), encoding="utf-8")
    with pytest.raises(InputError, match="damaged"):
        stream_sim.analyze(tmp_path / "report.json")
