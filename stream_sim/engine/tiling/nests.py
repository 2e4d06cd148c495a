"""A workload as arrays for the tiler, and the boxes that its tiles touch."""

from typing import NamedTuple

import numpy as np

from stream_sim.model.loops import INPUTS, LOOP_COUNT, OUTPUTS, WEIGHTS, C
from stream_sim.model.workload.masks import Band, Mask
from stream_sim.model.workload.network import Axis, IndexMap, Operand, Workload
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, Record, helper, record

WORD_BITS = 32  # of a word of marks; half of an int64, so that counting them cannot overflow
UNBOUNDED = 1 << 61

STEP = record(  # makes one range from two earlier ones; see `Axis`
    first=INDEX,
    second=INDEX,
    first_coefficient=NUMBER,
    second_coefficient=NUMBER,
    offset=NUMBER,
    divisor=NUMBER,
    span=NUMBER,
    least=NUMBER,
    most=NUMBER,
    wraps=FLAG,
)
PIECE = record(  # one tensor behind one operand; its last `rank` steps give the tensor's axes
    tensor=INDEX, role=INDEX, rank=INDEX, first_step=INDEX, end_step=INDEX, loops=NUMBER
)
LAYER = record(
    first_piece=INDEX,
    first_output=INDEX,
    end_piece=INDEX,
    dims=(NUMBER, LOOP_COUNT),
    rows=INDEX,  # the loops of its mask
    keys=INDEX,  # NONE, if it has no mask and cannot run online
    band=(NUMBER, 5),  # the fields of `Band`
    is_online=FLAG,
)
TENSOR = record(bits=REAL, first_axis=INDEX, rank=INDEX, is_constant=FLAG, masked_by=INDEX)  # its writer, or NONE
AXIS = record(extent=NUMBER, first_word=NUMBER, end_word=NUMBER)  # its words hold a mark per possible cut


class Nests(NamedTuple):
    layers: Array  # one more than the workload has: the last reads the workload's outputs
    pieces: Array
    steps: Array
    tensors: Array
    axes: Array


def nests_of(workload: Workload) -> Nests:
    index_of = {name: index for index, name in enumerate(workload.tensors)}
    layers, pieces = [], []
    steps: list[tuple[int, ...]] = []

    def add_pieces(operands: tuple[Operand, ...], written: bool) -> int:
        for operand in operands:
            loops = sum({1 << loop for axis in operand.axes for loop, _ in axis.terms})
            for source in operand.sources:
                tensor, first_step = source.tensor, len(steps)
                steps.extend(_steps((operand.axes, *source.view)))
                role = OUTPUTS if written else WEIGHTS if tensor.kind == "constant" else INPUTS
                pieces.append((index_of[tensor.name], role, len(tensor.shape), first_step, len(steps), loops))
        return len(pieces)

    for layer in workload.layers:
        own = len(pieces), add_pieces(layer.reads, False), add_pieces(layer.outputs, True)
        keys = NONE if layer.online_loop is None else layer.online_loop
        layers.append((*own, layer.dims, *_mask(layer.mask or Mask(Band(), keys, keys)), layer.online_outputs > 0))
    own = len(pieces), add_pieces(workload.outputs, False), len(pieces)
    layers.append((*own, (1,) * LOOP_COUNT, *_mask(Mask(Band(), NONE, NONE)), False))
    masked = {x.output.name: index for index, x in enumerate(workload.layers) if x.mask and x.mask.keys != C}

    tensors, words = [], 0
    axes: list[tuple[int, int, int]] = []
    for name, tensor in workload.tensors.items():
        is_constant = tensor.kind == "constant"
        tensors.append((tensor.stored_bits, len(axes), len(tensor.shape), is_constant, masked.get(name, NONE)))
        for size in tensor.shape:
            axes.append((size, words, words := words + size // WORD_BITS + 1))
    tables = (layers, LAYER), (pieces, PIECE), (steps, STEP), (tensors, TENSOR), (axes, AXIS)
    return Nests(*(np.array(rows, dtype) for rows, dtype in tables))


def _mask(mask: Mask) -> tuple[int, int, tuple[int, ...]]:
    band = mask.band
    back, ahead = (UNBOUNDED if reach is None else reach for reach in (band.back, band.ahead))
    return mask.rows, mask.keys, (band.past, back, ahead, band.chunk or 0, band.phase)


def _steps(maps: tuple[IndexMap, ...]) -> list[tuple[int, ...]]:
    """A chain of index maps as straight-line code. Step n puts its range in slot `LOOP_COUNT + n`."""
    steps: list[tuple[int, ...]] = []
    slots = list(range(LOOP_COUNT))

    def add(terms: list[tuple[int, int]], axis: Axis, least: int = 0) -> int:
        (first, a), (second, b) = [*terms, (0, 0), (0, 0)][:2]
        steps.append((first, second, a, b, axis.offset, axis.divisor, axis.span, least, axis.size - 1, axis.wraps))
        return LOOP_COUNT + len(steps) - 1

    for index_map in maps:
        sums = [[(slots[source], coefficient) for source, coefficient in axis.terms] for axis in index_map]
        for terms in sums:
            while len(terms) > 2:
                terms[:2] = [(add(terms[:2], Axis(UNBOUNDED), -UNBOUNDED), 1)]
        slots = [add(terms, axis) for terms, axis in zip(sums, index_map, strict=True)]
    return steps


def new_slots(nests: Nests) -> Array:
    """Room for `find_box`: the first and last index of each loop, and then of each step."""
    most_steps = int((nests.pieces["end_step"] - nests.pieces["first_step"]).max())
    return np.zeros((LOOP_COUNT + most_steps, 2), NUMBER)


@helper
def find_box(steps: Array, piece: Record, slots: Array) -> int:
    """Pushes the loop ranges in `slots` through a piece's steps.

    Returns the slot of the first axis of the box that it touches, or 0 if it touches nothing.
    """
    slot = LOOP_COUNT
    for index in range(piece.first_step, piece.end_step):
        step = steps[index]
        a, b = step.first_coefficient, step.second_coefficient
        a_first, a_last = a * slots[step.first, 0], a * slots[step.first, 1]
        b_first, b_last = b * slots[step.second, 0], b * slots[step.second, 1]
        first = min(a_first, a_last) + min(b_first, b_last) + step.offset
        last = max(a_first, a_last) + max(b_first, b_last) + step.offset
        if step.divisor != 1:
            first, last = first // step.divisor, last // step.divisor
        last += step.span - 1
        if step.wraps:
            size = step.most + 1
            if first // size == last // size:
                first, last = first % size, last % size
            else:
                first, last = 0, step.most
        first, last = max(first, step.least), min(last, step.most)
        if first > last:
            return 0
        slots[slot, 0], slots[slot, 1] = first, last
        slot += 1
    return slot - piece.rank


def output_boxes(nests: Nests) -> list[tuple[int, list[list[int]]]]:
    """Each tensor that the workload's outputs take from, and the box of it."""
    slots, boxes = new_slots(nests), []
    for piece in nests.pieces[nests.layers[-1].first_piece :]:
        if slot := find_box(nests.steps, piece, slots):
            boxes.append((int(piece.tensor), [[a, b + 1] for a, b in slots[slot : slot + piece.rank].tolist()]))
    return boxes
