"""What a block costs to move off-chip or back: each contiguous run of it, rounded up to whole bursts."""

from stream_sim.engine.tiling.backing_stores import BackingStores
from stream_sim.engine.tiling.nests import Nests
from stream_sim.support.jit import Array, kernel


@kernel
def round_to_bursts(
    nests: Nests,
    backing_stores: BackingStores,
    blocks: Array,
    grids: Array,
    grid_axes: Array,
    cuts: Array,
    burst_bits: Array,
) -> None:
    for index in range(len(blocks)):
        block = blocks[index]
        tensor, runs, is_contiguous = nests.tensors[block.tensor], 1, True
        if not block.is_partial:  # those have room of their own, in one piece
            for position in range(tensor.first_axis + tensor.rank - 1, tensor.first_axis - 1, -1):
                axis = tensor.first_axis + backing_stores.stored_axes[position]
                grid_axis = grid_axes[axis]
                cell = (index - grids[block.tensor].first_block) // grid_axis.stride % grid_axis.cells
                extent = cuts[grid_axis.first_cut + cell + 1] - cuts[grid_axis.first_cut + cell]
                runs *= 1 if is_contiguous else extent
                is_contiguous &= extent == nests.axes[axis].extent
        burst = backing_stores.burst_bits[block.tensor]
        burst_bits[index] = block.bits if burst == 1 else runs * -(-block.bits // (runs * burst)) * burst
