"""Turns the kernel's arrays into a `Schedule`."""

import numpy as np

from stream_sim.jit import INDEX, NONE, NUMBER, Array
from stream_sim.loops import OUTPUTS
from stream_sim.schedule.header import header_of
from stream_sim.schedule.machine import Machine
from stream_sim.schedule.run import Run
from stream_sim.schedule.simulator import Job, Outcome, Simulator
from stream_sim.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.tiling.tiler import READ, WRITE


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
    routes, route = _routes(simulator.machine, run, filled, carriers)
    transfers = table(
        block=copies["block"][carriers],
        source=copies["place"][copies["source"][carriers]],
        route=route,
        start=run.copies["start"][carriers],
        end=run.copies["filled"][carriers],
        energy_pj=np.zeros(len(carriers)),
        cause=row_of[run.copies["cause"][carriers]],
    )
    blocks = _blocks(simulator, outcome)
    transfers["energy_pj"] = _energies_pj(simulator, blocks[transfers["block"]], transfers, targets, routes)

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
        "blocks": blocks,
        "transfers": transfers,
        "targets": targets,
        "residencies": _residencies(simulator, outcome),
    }
    return Schedule.from_tables(header_of(simulator, job, outcome), routes, tables)


def _routes(machine: Machine, run: Run, filled: Array, carriers: Array) -> tuple[list[list[int]], Array]:
    """The lists of links that transfers hold, and which of them each does. A multicast adds its branches."""
    links, rows = machine.hops["link"].tolist(), run.copies[filled]
    ends = machine.routes["end_hop"][rows["route"]]
    trunks, route = np.unique(run.copies["route"][carriers], return_inverse=True)
    routes = [links[first:end] for first, end in machine.routes[["first_hop", "end_hop"]][trunks].tolist()]
    branches = np.flatnonzero((rows["carrier"] != filled) & (rows["first_hop"] < ends))
    spans = zip(rows["first_hop"][branches].tolist(), ends[branches].tolist(), strict=True)
    hops_of = dict(zip(filled[branches].tolist(), spans, strict=True))
    following = run.copies["next_carried"]
    numbers: dict[tuple[int, ...], int] = {}
    for transfer in np.flatnonzero(np.isin(carriers, rows["carrier"][branches])).tolist():
        held, copy = list(routes[route[transfer]]), int(carriers[transfer])
        while (copy := int(following[copy])) != NONE:
            held += links[slice(*hops_of.get(copy, (0, 0)))]
        route[transfer] = numbers.setdefault(tuple(held), len(routes) + len(numbers))
    return routes + [list(held) for held in numbers], route.astype(INDEX)


def _tiles(simulator: Simulator, job: Job, outcome: Outcome, row_of: Array) -> Table:
    tiles, runs = outcome.tiling.tiles, outcome.run.tiles
    costs = [cost for layer in job.layers for cost in layer.costs]
    port_cycles = np.frombuffer(b"".join(layer.budget_cycles for layer in job.layers), NUMBER)
    return table(
        layer=outcome.tiling.parts["layer"][tiles["part"]],
        core=np.where(tiles["core"] == len(simulator.accelerator.cores), HOST, tiles["core"]),
        ranges=outcome.layout.loop_ranges,
        start=runs["start"],
        end=runs["end"],
        port_cycles=port_cycles.reshape(len(costs), simulator.machine.core_budgets.shape[1])[tiles["shape_index"]],
        ideal_cycles=np.array([cost.ideal_cycles for cost in costs])[tiles["shape_index"]],
        energy_pj=np.array([cost.energy_pj for cost in costs])[tiles["shape_index"]] + _crossing_pj(simulator, outcome),
        cause=row_of[runs["cause"]],
    )


def _crossing_pj(simulator: Simulator, outcome: Outcome) -> Array:
    """By tile: the energy of a host call's operands, in off-chip memory and its ports."""
    tiling, links = outcome.tiling, simulator.accelerator.links
    energies_pj = np.zeros(len(tiling.tiles))
    for tile in np.flatnonzero(tiling.tiles["core"] == len(simulator.accelerator.cores)):
        accesses = tiling.accesses[tiling.tiles["first_access"][tile] : tiling.tiles["end_access"][tile]]
        blocks, homes, is_write = tiling.blocks[accesses["block"]], accesses["place"], accesses["mode"] != READ
        ports = simulator.machine.places["host_ports"][homes, np.where(is_write, OUTPUTS, blocks["is_constant"])]
        at_home = np.array([(place.read_pj_per_bit, place.write_pj_per_bit) for place in simulator.places])
        pj_per_bit = at_home[homes, is_write.astype(int)] + np.array([link.pj_per_bit for link in links])[ports]
        energies_pj[tile] = blocks["bits"] @ pj_per_bit
    return energies_pj


def _energies_pj(
    simulator: Simulator, blocks: Table, transfers: Table, targets: Table, routes: list[list[int]]
) -> Array:
    """Of each transfer, given its block. Off-chip memory pays for whole bursts."""
    links, places = simulator.accelerator.links, simulator.places

    def accessed_bits(place: Array, rows: Table) -> Array:
        return np.where(place >= simulator.on_chip_count, rows["burst_bits"], rows["bits"])

    source, target = transfers["source"], targets["memory"]
    read = np.array([place.read_pj_per_bit for place in places])[source] * accessed_bits(source, blocks)
    crossed = np.array([sum(links[link].pj_per_bit for link in route) for route in routes])[transfers["route"]]
    written = np.array([p.write_pj_per_bit for p in places])[target] * accessed_bits(
        target, blocks[targets["transfer"]]
    )
    return read + crossed * blocks["bits"] + np.bincount(targets["transfer"], written, len(transfers))


def _residencies(simulator: Simulator, outcome: Outcome) -> Table:
    copies, runs = outcome.copies.copies, outcome.run.copies
    stays = table(
        block=copies["block"],
        memory=copies["place"],
        start=runs["start"],
        end=runs["end"],
        is_preloaded=copies["is_original"],
    )
    return stays[copies["place"] < simulator.on_chip_count]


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
        burst_bits=outcome.tiling.burst_bits[: len(blocks)] if len(outcome.tiling.burst_bits) else blocks["bits"],
        is_partial=blocks["is_partial"],
        is_scratch=blocks["is_scratch"],
    )
