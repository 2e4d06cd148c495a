"""The cost model of a core that computes in its memory. It wraps ours, as a user's would."""

import math
from dataclasses import replace

from stream_sim.model.cost_models import Cost, Tile
from stream_sim.model.hardware.macros import CELLS, COLUMNS, ROWS, activations_and_cells, is_programmed_by_transfers


def in_memory_cost(tile: Tile) -> Cost | None:
    """Ours has the time, the cells and the memories. This adds what each row, column and macro in use spends."""
    macro, cost = tile.core.macro, tile.default_cost()
    if not (macro and cost and tile.weight_bits):
        return None
    activations, cells = activations_and_cells(macro, tile.activation_bits, tile.weight_bits)
    depth, width = math.prod(tile.sizes[loop] for loop in ("C", "FZ", "FY", "FX")), tile.sizes["K"]
    down, across = math.ceil(depth / cost.lanes[ROWS]), math.ceil(width / cost.lanes[COLUMNS])
    pass_pj = (
        depth * across * macro.row_pj
        + width * cells * down * (macro.column_pj + macro.adc_pj)
        + down * across * macro.macro_pj
    )
    ports = dict(cost.port_cycles or {})
    if macro.depth == 1 and is_programmed_by_transfers(tile.core):  # the cells that compute cannot be written
        ports[CELLS, 0] = cost.cycles
    vectors = tile.points // (depth * width)
    return replace(cost, energy_pj=cost.energy_pj + vectors * activations * pass_pj, port_cycles=ports)
