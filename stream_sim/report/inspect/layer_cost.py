"""One tile of one layer on one core: its loop nest, its accesses, and why it is not faster."""

import math
from dataclasses import dataclass
from typing import Any

from stream_sim.engine.cost.issue import Issue
from stream_sim.engine.cost.loop_nest import LoopNest, loop_name
from stream_sim.engine.cost.model import FlowTraffic, NestCost
from stream_sim.engine.cost.operation import Operation, flattened_extents
from stream_sim.engine.cost.sparsity import least_shares
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import Extents
from stream_sim.report.records.solution import LoopLine

_NOTABLE = 0.005  # as a share of the cycles


@dataclass(frozen=True, repr=False)
class LayerCost:
    layer: str
    core: int
    core_type: CoreType
    tile: dict[str, int]
    tile_count: int  # of the layer, on all its cores
    cycles: int
    steps: int
    energy_pj: float
    network_energy_pj: float  # the part of it that multicast and reduction take
    utilization: float  # operations, over PEs times cycles
    nest: dict[str, Any]  # shaped like the file
    accesses: dict[tuple[str, str, str], FlowTraffic]  # by memory, operand and flow
    room_bits: dict[str, int]  # in one instance of each inner memory
    reasons: list[str]
    assumptions: list[str]

    def __repr__(self) -> str:
        return f"<LayerCost {self.layer} on core {self.core}: {self.cycles:,} cycles, {self.energy_pj:.4g} pJ>"


def loop_lines(nest: dict[str, Any]) -> list[LoopLine]:
    """Outermost first. Each `loop` has the operands `held` in a memory from there inward."""
    lanes = [f"{loop} x {n} on {name}" for name, loops in nest["spatial"].items() for loop, n in loops.items()]
    loops = [f"in parallel: {', '.join(lanes) or 'nothing'}"]
    loops += [f"for {loop} in range({trips})" for entry in nest["temporal"] for loop, trips in entry.items()]
    lines: list[LoopLine] = [{"loop": loop, "held": []} for loop in loops]
    for operand, levels in nest["levels"].items():
        for memory, level in levels.items():
            twice = " (twice)" * (memory in nest["double_buffered"].get(operand, ()))
            lines[level]["held"].append(f"{operand} in {memory}{twice}")
    return lines[::-1]


def utilization_of(operation: Operation, core: CoreType, extents: Extents, cycles: int) -> float:
    """`cycles` are the chip's. Operations that the core skips do not count. A user's model may beat the array."""
    busy = math.prod(extents) * operation.ops_on(core) * core.cycles_per_op * least_shares(operation, core)[0]
    return min(busy / (core.pe_count * cycles * core.clock_ratio), 1.0)


def special_notes(operation: Operation, core: CoreType) -> list[str]:
    """On all that a tile's cost has beside its loop nest."""
    (time, energy), ratio = least_shares(operation, core), core.clock_ratio
    notes = {
        f'The cost model "{core.cost_model}" prices this tile.': core.cost_model,
        "Its energy includes that of the macro's rows, columns and converters.": core.macro,
        f"The core skips zeros, which leaves {time:.0%} of the operations, and waits for its busiest lane.": time < 1,
        f"Zeros are gated, so {energy:.0%} of the operations take energy.": energy < time,
        f"The core has {ratio:.4g} cycles in one of the chip. Its waits are in its own.": ratio != 1,
    }
    return [note for note, applies in notes.items() if applies]


def reasons_for(
    nest: LoopNest, cost: NestCost, core: CoreType, extents: Extents, issue: Issue, ports: list[str]
) -> list[str]:
    """Where the PEs' cycles go: to idle lanes, to loops that do not divide, and to waiting."""
    reasons, extents = [], flattened_extents(extents, nest.groups)
    for (name, size), factors in zip(core.array, nest.factors.tolist(), strict=True):
        if (used := math.prod(factors)) < size:
            loops = [f"{loop_name(n, nest.groups)} = {extents[n]}" for n, lanes in enumerate(factors) if lanes > 1]
            if loops:
                reasons.append(
                    f"{name} unrolls {' and '.join(loops)}, on {used} of its {size} lanes ({used / size:.0%})."
                )
            else:
                reasons.append(f"{name} unrolls nothing in this tile, so {size - 1} of its {size} lanes are idle.")
    for loop, (extent, lanes) in enumerate(zip(extents, nest.factors.prod(axis=0).tolist(), strict=True)):
        if extent % lanes:
            share = extent / (lanes * math.ceil(extent / lanes))
            reasons.append(
                f"{loop_name(loop, nest.groups)} = {extent} does not divide by its {lanes} lanes ({share:.0%})."
            )
    waits = cost.cycles - issue.steps - core.tile_overhead_cycles
    if waits > _NOTABLE * cost.cycles and not cost.port_cycles:
        reasons.append(f"The array waits {waits:,} cycles ({waits / cost.cycles:.0%}).")
    elif waits > _NOTABLE * cost.cycles:
        busy, port = max(zip(cost.port_cycles, ports, strict=True))
        causes = ["bursts that no second buffer hides"] * (busy > 0) + ["its own fill and drain"] * bool(core.systolic)
        cause = "its busiest port" if busy > 0.9 * cost.cycles else " and ".join(causes)
        reasons.append(f"The array waits {waits:,} cycles ({waits / cost.cycles:.0%}) for {cause}.")
        if busy:
            reasons.append(f"The busiest port is {port}, for {busy / cost.cycles:.0%} of the cycles.")
    cycles = issue.cycles_beside(cost.cycles, core)
    for what, own in (
        ("Instructions leave the array idle for", issue.bubbles),
        ("The work on each row and result takes", issue.finishing),
        ("The post-processing unit needs", issue.post_processing * (issue.post_processing > issue.steps)),
    ):
        if own > _NOTABLE * cycles:
            reasons.append(f"{what} {own:,} cycles ({own / cycles:.0%}).")
    if core.tile_overhead_cycles > _NOTABLE * cost.cycles:
        reasons.append(f"Each tile has {core.tile_overhead_cycles:,} cycles of overhead.")
    return (reasons or ["Every PE works in nearly every cycle."]) + _mode_note(core)


def _mode_note(core: CoreType) -> list[str]:
    if core.mode is None or core.mode.speed == 1:
        return []
    if core.mode.along is None:
        return [f"At these bit widths, an operation takes {core.cycles_per_op} cycles."]
    return [f"At these bit widths, each PE is {core.mode.speed:g} lanes of {core.mode.along}."]
