"""Walks a loop nest by the "Accesses" rules of docs/internals/cost-model.md,
with a set of elements in each memory instance.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product, takewhile

from random_nests import OPERANDS, chain_of, core_of, layer_of

ELEMENT_BITS = 8
INDEXED_BY = {
    "inputs": {"B", "G", "C", "OY", "OX", "FY", "FX"},
    "weights": {"G", "K", "C", "FY", "FX"},
    "outputs": {"B", "G", "K", "OY", "OX"},
}
PE = {"name": "PE", "shared_by": []}  # stands before the innermost memory of every chain


def number(quantity):
    return float(quantity.split()[0])


def indexes(loop, operand):
    return bool(INDEXED_BY[operand].intersection(loop.split("*")))


def port_of(memory, operand, flow):
    """The name and keys of the port that carries a flow, or None if the flow never stalls."""
    for index, port in enumerate(memory.get("ports", [])):
        if flow in port["carries"].get(operand, []):
            return (memory["name"], index), port
    for key in "bandwidth", f"{_direction(flow)}_bandwidth":
        if key in memory:
            return (memory["name"], key), {"bandwidth": memory[key], "access": memory.get("access", "1 bit")}
    return None, {}


def _direction(flow):
    return "read" if flow in ("to_array", "drain") else "write"


@dataclass
class Burst:
    """What one instance of a memory reads or writes at once."""

    memory: dict
    instance: tuple
    operand: str
    flow: str
    elements: int
    bits: int

    @property
    def port(self):
        return port_of(self.memory, self.operand, self.flow)[1]

    @property
    def port_bits(self):
        access = int(number(self.port.get("access", "1 bit")))
        return math.ceil(self.bits / access) * access

    @property
    def energy_pj(self):
        return self.port_bits * number((self.memory | self.port)[f"{_direction(self.flow)}_energy"])


@dataclass
class Tile:
    """The steps during which a memory keeps one tile, and the bursts that bring it and take it away."""

    first: int
    last: int
    offsets: dict[str, set[int]]  # each loop's indices on lane 0
    arriving: list[Burst] = field(default_factory=list)
    leaving: list[Burst] = field(default_factory=list)


@dataclass
class Level:
    """One operand in one memory. An instance is named by its lanes along the dimensions that it does not serve."""

    memory: dict
    span: int
    is_double: bool
    lanes: dict[tuple, dict[str, set[int]]]  # the lanes of each loop that each instance serves
    tiles: list[Tile]
    largest: int = 0  # the most elements in one instance
    holds_partial_sums: bool = False

    def serving(self, instance):
        """The instance here that serves one further in."""
        return tuple(lane for lane in instance if lane[0] not in self.memory["shared_by"])


class Walk:
    """With `all_lanes`, loops run on to the next multiple of their lanes. `features` names what the walk met."""

    def __init__(self, model, hardware, nest, all_lanes=False):
        self.layer, self.core, self.nest = layer_of(model), core_of(hardware), nest
        self.accumulator = ELEMENT_BITS if self.layer.op == "MaxPool" else int(number(self.core["accumulator"]))
        self.features = set()
        self.temporal = [(loop, trips) for entry in nest["temporal"] for loop, trips in entry.items()]
        self.spatial = [
            (dimension, loop, lanes)
            for dimension in self.core["array"]
            for loop, lanes in nest["spatial"].get(dimension, {}).items()
        ]
        self.sizes = dict(self.layer.sizes)
        for loop in [loop for _, loop, _ in self.spatial] + [loop for loop, _ in self.temporal]:
            if loop not in self.sizes:
                self.sizes[loop] = math.prod(self.sizes.pop(part, 1) for part in loop.split("*"))
        self.width = {loop: math.prod(n for _, name, n in self.spatial if name == loop) for loop in self.sizes}
        if all_lanes:
            self.sizes = {loop: size + -size % self.width[loop] for loop, size in self.sizes.items()}
        self.steps = list(self._steps())
        self.chains = {operand: self._chain(operand) for operand in OPERANDS}
        for operand in "inputs", "weights":
            for inner, outer in pairwise(self.chains[operand]):
                self._fetch(operand, inner, outer)
        self._sum()

    def _steps(self):
        """The digits of each step that has work, innermost first, and each loop's index on lane 0."""
        for outermost_first in product(*(range(trips) for _, trips in reversed(self.temporal))):
            digits, index, weight = outermost_first[::-1], dict.fromkeys(self.sizes, 0), dict(self.width)
            for (loop, trips), digit in zip(self.temporal, digits, strict=True):
                index[loop] += digit * weight[loop]
                weight[loop] *= trips
            if all(index[loop] < size for loop, size in self.sizes.items()):
                yield digits, index

    def _chain(self, operand):
        memories = chain_of(self.layer, self.core, operand)
        if not memories:
            return []
        chain, span = [self._level(operand, PE, 0)], 0
        for memory in memories[:-1]:
            span = self.nest.get("levels", {}).get(operand, {}).get(memory["name"], span)
            chain.append(self._level(operand, memory, span))
        return [*chain, self._level(operand, memories[-1], len(self.temporal))]

    def _level(self, operand, memory, span):
        if memory is not PE or operand != "outputs":
            span += len(list(takewhile(lambda entry: not indexes(entry[0], operand), self.temporal[span:])))
        tiles = []
        for _, group in groupby(range(len(self.steps)), key=lambda step: self.steps[step][0][span:]):
            steps = list(group)
            offsets = {loop: {self.steps[step][1][loop] for step in steps} for loop in self.sizes}
            tiles.append(Tile(steps[0], steps[-1], offsets))
        memory = {"shared_by": list(self.core["array"])} | memory
        is_double = memory["name"] in self.nest["double_buffered"].get(operand, [])
        return Level(memory, span, is_double, self._lanes(memory), tiles)

    def _lanes(self, memory):
        served = defaultdict(lambda: defaultdict(set))
        for pe in product(*(range(lanes) for _, _, lanes in self.spatial)):
            instance, lane, weight = [], dict.fromkeys(self.sizes, 0), dict.fromkeys(self.sizes, 1)
            for (dimension, loop, lanes), digit in zip(self.spatial, pe, strict=True):
                lane[loop] += digit * weight[loop]
                weight[loop] *= lanes
                if dimension not in memory["shared_by"]:
                    instance.append((dimension, loop, digit))
            for loop in lane:
                served[tuple(instance)][loop].add(lane[loop])
        return dict(served)

    def _work(self, level, tile):
        """Each instance of `level` that has work during `tile`, with its indices of each loop."""
        for instance, lanes in level.lanes.items():
            work = {
                loop: [offset + lane for offset in tile.offsets[loop] for lane in lanes[loop] if offset + lane < size]
                for loop, size in self.sizes.items()
            }
            if all(work.values()):
                yield instance, work
            else:
                self.features.add("idle instance")

    def _windows(self):
        """Those that flattening leaves."""
        return [window for window in self.layer.windows if window.output in self.sizes and window.tap in self.sizes]

    def _elements(self, operand, work):
        axes = {loop: indices for loop, indices in work.items() if indexes(loop, operand)}
        for window in self._windows() if operand == "inputs" else ():
            outputs, taps = (
                range(min(each), min(each) + len(each)) for each in map(axes.pop, (window.output, window.tap))
            )
            positions = sorted({output * window.stride + tap * window.dilation for output in outputs for tap in taps})
            if len(positions) > window.length:
                self.features.add("tile larger than the tensor")
            axes[window.output] = positions[: window.length]
        return set(product(*axes.values()))

    def _sliding(self, operand, level):
        """The window that slides the tile of `level`, if any, and the span of loops over which it does."""
        if operand == "inputs" and level.memory.get("keeps_overlap"):
            spread = {loop for instance in level.lanes for _, loop, _ in instance}
            for window in self._windows():
                run = list(takewhile(window.output.__eq__, (loop for loop, _ in self.temporal[level.span :])))
                if run and window.dilation == 1 and not spread & {window.output, window.tap}:
                    return window, level.span + len(run)
        return None, level.span

    def _fetch(self, operand, inner, outer):
        window, span = self._sliding(operand, inner)
        for _, tiles in groupby(inner.tiles, key=lambda tile: self.steps[tile.first][0][span:]):
            brought, passed = defaultdict(set), set()
            for tile in tiles:
                for level, flow in (inner, "fill"), (outer, "to_array"):
                    for instance, work in self._work(level, tile):
                        needed = self._elements(operand, work)
                        level.largest = max(level.largest, len(needed))
                        if window:  # the slide so far brings what one tile that spans it would hold
                            passed.update(work[window.output])
                        so_far = self._elements(operand, work | {window.output: passed}) if window else needed
                        new, brought[flow, instance] = len(so_far - brought[flow, instance]), so_far
                        tile.arriving.append(Burst(level.memory, instance, operand, flow, new, new * ELEMENT_BITS))
                        if new < len(needed):
                            self.features.add("sliding")

    def _sum(self):
        """Follows every sum, as the number of terms in it, from the PEs to the outermost memory and back."""
        chain = self.chains["outputs"]
        terms = math.prod(size for loop, size in self.sizes.items() if not indexes(loop, "outputs"))
        held = [defaultdict(Counter) for _ in chain]  # by depth, instance and element

        def burst(level, instance, flow, sums):
            is_split = any(not indexes(loop, "outputs") for _, loop, _ in instance)
            bits = sum(ELEMENT_BITS if count == terms and not is_split else self.accumulator for count in sums)
            level.holds_partial_sums |= any(count < terms for count in sums)
            return Burst(level.memory, instance, "outputs", flow, len(sums), bits)

        def run(depth, tile):
            inner, outer = chain[depth : depth + 2]
            taken = defaultdict(list)
            for instance, work in self._work(inner, tile):
                above, elements = outer.serving(instance), self._elements("outputs", work)
                waiting = held[depth + 1][above]
                resumed = {element: waiting.pop(element) for element in elements if element in waiting}
                held[depth][instance].update(resumed)
                if depth == 0:
                    held[depth][instance].update(elements)
                inner.largest = max(inner.largest, len(elements))
                taken[above] += resumed.values()
                tile.arriving.append(burst(inner, instance, "fill", resumed.values()))
            tile.arriving += [burst(outer, above, "to_array", sums) for above, sums in taken.items()]

            while depth and pending[depth - 1] and pending[depth - 1][-1].last <= tile.last:
                run(depth - 1, pending[depth - 1].pop())

            added = defaultdict(Counter)
            for instance, sums in held[depth].items():
                tile.leaving.append(burst(inner, instance, "drain", sums.values()))
                added[outer.serving(instance)].update(sums)
            held[depth].clear()
            for above, sums in added.items():
                tile.leaving.append(burst(outer, above, "from_array", sums.values()))
                held[depth + 1][above].update(sums)

        pending = [level.tiles[::-1] for level in chain]
        for tile in chain[-2].tiles:
            run(len(chain) - 2, tile)
        assert {count for sums in held[-1].values() for count in sums.values()} == {terms}

    def bursts(self):
        """By memory, operand and flow."""
        found = defaultdict(list)
        for chain in self.chains.values():
            for tile in (tile for level in chain for tile in level.tiles):
                for burst in tile.arriving + tile.leaving:
                    if burst.elements and burst.memory["name"] != PE["name"]:
                        found[burst.memory["name"], burst.operand, burst.flow].append(burst)
        return dict(found)

    def room(self):
        """The bits that one instance of each inner memory needs."""
        bits = Counter()
        for chain in self.chains.values():
            for level in chain[1:-1]:
                width = self.accumulator if level.holds_partial_sums else ELEMENT_BITS
                bits[level.memory["name"]] += level.largest * width * (2 if level.is_double else 1)
        return bits
