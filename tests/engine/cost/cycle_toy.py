"""Plays a loop nest cycle by cycle on the machine of the "Cycles" section of docs/internals/cost-model.md.

The schedule is static, so all instances of a memory keep time with the first, which is the one that is played.
Where the page leaves a choice, the toy makes these:
- The first tiles arrive before the first step, and the nest is over when the last has left.
- The two ports of a burst each do their part when they can, and the burst is over when both have.
- A systolic array shifts in each element that its PEs hold, one after the other. Into a double buffer it does so
  while the present tile is in use.
"""

import heapq
from collections import Counter, defaultdict
from itertools import count

from loop_walk import Walk, number, port_of


class Port:
    def __init__(self, bits_per_cycle):
        self.bits_per_cycle = bits_per_cycle
        self.queue = []  # of [the step that waits for it, bits left], most urgent first

    def work_one_cycle(self):
        budget = self.bits_per_cycle
        while self.queue and budget >= self.queue[0][1]:
            budget -= heapq.heappop(self.queue)[1]
        if self.queue:
            self.queue[0][1] -= budget

    def holds_up(self, step):
        return bool(self.queue) and self.queue[0][0] <= step


class Toy:
    """`cycles` is the total. `waits` are the cycles in which each port, or the systolic array, held up a step."""

    def __init__(self, model, hardware, nest):
        self.walk = Walk(model, hardware, nest, all_lanes=True)
        self.ports = {}
        self.released = defaultdict(list)  # by the step with which they may begin, which is -1 before the first
        self.pauses = Counter()  # of a systolic array, by the step that they come before
        for operand, chain in self.walk.chains.items():
            for depth in range(len(chain) - 1):
                self._plan(operand, chain, depth)
        self.waits = Counter()
        self.cycles = self._play() + int(number(self.walk.core.get("tile_overhead", "0 cycles")))

    def _plan(self, operand, chain, depth):
        level, end = chain[depth], len(self.walk.steps)
        # A tile that begins at one of these steps can't be in its buffer early, nor can the one before leave late.
        stops = {end} | {tile.first for outer in chain[depth:] if not outer.is_double for tile in outer.tiles}
        for before, tile, after in zip([None, *level.tiles], level.tiles, [*level.tiles[1:], None], strict=False):
            self._release(tile.arriving, tile.first - 1 if tile.first in stops else before.first, tile.first)
            if tile.last + 1 in stops:
                self._release(tile.leaving, tile.last, tile.last + 1)
            else:
                self._release(tile.leaving, after.first, after.last + 1)
            if depth == 1 and operand == self.walk.core.get("systolic"):
                sides = list(self.walk.core["array"].values())
                shift = 0 if operand == "outputs" else sides[0] * tile.arriving[0].elements
                if tile.first in stops:
                    self.pauses[tile.first] += shift
                elif shift:
                    self.ports.setdefault("shift", Port(1))
                    self.released[before.first].append(("shift", tile.first, shift))
                if tile.last + 1 in stops:
                    self.pauses[tile.last + 1] += sum(side - 1 for side in sides)

    def _release(self, bursts, step, due):
        for burst in bursts:
            name, port = port_of(burst.memory, burst.operand, burst.flow)
            if name and burst.bits and not any(lane for _, _, lane in burst.instance):
                self.ports.setdefault(name, Port(number(port["bandwidth"])))
                self.released[step].append((name, due, burst.port_bits))

    def _play(self):
        step, busy_until = -1, 0
        self._begin(step)
        for cycle in count():
            if cycle >= busy_until:
                causes = [name for name, port in self.ports.items() if port.holds_up(step + 1)]
                causes += ["systolic"] * (cycle < busy_until + self.pauses[step + 1])
                self.waits.update(causes)
                if not causes:
                    step, busy_until = step + 1, cycle + self.walk.layer.operations
                    if step == len(self.walk.steps):
                        return cycle
                    self._begin(step)
            for port in self.ports.values():
                port.work_one_cycle()

    def _begin(self, step):
        for name, due, bits in self.released[step]:
            heapq.heappush(self.ports[name].queue, [due, bits])
