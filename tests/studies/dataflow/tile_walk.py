"""The slow twin of the dataflow model: it visits every tile, with sets of indices, and tries every tiling."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple


class Conv(NamedTuple):
    """Each phase has, per axis, its outputs and the offsets of its taps from `stride * output`."""

    groups: int
    filters: int
    channels: int
    sizes: tuple
    strides: tuple
    phases: list
    blank: int = 0


def cuts(extent, size):
    return [range(start, min(start + size, extent)) for start in range(0, extent, size)]


def patches(conv, tile):
    """For each tile of positions: its inputs, and its outputs in each phase."""
    axes = []
    for axis, size in enumerate(tile):
        extent = max(phase[axis][0] for phase in conv.phases)
        spans, tiles = [], cuts(extent, size)
        offsets = [offset for phase in conv.phases for offset in phase[axis][1]]
        for outputs in tiles:
            touched = [conv.strides[axis] * output + offset for output in outputs for offset in offsets]
            following = conv.strides[axis] * outputs.stop + min(offsets)
            first = 0 if outputs is tiles[0] else min(touched)
            stop = conv.sizes[axis] if outputs is tiles[-1] else max(max(touched) + 1, following)
            own = [len(set(outputs) & set(range(phase[axis][0]))) for phase in conv.phases]
            spans.append((len(set(range(first, stop)) & set(range(conv.sizes[axis]))), own))
        axes.append(spans)
    return [
        (math.prod(n for n, _ in box), [math.prod(sizes) for sizes in zip(*(own for _, own in box), strict=True)])
        for box in itertools.product(*axes)
    ]


def walk(conv, filters, channels, boxes, order, side, bits):
    """Steps, bits moved, and the most bits held of inputs, outputs and weights. `order` is outermost first."""
    taps = [math.prod(len(offsets) for _, offsets in phase) for phase in conv.phases]
    loops = {"K": cuts(conv.filters, filters), "C": cuts(conv.channels, channels), "P": list(range(len(boxes)))}
    wide = max(32, bits) if len(loops["C"]) > 1 else bits
    steps = moved = 0
    held, present, summed = [0, 0, 0], [None] * 3, {}

    def leave(key):
        k, p = key
        return len(k) * sum(boxes[p][1]) * (bits if summed[key] == conv.channels else wide)

    for point in itertools.product(*(loops[name] for name in order)):
        k, c, p = (point[order.index(name)] for name in "KCP")
        inputs, outputs = boxes[p]
        sizes = len(c) * inputs * bits, len(k) * sum(outputs) * wide, len(k) * len(c) * sum(taps) * bits
        keys = (c, p), (k, p), (k, c)
        moved += sum(sizes[n] for n in (0, 2) if present[n] != keys[n])
        if present[1] != keys[1]:
            moved += (leave(present[1]) if present[1] else 0) + sizes[1] * (keys[1] in summed)
        present, held = keys, list(map(max, held, sizes))
        summed[k, p] = summed.get((k, p), 0) + len(c)
        steps += sum(
            math.ceil(len(k) / side) * math.ceil(n / side) * len(c) * f for n, f in zip(outputs, taps, strict=True)
        )
    return conv.groups * steps, conv.groups * (moved + leave(present[1])) + conv.blank * bits, held


def cycles_of(steps, moved_bits, bandwidth):
    return max(steps, math.ceil(Fraction(moved_bits, 8) / Fraction(str(bandwidth))))


def fits(held, bufsize, shares):
    if shares is None:
        return sum(held) <= 8 * bufsize
    return all(bits * sum(shares) <= 8 * bufsize * share for bits, share in zip(held, shares, strict=True))


def brute_force(conv, side, bits, bufsize, bandwidth, shares):
    """The least (cycles, bits moved) of all tilings and loop orders; None if nothing fits."""
    extents = [max(phase[axis][0] for phase in conv.phases) for axis in range(len(conv.sizes))]
    found = []
    for tile in itertools.product(*(range(1, extent + 1) for extent in extents)):
        boxes = patches(conv, tile)
        for filters, channels in itertools.product(range(1, conv.filters + 1), range(1, conv.channels + 1)):
            for order in itertools.permutations("KCP"):
                steps, moved, held = walk(conv, filters, channels, boxes, order, side, bits)
                if not fits(held, bufsize, shares):
                    break
                found.append((cycles_of(steps, moved, bandwidth), moved))
    return min(found, default=None)
