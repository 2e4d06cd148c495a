"""Limits, stopping, starting points and preloads."""

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim import InputError
from stream_sim.checker import check_schedule
from stream_sim.utils import load_scme, save_scme

MODEL = chain(("a", 16, 3), ("b", 32, 1), ("c", 8, 3))
CHIP = chip(3, size="6 KiB", links=[{"ring": [0, 1, 2], "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}])
WEIGHT_BITS, INPUT_BITS = 8 * (16 * 16 * 9 + 32 * 16 + 8 * 32 * 9), 8 * 16 * 16 * 16


def explore(**options):
    return stream_sim.explore(MODEL, CHIP, **{"evaluations": 300} | options)


@pytest.mark.parametrize(
    ("limit", "attribute", "most"),
    [
        ({"max_latency": "8 us"}, "latency", 8_000),
        ({"max_energy": "2 uJ"}, "energy", 2e6),
        ({"max_memory": "9 KiB"}, "peak_memory_bits", 9 * 8192),
        ({"max_memory": 70_000}, "peak_memory_bits", 70_000),
    ],
)
def test_every_solution_keeps_a_limit_that_the_free_front_breaks(limit, attribute, most):
    objectives = "latency,energy,memory"
    assert max(getattr(scme, attribute) for scme in explore(objectives=objectives)) > most
    front = explore(objectives=objectives, **limit)
    assert max(getattr(scme, attribute) for scme in front) <= most
    assert any("Every solution takes at most" in note for note in front[0].assumptions)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"max_latency": 100}, "no plan can keep to 100 cycles. The lower bound is"),
        ({"max_memory": "2 B"}, r"none of \d+ plans keeps all the limits. The closest takes .* against 16 bits"),
        ({"max_energy": "3 ms"}, 'max_energy: "ms" is not a unit of energy'),
        ({"max_latency": -1}, "max_latency: -1 will not do"),
        ({"max_latency": "nan"}, "will not do"),
    ],
)
def test_a_limit_that_cannot_be_kept_or_read_is_named(limit, message):
    with pytest.raises(InputError, match=message):
        explore(**limit)


def test_the_search_finds_a_plan_that_fits_offchip_where_the_default_does_not():
    # Beside the weights, the input and the output, there is no room to spill.
    dram = {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit", "size": f"{WEIGHT_BITS + INPUT_BITS + 8 * 2048} bit"}
    hardware = chip(size="9 KiB", offchip=dram)
    with pytest.raises(InputError, match="does not fit off-chip"):
        stream_sim.evaluate(MODEL, hardware)
    assert check_schedule(stream_sim.explore(MODEL, hardware, evaluations=300)[0].schedule.as_dict()) == []


def test_stagnation_ends_the_search():
    search = explore(evaluations=10**6, patience=40)[0].search
    assert search.ending == "stagnation"
    assert search.evaluations < 2_000


def test_the_history_falls_to_the_ends_of_the_front():
    front = explore()
    counts, latencies, energies = zip(*front[0].search.history, strict=True)
    assert (counts[0], latencies[0]) == (1, stream_sim.evaluate(MODEL, CHIP).latency)
    assert list(latencies) == sorted(latencies, reverse=True)
    assert (latencies[-1], energies[-1]) == (front[0].latency, pytest.approx(front[-1].energy))


def test_a_resumed_search_begins_with_the_saved_front(tmp_path):
    first = explore()
    save_scme(first, tmp_path / "hall_of_fame.pickle")
    assert load_scme(tmp_path / "hall_of_fame.pickle")[0].search == first[0].search
    for saved in (first, tmp_path, tmp_path / "hall_of_fame.pickle"):
        again = explore(resume=saved, evaluations=1, seed=9)
        assert [(s.latency, s.energy) for s in again] == [(s.latency, s.energy) for s in first]


def test_a_front_of_another_network_is_refused():
    with pytest.raises(InputError, match="other layers or sizes"):
        stream_sim.explore(chain(("a", 16, 3)), CHIP, resume=explore(evaluations=1))


def test_a_baseline_seeds_the_search_and_stands_beside_the_front():
    good = explore()[0]
    front = explore(baseline=good.mapping, evaluations=2)
    assert front[0].search.baseline == (good.latency, good.energy, good.peak_memory_bits)
    assert front[0].latency == good.latency < stream_sim.evaluate(MODEL, CHIP).latency


def test_a_baseline_outside_the_mapping_is_shown_but_is_no_solution():
    elsewhere = on(("*", [2]))
    front = explore(mapping={"layers": [{"match": "*", "cores": [0]}]}, baseline=elsewhere, evaluations=20)
    assert front[0].search.baseline[0] == stream_sim.evaluate(MODEL, CHIP, elsewhere).latency
    assert {core for scme in front for cores in scme.allocation.values() for core in cores} == {0}


def test_weights_are_preloaded_where_they_fit():
    assert stream_sim.evaluate(MODEL, chip(), preload=True).offchip_read_bits == INPUT_BITS
    front = stream_sim.explore(MODEL, chip(size="4 KiB"), preload=True, evaluations=300)
    preloaded = [rule.preload for rule in front[-1].mapping.rules]
    assert any(preloaded)
    assert not all(preloaded)  # they are 5,120 B
    assert check_schedule(front[-1].schedule.as_dict()) == []
    assert front[-1].energy_gap >= 1


def test_unlike_cores_get_shares_in_proportion_to_their_speed():
    hardware = chip(offchip={"bandwidth": "65536 bit/cycle", "energy": "0 pJ/bit"})
    hardware["core_types"]["slow"] = hardware["core_types"]["matrix"] | {"array": {"rows": 8, "cols": 2}}
    hardware["cores"] = ["matrix", "slow"]
    best = stream_sim.explore(chain(("a", 16, 1), side=20), hardware, objectives="latency", evaluations=50)[0]
    assert best.latency <= 16 * 16 * 400 / (64 + 16) + 5


def test_fused_rows_keep_only_their_line_buffers():
    model, side = chain(("a", 16, 3), ("b", 16, 3), ("c", 16, 3), side=128), 128
    # Two lines for each kernel, a third for the one that runs, and the line that it writes.
    line_buffers = 8 * (16 * side * (3 * 2 + 1 + 1) + 3 * 16 * 16 * 9)
    for size in ("32 KiB", "16 MiB"):
        best = stream_sim.explore(model, chip(size=size), objectives="memory", fusion="all", evaluations=14)[0]
        assert best.peak_memory_bits == pytest.approx(line_buffers, rel=0.2)
