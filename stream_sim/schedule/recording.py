"""Turns the kernel's arrays into a `Schedule`."""

from typing import Any

import numpy as np

from stream_sim.jit import INDEX, NONE, Array
from stream_sim.loops import ROLES
from stream_sim.mapping.constraints import able_cores
from stream_sim.schedule.simulator import Job, Outcome, Simulator
from stream_sim.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.tiling.nests import output_boxes
from stream_sim.tiling.tiler import READ, WRITE
from stream_sim.workload.model import Operand


def record(simulator: Simulator, job: Job, outcome: Outcome) -> Schedule:
    """`outcome` must have kept its ranges."""
    tiling, run, copies = outcome.tiling, outcome.run, outcome.copies.copies
    by_start = outcome.order[np.argsort(run.tiles["start"][outcome.order], kind="stable")]
    filled = np.flatnonzero(run.copies["route"] != NONE)
    carriers = filled[run.copies["carrier"][filled] == filled]
    carriers = carriers[np.argsort(run.copies["start"][carriers], kind="stable")]
    row_of = np.full(len(by_start) + len(copies) + 1, NONE, INDEX)  # of each event; the last stands for NONE
    row_of[np.concatenate([by_start, len(by_start) + carriers])] = np.arange(len(by_start) + len(carriers))

    transfer_of = row_of[len(by_start) + run.copies["carrier"][filled]] - len(by_start)
    targets = table(transfer=transfer_of, memory=copies["place"][filled], tile=row_of[copies["tile"][filled]])
    targets = targets[np.argsort(transfer_of, kind="stable")]
    used_routes, route = np.unique(run.copies["route"][carriers], return_inverse=True)
    machine = simulator.machine
    routes = [machine.hops[r["first_hop"] : r["end_hop"]].tolist() for r in machine.routes[used_routes]]
    transfers = table(
        block=copies["block"][carriers],
        source=copies["place"][copies["source"][carriers]],
        route=route.astype(INDEX),
        start=run.copies["start"][carriers],
        end=run.copies["filled"][carriers],
        energy_pj=np.zeros(len(carriers)),
        cause=row_of[run.copies["cause"][carriers]],
    )
    transfers["energy_pj"] = copies["bits"][carriers] * _pj_per_bit(simulator, transfers, targets, routes)

    accesses = tiling.accesses
    tile_of = np.repeat(row_of[: len(by_start)], tiling.tiles["end_access"] - tiling.tiles["first_access"])
    tables = {
        "tiles": _tiles(simulator, job, outcome, row_of)[by_start],
        "accesses": table(
            tile=tile_of,
            block=accesses["block"],
            reads=accesses["mode"] != WRITE,
            writes=accesses["mode"] != READ,
            producer=row_of[accesses["producer"]],
        )[np.argsort(tile_of, kind="stable")],
        "blocks": _blocks(simulator, outcome),
        "transfers": transfers,
        "targets": targets,
        "residencies": _residencies(simulator, outcome),
    }
    return Schedule.from_tables(_header(simulator, job, outcome), routes, tables)


def _tiles(simulator: Simulator, job: Job, outcome: Outcome, row_of: Array) -> Table:
    tiles, runs = outcome.tiling.tiles, outcome.run.tiles
    costs = [cost for layer in job.layers for cost in layer.costs]
    return table(
        layer=outcome.tiling.parts["layer"][tiles["part"]],
        core=np.where(tiles["core"] == len(simulator.accelerator.cores), HOST, tiles["core"]),
        ranges=outcome.layout.loop_ranges,
        start=runs["start"],
        end=runs["start"] + np.array([cost.cycles for cost in costs])[tiles["shape_index"]],
        ideal_cycles=np.array([cost.ideal_cycles for cost in costs])[tiles["shape_index"]],
        energy_pj=np.array([cost.energy_pj for cost in costs])[tiles["shape_index"]],
        cause=row_of[runs["cause"]],
    )


def _pj_per_bit(simulator: Simulator, transfers: Table, targets: Table, routes: list[list[int]]) -> Array:
    links, places = simulator.accelerator.links, simulator.places
    read = np.array([place.read_pj_per_bit for place in places])[transfers["source"]]
    crossed = np.array([sum(links[link].pj_per_bit for link in route) for route in routes])[transfers["route"]]
    written = np.array([place.write_pj_per_bit for place in places])[targets["memory"]]
    return read + crossed + np.bincount(targets["transfer"], written, len(transfers))


def _residencies(simulator: Simulator, outcome: Outcome) -> Table:
    copies, runs, accesses = outcome.copies.copies, outcome.run.copies, outcome.tiling.accesses
    is_preloaded = copies["source"] == NONE
    is_preloaded[outcome.copies.uses["copy_index"][accesses["mode"] == WRITE]] = False
    stays = table(
        block=copies["block"],
        memory=copies["place"],
        start=runs["start"],
        end=runs["end"],
        is_preloaded=is_preloaded,
    )
    return stays[copies["place"] < len(simulator.places) - 1]


def _blocks(simulator: Simulator, outcome: Outcome) -> Table:
    blocks, layout, tensors = outcome.tiling.blocks, outcome.layout, simulator.nests.tensors
    box = np.zeros((len(blocks), tensors["rank"].max(), 2), INDEX)
    cells = np.flatnonzero(~blocks["is_partial"])
    owner = blocks["tensor"][cells]
    for axis in range(box.shape[1]):
        has_axis = tensors["rank"][owner] > axis
        cells, owner = cells[has_axis], owner[has_axis]
        grid_axis = layout.grid_axes[tensors["first_axis"][owner] + axis]
        cell = (cells - layout.grids["first_block"][owner]) // grid_axis["stride"] % grid_axis["cells"]
        box[cells, axis] = outcome.cuts[(grid_axis["first_cut"] + cell)[:, None] + [0, 1]]
    # A block of partial sums spans the finished blocks of its last reader: from the first to the last.
    partials = np.flatnonzero(blocks["is_partial"])
    finished = np.flatnonzero((blocks["writer"] != NONE) & ~blocks["is_partial"])
    first_written = np.full(len(outcome.order), len(blocks))
    last_written = np.zeros(len(outcome.order), int)
    np.minimum.at(first_written, blocks["writer"][finished], finished)
    np.maximum.at(last_written, blocks["writer"][finished], finished)
    box[partials, :, 0] = box[first_written[blocks["reader"][partials]], :, 0]
    box[partials, :, 1] = box[last_written[blocks["reader"][partials]], :, 1]
    return table(
        tensor=blocks["tensor"],
        box=box,
        bits=blocks["bits"],
        is_partial=blocks["is_partial"],
        is_scratch=blocks["is_scratch"],
    )


def _header(simulator: Simulator, job: Job, outcome: Outcome) -> dict[str, Any]:
    accelerator, places = simulator.accelerator, simulator.places
    memory_of = {served: place.name for place in places for served in place.serves}
    energies = [{"read_pj_per_bit": p.read_pj_per_bit, "write_pj_per_bit": p.write_pj_per_bit} for p in places]
    peaks = outcome.run.places["peak_bits"].tolist()
    return {
        "latency_cycles": outcome.figures.latency_cycles,
        "energy_pj": outcome.figures.energy_pj,
        "static_pj_per_cycle": simulator.static_pj_per_cycle,
        "prefetch": job.plan.prefetch,
        "cores": [
            {"type": core.name, "pes": core.pe_count, "accumulator_bits": core.accumulator_bits}
            | {role: memory_of[index, role] for role in ROLES}
            for index, core in enumerate(accelerator.cores)
        ],
        "memories": [
            {"name": p.name, "cores": list(p.cores), "capacity_bits": p.capacity_bits, "peak_bits": peaks[i]}
            | energies[i]
            for i, p in enumerate(places[:-1])
        ],
        "offchip": [{"name": places[-1].name} | energies[-1]],
        "links": [vars(link) | {"cores": list(link.cores)} for link in accelerator.links],
        "tensors": _tensors(simulator),
        "layers": [
            {"name": layer.name, "op": layer.op, "dims": layer.named_dims, "macs": layer.macs}
            | {
                "ops_per_point": layer.ops_per_point,
                "inputs": _names(layer.inputs),
                "outputs": _names(layer.outputs),
            }
            | {"cores": list(able_cores(layer, accelerator)), "preload": plan.preload}
            for layer, plan in zip(simulator.workload.layers, job.plan.layers, strict=True)
        ],
    }


def _tensors(simulator: Simulator) -> list[dict[str, Any]]:
    tensors: list[dict[str, Any]] = [
        {
            "name": tensor.name,
            "shape": list(tensor.shape),
            "bits": tensor.bits,
            "kind": tensor.kind,
            "output_boxes": [],
        }
        for tensor in simulator.workload.tensors.values()
    ]
    for tensor, box in output_boxes(simulator.nests):
        tensors[tensor]["output_boxes"].append(box)
    return tensors


def _names(operands: tuple[Operand, ...]) -> list[str]:
    return list(dict.fromkeys(source.tensor.name for operand in operands for source in operand.sources))
