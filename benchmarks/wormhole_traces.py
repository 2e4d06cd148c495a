"""Replays the NoC traces of a Wormhole through `simulate_traffic`, from stated facts alone: nothing is fitted."""

import json
import statistics
from collections import defaultdict
from typing import Any

from peers import from_shared
from scipy.stats import spearmanr

import stream_sim

COLUMNS, ROWS = 10, 12


def wormhole() -> dict[str, Any]:
    """Two one-way tori. NoC 0 goes right and then down, and NoC 1 up and then left. The rest plays no part."""
    grid = [[COLUMNS * y + x for x in range(COLUMNS)] for y in range(ROWS)]
    noc = {"one_way": True, "bandwidth": "32 B/cycle", "interface": "32 B/cycle", "latency": "9 cycles"}
    memory = {"name": "l1", "size": "1464 KiB", "holds": ["inputs", "weights", "outputs"], "energy": "0 pJ/bit"}
    memory |= {"read_bandwidth": "80 B/cycle", "write_bandwidth": "64 B/cycle"}
    return {
        "clock": "1 GHz",
        "offchip": {"bandwidth": "24 GB/s", "energy": "0 pJ/bit"},
        "core_types": {"tensix": {"array": {"lanes": 2048}, "op_energy": "0 pJ", "memories": [memory]}},
        "cores": [{"type": "tensix", "count": COLUMNS * ROWS}],
        "links": [
            noc | {"network": "noc0", "torus": grid, "routing": "xy"},
            noc | {"network": "noc1", "torus": [row[::-1] for row in grid[::-1]], "routing": "yx"},
        ],
    }


def transfers_of(trace: dict[str, Any], by_noc: bool) -> list[dict[str, Any]]:
    """One for each packet. A receiver issues a read every median gap, through its flows as listed.

    In the source's raw traces, it has a processor for each NoC, and the two issue side by side: that is `by_noc`.
    """
    issued: dict[tuple[int, int], int] = defaultdict(int)
    transfers = []
    for from_x, from_y, to_x, to_y, noc, packets in trace["flows"]:
        source, target = COLUMNS * from_y + from_x, COLUMNS * to_y + to_x
        packet = {"source": source, "target": target, "bits": 8 * trace["packet_bytes"], "network": f"noc{noc}"}
        for _ in range(packets):
            transfers.append(packet | {"start": issued[target, noc * by_noc] * trace["median_issue_gap"]})
            issued[target, noc * by_noc] += 1
    return transfers


def replay(traces: list[dict[str, Any]], by_noc: bool) -> list[int]:
    return [max(stream_sim.simulate_traffic(wormhole(), transfers_of(trace, by_noc))) for trace in traces]


def figures(modelled: list[int], traces: list[dict[str, Any]]) -> tuple[float, float, float]:
    """The mean error, the bias, and Spearman's rank correlation."""
    measured = [trace["transfer_cycles"] for trace in traces]
    errors = [ours / theirs - 1 for ours, theirs in zip(modelled, measured, strict=True)]
    return statistics.mean(map(abs, errors)), statistics.mean(errors), float(spearmanr(modelled, measured).statistic)


if __name__ == "__main__":
    traces = json.loads(from_shared("silicon/wormhole/traces.json").read_text("utf-8"))
    print(f"| over {len(traces)} traces, a read each gap | mean error | bias | Spearman |\n|---|---|---|---|")
    for name, by_noc in (("on each NoC", True), ("on one NoC at a time", False)):
        print("| {} | {:.1%} | {:+.1%} | {:.3f} |".format(name, *figures(replay(traces, by_noc), traces)))
