"""From partitions to tiles, blocks, and which tile touches which block, in time linear in their number.

Every box that a tile reads or writes marks a cut on each axis of its tensor. The marks make a grid,
whose cells are the tensor's blocks. So every box is a whole number of blocks, and a halo is its own.
"""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.operation import CARRIED
from stream_sim.engine.tiling.backing_stores import BackingStores
from stream_sim.engine.tiling.bursts import round_to_bursts
from stream_sim.engine.tiling.nests import WORD_BITS, Nests, find_box, new_slots
from stream_sim.engine.tiling.walk import first_tile, next_tile, partial_of, place_of, tile_shape, visible_keys
from stream_sim.model.loops import LOOP_COUNT, OUTPUTS
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, Array, Record, helper, kernel, record

READ, WRITE, REWRITE = range(3)

TILE = record(
    partition=INDEX,
    core=INDEX,
    shape_index=INDEX,
    first_access=INDEX,
    end_access=INDEX,
    partial=INDEX,  # its block of partial sums, counted within the layer; or NONE
    begins=FLAG,  # its reduction
    ends=FLAG,
    is_in_place=FLAG,  # it writes its results over their partial sums
)
BLOCK = record(
    bits=NUMBER,
    tensor=INDEX,
    writer=INDEX,  # the last tile to write it
    reader=INDEX,  # the last tile to read it
    is_constant=FLAG,
    is_partial=FLAG,
    is_scratch=FLAG,  # room for the partial sums inside one tile
    is_output=FLAG,
    is_hidden=FLAG,  # by a mask, so that no tile reads it. Or it is a number that no partial sums took
    is_at_hand=FLAG,  # in an excerpt of a plan: it comes to its first reader with no transfer
)
ACCESS = record(block=INDEX, producer=INDEX, memory=np.int16, mode=np.int16)
BOX = record(piece=INDEX, first_range=INDEX, cells=INDEX)  # `first_range` is NONE if it is empty
GRID = record(first_block=NUMBER, block_count=NUMBER)  # of a tensor
GRID_AXIS = record(cells=NUMBER, stride=NUMBER, first_cut=NUMBER)


class TooFine(Exception):
    """The plan has more blocks or accesses than it may."""


class Tiling(NamedTuple):
    partitions: Array
    tiles: Array
    blocks: Array
    accesses: Array
    backing_stores: Array  # by tensor: its off-chip memory
    burst_bits: Array  # by block; empty if no memory has bursts


class Layout(NamedTuple):
    """Where the tiles and blocks lie in their loops and tensors."""

    loop_ranges: Array  # [tile, loop, start or stop]; kept only on request
    tile_boxes: Array  # for each tile and each piece of its layer, in turn: a box, which tiles may share
    boxes: Array
    ranges: Array  # [axis of a box, start or stop]: first in elements, then in cells of the grid
    marks: Array  # [word, its marks or the count of those before it]
    grids: Array
    grid_axes: Array


class Tiler:
    def __init__(self, nests: Nests, backing_stores: BackingStores) -> None:
        self.nests, self._backing_stores, self._has_bursts = (
            nests,
            backing_stores,
            bool((backing_stores.burst_bits > 1).any()),
        )
        self.slots = new_slots(nests)
        layers = nests.layers
        ranks = np.concatenate([[0], np.cumsum(nests.pieces["rank"])])
        first, end = layers["first_piece"], layers["end_piece"]
        self._per_tile = np.stack([end - first, ranks[end] - ranks[first]], axis=1).astype(NUMBER)  # boxes and ranges
        self._words = int(nests.axes["end_word"].max(initial=0))

    def tile(
        self, partitions: Array, scratch_bits: Array, most_accesses: int, keep_ranges: bool
    ) -> tuple[Tiling, Layout, Array]:
        """The tiling, its layout, and the cuts of all the grids' axes. `scratch_bits` is per shape."""
        too_many = f"more than {most_accesses:,} reads and writes of blocks"
        nests, counts, layers = self.nests, partitions["tile_count"], partitions["layer"]
        tiles = np.empty(counts.sum(), TILE)
        box_count, range_count = counts @ self._per_tile[layers] + self._per_tile[-1]
        if box_count > most_accesses:
            raise TooFine(too_many)
        layout = Layout(
            loop_ranges=np.empty((len(tiles) if keep_ranges else 0, LOOP_COUNT, 2), INDEX),
            tile_boxes=np.empty(box_count, INDEX),
            boxes=np.empty(box_count, BOX),
            ranges=np.empty((range_count, 2), INDEX),
            marks=np.zeros((self._words, 2), NUMBER),
            grids=np.empty(len(nests.tensors), GRID),
            grid_axes=np.empty(len(nests.axes), GRID_AXIS),
        )
        cut_count, block_count, access_count = _lay_out(nests, partitions, tiles, layout, self.slots.copy())
        scratch_count = int(np.count_nonzero(scratch_bits[tiles["shape_index"]])) if scratch_bits.any() else 0
        block_count, access_count = block_count + scratch_count, access_count + scratch_count
        if max(block_count, access_count) > most_accesses:
            raise TooFine(too_many)
        blocks, accesses = np.empty(block_count, BLOCK), np.empty(access_count, ACCESS)
        burst_bits, cuts = np.empty(block_count * self._has_bursts, NUMBER), np.empty(cut_count, NUMBER)
        tiling = Tiling(partitions, tiles, blocks, accesses, self._backing_stores.memories, burst_bits)
        block_count, access_count = _connect(nests, tiling, layout, cuts, scratch_bits)
        tiling = tiling._replace(blocks=blocks[:block_count], accesses=accesses[:access_count])
        if self._has_bursts:
            round_to_bursts(
                nests, self._backing_stores, tiling.blocks, layout.grids, layout.grid_axes, cuts, burst_bits
            )
        return tiling, layout, cuts


@kernel
def _lay_out(nests: Nests, partitions: Array, tiles: Array, layout: Layout, slots: Array) -> tuple[int, int, int]:
    """Finds every box and the grids. Returns the number of cuts, and at most how many blocks and accesses."""
    box_count, use_count, partial_count = _find_boxes(nests, partitions, tiles, layout, slots)
    cut_count, block_count = _make_grids(nests, layout)
    if block_count >= 1 << 31:
        return cut_count, block_count, block_count
    for box in range(box_count):
        _snap_to_grid(nests, layout, layout.boxes[box])
    access_count = partial_count
    for use in range(use_count):
        access_count += layout.boxes[layout.tile_boxes[use]].cells
    return cut_count, block_count + partial_count, access_count


@helper
def _find_boxes(nests: Nests, partitions: Array, tiles: Array, layout: Layout, slots: Array) -> tuple[int, int, int]:
    tile_count = use = box_count = range_count = shape_count = partial_count = 0
    for index in range(len(partitions)):
        partition = partitions[index]
        layer = nests.layers[partition.layer]
        first_tile(partition, slots)
        changed, first = 0, tile_count
        for step in range(partition.step_count):
            is_visible, begins, ends = place_of(layer, slots)
            if not is_visible:
                changed |= next_tile(partition, slots)
                continue
            tile = tiles[tile_count]
            tile.partition, tile.core, tile.begins, tile.ends = index, partition.core, begins, ends
            tile.shape_index = shape_count + tile_shape(partition, slots, begins, ends)
            tile.partial = NONE if begins and ends else partial_of(partition, step)
            for loop in range(LOOP_COUNT if len(layout.loop_ranges) else 0):
                layout.loop_ranges[tile_count, loop, 0] = slots[loop, 0]
                layout.loop_ranges[tile_count, loop, 1] = slots[loop, 1] + 1
            for piece in range(layer.first_piece, layer.end_piece):
                if tile_count == first or changed & nests.pieces[piece].loops:
                    range_count = _add_box(nests, layout, piece, slots, box_count, range_count)
                    layout.tile_boxes[use] = box_count
                    box_count += 1
                else:  # the same box as the tile before
                    layout.tile_boxes[use] = layout.tile_boxes[use - (layer.end_piece - layer.first_piece)]
                use += 1
            changed = next_tile(partition, slots)
            tile_count += 1
        shape_count += partition.shape_count
        partial_count += partition.step_count if partition.first_partial != NONE else 0
    outputs = nests.layers[len(nests.layers) - 1]
    for piece in range(outputs.first_piece, outputs.end_piece):
        range_count = _add_box(nests, layout, piece, slots, box_count, range_count)
        layout.tile_boxes[use] = box_count
        box_count += 1
        use += 1
    return box_count, use, partial_count


@helper
def _add_box(nests: Nests, layout: Layout, piece_index: int, slots: Array, box_index: int, ranges: int) -> int:
    piece, box = nests.pieces[piece_index], layout.boxes[box_index]
    slot = find_box(nests.steps, piece, slots)
    box.piece, box.first_range = piece_index, ranges if slot else NONE
    if not slot:
        return ranges
    first_axis = nests.tensors[piece.tensor].first_axis
    for axis in range(piece.rank):
        first_word = nests.axes[first_axis + axis].first_word
        for side in range(2):
            cut = slots[slot + axis, side] + side
            layout.ranges[ranges + axis, side] = cut
            layout.marks[first_word + cut // WORD_BITS, 0] |= 1 << (cut % WORD_BITS)
    return ranges + piece.rank


@helper
def _make_grids(nests: Nests, layout: Layout) -> tuple[int, int]:
    cut_count = block_count = 0
    for index in range(len(nests.tensors)):
        tensor, grid = nests.tensors[index], layout.grids[index]
        stride = 1
        for axis_index in range(tensor.first_axis + tensor.rank - 1, tensor.first_axis - 1, -1):
            axis, grid_axis = nests.axes[axis_index], layout.grid_axes[axis_index]
            cuts = 0
            for word in range(axis.first_word, axis.end_word):
                layout.marks[word, 1] = cuts
                cuts += _count_marks(layout.marks[word, 0])
            grid_axis.cells, grid_axis.stride, grid_axis.first_cut = max(cuts - 1, 0), stride, cut_count
            stride *= grid_axis.cells
            cut_count += cuts
        grid.first_block, grid.block_count = block_count, stride
        block_count += stride
    return cut_count, block_count


@helper
def _count_marks(word: int) -> int:
    word -= (word >> 1) & 0x55555555
    word = (word & 0x33333333) + ((word >> 2) & 0x33333333)
    return (((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


@helper
def _snap_to_grid(nests: Nests, layout: Layout, box: Record) -> None:
    tensor = nests.tensors[nests.pieces[box.piece].tensor]
    cells = 0 if box.first_range == NONE else 1
    for axis in range(tensor.rank * cells):
        first_word, row = nests.axes[tensor.first_axis + axis].first_word, box.first_range + axis
        for side in range(2):
            cut = int(layout.ranges[row, side])
            word = first_word + cut // WORD_BITS
            before = layout.marks[word, 0] & ((1 << (cut % WORD_BITS)) - 1)
            layout.ranges[row, side] = layout.marks[word, 1] + _count_marks(before)
        cells *= layout.ranges[row, 1] - layout.ranges[row, 0]
    box.cells = cells


@kernel
def _connect(nests: Nests, tiling: Tiling, layout: Layout, cuts: Array, scratch_bits: Array) -> tuple[int, int]:
    """Makes the blocks and each tile's accesses. Returns how many there are of each."""
    block_count = 0
    for tensor in range(len(nests.tensors)):
        block_count += _make_blocks(nests, layout, cuts, tensor, tiling.blocks)
    tile = use = access = first_partial = 0
    for index in range(len(tiling.partitions)):
        partition = tiling.partitions[index]
        layer = nests.layers[partition.layer]
        if index == 0 or partition.layer != tiling.partitions[index - 1].layer:
            first_partial = block_count
            block_count = _reserve_partials(nests, tiling, index, first_partial)
        for _ in range(partition.tile_count):
            tiling.tiles[tile].first_access = access
            has_partial = tiling.tiles[tile].partial != NONE
            tiling.tiles[tile].is_in_place = (
                has_partial
                and tiling.tiles[tile].ends
                and not layer.is_online
                and nests.tensors[nests.pieces[layer.first_output].tensor].bits <= partition.accumulator_bits
            )
            if has_partial:
                partial = first_partial + tiling.tiles[tile].partial
                output = layout.boxes[layout.tile_boxes[use + layer.first_output - layer.first_piece]]
                if tiling.tiles[tile].begins:
                    _make_partial(nests, layout, cuts, output, partition, tiling.blocks[partial])
                _access_partial(tiling, tile, partial, tiling.accesses[access])
                access += 1
            for piece in range(layer.first_piece, layer.end_piece):
                if piece < layer.first_output or tiling.tiles[tile].ends or layer.is_online:
                    box = layout.boxes[layout.tile_boxes[use]]
                    _list_cells(nests, layout, box, tiling.accesses, access)
                    access = _access_cells(tiling, tile, nests.pieces[piece].role, access, box.cells)
                use += 1
            bits = scratch_bits[tiling.tiles[tile].shape_index]
            if bits > 0 and not has_partial:  # last, so that the wait for its room holds up no fetch
                _add_scratch(nests, tiling, tile, bits, block_count, tiling.accesses[access])
                block_count, access = block_count + 1, access + 1
            tiling.tiles[tile].end_access = access
            tile += 1
    for output_use in range(use, len(layout.tile_boxes)):
        box = layout.boxes[layout.tile_boxes[output_use]]
        _list_cells(nests, layout, box, tiling.accesses, access)
        for cell in range(access, access + box.cells):
            tiling.blocks[tiling.accesses[cell].block].is_output = True
    return block_count, access


@helper
def _make_blocks(nests: Nests, layout: Layout, cuts: Array, index: int, blocks: Array) -> int:
    """Lists a tensor's cuts, and makes a block of each cell, the last axis varying fastest."""
    tensor, grid = nests.tensors[index], layout.grids[index]
    for block in range(grid.first_block, grid.first_block + grid.block_count):
        _reset(blocks[block], index, 1)
        blocks[block].is_constant = tensor.is_constant
    for axis_index in range(tensor.first_axis, tensor.first_axis + tensor.rank):
        axis, grid_axis = nests.axes[axis_index], layout.grid_axes[axis_index]
        cut = grid_axis.first_cut
        for word in range(axis.first_word, axis.end_word):
            marks = layout.marks[word, 0]
            while marks:
                cuts[cut] = (word - axis.first_word) * WORD_BITS + _count_marks((marks & -marks) - 1)
                marks &= marks - 1
                cut += 1
        block = grid.first_block
        while block < grid.first_block + grid.block_count:
            for cut in range(grid_axis.first_cut, grid_axis.first_cut + grid_axis.cells):
                for _ in range(grid_axis.stride):
                    blocks[block].bits *= cuts[cut + 1] - cuts[cut]
                    block += 1
    for block in range(grid.first_block, grid.first_block + grid.block_count):
        blocks[block].bits = int(np.ceil(blocks[block].bits * tensor.bits))
    if tensor.masked_by != NONE:
        rows = layout.grid_axes[tensor.first_axis + tensor.rank - 2]
        keys = layout.grid_axes[tensor.first_axis + tensor.rank - 1]
        for cell in range(grid.block_count):
            row, key = rows.first_cut + cell // keys.cells % rows.cells, keys.first_cut + cell % keys.cells
            start, stop = visible_keys(nests.layers[tensor.masked_by], cuts[row], cuts[row + 1] - 1)
            blocks[grid.first_block + cell].is_hidden = cuts[key] >= stop or cuts[key + 1] <= start
    return grid.block_count


@helper
def _reset(block: Record, tensor: int, bits: int) -> None:
    block.bits, block.tensor, block.writer, block.reader = bits, tensor, NONE, NONE
    block.is_constant = block.is_partial = block.is_scratch = block.is_output = False
    block.is_hidden = block.is_at_hand = False


@helper
def _reserve_partials(nests: Nests, tiling: Tiling, index: int, first: int) -> int:
    """Numbers those of the layer that begins with this partition. Returns their end."""
    layer, end = tiling.partitions[index].layer, first
    while index < len(tiling.partitions) and tiling.partitions[index].layer == layer:
        end = max(end, first + tiling.partitions[index].end_partial)
        index += 1
    for block in range(first, end):
        _reset(tiling.blocks[block], nests.pieces[nests.layers[layer].first_output].tensor, 1)
        tiling.blocks[block].is_partial = tiling.blocks[block].is_hidden = True
    return end


@helper
def _make_partial(nests: Nests, layout: Layout, cuts: Array, box: Record, partition: Record, block: Record) -> None:
    tensor, is_online = nests.tensors[block.tensor], nests.layers[partition.layer].is_online
    block.bits, block.is_hidden = partition.accumulator_bits * (CARRIED if is_online else 1), False
    for axis in range(tensor.rank - 1 if is_online else tensor.rank):
        first_cut, row = layout.grid_axes[tensor.first_axis + axis].first_cut, box.first_range + axis
        block.bits *= cuts[first_cut + layout.ranges[row, 1]] - cuts[first_cut + layout.ranges[row, 0]]


@helper
def _access_partial(tiling: Tiling, index: int, partial: int, access: Record) -> None:
    tile, block = tiling.tiles[index], tiling.blocks[partial]
    access.block, access.producer = partial, block.writer
    access.memory = tiling.partitions[tile.partition].memories[OUTPUTS]
    access.mode = WRITE if tile.begins else READ if tile.ends else REWRITE
    block.reader = index
    if not tile.ends:
        block.writer = index


@helper
def _add_scratch(nests: Nests, tiling: Tiling, tile: int, bits: int, index: int, access: Record) -> None:
    partition, block = tiling.partitions[tiling.tiles[tile].partition], tiling.blocks[index]
    _reset(block, nests.pieces[nests.layers[partition.layer].first_output].tensor, bits)
    block.is_partial, block.is_scratch, block.writer, block.reader = True, True, tile, tile
    access.block, access.producer, access.memory, access.mode = index, NONE, partition.memories[OUTPUTS], WRITE


@helper
def _list_cells(nests: Nests, layout: Layout, box: Record, accesses: Array, first: int) -> None:
    """Puts the blocks of a box in the accesses from `first` on."""
    if box.cells == 0:
        return
    index = nests.pieces[box.piece].tensor
    tensor = nests.tensors[index]
    corner = layout.grids[index].first_block
    for axis in range(tensor.rank):
        corner += layout.ranges[box.first_range + axis, 0] * layout.grid_axes[tensor.first_axis + axis].stride
    accesses[first].block = corner
    count = 1
    axis = tensor.rank
    while count < box.cells:  # each axis repeats what the later axes have listed, one stride further
        axis -= 1
        stride = layout.grid_axes[tensor.first_axis + axis].stride
        cells = layout.ranges[box.first_range + axis, 1] - layout.ranges[box.first_range + axis, 0]
        for cell in range(first + count, first + count * cells):
            accesses[cell].block = accesses[cell - count].block + stride
        count *= cells


@helper
def _access_cells(tiling: Tiling, tile: int, role: int, first: int, count: int) -> int:
    """Completes the accesses just listed, less those that the tile has already. Returns their end."""
    partition, end = tiling.partitions[tiling.tiles[tile].partition], first
    memory = partition.memories[role]
    if partition.is_on_host and count:
        memory = tiling.backing_stores[tiling.blocks[tiling.accesses[first].block].tensor]
    for cell in range(first, first + count):
        index = tiling.accesses[cell].block
        block, access = tiling.blocks[index], tiling.accesses[end]
        if block.reader == tile or (block.is_hidden and role != OUTPUTS):
            continue
        access.block, access.memory, access.producer = index, memory, block.writer
        if role == OUTPUTS:
            access.mode, block.writer = WRITE, tile
        else:
            access.mode, block.reader = READ, tile
        end += 1
    return end
