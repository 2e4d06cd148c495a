"""A resource of each kind may be full, and no more than full."""

import random
from functools import partial
from itertools import product

import pytest
from checker_flows import engine, one_port, pair, striped, with_host
from checker_schedules import LOAD_SHARED, edited

from stream_sim.checker import check_schedule
from stream_sim.checker.resources import Demand, missed_deadlines

OVER_THE_BUS = ("dram", ["shared"], ["port", "bus"], 15.25)
IN_BURSTS = ("dram", ["a0"], ["port"], 4 * 10 + 5)

# Two blocks of 16 bits: the schedule, its edits, the cycles that both need together, their delay, and the resource.
FULL = {
    "off-chip port": (pair, {}, 32 // 8, 1, "link port"),
    "bursts": (partial(pair, route=IN_BURSTS), {"offchip.0.burst_bits": 64}, 128 // 8, 1, "link port"),
    "link": (partial(pair, route=LOAD_SHARED), {"links.1.bits_per_cycle": 2}, 32 // 2, 3, "link 0>1"),
    "bus": (partial(pair, route=OVER_THE_BUS), {}, 10, 1, "link bus"),
    "halves of a cycle": (pair, {"links.0.bits_per_cycle": 32 / 7}, 7, 1, "link port"),
    "link under two stripes": (striped, {}, 32 // 8, 4, "link 0>1"),
    "port under a stripe": (striped, {"links.5.bits_per_cycle": 1}, 16, 4, "link far"),
    "memory port": (pair, {"memories.0": one_port("rw", 4) | {"has_free_flows": True}}, 32 // 4, 1, "port rw"),
    "issue logic": (pair, engine(setup=5, interval=7), 2 * 7, 6, "the issue logic of dma"),
    # 4 requests take 1 cycle each, and wait 9 for their answers.
    "request slots": (pair, engine(outstanding=2) | {"links.0.latency_cycles": 9}, 20, 9, "the request slots of dma"),
    "host's port": (with_host, {}, (32 + 32 + 8) // 8, 1, "link port"),
}


@pytest.mark.parametrize("kind", FULL)
def test_a_resource_may_be_full_but_not_overbooked(kind):
    build, edits, cycles, delay, resource = FULL[kind]
    assert check_schedule(edited(partial(build, cycles, delay), edits)) == []
    (found,) = check_schedule(edited(partial(build, cycles - 1, delay), edits))
    assert found.rule == "bandwidth"
    assert f"of {resource}, but is 1 short" in found.message


def test_requests_in_flight_shorten_the_delay_but_not_the_time_alone():
    """One slot, and 2 requests of 1 + 9 cycles: 20 cycles of the slot, and 4 + 9 + 2 + 9 to arrive."""

    def faults(sent, delay):
        edits = engine(setup=4, outstanding=1) | {"links.0.latency_cycles": 9}
        found = check_schedule(edited(partial(pair, sent, delay), edits))
        return {each.message.partition(" should ")[2] for each in found if each.rule == "transfer-duration"}

    assert faults(20, 4) == faults(20, 13) == set()
    assert faults(20, 3) == {"take at least 24 cycles"}
    assert faults(19, 5) == {"take at least 20 cycles to be sent"}
    assert faults(20, 14) == {"end at most 13 cycles after it is sent"}


def test_deadlines_are_missed_exactly_if_some_window_is_overfull():
    rng, outcomes = random.Random(0), set()
    for _ in range(1000):
        thirds = [(*sorted(rng.choices(range(10), k=2)), rng.randint(0, 9)) for _ in range(rng.randint(1, 5))]
        overfull = any(
            sum(count for start, end, count in thirds if low <= start and end <= high) > 3 * (high - low)
            for low, high in product(range(10), repeat=2)
            if low <= high
        )
        demands = [Demand(start, end, count / 3, None) for start, end, count in thirds]
        assert bool(list(missed_deadlines(demands))) == overfull
        outcomes.add(overfull)
    assert outcomes == {True, False}


@pytest.mark.parametrize("start", [0, 10**15])
def test_slack_neither_runs_out_nor_adds_up(start):
    tenths = [Demand(start, start + 2000, 0.1, None)] * 20_000
    assert list(missed_deadlines(tenths)) == []
    ((_, short),) = missed_deadlines([*tenths, Demand(start, start + 2000, 1e-4, None)])
    assert short == pytest.approx(1e-4, rel=0.05)
