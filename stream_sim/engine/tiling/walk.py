"""Partitions, and the walk over their tiles. A partition is one core's share of a layer."""

import numpy as np

from stream_sim.engine.cost.operation import CARRIED
from stream_sim.engine.tiling.nests import Nests, find_box
from stream_sim.model.loops import FX, FY, FZ, LOOP_COUNT, OUTPUTS, ROLES, C
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, Array, Record, brief_kernel, helper, record

_ROLE_COUNT = len(ROLES)
PARTITION = record(
    layer=INDEX,
    core=INDEX,
    memories=(INDEX, 2 * _ROLE_COUNT),  # where its core keeps each role, and then where it stages each
    is_on_host=FLAG,
    preload=FLAG,
    keeps_order=FLAG,  # its tiles run in turn, even if a reader in its stack would need them otherwise
    tile_count=NUMBER,
    step_count=NUMBER,  # of the walk, which also passes the tiles that a mask hides
    start=(INDEX, LOOP_COUNT),
    stop=(INDEX, LOOP_COUNT),
    tile=(INDEX, LOOP_COUNT),
    first_tile=(INDEX, LOOP_COUNT),  # it may be smaller
    cut_count=INDEX,
    cut_loops=(INDEX, LOOP_COUNT),  # those that its tiles cut, innermost first
    # Its tiles have a few shapes. A tile's is the sum, over the cut loops, of these for a middle or last cut.
    shape_count=INDEX,
    middle_shape=(INDEX, LOOP_COUNT),
    last_shape=(INDEX, LOOP_COUNT),
    # With a cut reduction, the tiles of the same outputs share a block of partial sums.
    tile_counts=(INDEX, LOOP_COUNT),
    output_strides=(INDEX, LOOP_COUNT),  # what a step of each loop adds to that block's number
    # Where a chain along the keys begins and ends depends on the rows. Its shapes come four times, so many apart.
    chain_shapes=INDEX,
    first_partial=NUMBER,  # counted within the layer; NONE if the reduction is whole
    end_partial=NUMBER,
    accumulator_bits=NUMBER,
)


@helper
def first_tile(partition: Record, slots: Array) -> None:
    for loop in range(LOOP_COUNT):
        slots[loop, 0] = partition.start[loop]
        slots[loop, 1] = min(slots[loop, 0] + partition.first_tile[loop], partition.stop[loop]) - 1


@helper
def next_tile(partition: Record, slots: Array) -> int:
    """Moves the loop ranges on. Returns the loops that changed, as a bit mask."""
    changed = 0
    for cut in range(partition.cut_count):
        loop = int(partition.cut_loops[cut])
        changed |= 1 << loop
        is_done = slots[loop, 1] + 1 == partition.stop[loop]
        slots[loop, 0] = partition.start[loop] if is_done else slots[loop, 1] + 1
        size = partition.first_tile[loop] if is_done else partition.tile[loop]
        slots[loop, 1] = min(slots[loop, 0] + size, partition.stop[loop]) - 1
        if not is_done:
            break
    return changed


@helper
def tile_shape(partition: Record, slots: Array, begins: bool, ends: bool) -> int:
    shape = int(partition.chain_shapes) * ((0 if begins else 1) + (0 if ends else 2))
    for cut in range(partition.cut_count):
        loop = partition.cut_loops[cut]
        if slots[loop, 1] + 1 == partition.stop[loop]:
            shape += partition.last_shape[loop]
        elif slots[loop, 0] > partition.start[loop]:
            shape += partition.middle_shape[loop]
    return shape


@helper
def partial_of(partition: Record, step: int) -> int:
    """The block of partial sums at a step of a partition's walk, counted within the layer."""
    partial = partition.first_partial
    for cut in range(partition.cut_count):
        loop = partition.cut_loops[cut]
        partial += step % partition.tile_counts[loop] * partition.output_strides[loop]
        step //= partition.tile_counts[loop]
    return int(partial)


@helper
def begins_reduction(slots: Array) -> bool:
    return slots[C, 0] + slots[FZ, 0] + slots[FY, 0] + slots[FX, 0] == 0


@helper
def ends_reduction(layer: Record, slots: Array) -> bool:
    dims = layer.dims
    return slots[C, 1] + slots[FZ, 1] + slots[FY, 1] + slots[FX, 1] + 4 == dims[C] + dims[FZ] + dims[FY] + dims[FX]


@helper
def visible_keys(layer: Record, first_row: int, last_row: int) -> tuple[int, int]:
    """As `Band.keys_of`."""
    band = layer.band
    first, last, chunk = first_row + band[0], last_row + band[0], band[3]
    start, stop = max(first - band[1], 0), min(last + band[2] + 1, layer.dims[layer.keys])
    if chunk:
        start = max(start, first - (first + band[4]) % chunk)
        stop = min(stop, last - (last + band[4]) % chunk + chunk)
    return start, stop


@helper
def place_of(layer: Record, slots: Array) -> tuple[bool, bool, bool]:
    """Whether a tile runs at all, and whether it begins and ends its reduction, or its rows of an online softmax."""
    if layer.keys == NONE:
        return True, begins_reduction(slots), ends_reduction(layer, slots)
    start, stop = visible_keys(layer, slots[layer.rows, 0], slots[layer.rows, 1])
    first, last, is_chained = slots[layer.keys, 0], slots[layer.keys, 1], layer.is_online or layer.keys == C
    begins = first <= start if is_chained else begins_reduction(slots)
    ends = last + 1 >= stop if is_chained else ends_reduction(layer, slots)
    return first < stop and last >= start, begins, ends


@brief_kernel
def measure_room(nests: Nests, partitions: Array, slots: Array, room_bits: Array) -> None:
    """Fills `room_bits[partition]` with the most that any of a partition's tiles needs in each of its `memories`.

    A buffer passes one block at a time, and no block is larger than an operand's box.
    """
    for index in range(len(partitions)):
        partition = partitions[index]
        first_tile(partition, slots)
        for _ in range(partition.step_count):
            needs = _bits_by_role(nests, partition, slots, room_bits[index, _ROLE_COUNT:])
            for role in range(_ROLE_COUNT):
                bits = 0
                for other in range(_ROLE_COUNT):
                    if partition.memories[other] == partition.memories[role]:
                        bits += needs[other]
                room_bits[index, role] = max(room_bits[index, role], bits)
            next_tile(partition, slots)


@helper
def _bits_by_role(nests: Nests, partition: Record, slots: Array, largest_bits: Array) -> tuple[int, int, int]:
    layer = nests.layers[partition.layer]
    inputs = weights = outputs = 0
    for index in range(layer.first_piece, layer.end_piece):
        piece = nests.pieces[index]
        tensor = nests.tensors[piece.tensor]
        box = find_box(nests.steps, piece, slots)
        elements = 1 if box else 0
        for axis in range(box, box + piece.rank):
            elements *= slots[axis, 1] - slots[axis, 0] + 1
        bits = int(np.ceil(elements * tensor.bits))
        if piece.role == OUTPUTS and layer.is_online:
            keys = slots[layer.keys, 1] - slots[layer.keys, 0] + 1
            carried_bits = CARRIED * (elements // keys) * partition.accumulator_bits * (keys < layer.dims[layer.keys])
            outputs += bits + carried_bits
            bits = max(bits, carried_bits)
        elif piece.role == OUTPUTS:
            sum_bits = elements * partition.accumulator_bits if partition.first_partial != NONE else 0
            is_masked = layer.keys == C  # then any tile may end its sums, and one that begins them too has none
            is_in_place = bits <= sum_bits and (is_masked or not begins_reduction(slots))
            outputs += sum_bits + (bits if (is_masked or ends_reduction(layer, slots)) and not is_in_place else 0)
            bits = max(bits, sum_bits)
        elif tensor.is_constant:
            weights += bits
        else:
            inputs += bits
        largest_bits[piece.role] = max(largest_bits[piece.role], bits)
    return inputs, weights, outputs
