"""The scheduler's times against those of a toy that plays the same decisions one cycle at a time."""

from random import Random

import pytest
from queue_toy import Flow, play, toy_latency, transfer
from toys import chain, chip

import stream_sim

TOLERANCE = 0.03
RATES = [16, 24, 64, 100, 256]  # in bits a cycle


def random_dma(rng):
    limits = {"outstanding": rng.choice([None, 1, 4, 16]), "request_bits": rng.choice([256, 512])}
    return {"setup_cycles": rng.choice([0, 10]), "issue_interval_cycles": rng.choice([0, 0, 8, 30])} | limits


def dma_entry(dma):
    entry = {"setup": f"{dma['setup_cycles']} cycles", "issue_interval": f"{dma['issue_interval_cycles']} cycles"}
    limits = {"outstanding": dma["outstanding"], "request": f"{dma['request_bits']} bit"}
    return {"dma": entry | (limits if dma["outstanding"] else {})}


def wire(rate, latency):
    return {"bandwidth": f"{rate} bit/cycle", "latency": f"{latency} cycles"}


def random_system(seed):
    """A few layers on a few cores that contend for links, ports and engines."""
    rng = Random(seed)
    count = rng.randint(1, 4)
    cores = list(range(count))
    offchip = wire(rng.choice(RATES), rng.choice([0, 20, 100])) | {"energy": "10 pJ/bit", "ports": rng.randint(1, 2)}
    top = {"offchip": offchip | rng.choice([{}, {"burst": "32 B"}])}
    if count > 1:
        shape = rng.choice(["bus", "ring"]) if count > 2 else "between"
        top["links"] = [{shape: cores} | wire(rng.choice(RATES), rng.choice([0, 2, 10]))]
        top["offchip"] |= rng.choice([{}, {"cores": [0]}])
    if rng.random() < 0.25:
        sizes = {"size": f"{rng.choice([2, 16])} KiB", "energy": "1 pJ/bit"}
        top["buffers"] = [{"name": "l2", "cores": "all"} | sizes | wire(rng.choice(RATES), 5)]
    apart = {"read_bandwidth": "128 bit/cycle", "write_bandwidth": "64 bit/cycle"}
    memory = rng.choice([{}, apart, {"bandwidth": "256 bit/cycle"}, {"bandwidth": "1024 bit/cycle"}])
    core = dma_entry(random_dma(rng)) if rng.random() < 0.6 else {}
    hardware = chip(count, f"{rng.choice([1, 2, 4, 64])} KiB", core, memory, **top)

    layers = [(f"conv{n}", rng.choice([8, 16]), rng.choice([1, 1, 3])) for n in range(rng.randint(1, 3))]
    rules = []
    for name, _, _ in layers:
        parts = rng.choice([n for n in (1, 2, 4) if n <= count])
        split = {rng.choice(["OY", "K"]): parts} if parts > 1 else "none"
        tile = {"OY": rng.choice([1, 2, 4, 8])} | rng.choice([{}, {}, {"K": 8}, {"C": 8}])
        rules.append({"match": name, "cores": rng.sample(cores, parts), "split": split, "tile": tile})
    stacks = rng.choice(["none", [[name for name, _, _ in layers]]])
    mapping = {"stacks": stacks, "layers": rules, "prefetch": rng.choice([0, 1, 2, "unlimited"])}
    return stream_sim.evaluate(chain(*layers, side=8), hardware, mapping)


def random_traffic(seed, real_slots=False):
    """Our ends and the toy's, on a line of cores, where every route is the only one."""
    rng = Random(seed)
    count = rng.randint(2, 5)
    rates = [16, 32, 64, 256] if real_slots else RATES  # the toy frees a slot only between cycles
    hops = [(rng.choice(rates), rng.choice([0, 2, 20])) for _ in range(count - 1)]
    dma = random_dma(rng) if rng.random() < 0.6 else None
    links = [{"between": [n, n + 1]} | wire(*hop) for n, hop in enumerate(hops)]
    hardware = chip(count, core=dma and dma_entry(dma), links=links)
    moves, flows, slots = [], [], {} if real_slots else None
    for index in range(rng.randint(2, 16)):
        source, target = rng.sample(range(count), 2)
        bits, start = 512 * rng.choice([1, 2, 8, 32]), rng.choice([0, 0, rng.randrange(300)])
        moves.append({"source": source, "target": target, "bits": bits, "start": start})
        way = range(min(source, target), max(source, target))
        demands = {(n, source < target): bits / hops[n][0] for n in way}
        order = {"release": start, "urgency": (start, index), "queue": (source, target)}
        engine = dma and dma | {"name": target}
        flows.append(transfer(demands, bits, sum(hops[n][1] for n in way), engine, slots, **order))
    play(flows)
    return stream_sim.simulate_traffic(hardware, moves), [flow.end for flow in flows]


@pytest.mark.parametrize("seed", range(40))
def test_a_plan_takes_as_long_as_in_the_toy(seed):
    scme = random_system(seed)
    assert scme.latency == pytest.approx(toy_latency(scme.schedule.as_dict()), rel=TOLERANCE)


@pytest.mark.parametrize("seed", range(30))
def test_each_transfer_ends_when_it_does_in_the_toy(seed):
    ours, toy = random_traffic(seed)
    assert ours == pytest.approx(toy, rel=TOLERANCE)


def test_littles_law_is_close_to_real_slots_on_average():
    """Not in each case: real slots let a burst go at once, where the law spreads it out."""
    runs = [random_traffic(seed, real_slots=True) for seed in range(15)]
    assert sum(abs(max(ours) / max(toy) - 1) for ours, toy in runs) / len(runs) < TOLERANCE / 2


def test_the_toy_leaves_others_what_a_slow_link_cannot_use():
    flows = [transfer({"port": 25, "link": 100}, 1, 7, queue=0), transfer({"port": 75}, 1, 7, queue=1, urgency=1)]
    play(flows)
    assert [flow.end for flow in flows] == [107, 107]


def test_the_toy_gives_a_tile_half_of_its_port():
    tile, move = Flow({"port": 100}, cycles=100), transfer({"port": 20}, 1, 0)
    play([tile, move])
    assert (move.end, tile.end) == (40, 120)


@pytest.mark.parametrize("slots", [None, {}])
def test_the_toy_waits_for_each_round_of_requests(slots):
    """64 requests of one cycle, 16 at a time: the fourth round begins after 3 times 121 cycles."""
    dma = {"name": "dma", "setup_cycles": 0, "issue_interval_cycles": 0, "outstanding": 16, "request_bits": 512}
    play([flow := transfer({"port": 64}, 64 * 512, 120, dma, slots)])
    assert flow.end == 3 * 121 + 16 + 120
