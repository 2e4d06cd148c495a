"""Turns the kernel's arrays into a `Schedule`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from stream_sim.engine.cost.operation import CARRIED
from stream_sim.engine.schedule.header import header_of
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.packing import pack
from stream_sim.engine.schedule.simulator import Outcome, Simulator
from stream_sim.engine.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.engine.tiling.tiler import READ, WRITE, Tiling
from stream_sim.support.jit import INDEX, NONE, NUMBER, Array


def record(ledger: Ledger, stream: dict[str, Any] | None = None) -> Schedule:
    """Its outcome must have kept its ranges. `stream` has further keys of the header."""
    simulator, outcome, filled, carriers = ledger.simulator, ledger.outcome, ledger.filled, ledger.carriers
    tiling, run, residencies = outcome.tiling, outcome.run, outcome.residencies.residencies
    by_start = outcome.order[np.argsort(run.tiles["start"][outcome.order], kind="stable")]
    carriers = carriers[np.argsort(run.residencies["start"][carriers], kind="stable")]
    row_of = np.full(len(by_start) + len(residencies) + 1, NONE, INDEX)  # of each event; the last stands for NONE
    row_of[np.concatenate([by_start, len(by_start) + carriers])] = np.arange(len(by_start) + len(carriers))

    transfer_of = row_of[len(by_start) + run.residencies["carrier"][filled]] - len(by_start)
    targets = table(
        transfer=transfer_of, memory=residencies["memory"][filled], tile=row_of[residencies["tile"][filled]]
    )
    targets = targets[np.argsort(transfer_of, kind="stable")]
    demands = ledger.demands
    routes, route = _routes(demands[demands["is_hop"]], len(by_start) + carriers)
    demands = demands[demands["cycles"] > 0]
    transfers = table(
        block=residencies["block"][carriers],
        source=residencies["memory"][residencies["source"][carriers]],
        route=route,
        start=run.residencies["start"][carriers],
        end=run.residencies["filled"][carriers],
        energy_pj=ledger.event_pj[len(by_start) + carriers],
        cause=row_of[run.residencies["cause"][carriers]],
        sent=run.residencies["sent"][carriers],
        stripes=run.residencies["stripes"][carriers],
    )
    frames, blocks = outcome.frames, _blocks(simulator, outcome)

    exists = ~(tiling.blocks["is_hidden"] & (tiling.blocks["writer"] == NONE))
    number_of = (exists.cumsum() - 1).astype(INDEX)

    def renumbered(rows: Table) -> Table:
        rows["block"] = number_of[rows["block"]]
        return rows

    def tables() -> Iterator[tuple[str, Table]]:
        """One at a time, as they are large."""
        yield from {"blocks": blocks[exists], "transfers": renumbered(transfers), "targets": targets}.items()
        yield "tiles", _tiles(ledger, row_of)[by_start]
        yield "accesses", renumbered(_accesses(tiling, row_of))
        yield "demands", table(event=row_of[demands["event"]], resource=demands["resource"], cycles=demands["cycles"])
        yield "residencies", renumbered(_residencies(simulator, outcome))
        yield "gated", ledger.gated(0, outcome.figures.latency_cycles)
        if frames:
            yield "event_frames", table(frame=ledger.event_frames[np.append(by_start, len(by_start) + carriers)])
            yield "block_frames", table(frame=frames.block_frames[exists])

    return Schedule(header_of(ledger) | (stream or {}), routes, pack(tables()))


def _accesses(tiling: Tiling, row_of: Array) -> Table:
    accesses, tiles = tiling.accesses, tiling.tiles
    tile_of = np.repeat(row_of[: len(tiles)], tiles["end_access"] - tiles["first_access"])
    return table(
        tile=tile_of,
        block=accesses["block"],
        reads=accesses["mode"] != WRITE,
        writes=accesses["mode"] != READ,
        producer=row_of[accesses["producer"]],
    )[np.argsort(tile_of, kind="stable")]


def _routes(hops: Array, events: Array) -> tuple[list[list[int]], Array]:
    """The lists of links that transfers cross, and which of them each of these does."""
    firsts = np.flatnonzero(np.diff(hops["event"], prepend=NONE))  # the hops of one transfer lie together
    links, edges = hops["resource"].tobytes(), (INDEX().itemsize * np.append(firsts, len(hops))).tolist()
    numbers: dict[bytes, int] = {}
    route_of = np.empty(events.max(initial=0) + 1, INDEX)
    route_of[hops["event"][firsts]] = [numbers.setdefault(links[a:b], len(numbers)) for a, b in pairwise(edges)]
    return [np.frombuffer(route, INDEX).tolist() for route in numbers], route_of[events]


def _tiles(ledger: Ledger, row_of: Array) -> Table:
    simulator, outcome = ledger.simulator, ledger.outcome
    job, ranges = outcome.tiled.job, outcome.tiled.layout.loop_ranges
    tiles, runs = outcome.tiling.tiles, outcome.run.tiles
    costs = [cost for layer in job.layers for cost in layer.costs]
    port_cycles = np.frombuffer(b"".join(layer.port_cycles for layer in job.layers), NUMBER)
    return table(
        layer=outcome.tiling.partitions["layer"][tiles["partition"]],
        core=np.where(tiles["core"] == len(simulator.accelerator.cores), HOST, tiles["core"]),
        ranges=ranges[outcome.frames.tile_origins] if outcome.frames else ranges,
        start=runs["start"],
        end=runs["end"],
        port_cycles=port_cycles.reshape(len(costs), simulator.machine.core_ports.shape[1])[runs["cost"]],
        ideal_cycles=np.array([cost.ideal_cycles for cost in costs])[runs["cost"]],
        energy_pj=ledger.event_pj[: len(tiles)],
        cause=row_of[runs["cause"]],
        cycles=np.array([cost.cycles for cost in costs])[runs["cost"]],
        keeps_weights=runs["cost"] % 2 == 1,
        launched=runs["launched"],
    )


def _residencies(simulator: Simulator, outcome: Outcome) -> Table:
    residencies, runs = outcome.residencies.residencies, outcome.run.residencies
    residencies = table(
        block=residencies["block"],
        memory=residencies["memory"],
        start=runs["start"],
        end=runs["end"],
        is_preloaded=residencies["is_original"],
    )
    return residencies[residencies["memory"] < simulator.on_chip_count]


def _blocks(simulator: Simulator, outcome: Outcome) -> Table:
    tiling = outcome.frames.base if outcome.frames else outcome.tiling
    blocks, layout, tensors = tiling.blocks, outcome.tiled.layout, simulator.nests.tensors
    box = np.zeros((len(blocks), tensors["rank"].max(), 2), INDEX)
    cells = np.flatnonzero(~blocks["is_partial"])
    owner = blocks["tensor"][cells]
    for axis in range(box.shape[1]):
        has_axis = tensors["rank"][owner] > axis
        cells, owner = cells[has_axis], owner[has_axis]
        grid_axis = layout.grid_axes[tensors["first_axis"][owner] + axis]
        cell = (cells - layout.grids["first_block"][owner]) // grid_axis["stride"] % grid_axis["cells"]
        box[cells, axis] = outcome.tiled.cuts[(grid_axis["first_cut"] + cell)[:, None] + [0, 1]]
    # A block of partial sums spans the finished blocks of its last reader: from the first to the last.
    partials = np.flatnonzero(blocks["is_partial"] & ~blocks["is_hidden"])
    finished = np.flatnonzero((blocks["writer"] != NONE) & ~blocks["is_partial"])
    first_written = np.full(len(tiling.tiles), len(blocks))
    last_written = np.zeros(len(tiling.tiles), int)
    np.minimum.at(first_written, blocks["writer"][finished], finished)
    np.maximum.at(last_written, blocks["writer"][finished], finished)
    box[partials, :, 0] = box[first_written[blocks["reader"][partials]], :, 0]
    box[partials, :, 1] = box[last_written[blocks["reader"][partials]], :, 1]
    carried = partials[~blocks["is_scratch"][partials]]
    writers = tiling.partitions["layer"][tiling.tiles["partition"][blocks["reader"][carried]]]
    carried = carried[simulator.nests.layers["is_online"][writers]]
    box[carried, tensors["rank"][blocks["tensor"][carried]] - 1] = 0, CARRIED
    rows = table(
        tensor=blocks["tensor"],
        box=box,
        bits=blocks["bits"],
        burst_bits=tiling.burst_bits[: len(blocks)] if len(tiling.burst_bits) else blocks["bits"],
        is_partial=blocks["is_partial"],
        is_scratch=blocks["is_scratch"],
    )
    return rows[outcome.frames.block_origins] if outcome.frames else rows
