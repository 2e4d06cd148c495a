"""A whole layer in equal tiles, from off-chip memory through one buffer to an array, for many tilings at once.

It is the sum over tiles, in closed form: the tile's array steps, and the boxes that it reads and writes.
Tile sizes are arrays that broadcast. docs/guides/dataflow.md gives the rules.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.operation import operation_of
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.loops import FX, FY, FZ, INPUTS, OUTPUTS, OX, OY, OZ, SPACE_LOOPS, WEIGHTS, C, G, K
from stream_sim.model.workload.network import Layer
from stream_sim.support.jit import Array

NEVER = np.iinfo(np.int64).max  # the cycles of a tiling that does not fit
_TAP_OF = {OZ: FZ, OY: FY, OX: FX}


class SystolicArray(NamedTuple):
    filter_lanes: int
    position_lanes: int
    buffer_bits: int
    accumulator_bits: int
    bits_per_cycle: Fraction
    share_bits: tuple[int, ...] | None  # by role, if the buffer's partition is fixed


class InputWindow(NamedTuple):
    """On one axis, outputs from `a` to `b` read inputs from `first + a * stride` to `first + b * stride + halo`.

    Padding is not read. What windows skip is, so the first and last tiles reach the input's ends.
    """

    size: int
    stride: int = 1
    first: int = 0
    halo: int = 0


class TiledPhase(NamedTuple):
    taps: int
    extents: tuple[int, ...]  # of `SPACE_LOOPS`


class TiledLayer(NamedTuple):
    """One dense convolution, or several that share each tile of their input."""

    groups: int
    filters: int
    channels: int
    phases: tuple[TiledPhase, ...]
    reaches: tuple[InputWindow, ...]
    bits: tuple[int, ...]  # by role
    blank_outputs: int = 0  # that no tap reaches; they are written all the same

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(map(max, zip(*(phase.extents for phase in self.phases), strict=True)))

    @property
    def taps(self) -> int:
        return sum(phase.taps for phase in self.phases)

    @property
    def outputs(self) -> int:
        return self.groups * self.filters * sum(math.prod(phase.extents) for phase in self.phases)

    @property
    def macs(self) -> int:
        return self.groups * self.filters * self.channels * sum(p.taps * math.prod(p.extents) for p in self.phases)


class Patches(NamedTuple):
    """How the output positions fall into tiles, for one channel and one filter."""

    tiles: Array
    steps: Array
    inputs_moved: Array
    inputs_held: Array  # by the largest tile
    outputs_held: Array


class TilingCost(NamedTuple):
    cycles: Array
    moved_bits: Array
    steps: Array
    channels: Array  # of a tile: as many as fit
    stays: Array  # the role of the operand that is moved only once
    held_bits: tuple[Array, ...]  # by role


def machine_of(accelerator: Accelerator, shares: Sequence[Fraction] | None) -> SystolicArray:
    """`shares` are by role, in proportion."""
    (core,), (port,) = accelerator.cores, accelerator.links
    lanes = {unrolling.loops: dict(core.array)[unrolling.dimension] for unrolling in core.dataflows[0]}
    size, bandwidth = core.memories[-1].size_bits, Fraction(port.bits_per_cycle).limit_denominator(10**6)
    share_bits = tuple(int(size * share / sum(shares)) for share in shares) if shares else None
    return SystolicArray(lanes[K,], lanes[SPACE_LOOPS], size, core.accumulator_bits, bandwidth, share_bits)


def tiled_layer(layers: Sequence[Layer]) -> TiledLayer:
    """`layers` are one convolution or matmul, or phases of one transposed convolution."""
    dims, (outputs, inputs, weights, *_) = layers[0].dims, operation_of(layers[0]).operands
    apart = {G, *weights.loops.intersection(SPACE_LOOPS)}  # each index of these has weights of its own
    phases = tuple(
        TiledPhase(math.prod(x.dims[FZ:]), tuple(1 if loop in apart else x.dims[loop] for loop in SPACE_LOOPS))
        for x in layers
    )
    reaches = tuple(InputWindow(1) if loop in apart else _reach(layers, loop) for loop in SPACE_LOOPS)
    groups = math.prod(dims[loop] for loop in apart)
    return TiledLayer(groups, dims[K], dims[C], phases, reaches, (inputs.bits, weights.bits, outputs.bits))


def _reach(layers: Sequence[Layer], loop: int) -> InputWindow:
    tap, size, stride, spans = _TAP_OF.get(loop), 1, 1, []
    for layer in layers:
        for axis in layer.inputs[0].axes:
            if (terms := dict(axis.terms)).keys() & {loop, tap}:
                size, stride = axis.size, terms.get(loop, stride)
                length = terms[tap] * (layer.dims[tap] - 1) + 1 if tap in terms else 1
                spans.append((axis.offset, axis.offset + length))
    first, last = min((a for a, _ in spans), default=0), max((b for _, b in spans), default=1)
    return InputWindow(size, stride, first, max(0, last - first - stride))


def ceil_div(number: Array | int, divisor: Array | int) -> Array:
    return -(-np.asarray(number) // divisor)


def inputs_along(reach: InputWindow, extent: int, tile: Array) -> tuple[Array, Array]:
    """The inputs that all tiles along an axis read together, and the most that one reads."""
    tiles, pitch = ceil_div(extent, tile), tile * reach.stride

    def excess(offset: int) -> Array:
        """The sum of `max(0, offset + cut * pitch)` over the cuts between tiles."""
        first = np.maximum(1, -offset // pitch + 1)
        cuts = np.maximum(0, tiles - first)
        return cuts * offset + pitch * (cuts * (first + tiles - 1) // 2)

    def window(index: Array | int) -> Array:
        index = np.clip(index, 0, tiles - 1)
        start = np.where(index == 0, 0, reach.first + index * pitch)
        stop = np.where(index == tiles - 1, reach.size, reach.first + (index + 1) * pitch + reach.halo)
        return np.clip(stop, 0, reach.size) - np.clip(start, 0, reach.size)

    starts, stops = (excess(at) - excess(at - reach.size) for at in (reach.first, reach.first + reach.halo))
    unpadded = ceil_div(-reach.first, pitch)  # windows grow up to this tile, and do not after it
    return reach.size + stops - starts, np.max([window(n) for n in (0, unpadded - 1, unpadded, tiles - 1)], axis=0)


def array_steps(extents: Sequence[int], tile: Sequence[Array], lanes: int) -> Array:
    """Over all tiles of loops that are flattened onto one side of the array."""
    kinds = [
        ((extent // size, size), (1, extent % size)) if extent > 1 else ((1, np.ones_like(size)),)
        for extent, size in zip(extents, tile, strict=True)
    ]
    corners = (zip(*corner, strict=True) for corner in itertools.product(*kinds))
    return np.asarray(sum(math.prod(counts) * ceil_div(math.prod(sizes), lanes) for counts, sizes in corners))


def position_steps(layer: TiledLayer, machine: SystolicArray, tile: Sequence[Array]) -> Array:
    """For one channel and one filter."""
    steps = {own: array_steps(own, tile, machine.position_lanes) for own in {extents for _, extents in layer.phases}}
    return np.asarray(sum(taps * steps[extents] for taps, extents in layer.phases))


def patches_of(layer: TiledLayer, machine: SystolicArray, tile: Sequence[Array]) -> Patches:
    moved, held = zip(*map(inputs_along, layer.reaches, layer.extents, tile), strict=True)
    return Patches(
        tiles=np.asarray(math.prod(map(ceil_div, layer.extents, tile))),
        steps=position_steps(layer, machine, tile),
        inputs_moved=np.asarray(math.prod(moved)),
        inputs_held=np.asarray(math.prod(held)),
        outputs_held=np.asarray(sum(math.prod(map(np.minimum, extents, tile)) for _, extents in layer.phases)),
    )


def sum_bits(layer: TiledLayer, machine: SystolicArray) -> int:
    return max(machine.accumulator_bits, layer.bits[OUTPUTS])


def moved_bits(layer: TiledLayer, machine: SystolicArray, inputs: Array, tiles: Sequence[Array | float]) -> list[Array]:
    """By the role that stays. `tiles` count those along filters, channels and positions, and need not be whole."""
    (by_filter, by_channel, by_position), depth = tiles, layer.groups * layer.channels
    input_bits = inputs * (depth * layer.bits[INPUTS])
    weight_bits = depth * layer.filters * layer.taps * layer.bits[WEIGHTS]
    output_bits = (layer.outputs + layer.blank_outputs) * layer.bits[OUTPUTS]
    spilled_bits = (by_channel - 1) * (2 * layer.outputs * sum_bits(layer, machine))
    return [
        input_bits + weight_bits * by_position + output_bits + spilled_bits,
        input_bits * by_filter + weight_bits + output_bits + spilled_bits,
        input_bits * by_filter + weight_bits * by_position + output_bits,
    ]


def tiling_cost(layer: TiledLayer, machine: SystolicArray, filters: Array, patches: Patches) -> TilingCost:
    """With the fewest cuts of the input channels, since more never save anything, and the best operand staying."""
    input_bits, weight_bits = patches.inputs_held * layer.bits[INPUTS], filters * (layer.taps * layer.bits[WEIGHTS])
    sums = filters * patches.outputs_held

    def fitting_channels(output_bits: Array) -> Array:
        if (shares := machine.share_bits) is None:
            return (machine.buffer_bits - output_bits) // (input_bits + weight_bits)
        has_room = output_bits <= shares[OUTPUTS]
        return np.minimum(shares[INPUTS] // input_bits, shares[WEIGHTS] // weight_bits) * has_room

    # Sums that are finished within a tile leave the array at the output's width.
    finished_bits, partial_bits = sums * layer.bits[OUTPUTS], sums * sum_bits(layer, machine)
    is_whole = fitting_channels(finished_bits) >= layer.channels
    most = np.where(is_whole, layer.channels, fitting_channels(partial_bits))
    cuts = ceil_div(layer.channels, np.maximum(most, 1))
    channels = ceil_div(layer.channels, cuts)
    tiles = ceil_div(layer.filters, filters), cuts, patches.tiles
    choices = np.array(np.broadcast_arrays(*moved_bits(layer, machine, patches.inputs_moved, tiles)))
    bits = choices.min(axis=0)
    filter_steps = array_steps([layer.filters], [filters], machine.filter_lanes)
    steps = filter_steps * patches.steps * (layer.groups * layer.channels)
    cycles = np.where(most > 0, np.maximum(steps, transfer_cycles(bits, machine)), NEVER)
    held = channels * input_bits, channels * weight_bits, np.where(is_whole, finished_bits, partial_bits)
    return TilingCost(cycles, bits, steps, channels, choices.argmin(axis=0), held)


def transfer_cycles(bits: Array, machine: SystolicArray) -> Array:
    """In whole numbers, since 25.6 is no float."""
    per, cycles = machine.bits_per_cycle.as_integer_ratio()
    whole, rest = np.divmod(bits, per)
    return whole * cycles + ceil_div(rest * cycles, per)
