"""Time, traffic and energy, layer by layer."""

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import covered_by, max_by, sum_by
from stream_sim.evaluation.accounting.events import READ, WEIGHT_READ, WRITE, Events
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.rules import Mapping
from stream_sim.model.workload.network import Workload

_MATRIX_WORK = {"conv", "matmul", "Conv", "ConvTranspose", "Gemm", "MatMul"}


def is_matrix(core: CoreType) -> bool:
    return core.runs is None or not _MATRIX_WORK.isdisjoint(core.runs)


def stack_numbers(workload: Workload, mapping: Mapping) -> list[int]:
    """Of each layer. Stacks are counted in the order of their first layers, and a lone layer is one."""
    stacks = () if isinstance(mapping.stacks, str) else mapping.stacks
    leader, numbers = {name: stack[0] for stack in stacks for name in stack}, dict[str, int]()
    return [numbers.setdefault(leader.get(layer.name, layer.name), len(numbers)) for layer in workload.layers]


def layer_accounts(events: Events, accelerator: Accelerator) -> Table:
    """A row for each layer. docs/reference/report-format.md defines the columns."""
    tiles, transfers, count = events.tiles, events.transfers, len(events.header["layers"])

    def of_tiles(values: Table) -> Table:
        return sum_by(tiles["layer"], values, count)

    def of_transfers(values: Table) -> Table:
        return sum_by(events.layer, values, count)

    on_host = tiles["core"] == HOST
    on_matrix = np.array([is_matrix(core) for core in accelerator.cores])[tiles["core"]] & ~on_host
    # Transfers wait and travel side by side, so their whole spans would count the same cycles many times.
    transfer_cycles, crossings = events.largest_demand[len(tiles) :], events.host_crossings
    compute_cycles, io_cycles = of_tiles(events.tile_cycles), of_transfers(transfer_cycles)
    roles = {"read": events.role == READ, "weight_read": events.role == WEIGHT_READ, "write": events.role == WRITE}
    starts, ends = (np.concatenate([tiles[key], transfers[key]]) for key in ("start", "end"))
    first_tile = np.unique(tiles["layer"], return_index=True)[1]
    return table(
        order=first_tile.argsort().argsort(),
        tiles=of_tiles(np.ones(len(tiles), int)),
        start=tiles["start"][first_tile],
        end=max_by(tiles["layer"], tiles["end"], count),
        mac_cycles=of_tiles(tiles["ideal_cycles"] * ~on_host),
        matrix_cycles=of_tiles(events.tile_cycles * on_matrix),
        other_cycles=of_tiles(events.tile_cycles * (~on_matrix & ~on_host)),
        host_cycles=of_tiles(events.tile_cycles * on_host),
        compute_cycles=compute_cycles,
        **{f"{role}_bits": of_transfers(events.moved["bits"] * chosen) for role, chosen in roles.items()},
        **{f"{role}_cycles": of_transfers(transfer_cycles * chosen) for role, chosen in roles.items()},
        io_cycles=io_cycles,
        offchip_bits=of_transfers(events.moved["burst_bits"] * events.is_offchip)
        + sum_by(crossings["layer"], crossings["bits"] * crossings["is_offchip"], count),
        sum_cycles=compute_cycles + io_cycles,
        overlapped_cycles=covered_by(events.event_layer, starts, ends, count),
        energy_pj=of_tiles(tiles["energy_pj"]) + of_transfers(transfers["energy_pj"]),
    )
